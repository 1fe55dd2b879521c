//! Routes a statement by the first rule that matches it. With none, the gateway chooses.

use lakegate_sdk::{Audience, OnStatement, OneOrMore, Plugin, Purity, Setup, Statement, Verdict};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EngineRouter {
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    #[serde(flatten)]
    audience: Audience,
    catalog: Option<OneOrMore>,
    kind: Option<OneOrMore>,
    /// In order of preference.
    pool: OneOrMore,
}

impl Plugin for EngineRouter {
    const PURITY: Purity = Purity::Pure;

    fn configure(setup: &impl Setup) -> Result<Self, String> {
        setup.settings()
    }
}

impl OnStatement for EngineRouter {
    fn on_statement(&self, statement: &mut impl Statement) -> Verdict {
        let of_tables = statement.tables().into_iter().map(|table| table.name.catalog);
        let of_schemas = statement.schemas().into_iter().map(|schema| schema.name.catalog);
        let catalogs: Vec<_> = of_tables.chain(of_schemas).collect();
        if let Some(rule) = self.rules.iter().find(|rule| rule.matches(statement, &catalogs)) {
            statement.route(&rule.pool);
        }
        Ok(())
    }
}

lakegate_sdk::export!(EngineRouter: OnStatement);

impl Rule {
    fn matches(&self, statement: &impl Statement, catalogs: &[String]) -> bool {
        self.catalog.as_ref().is_none_or(|listed| covers(listed, catalogs))
            && self.kind.as_ref().is_none_or(|kinds| kinds.contains(&statement.kind()))
            && self.audience.includes(statement)
    }
}

/// A statement that names no catalog, such as `SELECT 1`, is in none.
fn covers(listed: &[String], catalogs: &[String]) -> bool {
    let is_listed = |catalog: &String| listed.iter().any(|name| name.eq_ignore_ascii_case(catalog));
    !catalogs.is_empty() && catalogs.iter().all(is_listed)
}

#[cfg(test)]
mod tests {
    use lakegate_sdk::testing::{TestCaller, TestSetup};

    use super::*;

    #[test]
    fn the_first_matching_rule_wins() {
        let settings = r#"{"rules": [
            {"user": "loader", "kind": ["insert", "update"], "pool": "etl"},
            {"catalog": "shop", "pool": "olap"},
            {"catalog": ["tpch", "tpcds"], "pool": ["adhoc", "spare"]}
        ]}"#;
        let router: EngineRouter = TestSetup::new(settings).load().unwrap();
        let sent = |user, kind, tables: &[&str]| {
            let statement = TestCaller::named(user).statement(kind, "read");
            tables.iter().fold(statement, |statement, name| statement.with_table(name, &["select"]))
        };
        let cases = [
            (sent("loader", "insert", &["shop.s.t"]), "etl"),
            (sent("loader", "select", &["shop.s.t"]), "olap"),
            (sent("analyst", "insert", &["SHOP.s.t"]), "olap"),
            (sent("analyst", "select", &["tpch.s.t", "tpcds.s.t"]), "adhoc spare"),
            (sent("analyst", "select", &["tpch.s.t", "shop.s.t"]), ""),
            (sent("analyst", "select", &[]), ""),
            (sent("analyst", "show_tables", &[]).with_schema("shop", "s", "describe"), "olap"),
        ];
        for (mut statement, want) in cases {
            router.on_statement(&mut statement).unwrap();
            assert_eq!(statement.route.join(" "), want, "{statement:?}");
        }
    }
}
