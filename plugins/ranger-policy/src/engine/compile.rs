//! Turns a document into an [`Engine`], noting all that cannot be enforced as written.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;

use super::Engine;
use super::condition::Condition;
use super::definition::{Accesses, Definition};
use super::directory::{Directory, PUBLIC};
use super::document::{self, Document, ServiceDef, Values};
use super::index::Index;
use super::policy::{ANY_USER, Effect, Item, Policy, Rewrite};
use super::resource::{Pattern, Piece, Step, Value};
use super::scope::{Kind, Policies, Zone};
use super::tags::TagStore;
use super::validity::Validity;

const AUDIT_POLICY: u8 = 3;

impl Engine {
    /// `stock` serves if the document has no definition, and `local` is the time zone of
    /// recurring schedules. Also returns warnings for the operator.
    pub fn new(
        mut document: Document,
        stock: ServiceDef,
        local: TimeZone,
    ) -> Result<(Self, Vec<String>), String> {
        if document.policy_deltas.as_ref().is_some_and(|deltas| !deltas.is_empty()) {
            return Err("it holds deltas; download it with supportsPolicyDeltas=false".into());
        }
        if document.service_tags.as_ref().is_some_and(|tags| tags.is_delta == Some(true)) {
            return Err("its tags are a delta; download them with supportsTagDeltas=false".into());
        }
        let mut zones = document.security_zones.take().unwrap_or_default();
        let tag_service = document.tag_policies.take().unwrap_or_default();

        // A tag service's policies may be for zones that this service has no part in.
        let mut sources = tag_service.policies;
        sources.retain(|policy| zone_of(policy).is_none_or(|zone| zones.contains_key(zone)));
        sources.extend(document.policies.take().unwrap_or_default());
        for (name, zone) in &mut zones {
            zone.policies.iter_mut().for_each(|policy| policy.zone_name = Some(name.clone()));
            sources.append(&mut zone.policies);
        }
        sources.retain(|policy| policy.is_enabled != Some(false));

        let items = || sources.iter().flat_map(document::Policy::items);
        let used = items().flat_map(|item| &item.accesses).map(|access| access.r#type.as_str());
        let definition = Definition::new(document.service_def.as_ref().unwrap_or(&stock), used)?;
        let for_tags = definition.for_tags(tag_service.service_def.as_ref());

        let mut warnings = Vec::new();
        let knows_roles = document.roles.is_some();
        if document.service_tags.is_none() && sources.iter().any(document::Policy::is_on_tags) {
            warnings
                .push("there are tag policies, but without a `tags` source none applies".into());
        }

        let mut drafts: BTreeMap<Option<String>, (Draft, Draft)> = BTreeMap::new();
        for source in sources {
            let is_on_tags = source.is_on_tags();
            let definition = if is_on_tags { &for_tags } else { &definition };
            let mut compiler =
                Compiler { definition, local: &local, knows_roles, doubts: BTreeSet::new() };
            let named_zone = zone_of(&source).map(String::from);
            let zone = named_zone.clone().filter(|zone| zones.contains_key(zone));
            let Some(kind) = Kind::of(&source) else {
                if let Some(unknown) = source.policy_type.filter(|it| *it != AUDIT_POLICY) {
                    let name = &source.name;
                    warnings.push(format!("policy ({name}) is ignored: no type is {unknown}"));
                }
                continue;
            };
            let has_strays = kind.ignores_items_of(&source);
            let accesses = source.items().flat_map(|item| &item.accesses);
            let stranger = accesses.map(|it| &it.r#type).find(|it| definition.lacks(it)).cloned();
            let misfit = source.all_resources().find_map(|it| definition.levels.misfit(it));
            let restricts = source.restricts();
            let mut policy = compiler.policy(source, kind);
            match misfit {
                // To ignore it would show what it is meant to hide.
                Some(cause) if restricts => return Err(format!("{policy}: {cause}")),
                Some(cause) => warnings.push(format!("{policy} grants nothing there: {cause}")),
                None => {}
            }
            if has_strays {
                warnings.push(format!("{policy} has items that its `policyType` ignores"));
            }
            if let Some(name) = stranger {
                warnings.push(format!("{policy} names `{name}`, which is no access type here"));
            }
            if let (Some(name), None) = (named_zone, &zone) {
                compiler.doubts.insert(format!("the bounds of the zone `{name}`"));
                policy.conditions.push(Condition::Opaque);
            }
            if policy.patterns.is_empty() {
                continue;
            }
            if !compiler.doubts.is_empty() {
                let doubts = Vec::from_iter(compiler.doubts).join(", ");
                warnings.push(format!("{policy} fails closed: cannot evaluate {doubts}"));
            }
            let (on_resources, on_tags) = drafts.entry(zone).or_default();
            (if is_on_tags { on_tags } else { on_resources }).0[kind as usize].push(policy);
        }

        let mut compiled_zones = Vec::new();
        for (name, zone) in zones {
            let bounds = zone.resources.into_iter().map(|bound| zone_bound(bound, &definition));
            let bounds = bounds.collect::<Option<_>>();
            let bounds = bounds.ok_or_else(|| format!("zone `{name}` does not fit the service"))?;
            let (on_resources, on_tags) = drafts.remove(&Some(name)).unwrap_or_default();
            compiled_zones.push(Zone {
                bounds,
                on_resources: on_resources.finish(),
                on_tags: zone.contains_associated_tag_service.then(|| on_tags.finish()),
            });
        }
        let (on_resources, on_tags) = drafts.remove(&None).unwrap_or_default();
        let tags = document.service_tags.take().unwrap_or_default();
        let engine = Self {
            directory: Directory::take_from(&mut document),
            tags: TagStore::new(&tags, &definition.levels, for_tags.levels, local)?,
            definition,
            on_resources: on_resources.finish(),
            on_tags: on_tags.finish(),
            zones: Index::new(compiled_zones),
        };
        Ok((engine, warnings))
    }
}

fn zone_of(policy: &document::Policy) -> Option<&str> {
    policy.zone_name.as_deref().filter(|name| !name.is_empty())
}

fn zone_bound(bound: BTreeMap<String, Vec<String>>, definition: &Definition) -> Option<Pattern> {
    let mut resources = BTreeMap::new();
    for (level, values) in bound {
        resources.insert(level, Values { values, is_excludes: None });
    }
    Pattern::new(&definition.levels, &resources)
}

impl Kind {
    /// `None` for policies that decide nothing, such as audit policies.
    fn of(policy: &document::Policy) -> Option<Self> {
        match policy.policy_type.unwrap_or(0) {
            0 => Some(Self::Access),
            1 => Some(Self::Mask),
            2 => Some(Self::Filter),
            _ => None,
        }
    }

    fn ignores_items_of(self, policy: &document::Policy) -> bool {
        let own = match self {
            Self::Access => {
                policy.items().count()
                    - policy.data_mask_policy_items.len()
                    - policy.row_filter_policy_items.len()
            }
            Self::Mask => policy.data_mask_policy_items.len(),
            Self::Filter => policy.row_filter_policy_items.len(),
        };
        own < policy.items().count()
    }
}

/// Policies by [`Kind`], not yet in order.
#[derive(Default)]
struct Draft([Vec<Policy>; 3]);

impl Draft {
    fn finish(self) -> Policies {
        Policies(self.0.map(|mut policies| {
            policies.sort_unstable_by(|a, b| {
                let rank = (b.priority, b.breadth).cmp(&(a.priority, a.breadth));
                rank.then_with(|| (&a.name, a.id).cmp(&(&b.name, b.id)))
            });
            Index::new(policies)
        }))
    }
}

struct Compiler<'a> {
    definition: &'a Definition,
    local: &'a TimeZone,
    knows_roles: bool,
    /// What the policy holds that cannot be evaluated.
    doubts: BTreeSet<String>,
}

impl Compiler<'_> {
    fn policy(&mut self, mut source: document::Policy, kind: Kind) -> Policy {
        let definition = self.definition;
        let levels = match kind {
            Kind::Access => &definition.levels,
            Kind::Mask => &definition.mask_levels,
            Kind::Filter => &definition.filter_levels,
        };
        let patterns: Vec<_> =
            source.all_resources().filter_map(|map| Pattern::new(levels, map)).collect();
        if patterns.iter().any(Pattern::has_script) {
            self.doubts.insert("a script in its resources".into());
        }
        let validity = Validity::new(source.validity_schedules.as_deref(), self.local);
        if !validity.is_readable() {
            self.doubts.insert("a validity schedule".into());
        }
        let mut policy = Policy {
            id: source.id,
            priority: source.policy_priority.unwrap_or(0),
            breadth: 0,
            patterns,
            conditions: self.conditions(source.conditions.as_deref().unwrap_or_default()),
            validity,
            denies_all_else: source.is_deny_all_else == Some(true),
            items: self.items(&mut source, kind),
            name: source.name,
        };
        policy.breadth = breadth(&policy, definition.defined);
        policy
    }

    fn items(&mut self, source: &mut document::Policy, kind: Kind) -> Vec<Item> {
        let definition = self.definition;
        let mut items = Vec::new();
        let mut add =
            |list: &mut Vec<document::Item>,
             effect: &dyn Fn(&mut document::Item) -> Option<Effect>| {
                for mut item in list.drain(..) {
                    if let Some(effect) = effect(&mut item) {
                        let item = self.item(item, effect);
                        let for_roles = self.for_unknown_members(&item);
                        items.extend([item].into_iter().chain(for_roles));
                    }
                }
            };
        match kind {
            Kind::Access => {
                add(&mut source.policy_items, &|_| Some(Effect::Allow));
                if definition.honours_denials {
                    add(&mut source.allow_exceptions, &|_| Some(Effect::AllowException));
                    add(&mut source.deny_policy_items, &|_| Some(Effect::Deny));
                    add(&mut source.deny_exceptions, &|_| Some(Effect::DenyException));
                }
            }
            Kind::Mask => add(&mut source.data_mask_policy_items, &|item| {
                let info = item.data_mask_info.take().unwrap_or_default();
                let kind = definition.own(info.data_mask_type.as_deref().unwrap_or(""))?.into();
                Some(Effect::Rewrite(Rewrite::Mask { kind, expression: info.value_expr }))
            }),
            Kind::Filter => add(&mut source.row_filter_policy_items, &|item| {
                let expression = item.row_filter_info.take().and_then(|info| info.filter_expr);
                Some(Effect::Rewrite(Rewrite::Filter(expression.unwrap_or_default())))
            }),
        }
        items.shrink_to_fit();
        items
    }

    fn item(&mut self, source: document::Item, effect: Effect) -> Item {
        if matches!(&effect, Effect::Rewrite(rewrite) if rewrite.has_script()) {
            self.doubts.insert("a script in an expression".into());
        }
        let accesses = source.accesses.iter().filter(|access| access.is_allowed != Some(false));
        Item {
            effect,
            accesses: accesses.fold(0, |set, it| set | self.definition.granted_by(&it.r#type)),
            conditions: self.conditions(&source.conditions),
            users: source.users,
            groups: source.groups,
            roles: source.roles,
        }
    }

    /// Without a list of who holds a role, anyone may.
    fn for_unknown_members(&mut self, item: &Item) -> Option<Item> {
        if self.knows_roles || item.roles.is_empty() {
            return None;
        }
        self.doubts.insert("its roles, without a `roles` source".into());
        let mut item = Item { users: vec![ANY_USER.into()], ..item.clone() };
        item.conditions.push(Condition::Opaque);
        Some(item)
    }

    fn conditions(&mut self, sources: &[document::Condition]) -> Vec<Condition> {
        let compile = |source: &document::Condition| {
            let condition = Condition::new(source, self.definition);
            if !condition.is_readable() {
                self.doubts.insert(format!("the condition `{}`", source.r#type));
            }
            condition
        };
        sources.iter().map(compile).collect()
    }
}

/// Ranger's weights, which settle the winner among masks or filters of one priority.
fn breadth(policy: &Policy, defined: Accesses) -> usize {
    let level = |step: &Step| {
        let has = |piece| {
            step.values.iter().any(|it| matches!(it, Value::Glob(glob) if glob.contains(&piece)))
        };
        let wildcards = if has(Piece::AnyText) { 10 } else { 5 * usize::from(has(Piece::AnyChar)) };
        if step.values.is_empty() { 25 } else { wildcards + 5 * usize::from(step.excludes) }
    };
    let resources: usize = policy.patterns.iter().take(1).flat_map(|it| &it.steps).map(level).sum();

    let mut principals = BTreeSet::new();
    let (mut accesses, mut conditions) = (0, policy.conditions.len());
    for item in &policy.items {
        for name in item.users.iter().chain(&item.groups).map(String::as_str) {
            principals.insert(name);
        }
        accesses |= item.accesses;
        conditions += item.conditions.len();
    }
    let is_for_all = principals.contains(PUBLIC) || principals.contains(ANY_USER);
    let principals = if is_for_all { 25 } else { principals.len().min(25) };
    let accesses = 25 * accesses.count_ones() / defined.count_ones().max(1);
    resources.min(100) + principals + accesses as usize + 25_usize.saturating_sub(5 * conditions)
}
