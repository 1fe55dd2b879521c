"""Denials, masks, row filters and names, in text and in prepared statements."""

import json

import pymysql
import pytest

from checks import DENIED, QUERY_ID, bystander, refused
from harness.process import CommandFailed, run, wait_until


@pytest.fixture(params=["text", "prepared"])
def ask(request, gateway):
    """Gives a statement's rows, with the cells as text and joined by spaces."""

    def text(at, sql, parameters):
        with at.connect() as connection:
            return connection.rows(sql.replace("?", "%s"), *parameters)

    def prepared(at, sql, parameters):
        return json.loads(run([*at.go(), "rows", sql, *parameters]))

    def ask(user, sql, *parameters):
        send = text if request.param == "text" else prepared
        return [" ".join(map(str, row)) for row in send(gateway.login(user), sql, parameters)]

    return ask


@pytest.mark.parametrize(
    ("user", "sql", "parameters", "expected"),
    [
        ("owner", "SELECT card FROM staff WHERE id = ?", ["1"], ["111122223333"]),
        ("masked", "SELECT card FROM staff WHERE id = ?", ["1"], ["XXXXXXXX3333"]),
        ("masked", "SELECT * FROM staff WHERE id = ?", ["2"], ["2 engineer XXXXXXXX6666 south"]),
        ("masked", "SELECT id FROM staff WHERE card = ?", ["111122223333"], []),
        ("masked", "SELECT MAX(LEFT(s.card, 2)) FROM (SELECT * FROM staff) s", [], ["XX"]),
        ("masked", "SELECT store.staff.card FROM store.staff WHERE id = 1", [], ["XXXXXXXX3333"]),
        ("filtered", "SELECT id FROM staff WHERE id > ? ORDER BY id", ["0"], ["1", "3"]),
        ("filtered", "SELECT id FROM staff WHERE id = 2 OR region = ?", ["south"], []),
        ("filtered", "SELECT COUNT(*) FROM staff a, staff b", [], ["4"]),
        (
            "filtered",
            "SELECT COUNT(s.id) FROM notice LEFT JOIN staff s ON s.id = author",
            [],
            ["1"],
        ),
        ("filtered", "WITH c AS (SELECT * FROM staff) SELECT COUNT(*) FROM c", [], ["2"]),
        ("outsider", "WITH staff AS (SELECT 7 AS id) SELECT id FROM staff", [], ["7"]),
        ("owner", "SELECT COUNT(*) FROM retail.store.staff", [], ["3"]),
        ("owner", "SELECT retail.annex.notice.body FROM retail.annex.notice", [], ["annexed"]),
        ("owner", "SELECT people.role FROM former.people WHERE id = ?", ["1"], ["analyst"]),
        ("masked", "SELECT card FROM retail.former.people WHERE id = 1", [], ["XXXXXXXX3333"]),
        ("filtered", "SELECT COUNT(*) FROM former.people p", [], ["2"]),
    ],
)
def test_what_a_user_sees(ask, user, sql, parameters, expected):
    assert ask(user, sql, *parameters) == expected


@pytest.mark.parametrize(
    ("user", "sql"),
    [
        ("outsider", "SELECT COUNT(1) FROM staff"),
        ("outsider", "SELECT * FROM retail.store.`staff`"),
        ("outsider", "SELECT * FROM former.people"),
        ("outsider", "SELECT body FROM notice WHERE author IN (SELECT id FROM staff)"),
        ("outsider", "SET @copy = (SELECT card FROM staff LIMIT 1)"),
        ("outsider", "CHECKSUM TABLE staff"),
        ("masked", "CHECKSUM TABLE staff"),
        ("masked", "INSERT INTO staff (id) VALUES (9)"),
        ("filtered", "UPDATE staff SET role = 'changed'"),
    ],
)
def test_what_a_user_is_denied(ask, user, sql):
    with pytest.raises((pymysql.MySQLError, CommandFailed), match=f"{DENIED}.*denied") as error:
        ask(user, sql)
    assert "staff" in str(error.value)


def test_a_denial_names_its_cause_and_is_audited_and_disturbs_no_one(gateway):
    with bystander(gateway), gateway.login("outsider").connect() as outsider:
        with refused("denied", DENIED) as error:
            outsider.rows("SELECT * FROM staff")
        assert outsider.value("SELECT COUNT(*) FROM notice") == 2
    message = error.value.args[1]
    assert "retail.store.staff" in message
    assert "ranger-policy" in message
    (query_id,) = QUERY_ID.findall(message)
    wait_until(lambda: query_id in gateway.audit_log.read_text(), "the audit record")


def test_rewritten_columns_keep_their_names(gateway, direct):
    def names(connection):
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT *, Card, UPPER(store.staff.card), (SELECT 1 FROM staff LIMIT 1) FROM staff"
            )
            return [column[0] for column in cursor.description]

    with gateway.login("masked").connect() as masked:
        assert names(masked) == names(direct)


def test_a_short_name_follows_the_schema(gateway):
    with gateway.login().connect() as connection:
        assert connection.value("SELECT MIN(body) FROM notice") == "closed"
        connection.rows("USE retail.annex")
        assert connection.value("SELECT MIN(body) FROM notice") == "annexed"
        connection.select_db("store")
        assert connection.value("SELECT MIN(body) FROM notice") == "closed"


def test_a_procedure_needs_its_privilege(own_gateway, direct):
    direct.rows("DROP PROCEDURE IF EXISTS both_lists")
    direct.rows("CREATE PROCEDURE both_lists() BEGIN SELECT 1; SELECT COUNT(*) FROM staff; END")
    gateway = own_gateway(privileges=[{"allow": ["procedures"], "users": ["owner"]}])
    with gateway.login("colleague").connect() as colleague, refused("procedures", DENIED):
        colleague.rows("CALL both_lists()")
    with gateway.login().connect() as owner, owner.cursor() as cursor:
        cursor.execute("CALL both_lists()")
        results = [list(cursor.fetchall())]
        while cursor.nextset():
            results.append(list(cursor.fetchall()))
    assert results == [[(1,)], [(3,)], []]
