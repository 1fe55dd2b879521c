from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from harness import data
from harness import engine as engines
from harness import gateway as gateways
from harness.relay import Relay


@pytest.fixture(scope="session", params=["mariadb", "mysql"])
def engine(request, tmp_path_factory):
    with engines.start(request.param, tmp_path_factory.mktemp(request.param)) as engine:
        data.load(engine.direct)
        yield engine


@pytest.fixture(scope="session")
def gateway(engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    with gateways.start(engine.direct, folder, audit=gateways.AUDIT) as gateway:
        yield gateway


@pytest.fixture
def own_gateway(engine, tmp_path_factory):
    """Starts a gateway with a config for this test alone."""

    def start(backend=engine.direct, **sections):
        folder = tmp_path_factory.mktemp("gateway")
        return stack.enter_context(gateways.start(backend, folder, **sections))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def relay(engine):
    with closing(Relay(engine.direct.port)) as relay:
        yield relay


@pytest.fixture
def relayed(engine, relay, own_gateway):
    """A gateway that reaches the engine through `relay`."""
    return own_gateway(replace(engine.direct, port=relay.port))


@pytest.fixture
def owner(gateway):
    with gateway.login().connect() as connection:
        yield connection


@pytest.fixture
def direct(engine):
    with engine.direct.connect() as connection:
        yield connection


@pytest.fixture
def ledger(direct):
    """An empty table to write to. Gives a function that reads what is committed."""
    direct.rows("DROP TABLE IF EXISTS ledger")
    direct.rows("CREATE TABLE ledger (n INT PRIMARY KEY AUTO_INCREMENT)")
    return lambda: [n for (n,) in direct.rows("SELECT n FROM ledger ORDER BY n")]


@pytest.fixture
def meanwhile():
    """Runs a function on another thread, and gives its future."""
    executor = ThreadPoolExecutor()
    yield executor.submit
    executor.shutdown(wait=False)


@pytest.fixture
def same(engine, gateway):
    """Checks that a scenario gives the same answer directly and through the gateway."""

    def check(scenario):
        expected = scenario(engine.direct)
        assert scenario(gateway.login()) == expected
        return expected

    return check
