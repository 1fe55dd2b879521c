"""The smallest Druid that answers SQL: a Broker, a Historical and their ZooKeeper.

Nothing ingests. The Historical finds its segments in its cache, as it does after a restart.
"""

import json
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import tools, zookeeper
from harness.jvm import write_properties
from harness.process import LOOPBACK, background, free_ports, run, wait_until

INTERVAL = "1970-01-01T00:00:00.000Z/2100-01-01T00:00:00.000Z"
OPENED = ["java.nio", "java.lang", "java.io", "sun.nio.ch", "jdk.internal.ref", "jdk.internal.misc"]


@dataclass(frozen=True)
class Table:
    # Druid's type for each name, such as `long`. `__time` comes first and is not listed.
    columns: Mapping[str, str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Druid:
    port: int
    folder: Path

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def ask(self, sql: str) -> list[list[object]]:
        body = json.dumps({"query": sql, "resultFormat": "array"}).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/druid/v2/sql", body, headers)
        with urllib.request.urlopen(request, timeout=60) as reply:
            return list(json.load(reply))

    def has(self, tables: int) -> bool:
        try:
            listing = "SELECT 1 FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = 'druid'"
            return len(self.ask(listing)) == tables
        except OSError:
            return False

    def ended(self, marker: str) -> list[str]:
        """The Broker's own record of each statement with `marker` that has ended."""
        logs = (self.folder / "requests").glob("*.log")
        lines = (line for log in logs for line in log.read_text().splitlines())
        return [line for line in lines if marker in line and "sqlQuery/time" in line]


@contextmanager
def start(folder: Path, tables: Mapping[str, Table]) -> Iterator[Druid]:
    keeper = zookeeper.install(folder)
    broker, historical = free_ports(2)
    common: dict[str, object] = {
        "druid.host": LOOPBACK,
        "druid.bindOnHost": "true",
        "druid.zk.service.host": keeper.quorum,
        "druid.extensions.loadList": "[]",
        "druid.lookup.enableLookupSyncOnStartup": "false",
        "druid.processing.buffer.sizeBytes": "8MiB",
        "druid.processing.numMergeBuffers": 4,
        "druid.processing.numThreads": 1,
    }
    own: dict[str, dict[str, object]] = {
        "broker": {
            "druid.plaintextPort": broker,
            "druid.sql.planner.metadataRefreshPeriod": "PT1S",
            "druid.request.logging.type": "file",
            "druid.request.logging.dir": folder / "requests",
        },
        "historical": {
            "druid.plaintextPort": historical,
            "druid.segmentCache.locations": json.dumps(
                [{"path": str(folder / "segments"), "maxSize": "1g"}]
            ),
        },
    }
    druid = Druid(broker, folder)
    with ExitStack() as stack:
        stack.enter_context(keeper.serve())
        write_segments(folder, tables)
        for service, settings in own.items():
            properties = folder / f"{service}.properties"
            write_properties(properties, common | settings)
            main = ["org.apache.druid.cli.Main", "server", service]
            log = stack.enter_context((folder / f"{service}.log").open("ab"))
            command = java(folder, f"-Ddruid.properties.file={properties}", *main)
            stack.enter_context(background(command, log.fileno()))
        wait_until(lambda: druid.has(len(tables)), f"Druid's tables; see {folder}", 300, 0.5)
        yield druid


def write_segments(folder: Path, tables: Mapping[str, Table]) -> None:
    announcements, jobs = folder / "segments/info_dir", []
    announcements.mkdir(parents=True)
    interval = INTERVAL.replace("/", "_")
    for name, table in tables.items():
        place = folder / "segments" / name / interval / "v1/0"
        segment = {
            "dataSource": name,
            "interval": INTERVAL,
            "version": "v1",
            "loadSpec": {"type": "local", "path": str(place)},
            "binaryVersion": 9,
            "size": 1,
        }
        (announcements / f"{name}_{interval}_v1").write_text(json.dumps(segment))
        dimensions = [{"name": column, "type": kind} for column, kind in table.columns.items()]
        rows = [dict(zip(["__time", *table.columns], row, strict=True)) for row in table.rows]
        jobs.append({"folder": str(place), "columns": {"dimensions": dimensions}, "rows": rows})
    (folder / "tables.json").write_text(json.dumps(jobs))
    run(java(folder, "Segments", str(folder / "tables.json")))


def java(folder: Path, *arguments: str) -> list[str]:
    return [
        *("java", *tools.JVM_OPTIONS, "-XX:+UseSerialGC", "-Xmx384m", f"-Djava.io.tmpdir={folder}"),
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED),
        "--add-opens=jdk.management/com.sun.management.internal=ALL-UNNAMED",
        *("-cp", f"{tools.DRUID}:{tools.DRUID}/lib/*", *arguments),
    ]
