use serde_json::Value;

use crate::harness::{Site, finish};

fn explain(site: &Site, options: &str, sql: &str) -> (Option<i32>, String, String) {
    finish(site.command("explain").args(options.split(' ')).arg(sql))
}

#[test]
fn json_gives_the_verdict_and_the_text_for_the_engine() {
    let site = Site::new();
    // Ok has a part of the engine's text, and Err a part of the reason.
    let cases = [
        ("--user masked --schema test", "SELECT ssn FROM emp", Ok("(SELECT")),
        ("--user filtered --catalog shop --schema test", "SELECT id FROM emp", Ok("'EU'")),
        ("--user visitor --group a --group admins", "SELECT id FROM shop.test.emp", Ok("emp")),
        ("--user outsider --pool embedded", "-- notices\nSELECT id FROM test.pub", Ok("pub")),
        ("--user outsider --address 127.0.0.1", "SELECT id FROM test.emp", Err("ranger-policy")),
        ("--user outsider", "SELECT FROM WHERE (", Err("")),
    ];
    for (options, sql, want) in cases {
        let (code, stdout, stderr) = explain(&site, &format!("{options} --json"), sql);
        assert_eq!(code, Some(0), "{options}: {stderr}");
        let got: Value = serde_json::from_str(&stdout).unwrap();
        assert_eq!(got["allowed"], want.is_ok(), "{options}: {got}");
        match want {
            Ok(part) => {
                assert_eq!(got["pool"], "embedded", "{got}");
                assert!(got["sql"].as_str().unwrap().contains(part), "{got}");
            }
            Err(part) => {
                assert!(got["sql"].is_null(), "{got}");
                assert!(got["reason"].as_str().unwrap().contains(part), "{got}");
            }
        }
    }
}

#[test]
fn text_shows_what_each_plugin_did_and_nothing_runs() {
    let site = Site::new();
    let options = "--user capped --group admins --schema test";
    let (code, stdout, stderr) = explain(&site, options, "DELETE FROM emp");
    assert_eq!(code, Some(0), "{stderr}");
    let line = |label| stdout.lines().find(|line| line.starts_with(label)).unwrap_or_default();
    assert!(line("table-coordinates").contains("shop.test.emp"), "{stdout}");
    assert!(line("engine-router").contains("embedded"), "{stdout}");
    assert!(line("allowed").ends_with("yes"), "{stdout}");

    let data = rusqlite::Connection::open(site.path("test.db")).unwrap();
    assert_eq!(data.query_one("SELECT count(*) FROM emp", [], |row| row.get(0)), Ok(4));
}

#[test]
fn an_unknown_pool_is_an_error_and_not_a_verdict() {
    let (code, _, stderr) = explain(&Site::new(), "--user admin --pool etl", "SELECT 1");
    assert_eq!(code, Some(1));
    assert!(stderr.contains("no pool `etl`; the pools are: embedded"), "{stderr}");
}
