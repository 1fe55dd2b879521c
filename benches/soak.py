"""Keeps up a mixed load with reloads and faults, and fails unless the gateway stays its size."""

import argparse
import itertools
import json
import random
import statistics
import sys
import tempfile
import threading
import time
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import tomli_w

from harness import data, engine, gateway, policies, site, standins
from harness.process import wait_until
from harness.sessions import CLIENTS
from harness.site import Site
from rounds import positive
from soak_mix import USERS, Mix, staff

# The first is the warm-up.
PARTS = 5
MEMORY_GROWTH = 1.05
# Those in use come and go. At rest they are compared exactly.
COUNT_GROWTH = 1.25

RELOAD_SECONDS, RESTART_SECONDS, SESSION_STATEMENTS = 10, 60, 100
# Faults wait for the first. No sound statement nears the second, even on a busy machine.
TIMEOUT, PATIENCE = "8s", "50s"


@dataclass
class Soak:
    mix: Mix
    deadline: float
    done: Counter[str] = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)
    samples: list[dict[str, float]] = field(default_factory=list)
    _counting: threading.Lock = field(default_factory=threading.Lock)

    def every(self, seconds: float) -> Iterator[int]:
        """Keeps the beat however long each turn takes, but makes up for no turn that it missed."""
        due = time.monotonic()
        for turn in itertools.count():
            due = max(due + seconds, time.monotonic())
            if due >= self.deadline:
                return
            time.sleep(max(due - time.monotonic(), 0))
            yield turn

    def attempt(self, name: str, action: Callable[[], object]) -> None:
        try:
            action()
        except Exception as error:
            self.wrong.append(f"{name}: {error!r}")
            print(f"WRONG {self.wrong[-1]}", flush=True)
        with self._counting:
            self.done[name] += 1

    def visit(self, rate: int, dice: random.Random) -> None:
        actions, weights = zip(*self.mix.weights().items(), strict=True)
        with ThreadPoolExecutor(64) as visitors:
            for _ in self.every(1 / rate):
                (action,), own = dice.choices(actions, weights), random.Random(dice.random())
                visitors.submit(self.attempt, action.__name__, partial(action, own))

    def reside(self, client: str, dice: random.Random) -> None:
        """One statement a second, in sessions that last through many reloads."""
        beat, lakegate = self.every(1), self.mix.site
        for _ in beat:
            home, user = dice.choice(lakegate.engines), dice.choice(USERS)
            port = lakegate.ports[home.name][CLIENTS[client].listener]
            with closing(CLIENTS[client](port, user, gateway.token(user))) as session:
                for _ in itertools.islice(beat, SESSION_STATEMENTS):
                    self.attempt("in_session", partial(self.mix.in_session, session, home, dice))

    def reload(self) -> None:
        for turn in self.every(RELOAD_SECONDS):
            self.attempt("reload", partial(change, self.mix.site, turn))

    def restart(self) -> None:
        engines = itertools.cycle(self.mix.site.engines)
        for _ in self.every(RESTART_SECONDS):
            self.attempt("restart", partial(self.mix.restart, next(engines)))

    def sample(self) -> None:
        lakegate = self.mix.site
        for turn in self.every(2):
            counts = {"descriptors": lakegate.descriptors(), "tasks": lakegate.metric("tasks")}
            self.samples.append({"MiB": lakegate.server.own_memory() / 2**20, **counts})
            if turn % 30 == 29:
                figures = ", ".join(f"{it:.0f} {name}" for name, it in self.samples[-1].items())
                print(f"{self.done.total():,} done; {figures}", flush=True)


def change(lakegate: Site, turn: int) -> None:
    """Changes the policies each time, and every third time builds a pool anew."""
    before = config_in_force(lakegate)
    replace(
        lakegate.folder / "policies.json",
        json.dumps(policies.document() | {"policyVersion": turn + 2}),
    )
    if turn % 3 == 0:
        config = tomllib.loads((lakegate.folder / "lakegate.toml").read_text())
        pools = list(config["pools"].values())
        pools[turn // 3 % len(pools)]["limits"]["wait_timeout"] = f"{turn + 11}s"
        replace(lakegate.folder / "lakegate.toml", tomli_w.dumps(config))
    wait_until(lambda: config_in_force(lakegate) != before, "a change to apply", 60, pause=1)


def config_in_force(lakegate: Site) -> list[str]:
    return [name for name in lakegate.metrics() if name.startswith("config_info")]


def replace(path: Path, text: str) -> None:
    path.with_suffix(".next").write_text(text)
    path.with_suffix(".next").replace(path)


@contextmanager
def start(folder: Path) -> Iterator[Site]:
    with ExitStack() as stack:
        mariadb = stack.enter_context(engine.start("mariadb", folder))
        data.load(mariadb.direct)
        engines = [stack.enter_context(standins.start(it, f"on_{it}")) for it in standins.KINDS]
        pools = {it.name: it.pool() for it in engines}
        pools[gateway.CATALOG] = gateway.mysql_pool(mariadb.direct)
        plugins = gateway.plugins({pool: pool for pool in pools})
        # A relayed query that has failed keeps a task until its time limit.
        limits = [
            gateway.LIMITS[0] | {"timeout": PATIENCE},
            {"user": "time_error", "timeout": TIMEOUT},
        ]
        plugins[3]["config"] = {"rules": limits}
        reading, logins = {"read_timeout": TIMEOUT}, {"login_timeout": PATIENCE}
        for pool in pools.values():
            # On Trino it is also how long each of two tries asks for a broken page.
            connecting = TIMEOUT if pool["engine"] == "trino" else PATIENCE
            pool["limits"] = {"idle_timeout": TIMEOUT, "connect_timeout": connecting}
        started = site.start(
            engines,
            pools,
            folder,
            plugins=plugins,
            server={"threads": site.WORKERS},
            mysql=reading | logins,
            hive=reading | logins | {"session_idle_timeout": "30s"},
            http=reading | {"idle_timeout": "30s", "compress": False},
            results={"retention": "1m"},
        )
        lakegate = stack.enter_context(started)
        site.warm_up(lakegate.ports[gateway.CATALOG], staff(random.Random()))
        yield lakegate


def run(lakegate: Site, seconds: float, rate: int, seed: int) -> Soak:
    soak, dice = Soak(Mix(lakegate), time.monotonic() + seconds), random.Random(seed)
    strands: list[Callable[[], None]] = [soak.reload, soak.restart, soak.sample]
    strands += [partial(soak.reside, client, random.Random(dice.random())) for client in CLIENTS]
    with ThreadPoolExecutor(len(strands)) as threads:
        running = [threads.submit(strand) for strand in strands]
        soak.visit(rate, dice)
    soak.wrong += [repr(error) for strand in running if (error := strand.exception())]
    return soak


def growths(samples: list[dict[str, float]]) -> Iterator[str]:
    """Prints each figure in each part, and yields those that grew after the warm-up."""
    ends = [len(samples) * part // PARTS for part in range(PARTS + 1)]
    for name in samples[0]:
        parts = [[it[name] for it in samples[start:end]] for start, end in itertools.pairwise(ends)]
        lows, medians = ([summary(part) for part in parts] for summary in (min, statistics.median))
        for label, figures in ("lowest", lows), ("median", medians):
            print(f"{name}, the {label} of each fifth:", ", ".join(f"{it:.1f}" for it in figures))
        # Large results in flight move the median of memory. A leak would lift its lowest too.
        judged, bound = (lows, MEMORY_GROWTH) if name == "MiB" else (medians, COUNT_GROWTH)
        if judged[-1] > judged[1] * bound:
            yield f"{name} grew from {judged[1]:.1f} to {judged[-1]:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser("benches/run soak", description=__doc__)
    parser.add_argument("--minutes", type=positive, default=30, help="default: 30")
    parser.add_argument(
        "--rate", type=positive, default=5, help="new sessions a second; default: 5"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the mix; default: 0")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="lakegate-bench-") as folder,
        start(Path(folder)) as lakegate,
    ):
        lakegate.await_idle(60)
        before, seconds = lakegate.at_rest(), options.minutes * 60
        cpu = lakegate.server.cpu_seconds(), time.process_time()
        soak = run(lakegate, seconds, options.rate, options.seed)
        cpu = lakegate.server.cpu_seconds() - cpu[0], time.process_time() - cpu[1]
        print(", ".join(f"{count:,} {name}" for name, count in soak.done.most_common()))
        print(
            f"Cores: {cpu[0] / seconds:.2f} for the gateway, {cpu[1] / seconds:.2f} for the load."
        )
        failures = [*growths(soak.samples), *soak.wrong]
        try:
            lakegate.await_idle(120)
            print(f"At rest: {before} before, {lakegate.await_rest(before)} after.")
        except AssertionError as leak:
            failures.append(str(leak))
        log = lakegate.server.log.read_text().splitlines()
        failures += [line for line in log if "panicked" in line]
    if failures:
        sys.exit("\n".join([f"FAILED, for {len(failures)} reasons:", *failures[:20]]))
    print("Passed: every answer was right, and nothing grew.")


if __name__ == "__main__":
    main()
