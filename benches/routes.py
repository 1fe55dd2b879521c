"""The three ways to one MariaDB."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness import data, engine, gateway, tools
from harness.endpoint import Endpoint
from harness.process import LOOPBACK, Server, free_port, serve

DIRECT, HAPROXY, LAKEGATE = "direct", "HAProxy", "Lakegate"


@dataclass(frozen=True)
class Route:
    name: str
    endpoint: Endpoint
    proxy: Server | None

    def cpu_seconds(self) -> float:
        return self.proxy.cpu_seconds() if self.proxy else 0


@contextmanager
def start(folder: Path, audit: bool) -> Iterator[list[Route]]:
    """The direct route comes first."""
    sections = {"server": {"threads": 1}} | ({"audit": gateway.AUDIT} if audit else {})
    with (
        engine.start("mariadb", folder) as mariadb,
        haproxy(mariadb.direct.port, folder) as relay,
        gateway.start(mariadb.direct, folder, **sections) as lakegate,
    ):
        data.load(mariadb.direct)
        yield [
            Route(DIRECT, mariadb.direct, None),
            Route(HAPROXY, replace(mariadb.direct, port=relay.port), relay),
            Route(LAKEGATE, lakegate.login(), lakegate.server),
        ]


@contextmanager
def haproxy(engine_port: int, folder: Path) -> Iterator[Server]:
    port, config = free_port(), folder / "haproxy.cfg"
    config.write_text(f"""
global
    nbthread 1
    maxconn 256

listen mariadb
    mode tcp
    timeout connect 5s
    timeout client 1h
    timeout server 1h
    bind {LOOPBACK}:{port}
    server engine {LOOPBACK}:{engine_port}
""")
    command = [*tools.debian("sbin/haproxy"), "-db", "-f", str(config)]
    with serve(command, port, folder / "haproxy.log") as server:
        yield server
