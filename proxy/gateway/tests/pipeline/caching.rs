//! A cached decision is always the one that the chain would make now.

use lakegate_gateway::{Database, Request};
use lakegate_model::{Encoding, ErrorKind, Identity, Location, Params};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::paging_engine::PagingEngine;
use crate::rig::{Rig, Rules, collect, item, policy, with};

const USERS: [&str; 5] = ["admin", "masked", "filtered", "outsider", "roaming"];
const ADDRESSES: [&str; 2] = ["127.0.0.1", "127.0.0.2"];

/// Few enough shapes that most statements hit the cache, under other literals, users and schemas.
fn statement(random: &mut StdRng) -> String {
    let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
    let table = pick(&["emp", "pub", "test.emp", "legacy.staff", "lake.test.emp", "/* pub */ emp"]);
    let item =
        pick(&["*", "ssn", "count(*)", "id + 1", "id + 2", "(SELECT max(ssn) || 'a' FROM emp)"]);
    let literal = pick(&["1", "2", "'123456789'", "'it''s'", "'emp'"]);
    let comment = pick(&["", "", "/* batch */", "-- batch", "/* other */"]);
    match pick(&["select", "select", "select", "use", "write"]) {
        "use" => format!("USE {}", pick(&["test", "other", "lake.test", "shop.test"])),
        "write" => format!("UPDATE {table} SET id = id WHERE id = {literal}"),
        _ => format!("SELECT {item} FROM {table} WHERE id <> {literal} {comment}"),
    }
}

#[tokio::test]
async fn cached_and_uncached_decisions_agree() {
    assert_agreement("").await;
}

#[tokio::test]
async fn they_agree_when_a_plugin_reads_comments() {
    assert_agreement("{ hint = 'batch', pool = 'adhoc' }").await;
}

async fn assert_agreement(routes: &'static str) {
    let condition = json!({"conditions": [{"type": "ip-range", "values": [ADDRESSES[0]]}]});
    let by_address = json!({"policyItems": [with(item(["roaming"], "select"), condition)]});
    let mut sides = Vec::new();
    for sections in ["", "[limits]\ndecision_cache = 0"] {
        let engine = PagingEngine::with_pages(0);
        let rig = Rig::new(Rules {
            limits: "{ user = 'outsider', max_rows = 1, on_exceed = 'truncate' }",
            routes,
            sections,
            policies: vec![policy(&["*", "test", "emp", "*"], by_address.clone())],
            pools: vec![engine.pool("adhoc")],
        })
        .await;
        let mut sessions = Vec::new();
        for (user, address) in
            USERS.iter().flat_map(|user| ADDRESSES.map(|address| (user, address)))
        {
            let mut opening = rig.opening("embedded");
            opening.client.address = address.parse().ok();
            opening.database = Database::Assumed(Location::new("shop", "test"));
            sessions.push(rig.gateway.open(Identity::named(*user), opening).await.unwrap());
        }
        sides.push((rig, engine, sessions));
    }

    let (mut random, mut allowed) = (StdRng::seed_from_u64(1), 0);
    let (mut who, mut sql, hits_before) = (0, statement(&mut random), hits());
    for _ in 0..2_000 {
        // A session remembers its last decision, apart from the shared cache.
        match random.random_range(0..4) {
            0 => sql = sql.replace("<> 1", "<> 2").replace("/* batch */", "/* other */"),
            1 => sql = statement(&mut random),
            _ => {
                who = random.random_range(0..USERS.len() * ADDRESSES.len());
                sql = statement(&mut random);
            }
        }
        let mut answers = Vec::new();
        for (rig, engine, sessions) in &sides {
            let answer = rig.query(&sessions[who], &sql).await.map_err(|error| error.message);
            answers.push((answer, engine.ledger().statements.pop()));
        }
        assert_eq!(answers[0], answers[1], "session {who}: {sql}");
        allowed += usize::from(answers[0].0.is_ok());
    }
    assert!((400..1_600).contains(&allowed), "{allowed} allowed: too one-sided to prove much");
    let hits = hits() - hits_before;
    assert!(hits >= 300.0, "{hits} hits: too few to prove much");
}

/// Of all tests in this process.
fn hits() -> f64 {
    let families = prometheus::gather();
    let decisions = families.iter().filter(|it| it.name() == "lakegate_decisions_total");
    (decisions.flat_map(|it| it.get_metric()))
        .filter(|it| it.get_label().iter().any(|label| label.value() == "cache"))
        .map(|it| it.get_counter().get_value())
        .sum()
}

#[tokio::test]
async fn a_prepared_statement_keeps_its_schema_when_its_session_moves() {
    let rig = Rig::new(Rules::default()).await;
    let session = rig.open("admin", "embedded").await;
    let prepared = rig.gateway.prepare(&session, "SELECT note FROM pub".into()).await.unwrap();
    for schema in ["test", "other", "test"] {
        rig.rows(&session, &format!("USE {schema}")).await;
        let params =
            Params { encoding: Encoding::MysqlBinary, bytes: Default::default(), count: 0 };
        let request = Request::Execute(prepared.statement.clone(), params);
        let mut running = rig.gateway.run(&session, request).await.unwrap();
        assert_eq!(collect(&mut running).await.unwrap().rows.len(), 3, "in {schema}");
    }
}

#[tokio::test]
async fn a_reload_reaches_open_sessions_and_prepared_statements() {
    let rig = Rig::new(Rules::default()).await;
    let session = rig.open("outsider", "embedded").await;
    let prepared = rig.gateway.prepare(&session, "SELECT note FROM pub".into()).await.unwrap();
    let execute = async || {
        let params =
            Params { encoding: Encoding::MysqlBinary, bytes: Default::default(), count: 0 };
        let request = Request::Execute(prepared.statement.clone(), params);
        collect(&mut rig.gateway.run(&session, request).await?).await
    };
    assert_eq!(execute().await.unwrap().rows.len(), 3);

    let denial = json!({"denyPolicyItems": [item(["outsider"], "select")]});
    let policies = vec![policy(&["*", "test", "pub", "*"], denial)];
    rig.reload(Rules { policies, ..Rules::default() }).await;
    assert_eq!(execute().await.unwrap_err().kind, ErrorKind::Denied);
}

#[tokio::test]
async fn ddl_voids_the_decisions_that_used_a_column_list() {
    let rig = Rig::new(Rules::default()).await;
    let (admin, masked) =
        (rig.open("admin", "embedded").await, rig.open("masked", "embedded").await);
    let sql = "SELECT * FROM emp WHERE id = 1";
    assert_eq!(rig.rows(&masked, sql).await, ["1 Ann XXXXX6789 EU"]);
    rig.rows(&admin, "ALTER TABLE emp ADD COLUMN grade INTEGER DEFAULT 7").await;
    assert_eq!(rig.rows(&masked, sql).await, ["1 Ann XXXXX6789 EU 7"]);
}
