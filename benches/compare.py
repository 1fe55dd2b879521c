"""Measures MariaDB directly, through HAProxy and through Lakegate, in alternation."""

import argparse
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import routes
import workloads
from routes import HAPROXY, LAKEGATE, Route
from workloads import Figure, Sample, large_result, point_select

Run = Callable[[Route], Sample]
Readings = dict[str, list[float]]
"""One figure's value in each round, by route."""


@dataclass(frozen=True)
class Workload:
    title: str
    warm_up: Run
    measure: Run


def catalog(seconds: int) -> dict[str, Workload]:
    def points(kind: str, ps_mode: str) -> Workload:
        title = f"oltp_point_select, {kind}, {workloads.CONNECTIONS} connections, {seconds} s"
        run = partial(point_select, ps_mode=ps_mode)
        return Workload(title, partial(run, seconds=1), partial(run, seconds=seconds))

    small, large = (partial(large_result, megabytes=size) for size in (1, 1000))
    return {
        "prepared": points("prepared", "auto"),
        "text": points("text", "disable"),
        "result": Workload("A 1 GB result", small, large),
    }


def main() -> None:
    parser = argparse.ArgumentParser("benches/run", description=__doc__)
    parser.add_argument("--rounds", type=positive, default=5, help="default: 5")
    parser.add_argument("--seconds", type=positive, default=10, help="of sysbench; default: 10")
    parser.add_argument(
        "--workload", action="append", choices=catalog(0), help="may be repeated; default: all"
    )
    parser.add_argument("--no-audit", action="store_true", help="turn the audit log off")
    options = parser.parse_args()

    known = catalog(options.seconds)
    with (
        tempfile.TemporaryDirectory(prefix="lakegate-bench-") as folder,
        routes.start(Path(folder), audit=not options.no_audit) as ways,
    ):
        workloads.create_tables(ways[0].endpoint)
        print(f"Audit log {'off' if options.no_audit else 'on'}.", end=" ")
        print(f"Medians of {options.rounds} rounds, with the least and the greatest.")
        for name in options.workload or known:
            print(f"\n{known[name].title}", flush=True)
            for figure, readings in alternate(known[name], ways, options.rounds).items():
                report(figure, readings)


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


def alternate(workload: Workload, ways: list[Route], rounds: int) -> dict[Figure, Readings]:
    results: dict[Figure, Readings] = defaultdict(lambda: defaultdict(list))
    for route in ways:
        workload.warm_up(route)
    for turn in range(rounds):
        # Each round starts one route later, so that none always follows the same other.
        first = turn % len(ways)
        for route in ways[first:] + ways[:first]:
            for figure, value in workload.measure(route).items():
                results[figure][route.name].append(value)
    return results


def report(figure: Figure, readings: Readings) -> None:
    print(f"  {figure.name}")
    for route, values in readings.items():
        print(f"    {route:<10}{summary(values, 1)}")

    target = figure.target
    if target and target.unit == "MiB":
        # Memory is judged by its worst round: later ones reuse what the first allocated.
        line, value = f"{'worst':<10}{max(readings[LAKEGATE]):>10.1f}", max(readings[LAKEGATE])
    else:
        # Ratios are taken within a round, which cancels the machine's slow drift.
        pairs = zip(readings[LAKEGATE], readings[HAPROXY], strict=True)
        ratios = [ours / theirs for ours, theirs in pairs]
        line, value = f"{'ratio':<10}{summary(ratios, 2)}", statistics.median(ratios)
    if target:
        verdict = "met" if target.met_by(value) else "MISSED"
        line += f"  target: {target.relation} {target.bound} {target.unit}, {verdict}"
    print(f"    {line}", flush=True)


def summary(values: list[float], digits: int) -> str:
    middle, low, high = (f"{pick(values):,.{digits}f}" for pick in (statistics.median, min, max))
    return f"{middle:>10}  ({low} to {high})"


if __name__ == "__main__":
    main()
