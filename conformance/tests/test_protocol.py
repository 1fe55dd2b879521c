"""The corners of the wire protocol, and of how text is read."""

import hashlib
import json

import pytest
from pymysql.constants import CLIENT

from checks import DENIED, refused, transcript
from harness import wire
from harness.process import run

FRAME = 2**24 - 1


def test_each_of_several_statements_is_judged(gateway):
    at = gateway.login("outsider")
    with at.connect(client_flag=CLIENT.MULTI_STATEMENTS) as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT ';'; SELECT COUNT(*) FROM notice; SELECT * FROM staff; SELECT 4")
        assert cursor.fetchall() == ((";",),)
        assert cursor.nextset()
        assert cursor.fetchall() == ((2,),)
        with refused("denied.*staff|staff.*denied", DENIED):
            cursor.nextset()
        assert connection.value("SELECT 5") == 5


def test_a_statement_is_read_under_what_the_one_before_it_set(gateway):
    with gateway.login("outsider").connect(client_flag=CLIENT.MULTI_STATEMENTS) as connection:
        cursor = connection.cursor()
        cursor.execute("SET sql_mode = 'ANSI_QUOTES'; SELECT * FROM \"staff\"")
        with refused("denied", DENIED):
            cursor.nextset()


def test_several_statements_need_the_clients_flag(owner, ledger):
    with refused("statement"):
        owner.rows("INSERT INTO ledger VALUES (1); INSERT INTO ledger VALUES (2)")
    assert ledger() == []


# A payload of exactly FRAME bytes ends with an empty packet, in the query and then in the row.
@pytest.mark.parametrize("size", [FRAME - len("\x03SELECT MD5('') h"), FRAME - 4, 20 * 2**20])
def test_packets_over_16_mib(gateway, size):
    text = "x" * size
    with gateway.login().connect(max_allowed_packet=2**26) as connection:
        assert connection.value(f"SELECT MD5('{text}') h") == hashlib.md5(text.encode()).hexdigest()
        rows = connection.rows(f"SELECT REPEAT('x', {size}) FROM notice")
        assert [len(cell) for (cell,) in rows] == [size, size]
        assert all(cell.count("x") == size for (cell,) in rows)


def test_a_binary_row_over_16_mib(gateway):
    sql = "SELECT REPEAT('x', 20000000) FROM notice"
    totals = json.loads(run([*gateway.login().go(), "drain", "prepared", "0s", sql]))
    assert (totals["rows"], totals["bytes"]) == (2, 40_000_000)


def test_pipelined_commands_are_answered_in_order(gateway):
    with wire.logged_in(gateway.login("outsider")) as client:
        round_trip = [
            wire.COM_QUERY + b"SELECT body FROM notice WHERE id = 1",
            wire.COM_QUERY + b"SELECT * FROM staff",
            wire.COM_PING,
            wire.COM_QUERY + b"SELECT 'last'",
        ]
        client.send(*round_trip * 50)
        for _ in range(50):
            assert client.rows() == [b"\x04open"]
            assert client.error()[0] == DENIED
            assert client.packet().startswith(wire.OK)
            assert client.rows() == [b"\x04last"]


def test_field_list(same, gateway):
    def names(at):
        with wire.logged_in(at) as client:
            client.send(wire.COM_FIELD_LIST + b"staff\0")
            return [column_name(definition) for definition in client.until_eof()]

    assert same(names) == [b"id", b"role", b"card", b"region"]
    with wire.logged_in(gateway.login("outsider")) as client:
        client.send(wire.COM_FIELD_LIST + b"staff\0")
        assert client.error()[0] == DENIED


def column_name(definition):
    for _ in ("catalog", "schema", "table", "original table"):
        definition = definition[1 + definition[0] :]
    return definition[1 : 1 + definition[0]]


def test_reset_forgets_the_session_and_keeps_its_schema(same, ledger):
    def reset(at):
        with wire.logged_in(at) as client:
            client.send(
                wire.COM_QUERY + b"SET @mark = 1, time_zone = '+03:00'",
                wire.COM_QUERY + b"BEGIN",
                wire.COM_QUERY + b"INSERT INTO ledger VALUES (1)",
                wire.COM_INIT_DB + b"annex",
                wire.COM_RESET_CONNECTION,
            )
            assert [client.packet()[:1] for _ in range(5)] == [wire.OK] * 5
            sql = b"SELECT @mark, @@time_zone, DATABASE(), COUNT(*) FROM store.ledger"
            client.send(wire.COM_QUERY + sql)
            return client.rows()

    assert same(reset) == [b"\xfb\x06SYSTEM\x05annex\x010"]


def test_query_attributes_do_not_hide_the_statement(gateway):
    script = b"query_attributes trace 42 team lake\nSELECT COUNT(*) FROM staff;"
    options = ["--get-server-public-key", "--skip-column-names", "store"]
    assert transcript([*gateway.login("filtered").mysql(), *options], script) == ["2"]


@pytest.mark.parametrize(
    "sql",
    [
        "/*! SELECT card FROM staff */",
        "SELECT 1 /*!50000 UNION SELECT card FROM staff */",
        "SELECT 1--1 UNION SELECT card FROM staff",
        "SELECT 1 /* /* */ UNION SELECT card FROM staff -- */",
    ],
)
def test_what_runs_inside_or_beside_a_comment_is_judged(gateway, direct, sql):
    assert ("111122223333",) in direct.rows(sql)
    with gateway.login("outsider").connect() as outsider, refused("denied", DENIED):
        outsider.rows(sql)
    with gateway.login("masked").connect() as masked:
        assert ("XXXXXXXX3333",) in masked.rows(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 AS n /*!99999 + 1 */",
        "SELECT 1 AS n /*M! , 2 AS m */",
        "SELECT 1 AS n /*!80000 , 2 AS m */",
        "SELECT 1 AS n # FROM absent\r, 2",
    ],
)
def test_a_comment_is_skipped_where_the_engine_skips_it(same, sql):
    def read(at):
        with at.connect() as connection:
            return connection.rows(sql)

    assert same(read)[0][0] == 1


def test_ansi_quotes_is_tracked(gateway):
    sql = 'SELECT "card" FROM staff WHERE id = 1'
    with gateway.login("masked").connect() as connection:
        assert connection.value(sql) == "card"
        connection.rows("SET sql_mode = CONCAT('ANSI', '_QUOTES')")
        assert connection.value(sql) == "XXXXXXXX3333"
        connection.rows("SET sql_mode = DEFAULT")
        assert connection.value(sql) == "card"


def test_no_backslash_escapes_is_tracked(gateway):
    sql = r"SELECT 'a\' UNION SELECT card FROM staff -- '"
    with gateway.login("outsider").connect() as connection:
        assert connection.value(sql) == "a' UNION SELECT card FROM staff -- "
        connection.rows("SET sql_mode = 'NO_BACKSLASH_ESCAPES'")
        with refused("denied", DENIED):
            connection.rows(sql)
        # The driver learns from a status flag how to quote.
        assert connection.value("SELECT %s", "it's \\") == "it's \\"


def test_gbk_is_refused(gateway, owner):
    with refused("gbk"):
        gateway.login().connect(charset="gbk")
    for sql in "SET NAMES gbk", "SET character_set_client = CONCAT('g', 'bk')":
        with refused("gbk"):
            owner.rows(sql)
        assert owner.value("SELECT @@character_set_client") == "utf8mb4"


@pytest.mark.parametrize(
    ("charset", "sql", "expected"),
    [
        ("latin1", b"SELECT western FROM kinds WHERE western = 'caf\xe9 \xff'", b"caf\xe9 \xff"),
        ("utf8mb4", b"SELECT _binary'\xff\x00\xc3\\'\xfe' AS b", b"\xff\x00\xc3'\xfe"),
        ("utf8mb4", b"SELECT _latin1'caf\xe9' AS t", "café".encode()),
    ],
)
def test_text_that_is_not_utf8(gateway, charset, sql, expected):
    with gateway.login().connect(charset=charset, use_unicode=False) as connection:
        assert connection.value(sql) == expected


def test_a_name_outside_ascii_needs_utf8(gateway, owner):
    sql = "SELECT 1 AS `café`"
    assert owner.value(sql) == 1
    with gateway.login().connect(charset="latin1") as connection, refused("utf8mb4"):
        connection.rows(sql)
