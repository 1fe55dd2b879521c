"""What is measured, and the target for each figure."""

import json
import re
from dataclasses import dataclass
from typing import Literal

from harness.endpoint import Endpoint
from harness.process import run
from routes import Route


@dataclass(frozen=True)
class Target:
    relation: Literal["at least", "at most", "under"]
    bound: float
    unit: Literal["x HAProxy", "MiB"]

    def met_by(self, value: float) -> bool:
        if self.relation == "at least":
            return value >= self.bound
        return value <= self.bound if self.relation == "at most" else value < self.bound


@dataclass(frozen=True)
class Figure:
    name: str
    target: Target | None = None


STATEMENT_RATE = Figure("statements/s", Target("at least", 0.85, "x HAProxy"))
STATEMENT_CPU = Figure("proxy CPU µs/statement", Target("at most", 1.25, "x HAProxy"))
BYTE_RATE = Figure("MB/s", Target("at least", 0.85, "x HAProxy"))
RESULT_CPU = Figure("proxy CPU ms/GB")
MEMORY_GROWTH = Figure("memory growth MiB", Target("under", 16, "MiB"))

Sample = dict[Figure, float]

CONNECTIONS = 16
TABLE_SIZE = "--table-size=10000"


def create_tables(direct: Endpoint) -> None:
    run([*direct.sysbench("oltp_point_select"), TABLE_SIZE, "prepare"])


def point_select(route: Route, seconds: int, ps_mode: str) -> Sample:
    options = [
        TABLE_SIZE,
        f"--threads={CONNECTIONS}",
        f"--time={seconds}",
        f"--db-ps-mode={ps_mode}",
    ]
    cpu = route.cpu_seconds()
    command = [
        *route.endpoint.sysbench("oltp_point_select"),
        *options,
        "--mysql-ignore-errors=",
        "run",
    ]
    report = run(command, seconds=seconds + 60).decode()
    cpu = route.cpu_seconds() - cpu
    ((statements, rate),) = re.findall(r"queries: +(\d+) +\(([\d.]+) per sec", report)
    sample = {STATEMENT_RATE: float(rate)}
    if route.proxy:
        sample[STATEMENT_CPU] = cpu / int(statements) * 1e6
    return sample


def large_result(route: Route, megabytes: int) -> Sample:
    """A result with rows of 1,000 bytes."""
    sql = f"SELECT b.pad FROM thousand a STRAIGHT_JOIN thousand b WHERE a.n < {megabytes}"
    memory = route.proxy.reset_peak_memory() if route.proxy else 0
    cpu = route.cpu_seconds()
    totals = json.loads(run([*route.endpoint.go(), "drain", "text", "0s", sql], seconds=600))
    cpu = route.cpu_seconds() - cpu
    if totals["bytes"] != megabytes * 10**6:
        raise RuntimeError(f"{route.name} gave {totals['bytes']} bytes of {megabytes} MB")
    sample = {BYTE_RATE: megabytes / totals["seconds"]}
    if route.proxy:
        sample[RESULT_CPU] = cpu * 1e6 / megabytes
        sample[MEMORY_GROWTH] = (route.proxy.peak_memory() - memory) / 2**20
    return sample
