//! A service definition, in the form that policies are compiled against.

use std::collections::BTreeMap;

use super::document::{AccessTypeDef, ResourceDef, Resources, RewriteDef, ServiceDef};

/// A set of access types, with one bit for each.
pub type Accesses = u64;

#[derive(Clone)]
pub struct Definition {
    pub levels: Levels,
    pub mask_levels: Levels,
    pub filter_levels: Levels,
    /// The access types that `_any` ranges over.
    pub defined: Accesses,
    pub honours_denials: bool,
    /// What this service's access and mask types begin with in a tag policy.
    prefix: String,
    /// In the order of their bits.
    access_types: Vec<String>,
    /// What naming a type, or a marker such as `_READ`, grants besides itself.
    implied: BTreeMap<String, Accesses>,
    /// Each condition type's Java class.
    evaluators: BTreeMap<String, String>,
}

impl Definition {
    /// `used` are the access types that policies name, which Ranger honours even if undefined.
    pub fn new<'a>(
        source: &'a ServiceDef,
        used: impl Iterator<Item = &'a str>,
    ) -> Result<Self, String> {
        let mut access_types = Vec::<String>::new();
        for name in source.access_types.iter().map(|it| it.name.as_str()).chain(used) {
            let is_same = |known: &String| known.eq_ignore_ascii_case(name);
            if !name.contains(':') && !access_types.iter().any(is_same) {
                if access_types.len() == Accesses::BITS as usize {
                    return Err(format!("it has more than {} access types", Accesses::BITS));
                }
                access_types.push(name.to_owned());
            }
        }
        let levels = Levels::new(&source.resources);
        let mut definition = Self {
            mask_levels: levels.adjusted(&source.data_mask_def),
            filter_levels: levels.adjusted(&source.row_filter_def),
            levels,
            defined: 0,
            honours_denials: honours_denials(source),
            prefix: format!("{}:", source.name),
            access_types,
            implied: BTreeMap::new(),
            evaluators: BTreeMap::new(),
        };
        for access_type in &source.access_types {
            let bit = definition.access(&access_type.name);
            definition.defined |= bit;
            if let Some(category) = &access_type.category {
                *definition.implied.entry(format!("_{category}")).or_default() |= bit;
            }
        }
        definition.implied.insert("_ALL".into(), definition.defined);
        definition.learn(source);
        Ok(definition)
    }

    /// The definition for this service's tag policies.
    pub fn for_tags(&self, source: Option<&ServiceDef>) -> Self {
        let exact =
            Level { name: "tag".into(), parent: None, wildcards: false, ignore_case: false };
        let levels = match source {
            Some(source) if !source.resources.is_empty() => Levels::new(&source.resources),
            _ => Levels(vec![exact]),
        };
        let mut definition = Self {
            mask_levels: levels.clone(),
            filter_levels: levels.clone(),
            levels,
            honours_denials: source.is_none_or(honours_denials),
            ..self.clone()
        };
        if let Some(source) = source {
            definition.learn(source);
        }
        definition
    }

    fn learn(&mut self, source: &ServiceDef) {
        for AccessTypeDef { name, implied_grants, .. } in
            source.access_types.iter().chain(&source.marker_access_types)
        {
            let own = implied_grants.iter().filter_map(|grant| self.own(grant));
            let implied = own.fold(0, |set, grant| set | self.access(grant));
            if let Some(name) = self.own(name) {
                *self.implied.entry(name.to_owned()).or_default() |= implied;
            }
        }
        let conditions = source.policy_conditions.iter();
        self.evaluators.extend(conditions.map(|it| (it.name.clone(), it.evaluator.clone())));
    }

    /// An access or mask type without this service's prefix; `None` if it has another's.
    pub fn own<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_prefix(&self.prefix).or((!name.contains(':')).then_some(name))
    }

    pub fn access(&self, name: &str) -> Accesses {
        self.access_types.iter().position(|known| known == name).map_or(0, |bit| 1 << bit)
    }

    /// What an item that names this access type, in any letter case, covers.
    pub fn granted_by(&self, name: &str) -> Accesses {
        let Some(name) = self.own(name) else { return 0 };
        let known = self.access_types.iter().find(|known| known.eq_ignore_ascii_case(name));
        let name = known.map_or(name, String::as_str);
        self.access(name) | self.implied.get(name).unwrap_or(&0)
    }

    /// Whether an item that names this access type of the service would match no statement.
    pub fn lacks(&self, name: &str) -> bool {
        self.own(name).is_some() && self.granted_by(name) & self.defined == 0
    }

    /// The stock definitions lack `ip-range`, and Ranger would then skip it. Its meaning is plain.
    pub fn is_address_condition(&self, condition_type: &str) -> bool {
        match self.evaluators.get(condition_type) {
            Some(class) => class.ends_with(".RangerIpMatcher"),
            None => condition_type == "ip-range",
        }
    }
}

fn honours_denials(source: &ServiceDef) -> bool {
    source.options.flag("enableDenyAndExceptionsInPolicies").unwrap_or(true)
}

/// The levels of a service's resources, such as database, table and column. They form a forest.
#[derive(Clone)]
pub struct Levels(Vec<Level>);

#[derive(Clone)]
pub struct Level {
    name: String,
    parent: Option<String>,
    pub wildcards: bool,
    pub ignore_case: bool,
}

impl Levels {
    fn new(source: &[ResourceDef]) -> Self {
        let level = |source: &ResourceDef| Level {
            name: source.name.clone(),
            parent: source.parent.clone().filter(|parent| !parent.is_empty()),
            wildcards: source.matcher_options.flag("wildCard").unwrap_or(true),
            ignore_case: source.matcher_options.flag("ignoreCase").unwrap_or(true),
        };
        Self(source.iter().map(level).collect())
    }

    fn adjusted(&self, changes: &RewriteDef) -> Self {
        let mut levels = self.clone();
        for level in &mut levels.0 {
            if let Some(change) = changes.resources.iter().find(|it| it.name == level.name) {
                let options = &change.matcher_options;
                level.wildcards = options.flag("wildCard").unwrap_or(level.wildcards);
                level.ignore_case = options.flag("ignoreCase").unwrap_or(level.ignore_case);
            }
        }
        levels
    }

    /// Why the resources name nothing of this service, if they do not.
    pub fn misfit(&self, resources: &Resources) -> Option<String> {
        let names = Vec::from_iter(resources.keys().map(String::as_str));
        if !names.is_empty() && self.path(&names).is_some() {
            return None;
        }
        let known = Vec::from_iter(self.0.iter().map(|level| level.name.as_str()));
        Some(format!("its levels {names:?} are no path from the top of the service's, {known:?}"))
    }

    /// Orders the named levels from the top, giving each one's number and its place in `names`.
    /// `None` unless they form one unbroken path.
    pub fn path(&self, names: &[&str]) -> Option<Vec<(usize, &Level, usize)>> {
        let mut parent = None;
        let step = |_| {
            let levels = self.0.iter().enumerate();
            let found = levels.filter(|(_, level)| level.parent.as_deref() == parent).find_map(
                |(id, level)| {
                    Some((
                        id,
                        level,
                        names.iter().position(|it| it.eq_ignore_ascii_case(&level.name))?,
                    ))
                },
            )?;
            parent = Some(found.1.name.as_str());
            Some(found)
        };
        names.iter().map(step).collect()
    }
}
