use serde_json::json;

use super::client::Client;
use super::server::Server;

#[test]
fn changes_to_the_session_go_to_the_client() {
    let server = Server::start("");
    let client = server.client("analyst").with("X-Trino-Prepared-Statement", "old=SELECT+1");
    let cases = [
        ("USE other", "X-Trino-Set-Catalog", "shop"),
        ("USE other", "X-Trino-Set-Schema", "other"),
        ("SET SESSION lakegate.pool = 'spare'", "X-Trino-Set-Session", "lakegate.pool=spare"),
        ("RESET SESSION lakegate.pool", "X-Trino-Clear-Session", "lakegate.pool"),
        ("PREPARE p FROM SELECT 'é,'", "X-Trino-Added-Prepare", "p=SELECT+%27%C3%A9%2C%27"),
        ("DEALLOCATE PREPARE old", "X-Trino-Deallocated-Prepare", "old"),
    ];
    for (sql, header, value) in cases {
        let answer = client.query(sql).succeeded();
        assert_eq!(answer.headers.get(header).map(String::as_str), Some(value), "{sql}");
    }
}

#[test]
fn the_session_comes_from_the_client() {
    let server = Server::start("");
    let client = server.client("analyst");
    client.query("CREATE TABLE other.t AS SELECT 7 AS n").succeeded();
    assert_ne!(client.query("SELECT n FROM t").error(), "");

    let client = (client.with("X-Trino-Schema", "other"))
        .with("X-Trino-Routing-Group", "absent")
        .with("X-Trino-Session", "lakegate.pool=spare")
        .with("X-Trino-Prepared-Statement", "p=SELECT+n%2C+%3F+FROM+t");
    assert_eq!(client.query(r"EXECUTE p USING 'a\'''").succeeded().rows, [json!([7, r"a\'"])]);
}

#[test]
fn a_presto_client_gets_presto_headers() {
    let server = Server::start("");
    let client = Client::stranger(server.address)
        .with("X-Presto-User", "analyst")
        .with("X-Presto-Catalog", "shop")
        .with("X-Presto-Extra-Credential", "lakegate.token=analyst-token");
    assert_eq!(client.query("USE other").succeeded().headers["X-Presto-Set-Schema"], "other");
}

#[test]
fn times_are_rounded_for_a_client_without_parametric_types() {
    let server = Server::start("");
    let client = server.client("analyst");
    client.query("CREATE TABLE t (at TIMESTAMP(6))").succeeded();
    client.query("INSERT INTO t VALUES ('2024-01-02 03:04:05.123678')").succeeded();
    let cases = [
        ("NUMBER,PARAMETRIC_DATETIME", "timestamp(6)", "2024-01-02 03:04:05.123678"),
        ("", "timestamp", "2024-01-02 03:04:05.124"),
    ];
    for (capabilities, spelling, value) in cases {
        let client = client.with("X-Trino-Client-Capabilities", capabilities);
        let answer = client.query("SELECT at FROM t").succeeded();
        assert_eq!(answer.last["columns"][0]["type"], spelling);
        assert_eq!(answer.rows, [json!([value])]);
    }
}

#[test]
fn a_transaction_holds_its_session_for_its_owner() {
    let server = Server::start("");
    let outside = server.client("analyst");
    outside.query("CREATE TABLE t (n INTEGER)").succeeded();
    let jdbcs = "START TRANSACTION ISOLATION LEVEL READ UNCOMMITTED, READ WRITE";
    for (start, ending, kept) in [("START TRANSACTION", "ROLLBACK", 0), (jdbcs, "COMMIT", 1)] {
        let started = outside.query(start).succeeded();
        let id = &started.headers["X-Trino-Started-Transaction-Id"];
        let inside = outside.with("X-Trino-Transaction-Id", id);
        inside.query("INSERT INTO t VALUES (1)").succeeded();
        assert_eq!(inside.query("SELECT count(*) FROM t").rows, [json!([1])]);
        assert_ne!(inside.with("X-Trino-Schema", "other").query("SELECT n FROM t").error(), "");

        let thief = server.client("capped").with("X-Trino-Transaction-Id", id);
        assert_eq!(thief.query("COMMIT").error(), "PERMISSION_DENIED");
        assert_eq!(
            inside.with("X-Trino-User", "capped").query("COMMIT").error(),
            "PERMISSION_DENIED"
        );

        assert_eq!(
            inside.query(ending).succeeded().headers["X-Trino-Clear-Transaction-Id"],
            "true"
        );
        assert_eq!(inside.query("SELECT 1").error(), "NOT_FOUND");
        assert_eq!(outside.query("SELECT count(*) FROM t").rows, [json!([kept])]);
    }
    server.wait_for_sessions(0);
}

#[test]
fn a_trino_engines_transaction_goes_on_at_any_replica() {
    let engine = Server::start("");
    let replicas = [Server::before(engine.address), Server::before(engine.address)];
    let [first, second] = replicas.each_ref().map(|replica| replica.client("analyst"));
    first.query("CREATE TABLE t (n INTEGER)").succeeded();
    let started = first.query("START TRANSACTION").succeeded();
    let id = &started.headers["X-Trino-Started-Transaction-Id"];
    let [in_first, in_second] = [&first, &second].map(|it| it.with("X-Trino-Transaction-Id", id));

    in_second.query("INSERT INTO t VALUES (1)").succeeded();
    assert_eq!(in_first.query("SELECT count(*) FROM t").rows, [json!([1])]);
    let ended = in_second.query("ROLLBACK").succeeded();
    assert_eq!(ended.headers["X-Trino-Clear-Transaction-Id"], "true");
    assert_eq!(first.query("SELECT count(*) FROM t").rows, [json!([0])]);
}

#[test]
fn a_client_that_keeps_no_transaction_id_gets_no_transaction() {
    let engine = Server::start("");
    for server in [&engine, &Server::before(engine.address)] {
        let client = server.client("analyst").with("X-Trino-Transaction-Id", "");
        assert_eq!(client.query("START TRANSACTION").error(), "NOT_SUPPORTED");
        engine.wait_for_sessions(0);
    }
}

#[test]
fn state_that_will_not_last_brings_a_warning() {
    let server = Server::start("");
    let answer = server.client("analyst").query("CREATE TEMPORARY TABLE t (n INTEGER)").succeeded();
    assert!(answer.last["warnings"][0]["message"].as_str().unwrap().contains("temporary"));
}
