"""Replaying backends, and the proxies that stand before them.

Each proxy has the last core to itself. Clients and backends share the first.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import policy_sets
import replay
from harness import engine, gateway, hub, tools
from harness.endpoint import SCHEMA, Endpoint
from harness.policies import Json
from harness.process import LOOPBACK, Command, Server, free_port, serve
from traffic import LOAD, Account, Plan, Protocol

POOLS: dict[Protocol, str] = {"mysql": "mariadb", "thrift": "spark", "trino": "trino"}
LISTENERS: dict[Protocol, str] = {"mysql": "mysql", "thrift": "hive", "trino": "http"}

# Above every plan's, so that no client waits for another's connection.
CONNECTIONS = 1000


@dataclass(frozen=True)
class Backend:
    protocol: Protocol
    ports: list[int]
    rows: int


@dataclass(frozen=True)
class Route:
    plan: Plan
    server: Server


@dataclass(frozen=True)
class Stand:
    """What it starts runs until `stack` is closed."""

    folder: Path
    mariadb: Endpoint
    core: int
    stack: ExitStack

    @contextmanager
    def scope(self) -> Iterator["Stand"]:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder, ExitStack() as stack:
            yield replace(self, folder=Path(folder), stack=stack)

    def replaying(self, protocol: Protocol, rows: int) -> Backend:
        match protocol:
            case "mysql":
                handler = replay.mysql(rows, self.mariadb.port)
            case "thrift":
                handler = replay.spark(rows)
            case "trino":
                handler = replay.trino(rows)
        return Backend(protocol, [self.stack.enter_context(replay.serve(handler))], rows)

    def echoing(self, protocol: Protocol, count: int = 1) -> Backend:
        """For short statements, which Python would answer too slowly."""
        origin = self.mariadb.port if protocol == "mysql" else self.replaying(protocol, 1).ports[0]
        ports = []
        for _ in range(count):
            ports.append(port := free_port())
            self.serve([LOAD, "echo", protocol, str(port), str(origin)], port)
        return Backend(protocol, ports, 1)

    def haproxy(self, backend: Backend, buffer: int = 16 << 10) -> Route:
        """The buffer's size defaults to HAProxy's own."""
        port, config = free_port(), self.folder / "haproxy.cfg"
        config.write_text(f"""
            global
                nbthread 1
                maxconn {CONNECTIONS}
                tune.bufsize {buffer}
            listen relay
                mode tcp
                timeout connect 5s
                timeout client 1h
                timeout server 1h
                bind {LOOPBACK}:{port}
                server engine {LOOPBACK}:{backend.ports[0]}\n""")
        return self.peer([*tools.debian("sbin/haproxy"), "-db", "-f", config], port, backend)

    def nginx(self, backend: Backend) -> Route:
        port, config = free_port(), self.folder / "nginx.conf"
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config.write_text(f"""
            daemon off;
            master_process off;
            pid nginx.pid;
            events {{ worker_connections {CONNECTIONS}; }}
            http {{
                {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                access_log off;
                keepalive_requests 1000000000;
                upstream engine {{
                    server {LOOPBACK}:{backend.ports[0]};
                    keepalive {CONNECTIONS};
                    keepalive_requests 1000000000;
                }}
                server {{
                    listen {LOOPBACK}:{port};
                    location / {{
                        proxy_pass http://engine;
                        proxy_http_version 1.1;
                        proxy_set_header Connection "";
                        proxy_set_header Host $http_host;
                    }}
                }}
            }}""")
        program = tools.TOOLS / "nginx/usr/sbin/nginx"
        return self.peer([program, "-e", "stderr", "-p", self.folder, "-c", config], port, backend)

    def peer(self, command: Command, port: int, backend: Backend) -> Route:
        server = self.serve(command, port)
        self.pin(server)
        accounts = [Account(self.mariadb.user, self.mariadb.password)]
        plan = Plan(backend.protocol, port, server.process.pid, accounts, backend.rows)
        return Route(plan, server)

    def lakegate(
        self,
        backend: Backend,
        client: Protocol | None = None,
        policies: int = 1000,
        users: int = 1,
        **sections: Json,
    ) -> Route:
        """With one worker thread, the five usual plugins and the audit log."""
        client, pool = client or backend.protocol, POOLS[backend.protocol]
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        accounts = [Account(f"owner_{n}", gateway.token(f"owner_{n}")) for n in range(users)]
        (folder / "many.json").write_text(json.dumps(policy_sets.around_the_usual(policies)))
        sections = {"server": {"threads": 1, "max_connections": 20_000}} | sections
        started = hub.start(
            {pool: self.pool(backend)}, folder, plugins=chain(pool, accounts), **sections
        )
        lakegate = self.stack.enter_context(started)
        self.pin(lakegate.server)
        port, process = lakegate.ports[LISTENERS[client]], lakegate.server.process.pid
        # Only MariaDB is there to say that the schema exists.
        schema = SCHEMA if backend.protocol == "mysql" else "default" if client == "thrift" else ""
        plan = Plan(client, port, process, accounts, backend.rows, hub.CATALOGS[pool], schema)
        return Route(plan, lakegate.server)

    def pool(self, backend: Backend) -> Json:
        def at(port: int) -> Json:
            if backend.protocol == "mysql":
                return gateway.mysql_pool(replace(self.mariadb, port=port))
            return hub.spark_pool(port) if backend.protocol == "thrift" else hub.trino_pool(port)

        addresses = [at(port)["backends"][0] for port in backend.ports]
        limits = {"max_connections": CONNECTIONS}
        pool = at(backend.ports[0])
        # With just one, a client need not name it.
        catalogs = dict([*pool["catalogs"].items()][:1])
        return pool | {"backends": addresses, "limits": limits, "catalogs": catalogs}

    def serve(self, command: Command, port: int) -> Server:
        return self.stack.enter_context(serve(command, port, self.folder / f"{port}.log"))

    def pin(self, proxy: Server) -> None:
        for thread in Path(f"/proc/{proxy.process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), {self.core})


def chain(pool: str, accounts: list[Account]) -> list[Json]:
    plugins = gateway.plugins({hub.CATALOGS[pool]: pool})
    by_module = {plugin["module"]: plugin for plugin in plugins}
    by_module["ranger-policy"]["sources"]["policies"]["file"] = "many.json"
    by_module["token-auth"]["config"]["tokens"] = [
        {"user": it.user, "token": it.password, "groups": ["owners"], "workspace": "main"}
        for it in accounts
    ]
    return plugins


@contextmanager
def stand() -> Iterator[Stand]:
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1])
    with (
        tempfile.TemporaryDirectory(prefix="lakegate-bench-") as name,
        engine.install("mariadb", Path(name)) as (mariadb, command),
        engine.launch(mariadb, [*command, f"--max-connections={3 * CONNECTIONS}"], Path(name)),
        ExitStack() as stack,
    ):
        with mariadb.direct.connect() as direct:
            direct.rows(f"CREATE TABLE {replay.TABLE} (id INT PRIMARY KEY, c CHAR(120))")
            direct.rows(f"INSERT INTO {replay.TABLE} VALUES (1, REPEAT('c', 119))")
        yield Stand(Path(name), mariadb.direct, cores[-1], stack)
