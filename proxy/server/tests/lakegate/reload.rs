use crate::harness::{Site, column};

const REGIONS: &str = "SELECT DISTINCT region FROM emp";

#[test]
fn an_open_session_meets_a_changed_policy() {
    let site = Site::new();
    let gateway = site.serve();
    let mut client = gateway.log_in("filtered").unwrap();
    assert_eq!(column(&mut client, REGIONS), ["EU"]);
    site.edit("policies.json", "'EU'", "'US'");
    gateway.process.wait_for("reloaded after a file changed");
    assert_eq!(column(&mut client, REGIONS), ["US"]);
}

#[test]
fn sighup_reloads_when_no_file_has_changed() {
    let site = Site::new();
    let gateway = site.serve();
    gateway.process.signal("HUP");
    gateway.process.wait_for("reloaded after SIGHUP");
    assert_eq!(gateway.metric("lakegate_reloads_total{outcome=\"applied\"}"), 1);
    assert_eq!(column(&mut gateway.log_in("filtered").unwrap(), REGIONS), ["EU"]);
}

#[test]
fn a_bad_reload_changes_nothing_until_it_is_mended() {
    let site = Site::new();
    let gateway = site.serve();
    let cases = [
        ("lakegate.toml", "version = 1", "version = = 1", "lakegate.toml:2: "),
        ("lakegate.toml", "max_rows", "max_lines", "max_lines"),
        ("policies.json", "\"policies\": [", "\"policies\": [,", "ranger-policy"),
    ];
    for (file, good, bad, cause) in cases {
        site.edit(file, good, bad);
        let failure = gateway.process.wait_for("reload failed");
        assert!(failure.contains(cause), "{failure}");
        assert_eq!(column(&mut gateway.log_in("filtered").unwrap(), REGIONS), ["EU"]);
        site.edit(file, bad, good);
        gateway.process.wait_for("reloaded");
    }
    assert_eq!(gateway.metric("lakegate_reloads_total{outcome=\"failed\"}"), 3);
}

#[test]
fn a_reload_that_lacked_a_file_succeeds_once_it_is_there() {
    let site = Site::new();
    let gateway = site.serve();
    site.edit("lakegate.toml", "policies.json", "later.json");
    assert!(gateway.process.wait_for("reload failed").contains("later.json"));
    let policies = std::fs::read_to_string(site.path("policies.json")).unwrap();
    site.write("later.json", &policies.replace("'EU'", "'US'"));
    gateway.process.wait_for("reloaded");
    assert_eq!(column(&mut gateway.log_in("filtered").unwrap(), REGIONS), ["US"]);
}

#[test]
fn a_change_that_needs_a_restart_does_not_hold_back_the_rest() {
    let site = Site::new();
    site.set_server("threads = 1");
    let gateway = site.serve();
    site.edit("lakegate.toml", "threads = 1", "threads = 2");
    gateway.process.wait_for("`server.threads` needs a restart");
    site.edit("lakegate.toml", "127.0.0.1:0", "127.0.0.1:1");
    gateway.process.wait_for("[[listeners]] needs a restart");
    gateway.log_in("masked").unwrap();
    site.edit("lakegate.toml", "masked-token", "another-token");
    gateway.process.wait_for("[[listeners]] needs a restart");
    let refusal = gateway.log_in("masked").unwrap_err().to_string();
    assert!(refusal.contains("1045"), "{refusal}");
}
