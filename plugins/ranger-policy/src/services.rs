//! The plugin's settings: which Ranger services there are, and which catalogs each one governs.

use std::collections::BTreeMap;

use lakegate_sdk::Setup;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::engine::document::{Document, Roles, ServiceTags, UserStore, parse};
use crate::engine::{Branch, Engine, Resource, ServiceType, time_zone};
use crate::masks::Masks;

pub struct Services(Vec<Service>);

pub struct Service {
    pub service_type: ServiceType,
    pub engine: Engine,
    pub masks: Masks,
    /// The levels down to a column.
    columns: Branch,
    /// Ranger's name for each logical catalog, which is in lower case. `None` takes all the rest.
    catalogs: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    services: Vec<ServiceSettings>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ServiceSettings {
    r#type: ServiceType,
    source: String,
    name: Option<String>,
    catalogs: Option<BTreeMap<String, String>>,
    roles: Option<String>,
    tags: Option<String>,
    users: Option<String>,
    time_zone: Option<String>,
    #[serde(default)]
    match_case: bool,
}

impl Services {
    pub fn load(setup: &impl Setup) -> Result<Self, String> {
        let Settings { services: entries } = setup.settings()?;
        if entries.is_empty() {
            return Err("config.services: there must be at least one".into());
        }
        let mut services = Vec::new();
        for (at, settings) in entries.into_iter().enumerate() {
            let service = Service::load(settings, setup)
                .and_then(|service| service.apart_from(&services))
                .map_err(|cause| format!("config.services[{at}]: {cause}"))?;
            services.push(service);
        }
        Ok(Self(services))
    }

    pub fn all(&self) -> &[Service] {
        &self.0
    }

    /// The service that governs a logical catalog, and Ranger's name for it if that differs.
    pub fn of(&self, catalog: &str) -> Option<(&Service, Option<&str>)> {
        let catalog = catalog.to_lowercase();
        let listed = self.0.iter().find_map(|service| {
            let name = service.catalogs.as_ref()?.get(&catalog)?;
            Some((service, Some(name.as_str()).filter(|name| !name.is_empty())))
        });
        listed.or_else(|| Some((self.0.iter().find(|service| service.catalogs.is_none())?, None)))
    }
}

impl Service {
    fn load(settings: ServiceSettings, setup: &impl Setup) -> Result<Self, String> {
        let (service_type, source) = (settings.r#type, &settings.source);
        let in_source = |cause| format!("source `{source}`: {cause}");

        let mut document: Document = read(setup, source, |_| true)?;
        document.keep_service(service_type.name(), settings.name.as_deref()).map_err(in_source)?;
        // Every field has a default, so the wrong download would pass for an empty one.
        if let Some(name) = &settings.roles {
            let is_roles = |it: &Roles| it.role_version.is_some() || !it.ranger_roles.is_empty();
            document.roles = Some(read(setup, name, is_roles)?);
        }
        if let Some(name) = &settings.tags {
            let is_tags = |it: &ServiceTags| it.tag_version.is_some() || !it.tags.is_empty();
            document.service_tags = Some(read(setup, name, is_tags)?);
        }
        if let Some(name) = &settings.users {
            let is_store = |it: &UserStore| {
                it.user_store_version.is_some() || !it.user_group_mapping.is_empty()
            };
            document.user_store = Some(read(setup, name, is_store)?);
        }

        if settings.match_case {
            let definition =
                document.service_def.get_or_insert_with(|| service_type.stock_definition());
            definition.mind_case_at(&["database", "schema", "table"]);
        }

        let masks = Masks::new(service_type, document.service_def.as_ref());
        let zone = settings.time_zone.as_deref().unwrap_or("UTC");
        let zone = time_zone(zone).ok_or_else(|| format!("unknown time zone `{zone}`"))?;
        let (engine, warnings) =
            Engine::new(document, service_type.stock_definition(), zone).map_err(in_source)?;
        warnings.into_iter().for_each(|warning| setup.warn(&in_source(warning)));

        let levels: &[&str] = match service_type {
            ServiceType::Hive => &["database", "table", "column"],
            ServiceType::Trino => &["catalog", "schema", "table", "column"],
        };
        let lacking =
            || in_source(format!("its definition lacks the levels {}", levels.join(", ")));
        let columns = engine.branch(levels).ok_or_else(lacking)?;

        let catalogs = settings.catalogs.map(|catalogs| {
            catalogs.into_iter().map(|(logical, name)| (logical.to_lowercase(), name)).collect()
        });
        Ok(Self { service_type, engine, masks, columns, catalogs })
    }

    fn apart_from(self, others: &[Self]) -> Result<Self, String> {
        for other in others {
            match (&self.catalogs, &other.catalogs) {
                (None, None) => return Err("only one service may leave out `catalogs`".into()),
                (Some(own), Some(others)) => {
                    if let Some(catalog) = own.keys().find(|it| others.contains_key(*it)) {
                        return Err(format!("an earlier service has the catalog `{catalog}`"));
                    }
                }
                _ => {}
            }
        }
        Ok(self)
    }

    /// The resource for a leading part of catalog, schema, table and column. Hive has no catalogs.
    pub fn resource<'a>(&self, path: &[&'a str]) -> Resource<'a> {
        let skipped = usize::from(self.service_type == ServiceType::Hive);
        let mut resource = self.columns.resource(path.get(skipped..).unwrap_or_default());
        // Whether an engine minds case is its own setting, so no restriction may hang on that.
        resource.has_other_spellings = true;
        resource
    }
}

fn read<T: DeserializeOwned>(
    setup: &impl Setup,
    source: &str,
    is_expected: impl Fn(&T) -> bool,
) -> Result<T, String> {
    let bytes = setup.source(source).ok_or_else(|| format!("`sources` has no `{source}`"))?;
    let in_source = |cause| format!("source `{source}`: {cause}");
    let (document, warnings) = parse(&bytes).map_err(in_source)?;
    warnings.into_iter().for_each(|warning| setup.warn(&in_source(warning)));
    if !is_expected(&document) {
        return Err(format!("source `{source}` holds another kind of document"));
    }
    Ok(document)
}
