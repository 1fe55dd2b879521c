use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;

use bytes::{BufMut, BytesMut};
use lakegate_wire::mysql::{AuthMethod, AuthReply, Capabilities, Expect, write_packet};
use mysql::prelude::Queryable;
use mysql::{ChangeUserOpts, Conn, SslOpts};
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::raw::{BASIC, Raw};
use super::server::{Server, code};

#[test]
fn a_token_logs_in_by_every_method() {
    let tls = || Some(SslOpts::default().with_danger_accept_invalid_certs(true));
    let (native, strict) = ("auth_method = 'mysql_native_password'", "require_tls = true");
    let cases = [
        ("scramble", "", None, "analyst", "analyst-token", "test", None),
        ("RSA", "", None, "hashed", "abc", "shop.test", None),
        ("clear over TLS", "", tls(), "hashed", "abc", "", None),
        ("native", native, None, "analyst", "analyst-token", "test", None),
        ("wrong, by RSA", "", None, "analyst", "wrong", "test", Some(1045)),
        ("wrong, over TLS", "", tls(), "analyst", "wrong", "test", Some(1045)),
        ("wrong, native", native, None, "analyst", "wrong", "test", Some(1045)),
        ("no token", "", None, "analyst", "", "test", Some(1045)),
        ("another's token", "", None, "hashed", "analyst-token", "test", Some(1045)),
        ("no such database", "", None, "analyst", "analyst-token", "missing", Some(1049)),
        ("TLS required", strict, None, "analyst", "analyst-token", "test", Some(3159)),
        ("TLS given", strict, tls(), "analyst", "analyst-token", "test", None),
    ];
    for (name, settings, tls, user, token, database, want) in cases {
        let server = Server::start(&format!("login_timeout = '30s'\n{settings}"));
        let options = server.options().ssl_opts(tls).user(Some(user)).pass(Some(token));
        let pinged = Conn::new(options.db_name(Some(database))).and_then(|mut it| it.ping());
        assert_eq!(code(pinged), want, "{name}");
    }
}

#[test]
fn an_unknown_method_is_switched_and_a_clear_one_needs_tls() {
    let server = Server::start("");
    let mut raw = Raw::greeted(&server, BASIC);
    raw.respond("client_ed25519", AuthMethod::Native);
    let Ok(AuthReply::Switch { method, nonce }) = AuthReply::read(&raw.packet()) else { panic!() };
    let response = AuthMethod::from_name(&method).unwrap().respond(&nonce, b"analyst-token");
    raw.send(|out| out.put_slice(&response));
    assert_eq!(AuthReply::read(&raw.packet()), Ok(AuthReply::FastAuthSuccess));
    raw.ok();

    let mut raw = Raw::greeted(&server, BASIC);
    raw.respond(AuthMethod::Clear.name(), AuthMethod::Clear);
    let error = raw.error();
    assert!(error.code == 1045 && error.message.contains("only over TLS"), "{error:?}");
}

#[test]
#[expect(deprecated, reason = "ring is the only provider in this build")]
fn bytes_behind_the_request_for_tls_begin_its_handshake() {
    let server = Server::start("");
    let mut roots = RootCertStore::empty();
    roots.add(server.certificate.clone()).unwrap();
    let config =
        Arc::new(ClientConfig::builder().with_root_certificates(roots).with_no_client_auth());
    let mut tls = ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap();

    let raw = Raw::greeted(&server, Capabilities::CLIENT_SSL);
    let response = raw.response(AuthMethod::Clear.name(), AuthMethod::Clear);
    let Raw { mut stream, input, mut sequence, capabilities, greeting } = raw;
    let mut together = BytesMut::new();
    write_packet(&mut together, &mut sequence, |out| response.write_ssl_request(out));
    tls.write_tls(&mut (&mut together).writer()).unwrap();
    stream.write_all(&together).unwrap();

    let stream = StreamOwned::new(tls, stream);
    let mut raw = Raw { stream, input, sequence, capabilities, greeting };
    raw.send(|out| response.write(out));
    raw.ok();
    assert_eq!(raw.query("SELECT 'secured'").reply(Expect::Text), Ok(vec!["secured".into()]));
}

#[test]
fn a_bad_login_is_told_its_cause() {
    let cases: [(&str, &[u8], u16, &str); 4] = [
        ("", b"\x05\0\0\x01\0\x02\0\0\0", 1043, "ends early"),
        ("", b"\x01\0\0\x07\0", 1156, "out of order"),
        ("", b"\0\0\x10\x01", 1153, "mysql.max_login_packet"),
        ("login_timeout = '2s'", b"", 1159, "mysql.login_timeout"),
    ];
    for (settings, bytes, number, cause) in cases {
        let server = Server::start(settings);
        let mut raw = Raw::greeted(&server, BASIC);
        raw.stream.write_all(bytes).unwrap();
        raw.sequence = bytes.get(3).map_or(1, |sent| sent + 1);
        let error = raw.error();
        assert!(error.code == number && error.message.contains(cause), "{error:?}");
        assert!(raw.is_closed());
    }
}

#[test]
fn a_change_of_user_starts_afresh() {
    let server = Server::start("login_timeout = '30s'");
    let mut connection = server.connect();
    connection.query_drop("CREATE TABLE t (n INTEGER); BEGIN; INSERT INTO t VALUES (1)").unwrap();
    let statement = connection.prep("SELECT 1").unwrap();
    let to = |token: &str| {
        ChangeUserOpts::default().with_user(Some("hashed".into())).with_pass(Some(token.into()))
    };
    connection.change_user(to("abc")).unwrap();

    let user: String = connection.query_first("SELECT USER()").unwrap().unwrap();
    assert!(user.starts_with("hashed"), "{user}");
    assert_eq!(connection.query_first("SELECT count(*) FROM t").unwrap(), Some(0));
    assert_eq!(code(connection.exec_drop(statement, ())), Some(1243));
    assert_eq!(code(connection.change_user(to("wrong"))), Some(1045));
    server.wait_for_sessions(0);
}

#[test]
fn probes_leave_no_session() {
    let server = Server::start("");
    for _ in 0..100 {
        drop(TcpStream::connect(server.address).unwrap());
    }
    let _connection = server.connect();
    assert_eq!(server.gateway.open_sessions(), 1);
}

#[test]
fn a_refusal_takes_the_greetings_place() {
    let server = Server::start("");
    let (mut client, stream) = tokio::io::duplex(64);
    let mut bytes = Vec::new();
    server.runtime.block_on(async {
        server.frontend.refuse(stream, "full").await;
        tokio::io::copy(&mut client, &mut bytes).await.unwrap();
    });
    assert_eq!(bytes, b"\x07\0\0\0\xff\x10\x04full");
}

#[test]
fn an_idle_connection_is_a_small_future() {
    let server = Server::start("");
    let future = server.frontend.serve(tokio::io::empty(), None, server.draining.subscribe());
    // It has room for a running statement, so that a command allocates none.
    assert!(size_of_val(&future) < 4096, "{} bytes", size_of_val(&future));
}
