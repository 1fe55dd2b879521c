use std::net::TcpListener;

use mysql::{Conn, SslOpts};

use crate::harness::{Site, column, eventually, finish, login};

#[test]
fn the_admin_listener_tells_health_and_metrics() {
    let site = Site::new();
    let gateway = site.serve();
    for (path, status) in [("/healthz", 200), ("/readyz", 200), ("/metrics", 200), ("/else", 404)] {
        assert_eq!(gateway.get(path).0, status, "{path}");
    }
    let _client = gateway.log_in("admin").unwrap();
    assert_eq!(gateway.metric("lakegate_client_connections"), 1);
    assert_eq!(gateway.metric("lakegate_logins_total{outcome=\"accepted\"}"), 1);
}

#[test]
fn a_port_that_is_taken_stops_the_start() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let site = Site::new();
    site.edit("lakegate.toml", "127.0.0.1:0", &address);
    let (code, _, stderr) = finish(&mut site.command("serve"));
    assert_eq!(code, Some(1));
    let want = format!("{}cannot listen on {address}: Address", site.place_of(&address));
    assert!(stderr.contains(&want), "{stderr}");
}

#[test]
fn a_silent_engine_does_not_stop_the_start() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = Site::new();
    let pool = format!(
        "[pools.olap]\nengine = 'mysql'\nbackends = ['{}']\nuser = 'gateway'\n\
         catalogs = {{ other = '' }}\nlimits.connect_timeout = '1h'\n[pools.embedded]",
        silent.local_addr().unwrap()
    );
    site.edit("lakegate.toml", "[pools.embedded]", &pool);
    let gateway = site.serve();
    let _asked_for_its_profile = silent.accept().unwrap();
    assert_eq!(column(&mut gateway.log_in("admin").unwrap(), "SELECT name FROM emp").len(), 4);
}

#[test]
fn a_connection_over_the_limit_is_told_why() {
    let site = Site::new();
    site.set_server("max_connections = 1");
    let gateway = site.serve();
    let first = gateway.log_in("admin").unwrap();
    let refusal = gateway.log_in("admin").unwrap_err().to_string();
    assert!(refusal.contains("`server.max_connections` is 1"), "{refusal}");
    assert_eq!(gateway.metric("lakegate_client_connections_refused_total"), 1);
    drop(first);
    eventually(|| gateway.log_in("admin").ok());
}

#[test]
fn a_listener_presents_its_certificate_or_else_a_self_signed_one() {
    let site = Site::new();
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    site.write("cert.pem", &pair.cert.pem());
    site.write("key.pem", &pair.signing_key.serialize_pem());
    let gateway = site.serve();
    let connects = |tls| Conn::new(login(gateway.mysql, "admin").ssl_opts(tls)).is_ok();
    let verified = || SslOpts::default().with_root_cert_path(Some(site.path("cert.pem")));
    assert!(connects(SslOpts::default().with_danger_accept_invalid_certs(true)));
    assert!(!connects(verified()));

    let tls = "tls = { certificate = 'cert.pem', key = 'key.pem' }\n[pools.embedded]";
    site.edit("lakegate.toml", "[pools.embedded]", tls);
    gateway.process.wait_for("reloaded");
    assert!(connects(verified()));

    site.write("key.pem", &rcgen::KeyPair::generate().unwrap().serialize_pem());
    assert!(gateway.process.wait_for("reload failed").contains("cannot use"));
    assert!(connects(verified()));
}
