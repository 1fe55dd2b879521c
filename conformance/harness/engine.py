"""MariaDB and MySQL, each started on an empty data folder."""

import getpass
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pymysql

from harness import tools
from harness.endpoint import SCHEMA, Endpoint
from harness.process import LOOPBACK, Command, Server, free_port, run, serve, wait_until

Flavour = Literal["mariadb", "mysql"]

PASSWORD = "engine-password"

# Neither account has FILE or SUPER, as a pool's should not.
ACCOUNTS = f"""
CREATE USER IF NOT EXISTS service@'{LOOPBACK}' IDENTIFIED BY '{PASSWORD}';
CREATE USER IF NOT EXISTS encrypted@'{LOOPBACK}' IDENTIFIED BY '{PASSWORD}' REQUIRE SSL;
CREATE DATABASE IF NOT EXISTS {SCHEMA} CHARACTER SET utf8mb4;
GRANT ALL ON `%`.* TO service@'{LOOPBACK}', encrypted@'{LOOPBACK}';
GRANT PROCESS ON *.* TO service@'{LOOPBACK}';
"""


@dataclass(frozen=True)
class Engine:
    flavour: Flavour
    direct: Endpoint
    certificate: Path

    def running(self, marker: str) -> list[int]:
        """The engine's ids of the connections whose present statement contains `marker`."""
        with self.direct.connect() as connection:
            sql = """SELECT id FROM information_schema.processlist
                     WHERE INSTR(info, %s) AND id <> CONNECTION_ID()"""
            return [thread for (thread,) in connection.rows(sql, marker)]

    def await_start(self, marker: str) -> None:
        wait_until(lambda: self.running(marker), f"the engine to begin {marker}")

    def await_end(self, marker: str) -> None:
        wait_until(lambda: not self.running(marker), f"the engine to drop {marker}", seconds=4)


@contextmanager
def start(flavour: Flavour, folder: Path) -> Iterator[Engine]:
    with install(flavour, folder) as (engine, command), launch(engine, command, folder):
        yield engine


@contextmanager
def launch(engine: Engine, command: Command, folder: Path) -> Iterator[Server]:
    with serve(command, engine.direct.port, folder / "engine.log") as server:
        wait_until(lambda: answers(engine.direct), f"{engine.flavour} to accept a login", 60)
        yield server


@contextmanager
def install(flavour: Flavour, folder: Path) -> Iterator[tuple[Engine, Command]]:
    """Makes a data folder for the length of the block. Gives the command that serves it."""
    port, data = free_port(), folder / "data"
    certificate, key = self_signed(folder)
    (folder / "accounts.sql").write_text(ACCOUNTS)
    common = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={data}"]
    # As it starts, a server deletes the temporary tables in its folder, even another's.
    common.append(f"--tmpdir={folder}")
    command = [
        *(initialize_mariadb if flavour == "mariadb" else initialize_mysql)(common),
        f"--bind-address={LOOPBACK}",
        f"--port={port}",
        "--socket=socket",  # Relative, since a full path may be too long for a socket.
        f"--init-file={folder / 'accounts.sql'}",
        f"--ssl-cert={certificate}",
        f"--ssl-key={key}",
        "--skip-name-resolve",
        "--skip-log-bin",
        "--character-set-server=utf8mb4",
        "--max-allowed-packet=64M",
        "--innodb-flush-log-at-trx-commit=2",  # A commit outlives a kill, and waits for no disk.
    ]
    try:
        yield Engine(flavour, Endpoint(port, "service", PASSWORD), certificate), command
    finally:
        shutil.rmtree(data)


def initialize_mariadb(common: list[str]) -> Command:
    common = [*common, f"--basedir={tools.DEBIAN / 'usr'}"]
    run([*tools.debian("bin/mariadb-install-db"), *common, "--skip-test-db", "--skip-name-resolve"])
    return [*tools.debian("sbin/mariadbd"), *common]


def initialize_mysql(common: list[str]) -> Command:
    run([tools.MYSQL / "mysqld", *common, "--initialize-insecure"])
    return [tools.MYSQL / "mysqld", *common, "--mysqlx=OFF"]


def answers(endpoint: Endpoint) -> bool:
    try:
        endpoint.connect().close()
    except pymysql.OperationalError:
        return False
    return True


def self_signed(folder: Path) -> tuple[Path, Path]:
    """Makes a certificate for the loopback address, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-days", "2"]
    subject = ["-subj", f"/CN={LOOPBACK}", "-addext", f"subjectAltName=IP:{LOOPBACK}"]
    leaf = ["-addext", "basicConstraints=critical,CA:FALSE"]
    run([*request, *subject, *leaf, "-out", certificate, "-keyout", key])
    return certificate, key
