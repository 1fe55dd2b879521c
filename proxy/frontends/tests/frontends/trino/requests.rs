use std::io::Read;

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::client::{Client, Response, basic, series};
use super::server::Server;

#[test]
fn a_token_logs_in_by_any_of_its_three_ways() {
    let server = Server::start("");
    let (right, wrong) = (basic("analyst", "analyst-token"), basic("analyst", "capped-token"));
    let (no_password, extra) = (basic("analyst", ""), "X-Trino-Extra-Credential");
    let cases: [(&[(&str, &str)], _); 9] = [
        (&[("Authorization", &right)], 200),
        (&[("Authorization", "Bearer analyst-token")], 200),
        (&[("X-Trino-User", "analyst"), (extra, "a=b, lakegate.token=analyst%2Dtoken")], 200),
        (&[("Authorization", &no_password), (extra, "lakegate.token=analyst-token")], 200),
        (&[("Authorization", &wrong)], 401),
        (&[("Authorization", "Bearer guess")], 401),
        (&[("Authorization", &no_password)], 401),
        (&[("X-Trino-User", "analyst")], 401),
        (&[(extra, "lakegate.token")], 400),
    ];
    for (headers, status) in cases {
        let stranger = Client::stranger(server.address);
        let client = headers.iter().fold(stranger, |client, (k, v)| client.with(k, v));
        assert_eq!(client.call("HEAD", "/v1/statement", "").status, status, "{headers:?}");
        let response = client.post("SELECT 1");
        assert_eq!(response.status, status, "{headers:?}: {}", response.text());
        assert_eq!(response.headers.contains_key("Www-Authenticate"), status == 401);
        if status == 200 {
            assert_eq!(client.read_on(response).rows, [json!([1])], "{headers:?}");
        }
    }
}

#[test]
fn errors_come_in_trinos_format_and_never_with_the_post() {
    let server = Server::start("");
    let client = server.client("analyst");
    let cases = [
        (client.clone(), "SELEC 1", "SYNTAX_ERROR"),
        (client.clone(), "SELECT no_such_function()", "GENERIC_USER_ERROR"),
        (client.with("X-Trino-User", "capped"), "SELECT 1", "PERMISSION_DENIED"),
        (client.with("X-Trino-Routing-Group", "absent"), "SELECT 1", "GENERIC_USER_ERROR"),
        (client.with("X-Trino-Session", "novalue"), "SELECT 1", "GENERIC_USER_ERROR"),
        (client.with("X-Trino-Transaction-Id", "made-up"), "SELECT 1", "NOT_FOUND"),
    ];
    for (client, sql, name) in cases {
        let posted = client.post(sql);
        let first = posted.json();
        assert_eq!(first["error"], Value::Null);
        let answer = client.read_on(posted);
        assert_eq!(answer.error(), name, "{}", answer.last);
        assert_eq!(answer.last["stats"]["state"], "FAILED");
        assert_eq!(answer.last["id"], first["id"]);
    }
}

#[test]
fn requests_are_routed_and_bounded() {
    let server = Server::start("max_body = '1 KiB'\nmax_header_size = '16 KiB'");
    let client = server.client("analyst");
    assert_eq!(Client::stranger(server.address).get("/v1/info").json()["starting"], false);
    let cases = [
        (client.with("Content-Length", "2147483648"), "POST", "/v1/statement", 413),
        (client.with("Content-Length", "2147483648"), "POST", "/cliservice", 413),
        (client.with("X-Trino-Source", &"x".repeat(16 << 10)), "GET", "/v1/info", 431),
        (client.with("Host", "a b"), "POST", "/v1/statement", 400),
        (Client::stranger(server.address).with("Content-Length", "9"), "POST", "/cliservice", 401),
        (client.clone(), "GET", "/v1/statement", 404),
        (client.clone(), "GET", "/v1/statement/trino/relayed/forged", 404),
        (client.clone(), "GET", "/v1/statement/trino/held/00/1", 404),
        (client.clone(), "GET", "/", 404),
    ];
    for (client, method, path, status) in cases {
        assert_eq!(client.call(method, path, "").status, status, "{method} {path}");
    }
}

#[test]
fn a_page_is_compressed_only_if_that_is_accepted() {
    let server = Server::start("");
    let client = server.client("analyst");
    let (path, plain) = client.first_rows(&series(100));
    assert_eq!(client.with("Accept-Encoding", "gzip;q=0").get(&path).body, plain.body);

    let packed = client.with("Accept-Encoding", "zstd, gzip").get(&path);
    assert_eq!(packed.headers["Content-Encoding"], "gzip");
    let unpacked = std::io::read_to_string(GzDecoder::new(&packed.body[..])).unwrap();
    assert_eq!(unpacked, plain.text());
}

#[test]
fn a_drain_waits_for_a_connections_query() {
    let server = Server::start("");
    let client = server.client("analyst");
    let mut stream = client.connect();
    client.send(&stream, "POST", "/v1/statement", &series(30_000));
    let mut page = Response::read(&stream);
    server.draining.send_replace(true);
    let mut rows = 0;
    while page.json()["nextUri"].is_string() {
        client.send(&stream, "GET", &page.next(), "");
        page = Response::read(&stream);
        rows += page.json()["data"].as_array().map_or(0, Vec::len);
    }
    assert_eq!(rows, 30_000);
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
}
