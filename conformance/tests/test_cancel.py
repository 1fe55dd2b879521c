"""KILL, and clients that go away."""

import pymysql
import pytest

from checks import INTERRUPTED, NO_SUCH_THREAD, NOT_OWNER, endless_result, long_statement, refused
from harness import wire


def test_kill_query_stops_that_query_alone(engine, gateway, owner, meanwhile):
    with gateway.login().connect() as victim, gateway.login().connect() as neighbour:
        sleeping = meanwhile(victim.rows, "SELECT SLEEP(60) AS victim")
        unharmed = meanwhile(neighbour.value, "SELECT SLEEP(2) AS neighbour")
        engine.await_start("victim")
        engine.await_start("neighbour")
        owner.rows(f"KILL QUERY {victim.thread_id()}")
        with refused("interrupted", INTERRUPTED):
            sleeping.result(timeout=2)
        assert victim.value("SELECT SLEEP(0.1)") == 0
        assert unharmed.result() == 0


def test_only_the_owner_may_kill(engine, gateway, owner, meanwhile):
    with gateway.login().connect() as victim, gateway.login("colleague").connect() as colleague:
        assert victim.value("SELECT CONNECTION_ID()") == victim.thread_id()
        working = meanwhile(victim.rows, long_statement("victim"))
        engine.await_start("victim")
        for scope in "QUERY", "CONNECTION":
            with refused("owner|another user", NOT_OWNER):
                colleague.rows(f"KILL {scope} {victim.thread_id()}")
        (engines_id,) = engine.running("victim")
        with refused(str(engines_id), NO_SUCH_THREAD):
            colleague.rows(f"KILL QUERY {engines_id}")
        assert engine.running("victim") == [engines_id]

        owner.rows(f"KILL QUERY {victim.thread_id()}")
        with refused("interrupted|cancel", INTERRUPTED):
            working.result(timeout=2)


def test_a_kill_between_statements_hits_nothing(gateway, owner):
    with gateway.login().connect() as idle:
        idle.rows("SELECT * FROM staff")
        owner.rows(f"KILL QUERY {idle.thread_id()}")
        assert idle.value("SELECT SLEEP(0.2)") == 0


def test_kill_connection_ends_the_session(gateway, owner, ledger):
    with gateway.login().connect() as victim:
        victim.begin()
        victim.rows("INSERT INTO ledger VALUES (1)")
        owner.rows(f"KILL {victim.thread_id()}")
        # This waits for the victim's row lock, and fails if that row was committed.
        owner.rows("INSERT INTO ledger VALUES (1)")
        with pytest.raises(pymysql.OperationalError):
            victim.commit()
    assert ledger() == [1]


@pytest.mark.parametrize("statement", [long_statement, endless_result])
def test_a_client_that_vanishes_stops_its_query(engine, gateway, statement):
    with wire.logged_in(gateway.login()) as client:
        client.send(wire.COM_QUERY + statement("vanishing").encode())
        engine.await_start("vanishing")
        client.vanish()
    engine.await_end("vanishing")
