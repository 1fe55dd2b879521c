"""Loads that other gateways have handled badly."""

import concurrent.futures
import json
import socket
import struct

from harness import wire
from harness.process import run, wait_until

CONNECTIONS = "lakegate_client_connections"


def test_20_million_rows_to_a_slow_reader(engine, own_gateway, meanwhile):
    gateway = own_gateway(server={"threads": 1})
    drain = [*gateway.login().go(), "drain", "prepared"]
    sql = "SELECT a.n AS bulk FROM thousand a, thousand b, thousand c WHERE c.n < 20"
    with gateway.login("colleague").connect(read_timeout=5) as other:
        run([*drain, "0s", f"{sql} LIMIT 1"])
        before = gateway.server.reset_peak_memory()
        reading = meanwhile(run, [*drain, "5s", sql], seconds=170)
        engine.await_start("bulk")
        while not concurrent.futures.wait([reading], timeout=0.2).done:
            assert other.value("SELECT COUNT(*) FROM staff") == 3
    assert json.loads(reading.result())["rows"] == 20_000_000
    assert gateway.server.peak_memory() - before < 16 * 2**20


def test_1000_probes_from_a_balancer(own_gateway):
    gateway = own_gateway()
    with gateway.login().connect():
        wait_until(lambda: gateway.metric(CONNECTIONS) == 1, "our connection to be counted")
        logged = gateway.server.log.read_text()
        for probe in range(1000):
            with wire.unauthenticated(gateway.login()) as client:
                # Balancers hang up before or after the greeting, and with FIN or RST.
                if probe & 1:
                    client.packet()
                if probe & 2:
                    no_linger = struct.pack("ii", 1, 0)
                    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
    # Connections are accepted in order, so this one comes after every probe.
    gateway.login().connect().close()
    wait_until(lambda: gateway.metric(CONNECTIONS) == 0, "every connection to close")
    assert gateway.metric("lakegate_logins_total") == 2
    assert gateway.server.log.read_text() == logged
