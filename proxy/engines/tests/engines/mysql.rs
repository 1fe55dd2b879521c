//! The MySQL driver, against a scripted server on loopback.

use std::sync::Arc;

use bytes::{BufMut, BytesMut};
use lakegate_engines::Pool;
use lakegate_model::{Column, DataType, Delivery, Effects, Encoding, ErrorKind, Event, Params};
use lakegate_model::{Schema, SessionChange, Sql, Value, Work};
use lakegate_wire::mysql::{AuthMethod, AuthReply, Capabilities, Command, ErrPacket, Greeting};
use lakegate_wire::mysql::{HandshakeResponse, OkPacket, PrepareOk, Status};
use lakegate_wire::mysql::{take_packet, write_columns, write_packet, write_text_rows};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use crate::{drain, eventually, pool_from, query, query_with, run, state};

const NONCE: &[u8] = b"abcdefghijklmnopqrst";
const FORBIDDEN: Capabilities = Capabilities::CLIENT_MULTI_STATEMENTS
    .union(Capabilities::CLIENT_LOCAL_FILES)
    .union(Capabilities::CLIENT_COMPRESS);

/// The words that a statement contains decide its answer.
#[derive(Default)]
struct Server {
    journal: Mutex<Vec<String>>,
    killed: Notify,
}

impl Server {
    async fn start(config: &str) -> (Arc<Self>, Arc<Pool>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let server = Arc::new(Self::default());
        let shared = server.clone();
        tokio::spawn(async move {
            for id in 1.. {
                let (stream, server) = (listener.accept().await.unwrap().0, shared.clone());
                let (incoming, out) = Default::default();
                tokio::spawn(
                    Peer { server, id, stream, incoming, out, sequence: 0, role: "NONE" }.serve(),
                );
            }
        });
        let config = format!(
            "backends = ['{address}']\nuser = 'u'\ncatalogs.c = ''\n{config}\n\
             [limits]\nmax_connections = 1\nstatement_cache = 1\nwarm_time = '1h'"
        );
        (server, pool_from(&config, ".".as_ref()).unwrap())
    }

    async fn mysql() -> (Arc<Self>, Arc<Pool>) {
        Self::start("engine = 'mysql'\npassword = 'right'").await
    }

    fn journal(&self) -> String {
        std::mem::take(&mut *self.journal.lock()).join("; ").replace("@@SESSION.", "")
    }
}

struct Peer {
    server: Arc<Server>,
    id: u32,
    stream: TcpStream,
    incoming: BytesMut,
    out: BytesMut,
    sequence: u8,
    role: &'static str,
}

impl Peer {
    async fn serve(mut self) -> Option<()> {
        let capabilities = Capabilities::all() - Capabilities::CLIENT_SSL;
        let greeting = Greeting {
            metadata: Default::default(),
            version: "8.4.0".into(),
            connection_id: self.id,
            nonce: vec![b'x'; 20],
            capabilities,
            collation: 45,
            status: Status::empty(),
            auth_method: AuthMethod::CachingSha2.name().into(),
        };
        self.put(|out| greeting.write(out));
        let response = HandshakeResponse::read(&self.exchange().await?, capabilities).unwrap();
        assert!(!response.capabilities.intersects(FORBIDDEN));
        self.authenticate().await?;
        let mut statement_id = 0;
        loop {
            match Command::read(self.exchange().await?, response.capabilities).unwrap() {
                Command::Quit => return None,
                Command::Query(text) => self.answer(str::from_utf8(&text).unwrap()).await?,
                Command::InitDb(schema) => self.answer(&format!("use {schema}")).await?,
                Command::ChangeUser(_) => {
                    self.note("reset");
                    self.authenticate().await?;
                }
                Command::StmtPrepare(_) => {
                    statement_id += 1;
                    self.note(&format!("prepare {statement_id}"));
                    self.put(|out| PrepareOk { statement_id, ..PrepareOk::default() }.write(out));
                }
                Command::StmtExecute(it) => {
                    self.answer(&format!("execute {}", it.statement_id)).await?
                }
                Command::StmtClose(id) => self.note(&format!("close {id}")),
                other => panic!("{other:?}"),
            }
        }
    }

    async fn authenticate(&mut self) -> Option<()> {
        let method = AuthMethod::Native;
        self.put(|out| {
            AuthReply::Switch { method: method.name().into(), nonce: NONCE.into() }.write(out)
        });
        if self.exchange().await? == method.respond(NONCE, b"right") {
            self.put(|out| AuthReply::Ok.write(out));
        } else {
            self.error(1045, "Access denied");
        }
        Some(())
    }

    async fn answer(&mut self, text: &str) -> Option<()> {
        let has = |word| text.contains(word);
        if has("SELECT") && has("sql_mode") && has("autocommit") {
            let charset = ["utf8mb4", "utf8mb3"];
            let basics =
                [["1", "binary"], charset, charset, ["utf8mb4_bin", "utf8mb3"], ["", "utf8mb3"]];
            self.row(&basics.concat());
            return Some(());
        } else if has("lower_case_table_names") {
            self.row(&["0"]);
            return Some(());
        } else if has("CURRENT_ROLE()") {
            self.row(&[self.role]);
            return Some(());
        } else if text == "set role" {
            self.role = "auditor";
        }
        self.note(if has("SELECT CAST") { "read" } else { text });
        let mut ok = OkPacket::new(Status::SERVER_STATUS_AUTOCOMMIT);
        match text {
            _ if has("SELECT CAST") && has("sql_mode") => self.row(&["ORACLE", "utf8mb3"]),
            _ if has("LAST_INSERT_ID()") => self.row(&["7"]),
            _ if has("SHOW WARNINGS") => self.row(&["Note", "1105", "mind"]),
            _ if has("rejected") => self.error(1231, "no"),
            "hang up" => return None,
            "shut down" => self.error(1053, "Server shutdown in progress"),
            "local file" => self.put(|out| out.put_slice(b"\xfbdata.csv")),
            "garbage" => self.put(|out| out.put_slice(b"\xfc")),
            "sleep" => {
                self.server.killed.notified().await;
                self.error(1317, "interrupted");
            }
            _ => {
                if has("KILL") {
                    self.server.killed.notify_one();
                }
                ok.warnings = has("warn").into();
                ok.status.set(Status::SERVER_STATUS_IN_TRANS, text == "begin");
                self.put(|out| ok.write(out, Capabilities::CLIENT_PROTOCOL_41));
            }
        }
        Some(())
    }

    fn row(&mut self, cells: &[&str]) {
        let schema: Schema = cells.iter().map(|_| Column::new("c", DataType::TEXT)).collect();
        let chunk = lakegate_wire::values::encode(&[cells.iter().map(|&it| it.into()).collect()]);
        self.put(|out| out.put_u8(cells.len() as u8));
        write_columns(&mut self.out, &mut self.sequence, &schema, Default::default());
        let batch = lakegate_wire::decode(&chunk, &schema).unwrap();
        write_text_rows(&mut self.out, &mut self.sequence, &batch);
        let end = OkPacket::new(Status::SERVER_STATUS_AUTOCOMMIT);
        self.put(|out| end.write_eof(out, Capabilities::CLIENT_DEPRECATE_EOF));
    }

    fn error(&mut self, code: u16, message: &str) {
        self.put(|out| ErrPacket { code, sqlstate: None, message: message.into() }.write(out));
    }

    fn put(&mut self, body: impl FnOnce(&mut BytesMut)) {
        write_packet(&mut self.out, &mut self.sequence, body);
    }

    fn note(&self, what: &str) {
        self.server.journal.lock().push(format!("{} {what}", self.id));
    }

    /// Sends what was put, and reads the client's next packet.
    async fn exchange(&mut self) -> Option<bytes::Bytes> {
        self.stream.write_all(&self.out.split()).await.ok()?;
        loop {
            if let Some(packet) = take_packet(&mut self.incoming, 1 << 20).unwrap() {
                self.sequence = packet.next_sequence;
                return Some(packet.payload);
            }
            self.stream.read_buf(&mut self.incoming).await.ok().filter(|&count| count > 0)?;
        }
    }
}

#[tokio::test]
async fn a_failed_login_names_the_pool_and_the_cause_only() {
    let cases = [
        ("password = 'hunter2'", "Access denied"),
        (
            "password = 'right'\ntls = 'unverified'",
            "it does not offer TLS, which the pool's `tls` asks for",
        ),
    ];
    for (config, cause) in cases {
        let (_, pool) = Server::start(&format!("engine = 'mysql'\n{config}")).await;
        let error = pool.profile().await.unwrap_err();
        assert_eq!(error.message, format!("pool `p`: cannot connect to the engine: {cause}"));
        assert_eq!((error.kind, error.delivery), (ErrorKind::Unavailable, Delivery::NotSent));
    }
}

#[tokio::test]
async fn only_what_differs_is_sent_and_a_statement_waits_for_it() {
    let (server, pool) = Server::mysql().await;
    let claim = pool.claim();
    let zone = |zone: &str| [("time_zone", Value::from(zone))];
    let cases = [
        (state("a", &[]), "1 use a; 1 x"),
        (state("a", &[]), "1 x"),
        (state("a", &zone("'\\")), "1 SET time_zone = _utf8mb4 X'275c'; 1 x"),
        (state("a", &zone("rejected")), "1 SET time_zone = _utf8mb4'rejected'"),
        (state("rejected", &[]), "1 use rejected"),
        (state("a", &[("x = 1; --", Value::Null)]), ""),
        (state("a", &[]), "1 SET time_zone = DEFAULT; 1 x"),
        (
            state("a", &[("character_set_connection", "utf8mb4".into())]),
            "1 SET character_set_connection = _utf8mb4'utf8mb4', \
             collation_connection = _utf8mb4'utf8mb4_bin'; 1 x",
        ),
    ];
    for (state, want) in cases {
        let refused = run(&claim, &state, "x").await.err().map(|error| error.delivery);
        assert_eq!(server.journal(), want);
        assert_eq!(refused, (!want.ends_with("1 x")).then_some(Delivery::NotSent), "{want}");
    }
}

#[tokio::test]
async fn a_setting_is_read_after_the_warnings_and_undone_if_the_gateway_refuses_it() {
    let (server, pool) = Server::mysql().await;
    let (claim, state) = (pool.claim(), state("", &[]));
    let effects = Effects { settings: vec!["sql_mode".into()], ..Effects::default() };
    let events = drain(claim.start(&state, query_with("warn", effects))).await.unwrap();
    let [Event::Changed(change), Event::End(outcome)] = &events[..] else { panic!("{events:?}") };
    assert_eq!(*change, SessionChange::Setting { name: "sql_mode".into(), value: "ORACLE".into() });
    assert_eq!(outcome.warnings[0].message, "mind");
    run(&claim, &state, "x").await.unwrap();
    let want =
        "1 warn; 1 SHOW WARNINGS LIMIT 2147483647; 1 read; 1 SET sql_mode = _utf8mb4 X''; 1 x";
    assert_eq!(server.journal(), want);
}

#[tokio::test]
async fn a_connection_changes_hands_after_a_reset_and_the_insert_id_does_not() {
    let (server, pool) = Server::mysql().await;
    let (first, second, state) = (pool.claim(), pool.claim(), state("a", &[]));
    run(&first, &state, "x").await.unwrap();
    run(&second, &state, "y").await.unwrap();
    let journal = server.journal();
    assert!(journal.starts_with("1 use a; 1 x; 1 read; 1 reset; 1 use a; 1 SET autocommit = 1, "));
    assert!(!journal.contains("last_insert_id"), "{journal}");
    run(&first, &state, "x").await.unwrap();
    assert!(server.journal().ends_with("1 SET last_insert_id = 7; 1 x"));
}

#[tokio::test]
async fn a_connection_whose_role_outlives_the_reset_is_closed() {
    let (server, pool) = Server::mysql().await;
    for text in ["set role", "y"] {
        run(&pool.claim(), &state("", &[]), text).await.unwrap();
    }
    assert_eq!(server.journal(), "1 set role; 1 reset; 2 y");
}

#[tokio::test]
async fn a_doris_connection_never_changes_hands() {
    let (server, pool) = Server::start("engine = 'doris'\npassword = 'right'").await;
    for text in ["x", "y"] {
        run(&pool.claim(), &state("", &[]), text).await.unwrap();
    }
    assert_eq!(server.journal(), "1 x; 2 y");
}

#[tokio::test]
async fn prepared_statements_are_cached_for_their_schema_and_closed_on_eviction() {
    let (server, pool) = Server::mysql().await;
    let claim = pool.claim();
    let cases = [
        ("a", "p", "1 use a; 1 prepare 1; 1 execute 1"),
        ("a", "p", "1 execute 1"),
        ("a", "q", "1 prepare 2; 1 close 1; 1 execute 2"),
        ("b", "q", "1 close 2; 1 use b; 1 prepare 3; 1 execute 3"),
    ];
    for (schema, text, want) in cases {
        let params = Params { encoding: Encoding::MysqlBinary, bytes: "".into(), count: 0 };
        let work = Work::Execute(Sql::plain(text), params);
        drain(claim.start(&state(schema, &[]), work)).await.unwrap();
        assert_eq!(server.journal(), want);
    }
}

#[tokio::test]
async fn a_fault_costs_the_connection_and_a_pinned_session() {
    for fault in ["hang up", "shut down", "local file", "garbage"] {
        let (server, pool) = Server::mysql().await;
        let (claim, state) = (pool.claim(), state("", &[]));
        let error = run(&claim, &state, fault).await.unwrap_err();
        assert_eq!(
            (error.kind, error.delivery),
            (ErrorKind::EngineLost, Delivery::Sent),
            "{fault}"
        );
        run(&claim, &state, "begin").await.unwrap();
        assert_eq!(run(&claim, &state, fault).await.unwrap_err().kind, ErrorKind::SessionLost);
        assert_eq!(server.journal(), format!("1 {fault}; 2 begin; 2 {fault}"));
    }
}

#[tokio::test]
async fn a_cancel_goes_beside_a_full_pool_and_the_connection_lives() {
    let (server, pool) = Server::mysql().await;
    let (claim, state) = (pool.claim(), state("", &[]));
    let mut sleeping = claim.start(&state, query("sleep"));
    tokio::select! {
        event = sleeping.next() => panic!("{event:?}"),
        () = eventually(|| !server.journal.lock().is_empty()) => sleeping.cancel(),
    }
    assert_eq!(drain(sleeping).await.unwrap_err().engine_code, Some(1317));
    run(&claim, &state, "x").await.unwrap();
    assert_eq!(server.journal(), "1 sleep; 2 KILL QUERY 1; 1 SHOW WARNINGS LIMIT 2147483647; 1 x");
}
