use lakegate_model::Value;
use lakegate_wire::hive::*;

use super::client::{Client, ENDLESS, Session, fails, numbers};
use super::server::Server;

#[test]
fn the_version_is_the_clients_from_v6_to_v11() {
    let server = Server::start("");
    let mut client = Client::sasl(&server, "analyst");
    for (asked, want) in [(4, None), (5, Some(5)), (9, Some(9)), (10, Some(10)), (42, Some(10))] {
        let call =
            OpenSessionReq { client_protocol: ProtocolVersion(asked), ..client.opening(&[]) };
        assert_eq!(client.call(call).ok().map(|reply| reply.server_protocol.0), want, "{asked}");
    }
}

#[test]
fn the_keys_of_open_session_choose_the_place_and_the_variables() {
    let server = Server::start("");
    let mut session = server.session("analyst");
    for place in ["shop.test", "shop.other", "lake.test"] {
        session.query(&format!("CREATE TABLE {place}.here AS SELECT '{place}' AS place")).unwrap();
    }
    let here = "SELECT place FROM here";
    let cases: [(&[_], _, _); 8] = [
        (&[("use:database", "other")], here, "shop.other"),
        (&[("use:database", "lake.test")], here, "lake.test"),
        (&[("use:catalog", "lake"), ("use:database", "test")], here, "lake.test"),
        (&[("lakegate.pool", "spare"), ("use:database", "test")], here, "lake.test"),
        (&[("set:hiveconf:lakegate.pool", "spare")], "SELECT place FROM test.here", "lake.test"),
        (&[("set:hivevar:in", "other")], "SELECT place FROM ${in}.here", "shop.other"),
        (&[("set:hiveconf:day", "c")], "SELECT '${hiveconf:day}'", "c"),
        (&[("hive.server2.proxy.user", "analyst")], "SELECT 'self'", "self"),
    ];
    for (keys, sql, want) in cases {
        let mut session = Client::sasl(&server, "analyst").open(keys).unwrap();
        assert_eq!(session.query(sql), Ok(vec![want.into()]), "{keys:?}");
    }

    session.query("SET lakegate.pool = spare").unwrap();
    assert_eq!(session.query("SELECT place FROM test.here"), Ok(vec!["lake.test".into()]));
}

#[test]
fn a_session_that_cannot_be_had_says_why() {
    let server = Server::start("");
    let cases = [
        ("use:database", "missing"),
        ("use:catalog", "missing"),
        ("lakegate.pool", "missing"),
        ("hive.server2.proxy.user", "capped"),
        ("set:hiveconf:fs.defaultFS", "administration"),
        ("set:hiveconf:hive.server2.proxy.user", "capped"),
    ];
    for (key, value) in cases {
        fails(Client::sasl(&server, "analyst").open(&[(key, value)]), value);
    }
    server.wait_for(0, 0);
}

#[test]
fn the_product_is_the_home_pools_or_the_configured_one() {
    let cases = [
        ("", "SQLite", "3."),
        ("product_name = 'Apache Hive'\nproduct_version = '2.3'", "Apache Hive", "2.3"),
    ];
    for (settings, name, version) in cases {
        let server = Server::start(settings);
        let Session { mut client, handle } = server.session("analyst");
        let mut info = |info_type| {
            let reply = client.call(GetInfoReq { session: handle.clone(), info_type });
            reply.map(|reply| reply.value.unwrap().text.unwrap())
        };
        assert_eq!(info(InfoType::DBMS_NAME).unwrap(), name);
        assert!(info(InfoType::DBMS_VERSION).unwrap().starts_with(version));
        fails(info(InfoType(9999)), "type 9999");
    }
}

#[test]
fn a_handle_works_for_its_owner_anywhere_and_for_nobody_else() {
    let server = Server::start("");
    let mut owner = server.session("analyst");
    let operation = owner.execute(&numbers(3)).unwrap();
    for client in Client::each_transport(&server, "capped") {
        let mut other = Session { handle: owner.handle.clone(), ..client.open(&[]).unwrap() };
        let (session, handle) = (owner.handle.clone(), || operation.clone());
        let fetch =
            |fetch_type| FetchResultsReq { operation: handle(), fetch_type, ..Default::default() };
        let answers = [
            other.execute("SELECT 1").map(drop),
            other.status(&operation).map(drop),
            other.schema(&operation).map(drop),
            other.close(&operation).map(drop),
            other.client.call(fetch(None)).map(drop),
            other.client.call(fetch(Some(FetchType::LOG))).map(drop),
            other.client.call(GetLogReq { operation: handle() }).map(drop),
            other.client.call(CancelOperationReq { operation: handle() }).map(drop),
            other.client.call(GetCatalogsReq { session: session.clone() }).map(drop),
            other.client.call(CloseSessionReq { session }).map(drop),
        ];
        for answer in answers {
            fails(answer, "another user");
        }
    }
    let mut elsewhere = Session { client: Client::http(&server, "analyst"), handle: owner.handle };
    assert_eq!(elsewhere.rest(&operation).unwrap().len(), 3);
}

#[test]
fn closing_a_session_closes_its_operations() {
    let server = Server::start("");
    let mut session = Client::http(&server, "analyst").open(&[]).unwrap();
    let operation = session.start(ENDLESS, None);
    server.wait_for(1, 1);
    session.client.call(CloseSessionReq { session: session.handle.clone() }).unwrap();
    server.wait_for(0, 0);
    fails(session.status(&operation), "Invalid OperationHandle");
    fails(session.execute("SELECT 1"), "Invalid SessionHandle");
}

#[test]
fn what_is_abandoned_is_closed() {
    for (setting, sessions) in [("operation_idle_timeout", 1), ("session_idle_timeout", 0)] {
        let server = Server::start(&format!("{setting} = '1s'"));
        let mut session = Client::http(&server, "analyst").open(&[]).unwrap();
        let operation = session.start(ENDLESS, None);
        server.wait_for(1, 1);
        server.wait_for(sessions, 0);
        fails(session.status(&operation), "Invalid OperationHandle");
    }
}

#[test]
fn a_call_that_waits_is_not_idle() {
    let server =
        Server::start("session_idle_timeout = '1500ms'\noperation_idle_timeout = '1500ms'");
    let mut session = Client::http(&server, "analyst").open(&[]).unwrap();
    let call = ExecuteStatementReq { query_timeout: Some(3), ..session.statement(ENDLESS) };
    assert_eq!(fails(session.client.call(call), "").sql_state.unwrap(), "70100");
    assert_eq!(session.query("SELECT 1").unwrap(), [Value::Integer(1)]);
}

#[test]
fn sessions_and_operations_are_counted() {
    let server = Server::start("max_sessions = 1\nmax_operations = 2");
    let mut session = server.session("analyst");
    fails(Client::http(&server, "analyst").open(&[]), "hive.max_sessions");
    fails(session.execute("SELECT * FROM missing"), "missing");
    let [first, _] = [(); 2].map(|()| session.execute("SELECT 1").unwrap());
    fails(session.execute("SELECT 1"), "hive.max_operations");
    session.close(&first).unwrap();
    session.execute("SELECT 1").unwrap();
}

#[test]
fn a_killed_session_takes_no_more_statements() {
    let server = Server::start("");
    let (mut victim, mut killer) = (server.session("analyst"), server.session("analyst"));
    let id = match victim.query("SELECT CONNECTION_ID()").unwrap().remove(0) {
        Value::Integer(id) => id.to_string(),
        Value::Decimal(id) => id,
        other => panic!("{other:?}"),
    };
    let operation = victim.start(ENDLESS, None);
    server.wait_for(2, 1);
    killer.query(&format!("KILL CONNECTION {id}")).unwrap();
    assert_eq!(victim.wait(&operation).state, Some(OperationState::ERROR));
    fails(victim.execute("SELECT 1"), "killed");
}
