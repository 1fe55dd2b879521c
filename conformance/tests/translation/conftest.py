import sqlite3
from contextlib import closing

import pytest

from harness import data, engine, gateway, jvm
from harness import hub as hubs


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    with jvm.start_spark(tmp_path_factory.mktemp("spark")) as spark:
        data.load_spark(spark)
        yield spark


@pytest.fixture(scope="session")
def trino(tmp_path_factory):
    with jvm.start_trino(tmp_path_factory.mktemp("trino")) as trino:
        data.load_trino(trino)
        yield trino


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    with engine.start("mariadb", tmp_path_factory.mktemp("mariadb")) as mariadb:
        data.load(mariadb.direct)
        yield mariadb


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    database = tmp_path_factory.mktemp("embedded") / "store.db"
    data.load_sqlite(database)
    return database


@pytest.fixture(scope="session")
def pools(spark, trino, mariadb, embedded):
    return {
        "embedded": hubs.embedded_pool(embedded),
        "mariadb": gateway.mysql_pool(mariadb.direct),
        "spark": hubs.spark_pool(spark.port),
        "trino": hubs.trino_pool(trino.port),
    }


@pytest.fixture(scope="session")
def hub(pools, tmp_path_factory):
    with hubs.start(pools, tmp_path_factory.mktemp("hub")) as hub:
        yield hub


@pytest.fixture(scope="session")
def replica(pools, tmp_path_factory):
    with hubs.start(pools, tmp_path_factory.mktemp("replica")) as replica:
        yield replica


@pytest.fixture(scope="session")
def directly(spark, trino, mariadb, embedded):
    """A connection to each pool's engine, by that engine's own Python client."""
    with (
        closing(spark.direct.pyhive()) as to_spark,
        closing(trino.direct.connect()) as to_trino,
        mariadb.direct.connect() as to_mariadb,
        closing(sqlite3.connect(embedded)) as to_file,
    ):
        yield {"spark": to_spark, "trino": to_trino, "mariadb": to_mariadb, "embedded": to_file}
