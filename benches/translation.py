"""Measures each protocol in front of each kind of engine, with backends that replay their rows."""

import argparse
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path

import readers
import replay
from compare import positive
from harness import engine, gateway, hub
from harness.policies import Json

MEMORY_TARGET_MIB = 64

READERS = {"MySQL": readers.mysql, "Thrift": readers.hive, "Trino": readers.trino}
POOLS = {"MySQL": "mariadb", "Thrift": "spark", "Trino": "trino"}


def main() -> None:
    parser = argparse.ArgumentParser("benches/run translation", description=__doc__)
    parser.add_argument("--rows", type=positive, default=10**7, help="default: 10,000,000")
    blocks = math.ceil(parser.parse_args().rows / replay.BLOCK)
    rows, worst = blocks * replay.BLOCK, 0.0

    print(f"{rows:,} rows of {len(replay.ROW)} columns on each path, with one worker thread.")
    print(f"{'client':8}{'engine':8}{'':11}{'rows/s':>12}{'CPU ns/row':>12}{'growth MiB':>12}")
    with (
        tempfile.TemporaryDirectory(prefix="lakegate-bench-") as folder,
        backends(Path(folder), blocks) as pools,
    ):
        for client, backend in product(READERS, POOLS):
            pool = POOLS[backend]
            # A process for each path, or a later one would reuse what an earlier one allocated.
            with hub.start({pool: pools[pool]}, Path(folder), server={"threads": 1}) as lakegate:
                server = lakegate.server
                memory, cpu, began = server.reset_peak_memory(), server.cpu_seconds(), time.time()
                count = READERS[client](lakegate, pool)
                seconds, cpu = time.time() - began, server.cpu_seconds() - cpu
                growth = (server.peak_memory() - memory) / 2**20
            if count != rows:
                sys.exit(f"{client} from {backend} gave {count:,} rows of {rows:,}")
            worst = max(worst, growth)
            way = "relayed" if client == backend else "translated"
            figures = f"{rows / seconds:12,.0f}{cpu / rows * 1e9:12,.0f}{growth:12.1f}"
            print(f"{client:8}{backend:8}{way:11}{figures}", flush=True)
    verdict = "met" if worst < MEMORY_TARGET_MIB else "MISSED"
    print(f"Worst memory growth {worst:.1f} MiB; target: under {MEMORY_TARGET_MIB} MiB, {verdict}")


@contextmanager
def backends(folder: Path, blocks: int) -> Iterator[dict[str, Json]]:
    with (
        engine.start("mariadb", folder) as mariadb,
        replay.serve(replay.mysql(blocks, mariadb.direct.port)) as mysql,
        replay.serve(replay.spark(blocks)) as spark,
        replay.serve(replay.trino(blocks)) as trino,
    ):
        yield {
            "mariadb": gateway.mysql_pool(replace(mariadb.direct, port=mysql)),
            "spark": hub.spark_pool(spark) | {"auth": "nosasl"},
            "trino": hub.trino_pool(trino),
        }


if __name__ == "__main__":
    main()
