"""The tables that tests and benchmarks read. Every engine has `kinds`, `staff` and `thousand`."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from harness.endpoint import Endpoint
from harness.jvm import Spark, Trino
from harness.process import run


def load(endpoint: Endpoint) -> None:
    run([*endpoint.mariadb(), endpoint.schema], script("mysql").encode())


def load_spark(spark: Spark) -> None:
    with closing(replace(spark.direct, database="default").pyhive()) as connection:
        for statement in statements("spark"):
            connection.cursor().execute(statement)


def load_trino(trino: Trino) -> None:
    with closing(trino.direct.connect()) as connection:
        for statement in statements("trino"):
            connection.cursor().execute(statement).fetchall()


def load_sqlite(path: Path) -> None:
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script("sqlite"))


def statements(dialect: str) -> list[str]:
    return script(dialect).removesuffix(";\n").split(";\n")


def script(dialect: str) -> str:
    return Path(__file__).with_name(f"{dialect}.sql").read_text()
