use std::sync::Arc;

use futures_util::FutureExt;
use lakegate_engines::Pool;
use lakegate_model::{Encoding, ErrorKind, Event, Location, Lookup, Params, Sql, TableName};
use lakegate_model::{Value, Work};
use tempfile::TempDir;

use crate::{drain, pool_from, query, rows, run, state};

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

/// `a.t` holds 1, `b.t` holds 2, and `solo` is in `a` alone.
async fn sample() -> (TempDir, Arc<Pool>) {
    let folder = tempfile::tempdir().unwrap();
    let config = "engine = 'sqlite'\ncatalogs.c = ''\nschemas = { a = 'a.db', b = 'b.db' }\n\
                  limits = { busy_timeout = '50ms', max_connections = 2 }";
    let pool = pool_from(config, folder.path()).unwrap();
    let claim = pool.claim();
    for (schema, text) in [
        ("a", "CREATE TABLE t (id INTEGER PRIMARY KEY, note TEXT NOT NULL DEFAULT 'x')"),
        ("a", "CREATE TABLE solo (id INTEGER REFERENCES t (id))"),
        ("b", "CREATE TABLE t (id INTEGER PRIMARY KEY)"),
        ("b", "INSERT INTO a.t (id) VALUES (1)"),
        ("b", "INSERT INTO t VALUES (2)"),
    ] {
        run(&claim, &state(schema, &[]), text).await.unwrap();
    }
    (folder, pool)
}

#[tokio::test]
async fn statements_mean_what_the_gateway_read() {
    let (_folder, pool) = sample().await;
    let claim = pool.claim();
    let number = |number| Ok(Some(Value::Integer(number)));
    let text = |text: &str| Ok(Some(Value::from(text)));
    let cases = [
        ("a", "SELECT id FROM t", number(1)),
        ("b", "SELECT t.id FROM t", number(2)),
        ("b", "SELECT x.id + t.id FROM a.t x, t", number(3)),
        ("b", "SELECT count(*) FROM solo", Err("no such table: b.solo")),
        ("b", "SELECT 1 FROM a.solo x, solo", Err("no such table: b.solo")),
        ("b", "DROP TABLE solo", Err("no such table: b.solo")),
        ("", "SELECT id FROM t", Err("no schema is selected")),
        ("b", "WITH solo AS (SELECT 5) SELECT * FROM solo", number(5)),
        ("b", "CREATE INDEX i ON t (id)", Ok(None)),
        ("a", "DROP INDEX i", Err("no such index")),
        ("b", "DROP INDEX i", Ok(None)),
        ("b", "CREATE VIEW v AS SELECT id FROM t", Ok(None)),
        ("a", "SELECT id FROM b.v", number(2)),
        ("b", "CREATE TABLE old AS SELECT id FROM t", Ok(None)),
        ("b", "ALTER TABLE old RENAME TO renamed", Ok(None)),
        ("a", "SELECT id FROM b.renamed", number(2)),
        ("a", "CREATE TEMPORARY TABLE scratch AS SELECT id + 8 AS id FROM t", Ok(None)),
        ("b", "SELECT id FROM scratch", number(9)),
        ("a", "SELECT \"nothing\" FROM t", Err("no such column")),
        ("a", "SELECT load_extension('x')", Err("")),
        ("a", "SELECT * FROM pragma_database_list", Err("")),
        ("a", "ATTACH ':memory:' AS x", Err("")),
        ("a", "PRAGMA writable_schema = 1", Err("")),
        ("a", "SELECT regexp_replace('a1b22', '[0-9]', 'n')", text("anbnn")),
        ("a", "SELECT substr(sha256_hex('abc'), 1, 8)", text("ba7816bf")),
        ("a", "SELECT id FROM t UNION ALL SELECT 'x'", text("1")),
        ("a", "COMMIT", Ok(None)),
        ("a", "ROLLBACK", Ok(None)),
    ];
    for (schema, text, want) in cases {
        match (run(&claim, &state(schema, &[]), text).await, want) {
            (Ok(events), Ok(want)) => {
                assert_eq!(rows(&events).concat().first(), want.as_ref(), "{text}")
            }
            (Err(error), Err(want)) => assert!(error.message.contains(want), "{text}: {error}"),
            (got, _) => panic!("{text}: {got:?}"),
        }
    }
}

#[tokio::test]
async fn a_late_value_of_another_type_is_an_error() {
    let (_folder, pool) = sample().await;
    let text = format!("{ENDLESS} SELECT CASE WHEN i < 5000 THEN i ELSE 0.5 END AS v FROM n");
    let error = run(&pool.claim(), &state("a", &[]), &text).await.unwrap_err();
    assert!(error.message.contains("column `v` does not fit bigint"), "{error}");
}

#[tokio::test]
async fn without_autocommit_a_write_pins_and_a_dropped_claim_rolls_back() {
    let (_folder, pool) = sample().await;
    let (writer, other) = (pool.claim(), pool.claim());
    let manual = state("a", &[("autocommit", Value::Integer(0))]);
    run(&writer, &manual, "SELECT 1 FROM t").await.unwrap();
    assert!(!writer.is_pinned());
    let events = run(&writer, &manual, "INSERT INTO t (note) VALUES ('p'), ('q')").await.unwrap();
    let Some(Event::End(outcome)) = events.last() else { panic!("{events:?}") };
    assert_eq!((outcome.affected_rows, outcome.insert_id, writer.is_pinned()), (2, 3, true));

    let error = run(&other, &state("a", &[]), "DELETE FROM t").await.unwrap_err();
    assert!(error.message.contains("locked"), "{error}");
    drop(writer);
    let events = run(&pool.claim(), &manual, "SELECT count(*) FROM t").await.unwrap();
    assert_eq!(rows(&events), [[Value::Integer(1)]]);
}

#[tokio::test]
async fn the_last_insert_id_follows_its_claim() {
    let (_folder, pool) = sample().await;
    let (claims, state) = ([(); 3].map(|()| pool.claim()), state("b", &[]));
    for (claim, id) in claims.iter().zip(10..) {
        run(claim, &state, &format!("INSERT INTO t VALUES ({id})")).await.unwrap();
    }
    for (claim, id) in claims.iter().zip(10..) {
        let events = run(claim, &state, "SELECT last_insert_rowid()").await.unwrap();
        assert_eq!(rows(&events), [[Value::Integer(id)]]);
    }
}

#[tokio::test]
async fn a_cancelled_or_dropped_read_stops_and_leaves_the_transaction() {
    let (_folder, pool) = sample().await;
    let (claim, state) = (pool.claim(), state("b", &[]));
    run(&claim, &state, "BEGIN").await.unwrap();
    run(&claim, &state, "INSERT INTO t VALUES (3)").await.unwrap();

    let mut counting = claim.start(&state, query(&format!("{ENDLESS} SELECT count(*) FROM n")));
    assert!(counting.next().now_or_never().is_none());
    counting.cancel();
    assert_eq!(drain(counting).await.unwrap_err().kind, ErrorKind::Cancelled);
    let mut listing = claim.start(&state, query(&format!("{ENDLESS} SELECT i FROM n")));
    listing.next().await.unwrap();
    drop(listing);

    let events = run(&claim, &state, "SELECT max(id) FROM t").await.unwrap();
    assert_eq!((rows(&events), claim.is_pinned()), (vec![vec![Value::Integer(3)]], true));
}

#[tokio::test]
async fn a_statement_is_described_and_run_with_parameters() {
    let (_folder, pool) = sample().await;
    let (claim, state) = (pool.claim(), state("a", &[]));
    let sql = Sql::plain("SELECT note FROM t WHERE id = ?");
    let events = drain(claim.start(&state, Work::Prepare(sql.clone()))).await.unwrap();
    let [Event::Parameters(parameters), Event::Columns(columns), Event::End(_)] = &events[..]
    else {
        panic!("{events:?}")
    };
    assert_eq!((parameters.columns.len(), columns.columns[0].name.as_str()), (1, "note"));

    // No nulls, types follow, TINY, 1.
    let params =
        Params { encoding: Encoding::MysqlBinary, bytes: vec![0, 1, 1, 0, 1].into(), count: 1 };
    let events = drain(claim.start(&state, Work::Execute(sql, params))).await.unwrap();
    assert_eq!(rows(&events), [[Value::from("x")]]);
}

#[tokio::test]
async fn lookups_list_what_exists() {
    let (_folder, pool) = sample().await;
    let cases = [
        (Lookup::Schemas(Location::default()), "a b"),
        (Lookup::Schemas(Location::new("", "B")), "b"),
        (Lookup::Tables(Location::new("", "a")), "solo BASE TABLE t BASE TABLE"),
        (Lookup::Tables(Location::new("", "nowhere")), ""),
        (Lookup::Columns(TableName::new("", "a", "T")), "id INTEGER YES - note TEXT NO 'x'"),
        (Lookup::Columns(TableName::new("", "b", "solo")), ""),
    ];
    for (lookup, want) in cases {
        let work = Work::Metadata(lookup.clone());
        let cells = rows(&drain(pool.claim().start(&state("", &[]), work)).await.unwrap()).concat();
        let got: Vec<_> = cells.iter().map(|cell| cell.as_text().unwrap_or("-")).collect();
        assert_eq!(got.join(" "), want, "{lookup:?}");
    }
}

#[tokio::test]
async fn an_open_connection_finds_the_statistics_that_another_program_makes() {
    let (folder, pool) = sample().await;
    let claim = pool.claim();
    let size = async || {
        let work = Work::Metadata(Lookup::Size(TableName::new("", "a", "t")));
        rows(&drain(claim.start(&state("a", &[]), work)).await.unwrap()).concat()
    };
    assert_eq!(size().await, []);
    let other = rusqlite::Connection::open(folder.path().join("a.db")).unwrap();
    other.execute_batch("ANALYZE t").unwrap();
    assert_eq!(size().await, [Value::from("1"), Value::Null]);
}
