import re
from contextlib import contextmanager

import pymysql
import pytest

from harness.process import run

QUERY_ID = re.compile(r" \(query id ([0-9a-f]{16}-\d+)\)")

ACCESS_DENIED = 1045
NOT_OWNER = 1095
NO_SUCH_THREAD = 1094
DENIED = 1142
PACKET_TOO_LARGE = 1153
INTERRUPTED = 1317


@contextmanager
def refused(cause, code=None):
    """The block must end in an error from the server that matches `cause`."""
    with pytest.raises(pymysql.MySQLError) as caught:
        yield caught
    number, message = caught.value.args
    assert not 2000 <= number < 3000, f"the driver raised this itself: {message}"
    assert re.search(cause, message, re.IGNORECASE), f"{message!r} does not name {cause!r}"
    assert code in (None, number), f"error {number}, and not {code}: {message}"


@contextmanager
def bystander(gateway):
    """Another user's open transaction, which must outlast the block."""
    with gateway.login("colleague").connect() as connection:
        connection.begin()
        connection.rows("SET @mark = 'kept'")
        yield
        assert connection.rows("SELECT @mark, COUNT(*) FROM staff") == [("kept", 3)]


def transcript(command, stdin=b""):
    """A client's output, without the query ids that the gateway adds to errors."""
    return QUERY_ID.sub("", run(command, stdin).decode(errors="backslashreplace")).splitlines()


def long_statement(marker):
    """Works for hours and sends nothing. Unlike SLEEP, it takes no notice of a closed socket."""
    tables = ", ".join(f"thousand {alias}" for alias in "abcd")
    return f"SELECT SUM(a.n + b.n + c.n + d.n) AS {marker} FROM {tables}"


def endless_result(marker):
    return f"SELECT a.n AS {marker}, a.pad FROM thousand a, thousand b, thousand c"
