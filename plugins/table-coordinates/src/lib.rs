//! Gives every table its full name, `catalog.schema.table`, so that later plugins need no other.

use std::collections::BTreeMap;

use lakegate_sdk::{
    Audience, Location, OnSession, OnStatement, Plugin, Purity, Session, Setup, Statement,
    TableName, Verdict, deny,
};
use serde::Deserialize;

struct TableCoordinates {
    /// By the alias in lower case.
    aliases: BTreeMap<TableName, TableName>,
    defaults: Vec<DefaultLocation>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    aliases: BTreeMap<String, String>,
    defaults: Vec<DefaultLocation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DefaultLocation {
    #[serde(flatten)]
    audience: Audience,
    catalog: String,
    #[serde(default)]
    schema: String,
}

impl Plugin for TableCoordinates {
    const PURITY: Purity = Purity::Pure;

    fn configure(setup: &impl Setup) -> Result<Self, String> {
        let settings: Settings = setup.settings()?;
        let mut aliases = BTreeMap::new();
        for (alias, target) in &settings.aliases {
            if aliases.insert(lower_case(&full_name(alias)?), full_name(target)?).is_some() {
                return Err(format!("config.aliases: {alias} is there twice, ignoring case"));
            }
        }
        Ok(Self { aliases, defaults: settings.defaults })
    }
}

impl OnSession for TableCoordinates {
    /// Fills in what the client left open. A default's schema goes only with its own catalog.
    fn on_session(&self, session: &mut impl Session) -> Verdict {
        let asked = session.location();
        let fits = |default: &&DefaultLocation| {
            (asked.catalog.is_empty() || asked.catalog.eq_ignore_ascii_case(&default.catalog))
                && default.audience.includes(session)
        };
        if let Some(default) = self.defaults.iter().find(fits) {
            let catalog = or(&asked.catalog, &default.catalog);
            session.set_location(Location::new(catalog, or(&asked.schema, &default.schema)));
        }
        Ok(())
    }
}

impl OnStatement for TableCoordinates {
    fn on_statement(&self, statement: &mut impl Statement) -> Verdict {
        let location = statement.location();
        for table in statement.tables() {
            let name = complete(&table.name, &location)?;
            let name = self.aliases.get(&lower_case(&name)).cloned().unwrap_or(name);
            if name != table.name {
                statement.rename(&table, name);
            }
        }
        Ok(())
    }
}

lakegate_sdk::export!(TableCoordinates: OnSession, OnStatement);

fn complete(written: &TableName, location: &Location) -> Verdict<TableName> {
    let catalog = or(&written.catalog, &location.catalog).to_owned();
    let schema = or(&written.schema, &location.schema).to_owned();
    if schema.is_empty() {
        return deny(format!("no database selected for {written}; run USE, or name its schema"));
    }
    if catalog.is_empty() {
        return deny(format!("no catalog selected for {written}; run USE, or name its catalog"));
    }
    Ok(TableName { catalog, schema, table: written.table.clone() })
}

fn or<'a>(given: &'a str, default: &'a str) -> &'a str {
    if given.is_empty() { default } else { given }
}

fn full_name(dotted: &str) -> Result<TableName, String> {
    Some(TableName::from_dotted(dotted))
        .filter(|name| name.is_complete() && !name.catalog.contains('.'))
        .ok_or_else(|| format!("config.aliases: {dotted} is not catalog.schema.table"))
}

fn lower_case(name: &TableName) -> TableName {
    let [catalog, schema, table] =
        [&name.catalog, &name.schema, &name.table].map(|part| part.to_lowercase());
    TableName { catalog, schema, table }
}

#[cfg(test)]
mod tests {
    use lakegate_sdk::Stop;
    use lakegate_sdk::testing::{TestCaller, TestSetup};

    use super::*;

    fn plugin() -> TableCoordinates {
        let settings = r#"{
            "aliases": {"shop.Legacy.staff": "shop.test.emp"},
            "defaults": [{"workspace": "sales", "catalog": "shop", "schema": "orders"}]
        }"#;
        TestSetup::new(settings).load().unwrap()
    }

    #[test]
    fn names_are_completed_and_then_aliased() {
        let cases = [
            (("shop", "test"), "Emp", Ok("shop.test.Emp")),
            (("shop", ""), "other.t", Ok("shop.other.t")),
            (("", ""), "lake.raw.t", Ok("lake.raw.t")),
            (("shop", "legacy"), "STAFF", Ok("shop.test.emp")),
            (("lake", "legacy"), "staff", Ok("lake.legacy.staff")),
            (("shop", ""), "emp", Err("no database selected for emp")),
            (("", ""), "test.emp", Err("no catalog selected for test.emp")),
        ];
        for ((catalog, schema), written, want) in cases {
            let select = TestCaller::named("analyst").statement("select", "read");
            let mut select = select.at(catalog, schema).with_table(written, &["select"]);
            match (plugin().on_statement(&mut select), want) {
                (Ok(()), Ok(want)) => assert_eq!(select.tables[0].name.to_string(), want),
                (Err(Stop::Deny(got)), Err(want)) => assert!(got.starts_with(want), "{got}"),
                (got, _) => panic!("{written}: {got:?}"),
            }
        }
    }

    #[test]
    fn a_default_fills_only_what_the_client_left_open() {
        let cases = [
            ("sales", ("", ""), "shop.orders"),
            ("sales", ("shop", ""), "shop.orders"),
            ("sales", ("", "test"), "shop.test"),
            ("sales", ("lake", ""), "lake"),
            ("guests", ("", ""), ""),
        ];
        for (workspace, (catalog, schema), want) in cases {
            let mut session = TestCaller::named("analyst").in_workspace(workspace).session();
            session.location = Location::new(catalog, schema);
            plugin().on_session(&mut session).unwrap();
            assert_eq!(session.location.to_string(), want, "{workspace} {catalog}.{schema}");
        }
    }

    #[test]
    fn bad_settings_are_refused() {
        let cases = [
            (r#"{"aliases": {"b.c": "a.b.c"}}"#, "b.c is not catalog.schema.table"),
            (r#"{"aliases": {"a.b.c": "a.b.c.d"}}"#, "a.b.c.d is not"),
            (r#"{"aliases": {"a.b.c": "x.y.z", "A.b.c": "x.y.z"}}"#, "twice"),
            (r#"{"defaults": [{"worksapce": "a", "catalog": "b"}]}"#, "unknown field `worksapce`"),
        ];
        for (settings, want) in cases {
            let error = TestSetup::new(settings).load::<TableCoordinates>().err().unwrap();
            assert!(error.contains(want), "{error}");
        }
    }
}
