"""Several replicas behind HAProxy, which spreads every connection and every HTTP request."""

import csv
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import gateway, tools
from harness.hub import CATALOGS, SECRET, Hub
from harness.policies import Json
from harness.process import LOOPBACK, Server, free_ports, get, serve, wait_until

PROTOCOLS = ("mysql", "hive", "http")
BALANCER = "127.0.0.9"
"""Where HAProxy's connections come from. Only these begin with a PROXY header."""


@dataclass(frozen=True)
class Replica:
    hub: Hub
    """Its own listeners."""
    admin_port: int
    folder: Path

    def audit(self) -> list[Json]:
        lines = (self.folder / gateway.AUDIT["path"]).read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]


@dataclass(frozen=True)
class Balanced:
    hub: Hub
    """The balancer's listeners."""
    replicas: list[Replica]
    stats_port: int

    def in_rotation(self) -> int | None:
        """How many replicas the balancer sends to. None while its protocols' checks disagree."""
        counts = {
            sum(row["status"].startswith("UP") for row in self._servers(protocol))
            for protocol in PROTOCOLS
        }
        return counts.pop() if len(counts) == 1 else None

    def requests(self, protocol: str) -> list[int]:
        """How many connections, or for `http` requests, each replica has been sent."""
        return [int(row["lbtot"]) for row in self._servers(protocol)]

    def times_down(self) -> list[int]:
        """How often the balancer has taken each replica out."""
        return [int(row["chkdown"]) for row in self._servers("http")]

    def _servers(self, protocol: str) -> list[dict[str, str]]:
        rows = csv.DictReader(get(self.stats_port, "/;csv").decode().splitlines())
        return [row for row in rows if row["# pxname"] == protocol and row["svname"].islower()]


@contextmanager
def start(
    pools: dict[str, Json], folder: Path, size: int = 3, **sections: Json
) -> Iterator[Balanced]:
    """The first pool is that of every listener. `cluster` and `admin` add to those sections."""
    ports = iter(free_ports(6 * size + 4))
    peers = [f"{LOOPBACK}:{next(ports)}" for _ in range(size)]
    cluster = {"secret": SECRET, "peers": peers, "limits": {"timeout": "60s"}}
    cluster |= sections.pop("cluster", {})
    admin = sections.pop("admin", {})
    with ExitStack() as stack:
        replicas = []
        for index, address in enumerate(peers):
            own = {protocol: next(ports) for protocol in PROTOCOLS}
            admin_port, home = next(ports), folder / f"replica-{index}"
            config: Json = hub_config(pools, own) | sections
            for listener in config["listeners"]:
                listener["proxy_protocol"] = {"trusted": [BALANCER], "timeout": "60s"}
            config["cluster"] = cluster | {"address": address}
            config["admin"] = admin | {"address": f"{LOOPBACK}:{admin_port}"}
            home.mkdir()
            server = stack.enter_context(gateway.launch(config, admin_port, home))
            replicas.append(Replica(Hub(server, own), admin_port, home))
        for replica in replicas:
            get(replica.admin_port, "/readyz")

        front, stats_port = {protocol: next(ports) for protocol in PROTOCOLS}, next(ports)
        balancer = stack.enter_context(_haproxy(front, stats_port, replicas, folder))
        balanced = Balanced(Hub(balancer, front), replicas, stats_port)
        wait_until(lambda: balanced.in_rotation() == size, "the balancer to find all", seconds=60)
        yield balanced


def hub_config(pools: dict[str, Json], ports: dict[str, int]) -> Json:
    return {
        "version": 1,
        "listeners": [
            {"protocol": protocol, "address": f"{LOOPBACK}:{port}", "pool": next(iter(pools))}
            for protocol, port in ports.items()
        ],
        "pools": pools,
        "plugins": gateway.plugins({CATALOGS[pool]: pool for pool in pools if pool in CATALOGS}),
        "audit": gateway.AUDIT,
    }


@contextmanager
def _haproxy(
    ports: dict[str, int], stats_port: int, replicas: list[Replica], folder: Path
) -> Iterator[Server]:
    text = f"""
global
    nbthread 1
    maxconn 512

defaults
    balance roundrobin
    retries 0
    source {BALANCER}
    timeout connect 60s
    timeout check 60s
    timeout client 1h
    timeout server 1h

frontend stats
    mode http
    bind {LOOPBACK}:{stats_port}
    stats uri /
"""
    for protocol, port in ports.items():
        header = "send-proxy" if protocol == "hive" else "send-proxy-v2"
        text += f"""
listen {protocol}
    mode {"http" if protocol == "http" else "tcp"}
    bind {LOOPBACK}:{port}
    option httpchk GET /readyz
    default-server check inter 300ms fall 1 rise 1 {header}
"""
        for index, replica in enumerate(replicas):
            address = f"{LOOPBACK}:{replica.hub.ports[protocol]}"
            text += f"    server replica{index} {address} port {replica.admin_port}\n"
    (folder / "haproxy.cfg").write_text(text)
    command = [*tools.debian("sbin/haproxy"), "-db", "-f", str(folder / "haproxy.cfg")]
    with serve(command, stats_port, folder / "haproxy.log") as server:
        yield server
