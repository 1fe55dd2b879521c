"""What is measured in alternation, and the target for each figure."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import replay
from harness.endpoint import SCHEMA
from rounds import (
    CPU,
    P50,
    P99,
    RATE,
    ROW_RATE,
    ROWS_ON_A_CORE,
    Figure,
    Reading,
    Target,
    alone,
    alternate,
)
from routes import Route, Stand
from traffic import Plan, Protocol

NAMES: dict[Protocol, str] = {"mysql": "MySQL", "thrift": "Thrift", "trino": "Trino"}

POINT = f"SELECT c FROM {SCHEMA}.{replay.TABLE} WHERE id < {{n}}"
NEW_SHAPE = POINT.replace(" c ", " c AS c_{n} ")
KINDS: dict[str, dict[str, Any]] = {
    "text": {"sql": POINT},
    "prepared": {"sql": POINT.replace("{n}", "?"), "prepared": True},
}


@dataclass(frozen=True)
class Length:
    rounds: int
    seconds: int

    def compare(
        self, work: str, ways: tuple[Route, Route], targets: dict[Figure, Target | None], **how: Any
    ) -> list[Reading]:
        return alternate(work, self.plans([ways] * self.rounds, **how), targets)

    def plans(
        self, rounds: Iterable[tuple[Route, Route]], **how: Any
    ) -> Iterator[tuple[Plan, Plan]]:
        how = {"seconds": self.seconds, "connections": 16} | how
        return ((replace(theirs.plan, **how), replace(ours.plan, **how)) for theirs, ours in rounds)


Workload = Callable[[Stand, Length], Iterator[Reading | str]]


def at_least(bound: float) -> Target:
    return Target("at least", bound)


def at_most(bound: float) -> Target:
    return Target("at most", bound)


def beside_haproxy(stand: Stand, protocol: Protocol) -> tuple[Route, Route]:
    backend = stand.echoing(protocol)
    return stand.haproxy(backend), stand.lakegate(backend)


def new_processes(stand: Stand, rounds: int) -> Iterator[tuple[Route, Route]]:
    """Two processes of one program differ by several percent, for as long as they live."""
    for _ in range(rounds):
        with stand.scope() as scope:
            yield beside_haproxy(scope, "mysql")


def points(stand: Stand, length: Length) -> Iterator[Reading]:
    rate = Target("at least", 1, floor=0.9)
    for kind, how in KINDS.items():
        for count in 16, 256:
            work = f"MySQL, {kind}, {count} connections"
            rounds = length.plans(new_processes(stand, length.rounds), connections=count, **how)
            yield from alternate(work, rounds, {RATE: rate, CPU: at_most(1)})


def latency(stand: Stand, length: Length) -> Iterator[Reading]:
    ways, target = beside_haproxy(stand, "mysql"), at_most(1.1)
    for kind, how in KINDS.items():
        work = f"MySQL, {kind}, 1 connection"
        yield from length.compare(work, ways, {P50: target, P99: target}, connections=1, **how)


def shapes(stand: Stand, length: Length) -> Iterator[Reading]:
    work, ways = "MySQL, every statement a new shape", beside_haproxy(stand, "mysql")
    yield from length.compare(work, ways, {RATE: at_least(0.6), CPU: None}, sql=NEW_SHAPE)


def results(stand: Stand, length: Length) -> Iterator[Reading]:
    rate = Figure("MB/s", lambda it: it.bytes / it.seconds / 1e6)
    cpu = Figure("CPU ms/GB", lambda it: it.cpu / it.bytes * 1e12)
    for protocol, name in NAMES.items():
        with stand.scope() as scope:
            backend = scope.replaying(protocol, replay.rows_in(10**9, protocol))
            # As much as Lakegate reads at once, which makes HAProxy up to two fifths faster.
            ways = scope.haproxy(backend, buffer=256 << 10), scope.lakegate(backend)
            work = f"{name}, a 1 GB result"
            yield from length.compare(
                work, ways, {rate: at_least(0.95), cpu: None}, connections=1, seconds=0
            )


def thrift(stand: Stand, length: Length) -> Iterator[Reading]:
    ways = beside_haproxy(stand, "thrift")
    yield from length.compare("Thrift, short statements", ways, {RATE: at_least(0.9), CPU: None})


def trino(stand: Stand, length: Length) -> Iterator[Reading]:
    backend = stand.echoing("trino")
    work, ways = "Trino, short statements", (stand.nginx(backend), stand.lakegate(backend))
    yield from length.compare(work, ways, {RATE: at_least(0.9), CPU: None})


def translation(stand: Stand, length: Length) -> Iterator[Reading | str]:
    """The peer is our own relay to the same client."""
    backends = {protocol: stand.replaying(protocol, 200 * replay.BLOCK) for protocol in NAMES}
    for client, engine in permutations(NAMES, 2):
        with stand.scope() as scope:
            work = f"{NAMES[engine]} to {NAMES[client]}, translated"
            ways = scope.lakegate(backends[client]), scope.lakegate(backends[engine], client)
            targets = {ROW_RATE: at_least(0.4), ROWS_ON_A_CORE: None}
            rate, on_a_core = length.compare(work, ways, targets, connections=1, seconds=0)
        yield rate
        rows = statistics.median(on_a_core.ours)
        yield alone(work, ROWS_ON_A_CORE.name, rows, at_least(1e6))


def growth(stand: Stand, length: Length) -> Iterator[Reading]:
    """The peer is our own base figure. A tenth more counts as flat."""
    flat: dict[Figure, Target | None] = {CPU: at_most(1.1)}
    one, ten = stand.echoing("mysql"), stand.echoing("mysql", count=10)
    cases = [
        ("10,000 policies for 1,000", one, 10_000, 25, POINT, 16),
        ("The same, with new shapes", one, 10_000, 25, NEW_SHAPE, 16),
        ("250 users for 25", one, 1000, 250, POINT, 250),
        ("10 backends for 1", ten, 1000, 25, POINT, 250),
    ]
    for work, backend, policies, users, sql, count in cases:
        with stand.scope() as scope:
            base = scope.lakegate(one, users=25)
            ways = base, scope.lakegate(backend, policies=policies, users=users)
            yield from length.compare(work, ways, flat, sql=sql, connections=count)

    base = stand.lakegate(one, users=25)
    for work, sql in {"10 kB of text for 1": POINT, "The same, as new shapes": NEW_SHAPE}.items():
        short, long = (
            replace(base.plan, sql=padded(sql, size), connections=16, seconds=length.seconds)
            for size in (1000, 10_000)
        )
        yield from alternate(work, [(short, long)] * length.rounds, {CPU: at_most(10)})


def padded(sql: str, size: int) -> str:
    """It raises no warning, which the gateway would fetch from the real backend each time."""
    condition = " AND c NOT IN ('one', 'two', 'three')"
    return sql + condition * ((size - len(sql)) // len(condition))
