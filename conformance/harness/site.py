"""A gateway in front of stand-ins, and the ways to tell what it is holding."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import gateway
from harness.admin import Admin
from harness.policies import Json
from harness.process import LOOPBACK, Server, free_ports, get, wait_until
from harness.sessions import Api, Mysql
from harness.standins.engine import Engine

PROTOCOLS = ("mysql", "hive", "http")
WORKERS = 2

# Each is zero in a gateway that has no work.
HELD = [
    "client_connections",
    "pool_connections",
    "backend_in_flight",
    "admission_running",
    "admission_queued",
    "jobs_held",
]


@dataclass(frozen=True)
class Site:
    server: Server
    admin: Admin
    folder: Path
    engines: Sequence[Engine]
    ports: dict[str, dict[str, int]]
    """By pool, and then by protocol: each pool is the home of three listeners."""

    def metrics(self) -> dict[str, float]:
        """Each sample, under its name after `lakegate_` with its labels."""
        lines = get(self.admin.port, "/metrics").decode().splitlines()
        samples = (line.rpartition(" ") for line in lines if line.startswith("lakegate_"))
        return {name.removeprefix("lakegate_"): float(value) for name, _, value in samples}

    def metric(self, name: str) -> float:
        return sum(_samples(self.metrics(), name).values())

    def descriptors(self) -> int:
        return sum(1 for _ in Path(f"/proc/{self.server.process.pid}/fd").iterdir())

    def held(self) -> list[str]:
        """What the gateway, and each engine, says that it holds."""
        metrics = self.metrics()
        samples = (sample for name in HELD for sample in _samples(metrics, name).items())
        held = [f"{name} {value:g}" for name, value in samples if value]
        return held + [f"{it.name} has {what}" for it in self.engines for what in it.left_open()]

    def await_idle(self, seconds: float = 20) -> None:
        try:
            wait_until(lambda: not self.held(), "all to be given back", seconds, pause=0.1)
        except TimeoutError:
            raise AssertionError(f"not given back: {self.held()}") from None

    def at_rest(self) -> dict[str, float]:
        """Its descriptors and tasks: the least of some looks, since any may catch a check."""
        looks = [self._look() for _ in range(10)]
        return {name: min(look[name] for look in looks) for name in looks[0]}

    def await_rest(self, most: dict[str, float]) -> dict[str, float]:
        """Timers, such as that for a query's last page, outlast the work by some seconds."""
        deadline = time.monotonic() + 60
        while (look := self.at_rest()) and any(look[name] > most[name] for name in most):
            assert time.monotonic() < deadline, f"it began with {most}, and has {look}"
        return look

    @contextmanager
    def leaking_nothing(self) -> Iterator[None]:
        self.await_idle()
        before = self.at_rest()
        yield
        self.await_idle()
        self.await_rest(before)
        assert "panicked" not in self.server.log.read_text(), f"see {self.server.log}"

    def _look(self) -> dict[str, float]:
        for engine in self.engines:
            # The gateway keeps its spare sockets to Trino for as long as Trino does.
            if engine.kind == "trino":
                engine.hang_up()
        time.sleep(0.03)
        return {"descriptors": self.descriptors(), "tasks": self.metric("tasks")}


def _samples(metrics: dict[str, float], name: str) -> dict[str, float]:
    if not (samples := {key: it for key, it in metrics.items() if key.split("{")[0] == name}):
        raise KeyError(f"the gateway has no metric {name}")
    return samples


def warm_up(ports: dict[str, int], sql: str) -> None:
    """A pool keeps a task on each worker that has used it, and the first job adds metrics."""
    with ExitStack() as stack:
        for client in [*[Mysql] * WORKERS, Api]:
            session = client(ports[client.listener], "owner", gateway.token("owner"))
            list(stack.enter_context(closing(session)).run(sql))


@contextmanager
def start(
    engines: Sequence[Engine], pools: dict[str, Json], folder: Path, **sections: object
) -> Iterator[Site]:
    """Each pool serves the catalog of its own name."""
    free = iter(free_ports(len(pools) * len(PROTOCOLS) + 1))
    ports = {pool: {protocol: next(free) for protocol in PROTOCOLS} for pool in pools}
    admin = Admin(next(free))
    config: Json = {
        "version": 1,
        "admin": admin.section,
        "listeners": [
            {"protocol": protocol, "address": f"{LOOPBACK}:{port}", "pool": pool}
            for pool in pools
            for protocol, port in ports[pool].items()
        ],
        "pools": pools,
        "plugins": gateway.plugins({pool: pool for pool in pools}),
        "audit": gateway.AUDIT,
        # Never reached. It gives each statement a place, which has to come back.
        "admission": {"limits": {"all": {"max_running": 10_000}}, "abandon_timeout": "1s"},
    }
    with gateway.launch(config | sections, admin.port, folder) as server:
        get(admin.port, "/readyz")
        for engine in engines:
            first = engine.script()
            warm_up(ports[engine.name], first.sql)
        yield Site(server, admin, folder, engines, ports)
