//! Ranger's JSON, as far as decisions depend on it. Ranger leaves out empty fields, so most
//! have defaults. Unknown ones are judged by [`parse`].

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

pub use super::parsing::parse;

/// A policy download, an admin export, or just `{"policies": [...]}`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Document {
    pub service_name: Option<String>,
    pub policies: Option<Vec<Policy>>,
    pub policy_deltas: Option<Vec<serde::de::IgnoredAny>>,
    pub service_def: Option<ServiceDef>,
    pub service_config: Option<BTreeMap<String, String>>,
    pub tag_policies: Option<TagPolicies>,
    pub security_zones: Option<BTreeMap<String, Zone>>,
    /// Ranger serves roles and tags separately, but one file may hold everything.
    pub roles: Option<Roles>,
    pub service_tags: Option<ServiceTags>,
    #[serde(skip)]
    pub user_store: Option<UserStore>,
}

impl Document {
    /// Drops the policies of other services, which an admin export may mix in.
    pub fn keep_service(&mut self, service_type: &str, name: Option<&str>) -> Result<(), String> {
        if let Some(found) = self.service_def.as_ref().filter(|it| it.name != service_type) {
            return Err(format!("it defines a {} service, not a {service_type} one", found.name));
        }
        if let Some(found) = &self.service_name {
            return match name {
                Some(name) if name != found => Err(format!("it is for `{found}`, not `{name}`")),
                _ => Ok(()),
            };
        }
        let policies = self.policies.as_mut().ok_or("it has no `policies`")?;
        let was_empty = policies.is_empty();
        policies.retain(|policy| {
            policy.is_on_tags()
                || (policy.service_type.as_deref().is_none_or(|it| it == service_type)
                    && name.is_none_or(|name| policy.service.as_deref() == Some(name)))
        });
        let own = || policies.iter().filter(|policy| !policy.is_on_tags());
        if !was_empty && own().next().is_none() {
            return Err(format!(
                "it has no policy of the service `{}`",
                name.unwrap_or(service_type)
            ));
        }
        let names: BTreeSet<_> = own().filter_map(|policy| policy.service.as_deref()).collect();
        if names.len() > 1 {
            return Err(format!("it mixes the services {names:?}; choose one with `name`"));
        }
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TagPolicies {
    pub service_def: Option<ServiceDef>,
    pub policies: Vec<Policy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Zone {
    pub resources: Vec<BTreeMap<String, Vec<String>>>,
    pub policies: Vec<Policy>,
    pub contains_associated_tag_service: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Policy {
    pub id: Option<i64>,
    pub name: String,
    pub service: Option<String>,
    pub service_type: Option<String>,
    pub is_enabled: Option<bool>,
    pub policy_type: Option<u8>,
    pub policy_priority: Option<i32>,
    pub zone_name: Option<String>,
    pub resources: Resources,
    pub additional_resources: Option<Vec<Resources>>,
    pub conditions: Option<Vec<Condition>>,
    pub validity_schedules: Option<Vec<Schedule>>,
    pub is_deny_all_else: Option<bool>,
    pub policy_items: Vec<Item>,
    pub allow_exceptions: Vec<Item>,
    pub deny_policy_items: Vec<Item>,
    pub deny_exceptions: Vec<Item>,
    pub data_mask_policy_items: Vec<Item>,
    pub row_filter_policy_items: Vec<Item>,
}

impl Policy {
    pub fn is_on_tags(&self) -> bool {
        self.resources.contains_key("tag")
    }

    pub fn restricts(&self) -> bool {
        let lists =
            [&self.deny_policy_items, &self.data_mask_policy_items, &self.row_filter_policy_items];
        self.is_deny_all_else == Some(true) || lists.iter().any(|items| !items.is_empty())
    }

    pub fn all_resources(&self) -> impl Iterator<Item = &Resources> {
        [&self.resources].into_iter().chain(self.additional_resources.iter().flatten())
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        [
            &self.policy_items,
            &self.allow_exceptions,
            &self.deny_policy_items,
            &self.deny_exceptions,
            &self.data_mask_policy_items,
            &self.row_filter_policy_items,
        ]
        .into_iter()
        .flatten()
    }
}

/// The values for each level, by the level's name.
pub type Resources = BTreeMap<String, Values>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Values {
    pub values: Vec<String>,
    pub is_excludes: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Item {
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub roles: Vec<String>,
    pub accesses: Vec<Access>,
    pub conditions: Vec<Condition>,
    pub data_mask_info: Option<MaskInfo>,
    pub row_filter_info: Option<FilterInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    pub r#type: String,
    pub is_allowed: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MaskInfo {
    pub data_mask_type: Option<String>,
    pub value_expr: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FilterInfo {
    pub filter_expr: Option<String>,
}

#[derive(Deserialize)]
pub struct Condition {
    pub r#type: String,
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schedule {
    pub start_time: Option<String>,
    pub end_time: Option<String>,
    pub time_zone: Option<String>,
    pub recurrences: Vec<Recurrence>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Recurrence {
    /// Cron-like fields by name, such as `dayOfWeek`.
    pub schedule: BTreeMap<String, String>,
    pub interval: Interval,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Interval {
    pub days: u16,
    pub hours: u16,
    pub minutes: u16,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceDef {
    pub name: String,
    pub options: Options,
    pub resources: Vec<ResourceDef>,
    pub access_types: Vec<AccessTypeDef>,
    pub marker_access_types: Vec<AccessTypeDef>,
    pub policy_conditions: Vec<ConditionDef>,
    pub data_mask_def: RewriteDef,
    pub row_filter_def: RewriteDef,
}

impl ServiceDef {
    pub fn mind_case_at(&mut self, levels: &[&str]) {
        for level in self.resources.iter_mut().filter(|it| levels.contains(&it.name.as_str())) {
            level.matcher_options.0.insert("ignoreCase".into(), false.into());
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceDef {
    pub name: String,
    pub parent: Option<String>,
    pub matcher_options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AccessTypeDef {
    pub name: String,
    pub category: Option<String>,
    pub implied_grants: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ConditionDef {
    pub name: String,
    pub evaluator: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RewriteDef {
    pub resources: Vec<ResourceDef>,
    pub mask_types: Vec<MaskTypeDef>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct MaskTypeDef {
    pub name: String,
    pub transformer: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Options(pub BTreeMap<String, serde_json::Value>);

impl Options {
    /// Ranger writes flags as booleans in some places and as strings in others.
    pub fn flag(&self, name: &str) -> Option<bool> {
        let value = self.0.get(name)?;
        value.as_bool().or_else(|| Some(value.as_str()?.eq_ignore_ascii_case("true")))
    }
}

/// The roles download.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Roles {
    pub role_version: Option<i64>,
    pub ranger_roles: Vec<Role>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Role {
    pub name: String,
    pub users: Vec<Member>,
    pub groups: Vec<Member>,
    pub roles: Vec<Member>,
}

#[derive(Deserialize)]
pub struct Member {
    pub name: String,
}

/// The user store download.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UserStore {
    pub user_store_version: Option<i64>,
    pub user_group_mapping: BTreeMap<String, Vec<String>>,
}

/// The tags download.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceTags {
    pub tag_version: Option<i64>,
    pub is_delta: Option<bool>,
    pub tags: BTreeMap<String, Tag>,
    pub service_resources: Vec<TaggedResource>,
    pub resource_to_tag_ids: BTreeMap<String, Vec<i64>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tag {
    pub r#type: String,
    pub validity_periods: Option<Vec<Schedule>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaggedResource {
    pub id: i64,
    #[serde(default)]
    pub resource_elements: Resources,
}
