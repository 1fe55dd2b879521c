"""The tables that tests and benchmarks read."""

from pathlib import Path

from harness.endpoint import Endpoint
from harness.process import run


def load(endpoint: Endpoint) -> None:
    run([*endpoint.mariadb(), endpoint.schema], Path(__file__).with_suffix(".sql").read_bytes())
