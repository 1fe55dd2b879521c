"""Sessions that take turns on a pool's only connection."""

import concurrent.futures
from contextlib import ExitStack

import pymysql
import pytest

from checks import refused
from harness import gateway as gateways

# What a session may leave on a connection, and an expression that would show it.
TRACES = {
    "variable": ("SET @secret = 1", "@secret"),
    "assignment": ("SELECT @secret := 1", "@secret"),
    "into": ("SELECT 1 INTO @secret", "@secret"),
    "setting": ("SET time_zone = '+03:00'", "@@time_zone"),
    "sql_mode": ("SET sql_mode = 'ANSI_QUOTES'", "@@sql_mode"),
    "charset": ("SET NAMES latin1", "@@character_set_results"),
    "autocommit": ("SET autocommit = 0", "@@autocommit"),
    "schema": ("USE annex", "(SELECT COUNT(*) FROM notice)"),
    "insert id": ("INSERT INTO ledger VALUES (NULL)", "LAST_INSERT_ID()"),
    "chosen insert id": ("SELECT LAST_INSERT_ID(77)", "LAST_INSERT_ID()"),
    "lock": ("SELECT GET_LOCK('turn', 0)", "IS_FREE_LOCK('turn')"),
    "table lock": ("LOCK TABLES ledger READ", "(SELECT COUNT(*) FROM notice)"),
    "temporary": ("CREATE TEMPORARY TABLE notice (n INT)", "(SELECT COUNT(*) FROM notice)"),
    "warning": ("SELECT 1 / 0", "@@warning_count"),
}


@pytest.fixture(scope="module")
def single(engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    with gateways.start(engine.direct, folder, pool={"limits": {"max_connections": 1}}) as gateway:
        yield gateway


def take_a_turn(gateway):
    with gateway.login("colleague").connect() as connection:
        connection.rows("SET time_zone = '-07:00'")
        assert connection.value("SELECT body FROM annex.notice") == "annexed"


@pytest.mark.usefixtures("ledger")
@pytest.mark.parametrize("trace", TRACES)
def test_nothing_passes_to_the_next_user(single, direct, trace):
    statement, probe = TRACES[trace]
    with single.login("colleague").connect() as second:
        with single.login().connect() as first:
            first.rows(statement)
        seen = second.value(f"SELECT {probe}")
    assert seen == direct.value(f"SELECT {probe}")


def test_an_abandoned_transaction_is_rolled_back(single, ledger):
    with single.login().connect() as first:
        first.begin()
        first.rows("INSERT INTO ledger VALUES (1)")
    with single.login("colleague").connect() as second:
        second.rows("INSERT INTO ledger VALUES (2)")
        second.commit()
    assert ledger() == [2]


@pytest.mark.usefixtures("ledger")
@pytest.mark.parametrize(
    ("statement", "probe", "expected"),
    [
        ("SET time_zone = CONCAT('+0', 3, ':00')", "SELECT @@time_zone", "+03:00"),
        ("SET NAMES latin1 COLLATE latin1_bin", "SELECT @@collation_connection", "latin1_bin"),
        ("SET div_precision_increment = 1", "SELECT CONCAT(1 / 4 + 1)", "1.3"),
        ("USE annex", "SELECT body FROM notice", "annexed"),
        ("INSERT INTO ledger VALUES (40), (NULL)", "SELECT LAST_INSERT_ID()", 41),
        ("SELECT LAST_INSERT_ID(77)", "SELECT LAST_INSERT_ID()", 77),
        ("INSERT INTO ledger VALUES (1), (2), (3)", "SELECT ROW_COUNT()", 3),
        ("SELECT SQL_CALC_FOUND_ROWS n FROM thousand LIMIT 1", "SELECT FOUND_ROWS()", 1000),
        ("SELECT n FROM thousand LIMIT 7", "SELECT FOUND_ROWS()", 7),
        ("SELECT 1 / 0", "SHOW WARNINGS", "Division by 0"),
        ("SELECT 1 / 0", "SELECT @@warning_count", 1),
    ],
)
def test_state_survives_a_give_back(single, statement, probe, expected):
    with single.login().connect() as connection:
        connection.rows(statement)
        take_a_turn(single)
        assert connection.rows(probe)[0][-1] == expected


def test_idle_clients_hold_no_connection(single):
    with ExitStack() as stack:
        clients = [stack.enter_context(single.login().connect()) for _ in range(50)]
        for client in clients * 2:
            assert client.value("SELECT COUNT(*) FROM staff") == 3


def test_many_clients_share_one_connection(single):
    def client(number):
        with single.login().connect() as connection:
            connection.rows(f"SET div_precision_increment = {number}")
            return {connection.value("SELECT @@div_precision_increment") for _ in range(25)}

    with concurrent.futures.ThreadPoolExecutor(8) as executor:
        assert list(executor.map(client, range(8))) == [{number} for number in range(8)]


@pytest.mark.parametrize(
    ("pins", "probe"),
    [
        (["BEGIN", "INSERT INTO ledger VALUES (1)"], "SELECT n FROM ledger"),
        (["SET autocommit = 0", "INSERT INTO ledger VALUES (1)"], "SELECT n FROM ledger"),
        (["SET @mark = 1"], "SELECT @mark"),
        (["CREATE TEMPORARY TABLE mark SELECT 1 AS n"], "SELECT n FROM mark"),
        (["SELECT GET_LOCK('turn', 0)"], "SELECT RELEASE_LOCK('turn')"),
    ],
)
@pytest.mark.usefixtures("ledger")
def test_a_pinned_connection_is_not_lent(single, meanwhile, pins, probe):
    with single.login().connect() as connection:
        for sql in pins:
            connection.rows(sql)
        waiting = meanwhile(take_a_turn, single)
        assert not concurrent.futures.wait([waiting], timeout=0.5).done
        assert connection.value(probe) == 1
    waiting.result(timeout=10)


def test_a_pinned_session_gets_its_lookups_from_a_full_pool(single):
    with single.login().connect() as owner:
        # DDL empties the gateway's cache of column lists.
        owner.rows("DROP TABLE IF EXISTS absent")
    with single.login("masked").connect() as masked:
        masked.rows("BEGIN")
        assert masked.value("SELECT card FROM staff WHERE id = 1") == "XXXXXXXX3333"


def test_a_commit_unpins(single, ledger):
    with single.login().connect() as connection:
        connection.begin()
        connection.rows("INSERT INTO ledger VALUES (1)")
        connection.commit()
        take_a_turn(single)
    assert ledger() == [1]


def test_losing_a_pinned_connection_ends_the_session(relay, relayed, ledger):
    with relayed.login().connect() as connection:
        connection.begin()
        connection.rows("INSERT INTO ledger VALUES (1)")
        relay.cut_all()
        with refused("main.*(lost|closed|gone)|(lost|closed|gone).*main"):
            connection.rows("INSERT INTO ledger VALUES (2)")
        with pytest.raises(pymysql.OperationalError, match=r"2006|2013"):
            connection.commit()
    assert ledger() == []
