use lakegate_model::Value;
use lakegate_wire::mysql::{AuthMethod, Capabilities, Expect, MAX_PAYLOAD, Status, Tracked};
use mysql::prelude::Queryable;

use super::raw::{BASIC, Raw};
use super::server::{Server, code};

const NUMBERS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

#[test]
fn values_go_both_ways_as_text_and_prepared() {
    let server = Server::start("");
    let mut connection = server.connect();
    connection
        .query_drop("CREATE TABLE t (id INTEGER PRIMARY KEY, s TEXT, x REAL, b BLOB)")
        .unwrap();
    let rows = [(1, Some("it's é".to_owned()), 1.5, vec![0xff, 0]), (2, None, -1e300, vec![0x80])];
    connection.exec_batch("INSERT INTO t VALUES (?, ?, ?, ?)", rows.clone()).unwrap();
    assert_eq!((connection.affected_rows(), connection.last_insert_id()), (1, 2));

    type Row = (i64, Option<String>, f64, Vec<u8>);
    assert_eq!(connection.query::<Row, _>("SELECT * FROM t").unwrap(), rows);
    assert_eq!(connection.exec::<Row, _, _>("SELECT * FROM t WHERE id > ?", (0,)).unwrap(), rows);
    let many: Vec<u32> =
        connection.query(format!("{NUMBERS} SELECT i FROM n LIMIT 50000")).unwrap();
    assert!(many.into_iter().eq(1..=50_000));
}

#[test]
fn packets_over_16_mb_pass_both_ways() {
    let server = Server::start("");
    let text = "x".repeat(MAX_PAYLOAD + 100);
    let echoed = server.connect().query_first(format!("SELECT '{text}' AS s")).unwrap();
    assert!(echoed == Some(text));
}

#[test]
fn pipelined_commands_are_answered_in_order_under_any_capabilities() {
    let server = Server::start("");
    let (eof, attributes) =
        (Capabilities::CLIENT_DEPRECATE_EOF, Capabilities::CLIENT_QUERY_ATTRIBUTES);
    for capabilities in [BASIC, eof, attributes, eof | attributes] {
        let mut raw = Raw::logged_in(&server, capabilities);
        raw.query("SELECT 'a'").query("SELECT FROM").command(b"\x0e").query("SELECT 'b'");
        let want = [Ok(vec!["a".into()]), Err(1064), Ok(vec![]), Ok(vec!["b".into()])];
        assert_eq!([(); 4].map(|()| raw.reply(Expect::Text)), want);
    }
}

#[test]
fn several_statements_need_the_option() {
    let server = Server::start("");
    let mut raw = Raw::logged_in(&server, BASIC);
    let script = "SELECT 'a'; SELECT 'b'";
    assert_eq!(raw.query(script).reply(Expect::Text), Err(1064));
    raw.command(b"\x1b\0\0").ok();
    assert_eq!(raw.query(script).reply(Expect::Text), Ok(vec!["a".into(), "b".into()]));
    assert_eq!(raw.query("SELECT 'a'; SELECT FROM; SELECT 'c'").reply(Expect::Text), Err(1064));
    raw.command(b"\x1b\x01\0").ok();
    assert_eq!(raw.query(script).reply(Expect::Text), Err(1064));
}

#[test]
fn a_refused_command_leaves_the_connection_usable() {
    let server = Server::start("");
    let mut raw = Raw::logged_in(&server, BASIC);
    let cases: [(&[u8], u16); 8] = [
        (b"\x12", 1047),
        (b"", 1835),
        (b"\x17\x01", 1835),
        (b"\x17\x09\0\0\0\0\x01\0\0\0", 1243),
        (b"\x1c\x09\0\0\0\x01\0\0\0", 1421),
        (b"\x02missing", 1049),
        (b"\x03", 1065),
        (b"\x0c\xff\xff\0\0", 1094),
    ];
    for (payload, want) in cases {
        assert_eq!(raw.command(payload).error().code, want, "{payload:?}");
        raw.command(b"\x0e").ok();
    }
}

#[test]
fn the_sender_of_an_oversized_packet_can_read_why_it_was_refused() {
    let server = Server::start("max_packet = '1 KiB'");
    for length in [1025, 4 << 20, 2 * MAX_PAYLOAD] {
        let mut raw = Raw::logged_in(&server, BASIC);
        let error = raw.command(&vec![3; length]).error();
        assert!(error.code == 1153 && error.message.contains("mysql.max_packet"), "{error:?}");
        assert!(raw.is_closed());
    }
}

#[test]
fn prepared_statements_keep_their_types_and_bounds() {
    let server = Server::start("max_packet = '1 KiB'\nmax_prepared_statements = 1");
    let mut raw = Raw::logged_in(&server, BASIC);
    raw.command(b"\x16SELECT ?").reply(Expect::Prepare).unwrap();
    assert_eq!(raw.command(b"\x16SELECT 2").error().code, 1461);

    // It asks for a cursor, and gets its rows at once.
    let execute = |raw: &mut Raw, block: &[u8]| {
        raw.command(&[b"\x17\x01\0\0\0\x01\x01\0\0\0", block].concat()).reply(Expect::Binary)
    };
    let send = |raw: &mut Raw, data: &[u8]| {
        raw.command(&[b"\x18\x01\0\0\0\0\0", data].concat());
    };
    let text = |text: &str| Ok(vec![Value::from(text)]);
    assert_eq!(execute(&mut raw, b"\0\x01\xfe\0\x01a"), text("a"));
    assert_eq!(execute(&mut raw, b"\0\0\x01b"), text("b"));

    (0..2).for_each(|_| send(&mut raw, &[b'x'; 600]));
    assert_eq!(execute(&mut raw, b"\0\0"), Err(1153));
    (0..2).for_each(|_| send(&mut raw, &[b'y'; 300]));
    assert_eq!(execute(&mut raw, b"\0\0"), text(&"y".repeat(600)));
    send(&mut raw, b"forgotten");
    raw.command(b"\x1a\x01\0\0\0").ok();
    assert_eq!(execute(&mut raw, b"\0\0\x01c"), text("c"));

    raw.command(b"\x19\x01\0\0\0");
    assert_eq!(execute(&mut raw, b"\0\0\x01d"), Err(1243));
    raw.command(b"\x16SELECT 2").reply(Expect::Prepare).unwrap();
}

#[test]
fn a_cursor_is_opened_only_over_an_empty_result() {
    let server = Server::start("");
    let mut raw = Raw::logged_in(&server, Capabilities::CLIENT_DEPRECATE_EOF);
    raw.command(b"\x16SELECT 'a' WHERE ?").reply(Expect::Prepare).unwrap();
    let fetch = b"\x1c\x01\0\0\0\x09\0\0\0";
    for (asks_for_cursor, rows, has_cursor) in [(1, 0, true), (1, 1, false), (0, 0, false)] {
        raw.command(&[0x17, 1, 0, 0, 0, asks_for_cursor, 1, 0, 0, 0, 0, 1, 1, 0, rows]);
        // The count of columns, one definition, and the rows.
        (0..2 + rows).for_each(|_| drop(raw.packet()));
        assert_eq!(raw.ok().status.contains(Status::SERVER_STATUS_CURSOR_EXISTS), has_cursor);
        if has_cursor {
            assert!(raw.command(fetch).ok().status.contains(Status::SERVER_STATUS_LAST_ROW_SENT));
        }
        assert_eq!(raw.command(fetch).error().code, 1421);
    }
}

#[test]
fn an_old_connector_j_is_sent_the_end_of_the_definitions_that_it_presumes() {
    let server = Server::start("");
    let cases: [(_, _, &[u8]); 4] = [
        ("MySQL Connector Java", "5.1.49", &[0xfe, 0, 0xfe]),
        ("MySQL Connector/J", "8.0.16", &[0xfe, 0, 0xfe]),
        ("MySQL Connector/J", "26.7.0", &[0, 0xfe]),
        ("libmysql", "8.4.2", &[0, 0xfe]),
    ];
    for (name, version, kinds) in cases {
        let capabilities = Capabilities::CLIENT_DEPRECATE_EOF | Capabilities::CLIENT_CONNECT_ATTRS;
        let mut raw = Raw::greeted(&server, capabilities);
        let mut response = raw.response(AuthMethod::Native.name(), AuthMethod::Native);
        let attributes = [("_client_name", name), ("_client_version", version)];
        response.attributes = attributes.map(|(key, value)| (key.into(), value.into())).into();
        raw.send(|out| response.write(out));
        raw.ok();
        raw.command(b"\x16SELECT 'a'").reply(Expect::Prepare).unwrap();
        raw.command(b"\x17\x01\0\0\0\x01\x01\0\0\0");
        let _count_and_definition = (raw.packet(), raw.packet());
        assert_eq!(Vec::from_iter(kinds.iter().map(|_| raw.packet()[0])), kinds, "{version}");
        raw.command(b"\x0e").ok();
    }
}

#[test]
fn the_status_follows_the_session() {
    let server = Server::start("");
    let mut raw = Raw::logged_in(&server, Capabilities::CLIENT_SESSION_TRACK);
    let idle = Status::SERVER_STATUS_AUTOCOMMIT | Status::SERVER_STATUS_NO_BACKSLASH_ESCAPES;
    assert_eq!((raw.greeting.status, &*raw.greeting.version), (idle, "8.4.0-lakegate"));
    assert_eq!(raw.command(b"\x02other").ok().tracked, [Tracked::Schema("other".into())]);
    assert_eq!(raw.query("BEGIN").ok().status, idle | Status::SERVER_STATUS_IN_TRANS);
    assert_eq!(raw.command(b"\x1f").ok().status, idle);
    assert!(raw.command(b"\x09").packet().ends_with(b"Threads: 1"));
}

#[test]
fn a_field_list_names_a_tables_columns() {
    let server = Server::start("");
    let mut raw = Raw::logged_in(&server, BASIC);
    raw.query("CREATE TABLE t (region TEXT)").ok();
    assert!(raw.command(b"\x04t\0").packet().starts_with(b"\x03def\0\x01t\x01t\x06region"));
    raw.ok();
}

#[test]
fn a_kill_reaches_a_client_that_does_not_read() {
    let server = Server::start("");
    let (mut raw, mut killer) = (Raw::logged_in(&server, BASIC), server.connect());
    let (id, endless) =
        (raw.greeting.connection_id, format!("{NUMBERS} SELECT i, zeroblob(9000) FROM n"));
    raw.query(&endless).stream.peek(&mut [0]).unwrap();
    assert_eq!(code(killer.query_drop(format!("KILL QUERY {id}"))), None);
    assert_eq!(raw.reply(Expect::Text), Err(1317));

    raw.query(&endless).stream.peek(&mut [0]).unwrap();
    Raw::logged_in(&server, BASIC).command(&[&[0x0c][..], &id.to_le_bytes()].concat()).ok();
    server.wait_for_sessions(1);
}

#[test]
fn more_endless_statements_than_a_worker_has_turns_hold_up_no_other_session() {
    let endless = format!("{NUMBERS} SELECT i, zeroblob(500) FROM n");
    let (query, prepare) = (format!("\x03{endless}"), format!("\x16{endless}"));
    let execute = |asks_for_cursor| [0x17, 1, 0, 0, 0, asks_for_cursor, 1, 0, 0, 0];
    for command in [query.as_bytes(), &execute(0), &execute(1)] {
        let server = Server::start("");
        let _not_reading = [(); 20].map(|()| {
            let mut raw = Raw::logged_in(&server, Capabilities::CLIENT_DEPRECATE_EOF);
            raw.command(prepare.as_bytes()).reply(Expect::Prepare).unwrap();
            raw.command(command).stream.peek(&mut [0]).unwrap();
            raw
        });
        assert_eq!(server.connect().query_first("SELECT 1 + 1").unwrap(), Some(2));
    }
}

#[test]
fn a_client_that_leaves_ends_its_statement() {
    let server = Server::start("");
    Raw::logged_in(&server, BASIC).query(&format!("{NUMBERS} SELECT count(*) FROM n"));
    server.wait_for_sessions(0);
}

#[test]
fn draining_waits_for_a_transaction() {
    let server = Server::start("");
    let [mut idle, mut busy] = [(); 2].map(|()| Raw::logged_in(&server, BASIC));
    busy.query("BEGIN").ok();
    server.draining.send_replace(true);
    assert!(idle.is_closed());
    busy.query("COMMIT").ok();
    assert!(busy.is_closed());
}
