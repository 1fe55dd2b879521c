"""Two ways to do one job, measured in alternation and judged by their ratio."""

import argparse
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from traffic import Plan, Totals


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


@dataclass(frozen=True)
class Target:
    relation: Literal["at least", "at most"]
    bound: float
    floor: float | None = None
    """What must hold even where the bound is out of reach."""

    def met_by(self, value: float) -> bool:
        return value >= self.bound if self.relation == "at least" else value <= self.bound

    def judge(self, value: float) -> str:
        verdict = "met" if self.met_by(value) else "MISSED"
        judged = f"{self.relation} {self.bound:,.10g}, {verdict}"
        if self.floor is None:
            return judged
        return f"{judged}; {Target(self.relation, self.floor).judge(value)}"


@dataclass(frozen=True)
class Figure:
    name: str
    read: Callable[[Totals], float]

    def of(self, rounds: list[Totals]) -> list[float]:
        return [self.read(totals) for totals in rounds]


RATE = Figure("statements/s", lambda it: it.statements / it.seconds)
CPU = Figure("CPU µs/statement", lambda it: it.cpu / it.statements * 1e6)
P50 = Figure("p50 µs", lambda it: it.p50 * 1e6)
P99 = Figure("p99 µs", lambda it: it.p99 * 1e6)
ROW_RATE = Figure("rows/s", lambda it: it.rows / it.seconds)
ROWS_ON_A_CORE = Figure("rows/CPU second", lambda it: it.rows / it.cpu)


@dataclass(frozen=True)
class Reading:
    """One figure in each round."""

    work: str
    figure: str
    theirs: list[float]
    ours: list[float]
    target: Target | None

    @property
    def ratios(self) -> list[float]:
        """Taken within a round, which cancels the machine's slow drift."""
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    def __str__(self) -> str:
        middle = statistics.median(self.ratios)
        cells = [
            self.work,
            self.figure,
            *(amount(statistics.median(values)) for values in (self.theirs, self.ours)),
            f"{middle:.2f} ({min(self.ratios):.2f} to {max(self.ratios):.2f})",
            self.target.judge(middle) if self.target else "",
        ]
        return f"| {' | '.join(cells)} |"


HEADING = "| Work | Figure | Peer | Lakegate | Ratio (range) | Target |\n|---|---|---|---|---|---|"


def alone(work: str, figure: str, value: float, target: Target) -> str:
    """The line for a figure that has no peer."""
    return f"| {work} | {figure} | | {amount(value)} | | {target.judge(value)} |"


def amount(value: float) -> str:
    return f"{value:,.{0 if value >= 1000 else 1}f}"


def alternate(
    work: str, rounds: Iterable[tuple[Plan, Plan]], targets: dict[Figure, Target | None]
) -> list[Reading]:
    """Each round has the peer's plan and ours, and they take turns at going first."""
    their_totals: list[Totals] = []
    our_totals: list[Totals] = []
    for number, (theirs, ours) in enumerate(rounds):
        ways = [(theirs, their_totals), (ours, our_totals)]
        for plan, totals in reversed(ways) if number % 2 else ways:
            totals.append(plan.run())
    return [
        Reading(work, it.name, it.of(their_totals), it.of(our_totals), target)
        for it, target in targets.items()
    ]
