//! Most of these run twice: on a query that the gateway holds, and on one that it relays. The
//! Trino engine of the second is another gateway.

use std::net::TcpListener;

use serde_json::json;

use super::client::{Answer, Client, next_path, series};
use super::server::Server;

/// Gives `test` the server to talk to, and the one that holds its queries.
fn held_and_relayed(test: impl Fn(&Server, &Server)) {
    let engine = Server::start("");
    test(&engine, &engine);
    test(&Server::before(engine.address), &engine);
}

#[test]
fn only_the_latest_page_can_be_had_again() {
    held_and_relayed(|server, _| {
        let client = server.client("analyst").with("X-Trino-Query-Data-Encoding", "json+zstd,json");
        let (path, first) = client.first_rows(&series(40_000));
        assert!(first.body.len() < 2 << 20);
        assert_eq!(client.get(&path).json()["data"], first.json()["data"]);

        assert_eq!(client.call("HEAD", &first.next(), "").status, 200);
        client.get(&first.next()).json();
        assert_eq!(client.get(&path).status, 410);
        client.read_on(first).succeeded().assert_series(40_000);
    });
}

#[test]
fn a_poll_that_breaks_off_is_tried_again() {
    held_and_relayed(|server, _| {
        let client = server.client("analyst");
        let (mut page, mut answer) = (client.post(&series(30_000)).json(), Answer::default());
        while let Some(path) = next_path(&page) {
            let stream = client.connect();
            client.send(&stream, "GET", &path, "");
            std::thread::sleep(std::time::Duration::from_millis(5));
            drop(stream);
            page = client.get(&path).json();
            answer.rows.extend(page["data"].as_array().into_iter().flatten().cloned());
        }
        answer.assert_series(30_000);
    });
}

#[test]
fn a_query_is_its_owners() {
    held_and_relayed(|server, _| {
        let (path, _) = server.client("analyst").first_rows(&series(40_000));
        let stranger = Client::stranger(server.address);
        for other in [server.client("capped"), stranger.with("X-Trino-User", "capped")] {
            for method in ["GET", "HEAD", "DELETE"] {
                let status = other.call(method, &path, "").status;
                assert!([403, 404].contains(&status), "{method}: {status}");
            }
        }
        assert_eq!(stranger.with("Authorization", "Bearer guess").get(&path).status, 401);
        let named = stranger.with("X-Trino-User", "analyst");
        stranger.read_on(named.get(&path)).assert_series(40_000);
    });
}

#[test]
fn a_truncated_result_says_so_and_a_replay_gets_no_more() {
    held_and_relayed(|server, _| {
        let client = server.client("capped");
        let (path, first) = client.first_rows(&series(1000));
        let answer = client.read_on(first).succeeded();
        answer.assert_series(100);
        assert_eq!(answer.last["stats"]["truncated"], true);
        assert!(answer.last["warnings"][0]["message"].as_str().unwrap().contains("100"));

        let again = client.get(&path);
        if again.status != 410 {
            assert!(client.read_on(again).rows.iter().all(|row| answer.rows.contains(row)));
        }
    });
}

#[test]
fn a_large_page_arrives_whole() {
    held_and_relayed(|server, _| {
        let answer = server.client("analyst").query("SELECT hex(zeroblob(20000000))").succeeded();
        assert_eq!(answer.rows[0][0].as_str().unwrap().len(), 40_000_000);
    });
}

#[test]
fn a_cancelled_query_says_so_to_its_next_poll() {
    let server = Server::start("");
    let client = server.client("analyst");
    let path = client.post(&format!("SELECT count(*) FROM ({})", series(1 << 40))).next();
    assert_eq!(client.call("DELETE", &path, "").status, 204);
    assert_eq!(client.read_on(client.get(&path)).error(), "USER_CANCELED");
    server.wait_for_sessions(0);
}

#[test]
fn an_abandoned_query_is_dropped() {
    let server = Server::start("idle_timeout = '200ms'");
    let client = server.client("analyst");
    let path = client.post(&series(1 << 40)).next();
    server.wait_for_sessions(0);
    assert_eq!(client.get(&path).status, 404);
}

#[test]
fn replicas_take_turns_and_name_no_engine() {
    let engine = Server::start("");
    let replicas = [Server::before(engine.address), Server::before(engine.address)];
    let mut clients = replicas.iter().map(|replica| replica.client("analyst")).cycle();
    let mut response = clients.next().unwrap().post(&series(30_000));
    let (id, mut answer) = (response.json()["id"].clone(), Answer::default());
    while let Some(path) = next_path(&response.json()) {
        assert!(replicas.iter().all(|replica| replica.gateway.open_sessions() == 0));
        response = clients.next().unwrap().get(&path);
        let page = response.json();
        assert_eq!(page["id"], id);
        assert!(!response.text().contains("127.0.0.1"));
        answer.rows.extend(page["data"].as_array().into_iter().flatten().cloned());
    }
    answer.assert_series(30_000);

    let endless = clients.next().unwrap().post(&series(1 << 40)).next();
    let endless = clients.next().unwrap().get(&endless).next();
    assert_eq!(clients.next().unwrap().call("DELETE", &endless, "").status, 204);
    engine.wait_for_sessions(0);
}

#[test]
fn a_pool_with_no_backend_gives_an_error_in_trinos_format() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let answer = Server::before(closed).client("analyst").query("SELECT 1");
    assert_eq!(answer.error(), "NO_NODES_AVAILABLE");
    assert!(!answer.last.to_string().contains("127.0.0.1"));
}

#[test]
fn an_update_has_its_type_and_count_beside_its_columns() {
    held_and_relayed(|server, _| {
        let client = server.client("analyst");
        let created = client.query("CREATE TABLE IF NOT EXISTS t (n INTEGER)").succeeded().last;
        assert_eq!(
            (&created["updateType"], &created["columns"]),
            (&json!("CREATE TABLE"), &json!([]))
        );
        let inserted = client.query("INSERT INTO t VALUES (1), (2)").succeeded().last;
        assert_eq!(
            (&inserted["updateType"], &inserted["updateCount"]),
            (&json!("INSERT"), &json!(2))
        );
        assert_eq!(inserted["data"], json!([[2]]));
    });
}
