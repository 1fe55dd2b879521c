"""Clients that read the replayed result to its end, and count its rows without decoding them."""

import http.client
import re
from contextlib import closing
from dataclasses import replace
from urllib.parse import urlsplit

from TCLIService import ttypes

from harness import wire
from harness.endpoint import SCHEMA
from harness.hub import CATALOGS, Hub
from harness.process import LOOPBACK
from replay import BLOCK, MARK, TABLE

ROW_MARK = MARK.encode()


def query(pool: str) -> str:
    """The name is whole, since a replaying backend has no schema to connect to."""
    return f"SELECT * FROM {CATALOGS[pool]}.{SCHEMA}.{TABLE}"


def mysql(hub: Hub, pool: str) -> int:
    with wire.logged_in(replace(hub.mysql(pool), schema="")) as client:
        client.send(wire.COM_QUERY + query(pool).encode())
        client.until_eof()
        rows, tail = 0, b""
        while not re.search(rb"\x05\0\0.\xfe....\Z", tail, re.DOTALL):
            if not (more := client.socket.recv(2**20)):
                raise EOFError("the gateway closed the connection")
            data = tail + more
            rows += data.count(ROW_MARK)
            # Too short for a whole mark, so none counts twice.
            tail = data[1 - len(ROW_MARK) :]
        return rows


def hive(hub: Hub, pool: str) -> int:
    with closing(replace(hub.hive(pool), database="default").pyhive()) as connection:
        statement = ttypes.TExecuteStatementReq(connection.sessionHandle, query(pool))
        handle = connection.client.ExecuteStatement(statement).operationHandle
        fetch = ttypes.TFetchResultsReq(handle, ttypes.TFetchOrientation.FETCH_NEXT, BLOCK)
        frames, rows = connection._transport._trans, 0
        while True:
            connection.client.send_FetchResults(fetch)
            frame = frames.readAll(int.from_bytes(frames.readAll(4), "big"))
            if not (count := frame.count(ROW_MARK)):
                return rows
            rows += count


def trino(hub: Hub, pool: str) -> int:
    endpoint, rows = hub.trino(pool), 0
    with closing(http.client.HTTPConnection(LOOPBACK, endpoint.port, timeout=60)) as connection:
        connection.request("POST", "/v1/statement", query(pool), endpoint.headers())
        while True:
            page = connection.getresponse().read()
            rows += page.count(ROW_MARK)
            if not (following := re.search(rb'"nextUri":"([^"]+)"', page)):
                return rows
            connection.request("GET", urlsplit(following[1].decode()).path)
