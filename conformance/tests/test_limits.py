"""Result limits. Each user here is named for its rule: 10 rows, 10 KiB or 1 s."""

import json

import pytest

from checks import endless_result, long_statement, refused
from harness.process import CommandFailed, run

# Its rows take exactly 1 KiB each as a text result's packets: a header, a length and the value.
KIBIBYTE_ROWS = "SELECT REPEAT('x', 1017) FROM thousand LIMIT {}"
NUMBERS = "SELECT n FROM thousand ORDER BY n LIMIT {}"

OVERRUNS = [("rows", endless_result), ("bytes", endless_result), ("time", long_statement)]


@pytest.mark.parametrize("action", ["error", "truncate"])
@pytest.mark.parametrize(("limit", "sql"), [("rows", NUMBERS), ("bytes", KIBIBYTE_ROWS)])
def test_a_result_of_exactly_the_limit_is_whole(gateway, limit, action, sql):
    with gateway.login(f"{limit}_{action}").connect() as connection:
        assert len(connection.rows(sql.format(10))) == 10
        assert connection.rows("SHOW WARNINGS") == []


@pytest.mark.parametrize(("limit", "sql"), [("rows", NUMBERS), ("bytes", KIBIBYTE_ROWS)])
def test_one_row_more_is_an_error(gateway, limit, sql):
    with gateway.login(f"{limit}_error").connect() as connection, refused("result-limits"):
        connection.rows(sql.format(11))


@pytest.mark.parametrize(("limit", "sql"), [("rows", NUMBERS), ("bytes", KIBIBYTE_ROWS)])
def test_one_row_more_is_truncated_with_a_warning(gateway, direct, limit, sql):
    with gateway.login(f"{limit}_truncate").connect() as connection, connection.cursor() as cursor:
        cursor.execute(sql.format(11))
        assert list(cursor.fetchall()) == direct.rows(sql.format(10))
        assert cursor.warning_count == 1
        ((level, _, message),) = connection.rows("SHOW WARNINGS")
        assert level == "Warning"
        assert "truncated" in message
        assert "result-limits" in message


def test_prepared_statements_are_limited(gateway):
    arguments = ["rows", NUMBERS.format(11)]
    rows = json.loads(run([*gateway.login("rows_truncate").go(), *arguments]))
    assert rows == [[str(n)] for n in range(10)]
    with pytest.raises(CommandFailed, match="result-limits"):
        run([*gateway.login("rows_error").go(), *arguments])


@pytest.mark.parametrize(("limit", "statement"), OVERRUNS)
def test_an_error_stops_the_engine(engine, gateway, limit, statement):
    with gateway.login(f"{limit}_error").connect() as connection:
        with refused("result-limits"):
            connection.rows(statement("overrun"))
        engine.await_end("overrun")
        assert connection.value("SELECT COUNT(*) FROM staff") == 3


@pytest.mark.parametrize(("limit", "statement"), OVERRUNS)
def test_truncation_stops_the_engine_and_keeps_the_transaction(
    engine, gateway, ledger, limit, statement
):
    with gateway.login(f"{limit}_truncate").connect() as connection:
        connection.begin()
        connection.rows("INSERT INTO ledger VALUES (1)")
        assert len(connection.rows(statement("overrun"))) <= 10
        assert "truncated" in connection.rows("SHOW WARNINGS")[-1][2]
        engine.await_end("overrun")
        connection.rows("INSERT INTO ledger VALUES (2)")
        assert ledger() == []
        connection.commit()
    assert ledger() == [1, 2]


def test_a_transaction_survives_an_error(gateway, ledger):
    with gateway.login("rows_error").connect() as connection:
        connection.begin()
        connection.rows("INSERT INTO ledger VALUES (1)")
        with refused("result-limits"):
            connection.rows(endless_result("overrun"))
        connection.commit()
    assert ledger() == [1]


@pytest.mark.parametrize(
    "sql",
    [
        "DESCRIBE kinds",
        "SELECT column_name FROM information_schema.columns WHERE table_name = 'kinds' ORDER BY 1",
    ],
)
def test_metadata_is_never_truncated(gateway, direct, sql):
    with gateway.login("rows_truncate").connect() as connection:
        assert connection.rows(sql) == direct.rows(sql)


@pytest.mark.parametrize(
    ("limit", "source", "count"),
    [("rows", "n + 1 FROM thousand", 1000), ("time", "id + SLEEP(0.5) FROM staff", 3)],
)
def test_a_write_is_never_truncated(gateway, ledger, limit, source, count):
    with gateway.login(f"{limit}_truncate").connect() as connection:
        connection.rows(f"INSERT INTO ledger SELECT {source}")
    assert len(ledger()) == count


def test_a_write_that_runs_out_of_time_is_undone(engine, gateway, ledger):
    with gateway.login("time_error").connect() as connection, refused("result-limits"):
        connection.rows(f"INSERT INTO ledger {long_statement('overrun')}")
    engine.await_end("overrun")
    assert ledger() == []
