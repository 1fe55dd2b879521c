"""Measures the gateway beside Trino Gateway and ShardingSphere-Proxy, which have no policy."""

import argparse
import json
import urllib.request
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import routes
from harness import tools
from harness.endpoint import SCHEMA
from harness.process import LOOPBACK, Command, CommandFailed, free_port, wait_until
from rounds import CPU, HEADING, RATE, Reading, positive
from routes import Backend, Route, Stand
from traffic import Protocol
from workloads import POINT, Length, at_most

# Long enough for the JVM to compile what it runs.
WARM_UP_SECONDS = 60


def main() -> None:
    parser = argparse.ArgumentParser("benches/run peers", description=__doc__)
    parser.add_argument("--rounds", type=positive, default=5, help="default: 5")
    parser.add_argument("--seconds", type=positive, default=3, help="of a turn; default: 3")
    parser.add_argument("--warm-up", type=positive, default=WARM_UP_SECONDS, help="in seconds")
    options = parser.parse_args()
    length = Length(options.rounds, options.seconds)
    peers: list[tuple[str, Protocol, Callable[[Stand, Backend], Route]]] = [
        ("Trino Gateway", "trino", trino_gateway),
        ("ShardingSphere-Proxy", "mysql", shardingsphere),
    ]

    print(f"Medians of {options.rounds} rounds.\n\n{HEADING}")
    with routes.stand() as stand:
        for name, protocol, start in peers:
            with stand.scope() as scope:
                backend = scope.echoing(protocol)
                with scope.scope() as first_start:
                    # It leaves the compiled plugins in the cache.
                    first_start.lakegate(backend)
                ways = start(scope, backend), scope.lakegate(backend)
                replace(ways[0].plan, sql=POINT, connections=16, seconds=options.warm_up).run()
                readings = length.compare(name, ways, {RATE: None, CPU: at_most(0.1)}, sql=POINT)
                theirs, ours = ([way.server.peak_memory() / 2**20] for way in ways)
            memory = Reading(name, "peak MiB", theirs, ours, at_most(0.1))
            print(*readings, memory, sep="\n", flush=True)


def java(stand: Stand, peer: str, main: str, *arguments: str | Path) -> Command:
    """With the collector and a heap that suit one core. ShardingSphere would listen everywhere."""
    home = tools.TOOLS / peer
    program = home / "env/bin/java" if (home / "env").exists() else "java"
    options = ["-Xmx512m", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true"]
    options += ["-cp", f"{stand.folder}:{home}/lib/*"]
    preload = f"LD_PRELOAD={tools.TOOLS}/loopback/loopback.so"
    return ["env", "-C", stand.folder, preload, program, *options, main, *arguments]


def write_yaml(path: Path, content: dict[str, Any]) -> Path:
    path.write_text(json.dumps(content))
    return path


def trino_gateway(stand: Stand, backend: Backend) -> Route:
    """Without its history of queries, which would cost it a write to the database for each."""
    port, database = free_port(), stand.mariadb
    with database.connect() as connection:
        connection.rows("CREATE DATABASE trino_gateway")
    server = {"node.environment": "bench", "node.bind-ip": LOOPBACK, "http-server.http.port": port}
    config = {
        "serverConfig": server | {"http-server.log.enabled": "false"},
        "dataStore": {
            "jdbcUrl": f"jdbc:mysql://{LOOPBACK}:{database.port}/trino_gateway",
            "driver": "com.mysql.cj.jdbc.Driver",
            "user": database.user,
            "password": database.password,
            "queryHistoryEnabled": False,
        },
        "clusterStatsConfiguration": {"monitorType": "INFO_API"},
        "monitor": {"taskDelay": "2s"},
    }
    file = write_yaml(stand.folder / "gateway.yaml", config)
    command = java(stand, "trino_gateway", "io.trino.gateway.ha.HaGatewayLauncher", file)
    route = stand.peer(command, port, backend)
    cluster = {"name": "one", "proxyTo": f"http://{LOOPBACK}:{backend.ports[0]}", "active": True}
    request = urllib.request.Request(
        f"http://{LOOPBACK}:{port}/entity?entityType=GATEWAY_BACKEND",
        json.dumps(cluster | {"routingGroup": "adhoc"}).encode(),
        {"Content-Type": "application/json"},
    )
    wait_until(lambda: succeeds(lambda: urllib.request.urlopen(request)), "its API", 120, 1)
    wait_until(lambda: succeeds(route.plan.run), "it to find its cluster healthy", 120, 1)
    return route


def shardingsphere(stand: Stand, backend: Backend) -> Route:
    port, login = free_port(), stand.mariadb
    (folder := stand.folder / "conf").mkdir()
    (folder / "server.yaml").write_text(
        f"rules: [!AUTHORITY {{users: ['{login.user}@%:{login.password}'],"
        " provider: {type: ALL_PRIVILEGES_PERMITTED}}]"
    )
    source = {
        "url": f"jdbc:mysql://{LOOPBACK}:{backend.ports[0]}/{SCHEMA}?useSSL=false",
        "username": login.user,
        "password": login.password,
    }
    write_yaml(folder / "config-one.yaml", {"schemaName": SCHEMA, "dataSources": {"one": source}})
    main = "org.apache.shardingsphere.proxy.Bootstrap"
    route = stand.peer(java(stand, "shardingsphere", main, str(port)), port, backend)
    return replace(route, plan=replace(route.plan, schema=SCHEMA))


def succeeds(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except (OSError, CommandFailed):
        return False
    return True


if __name__ == "__main__":
    main()
