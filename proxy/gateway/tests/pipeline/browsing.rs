//! Metadata in logical names, on every engine.

use lakegate_gateway::{Browse, Database, Listed, Opening};
use lakegate_model::{Dialect, ErrorKind, Location};

use crate::paging_engine::PagingEngine;
use crate::rig::{Rig, Rules};

async fn rig_with(engine: &PagingEngine, sections: &'static str) -> Rig {
    Rig::new(Rules { sections, pools: vec![engine.pool("adhoc")], ..Rules::default() }).await
}

fn columns(catalog: &str, table: &str, column: &str) -> Browse {
    let [catalog, table, column] = [catalog, table, column].map(|it| Some(it.to_owned()));
    Browse::Columns { catalog, schema: None, table, column }
}

fn show(listed: &Listed) -> String {
    match &listed.column {
        Some(it) => format!("{} {} {}", listed.name, it.position, it.column.name),
        None => listed.name.to_string(),
    }
}

#[tokio::test]
async fn a_listing_spans_the_pools_and_leaves_out_what_is_denied() {
    let rig = rig_with(&PagingEngine::with_pages(0), "").await;
    let schemas = Browse::Schemas { catalog: None, schema: None };
    let tables = Browse::Tables { catalog: None, schema: None, table: Some("E%".into()) };
    let cases: [(_, _, &[&str]); 6] = [
        ("admin", Browse::Catalogs, &["lake", "shop"]),
        ("admin", schemas, &["lake.test", "shop.other", "shop.test"]),
        ("admin", tables, &["lake.test.emp", "shop.test.emp"]),
        ("admin", columns("%", "emp", "s_n"), &["lake.test.emp 3 ssn", "shop.test.emp 3 ssn"]),
        ("outsider", columns("shop", "%", "id"), &["shop.test.pub 1 id"]),
        ("admin", columns("nowhere", "%", "%"), &[]),
    ];
    for (user, what, want) in cases {
        let session = rig.open_as(Dialect::Spark, user, "embedded").await;
        let listed = rig.gateway.browse(&session, what.clone()).await.unwrap();
        assert_eq!(listed.iter().map(show).collect::<Vec<_>>(), want, "{what:?}");
    }
}

#[tokio::test]
async fn a_listing_over_its_limit_is_an_error() {
    let rig = rig_with(&PagingEngine::with_pages(0), "[limits]\nmax_listing = 5").await;
    let session = rig.open_as(Dialect::Spark, "admin", "embedded").await;
    let error = rig.gateway.browse(&session, columns("shop", "%", "%")).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::LimitExceeded);
}

#[tokio::test]
async fn an_engines_catalogs_are_shown_under_their_logical_names() {
    let rig = rig_with(&PagingEngine::with_pages(0), "").await;
    let session = rig.open_as(Dialect::Trino, "admin", "adhoc").await;
    let jdbc = "SELECT table_cat FROM system.jdbc.catalogs";
    assert_eq!(rig.rows(&session, jdbc).await, ["lake", "system"]);
    let read = "SELECT current_catalog FROM pub";
    assert_eq!(rig.rows(&session, read).await, ["lake", "jmx", "system"]);
    assert_eq!(rig.rows(&session, "SHOW CATALOGS").await, ["lake", "shop", "system"]);

    let elsewhere = rig.open_as(Dialect::Trino, "admin", "embedded").await;
    assert_eq!(rig.rows(&elsewhere, "SHOW CATALOGS LIKE 's%'").await, ["shop"]);
    let error = rig.query(&elsewhere, jdbc).await.unwrap_err();
    assert_eq!(error.message, "no one pool serves system.jdbc.catalogs");
}

#[tokio::test]
async fn a_hive_client_keeps_house_on_another_engine() {
    let rig = rig_with(&PagingEngine::with_pages(0), "").await;
    let session = rig.open_as(Dialect::Spark, "admin", "embedded").await;
    let cases: [(&str, &[&str]); 7] = [
        ("USE `default`", &[]),
        ("SELECT current_database()", &["test"]),
        ("SET hive.exec.parallel=true", &[]),
        ("SELECT '${hiveconf:hive.exec.parallel}'", &["true"]),
        ("SHOW SCHEMAS", &["other", "test"]),
        ("SHOW TABLES IN `test`", &["emp", "pub"]),
        ("DESCRIBE test.pub", &["id int ", "note string "]),
    ];
    for (sql, want) in cases {
        assert_eq!(rig.rows(&session, sql).await, want, "{sql}");
    }
    // Only a driver's own, as the first statement, is forgiven.
    assert_eq!(rig.query(&session, "USE default").await.unwrap_err().kind, ErrorKind::Invalid);
}

#[tokio::test]
async fn a_listing_follows_the_current_catalog_to_another_engine() {
    let engine = PagingEngine::spark();
    let rig = rig_with(&engine, "").await;
    let session = rig.open_as(Dialect::Spark, "admin", "adhoc").await;
    rig.rows(&session, "SHOW SCHEMAS").await;
    rig.rows(&session, "USE `shop.test`").await;
    assert_eq!(rig.rows(&session, "SHOW SCHEMAS").await, ["other", "test"]);
    assert_eq!(rig.rows(&session, "DESCRIBE pub").await, ["id int ", "note string "]);
    assert_eq!(engine.ledger().statements, ["SHOW SCHEMAS"]);
}

#[tokio::test]
async fn a_named_schema_must_exist_unless_it_is_only_hives_default() {
    let rig = rig_with(&PagingEngine::with_pages(0), "").await;
    let cases = [
        (("", "test"), Ok("shop.test")),
        (("", "lake.test"), Ok("lake.test")),
        (("lake", ""), Ok("lake")),
        (("", "default"), Ok("shop")),
        (("", "nowhere"), Err("Unknown database 'nowhere'")),
        (("nowhere", ""), Err("no pool serves the catalog nowhere")),
    ];
    for ((catalog, schema), want) in cases {
        let database = Database::Named(Location::new(catalog, schema));
        let opening = Opening { database, ..rig.opening_as(Dialect::Spark, "embedded") };
        let got = rig.open_with("admin", opening).await.map(|it| it.location().to_string());
        assert_eq!(got.as_deref().map_err(|error| &*error.message), want);
    }
}
