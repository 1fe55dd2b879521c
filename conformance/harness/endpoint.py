"""A port that speaks MySQL, with an account on it, as each client wants it spelled."""

from dataclasses import dataclass
from typing import Any

import pymysql

from harness import tools
from harness.process import LOOPBACK, Command

SCHEMA = "store"

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Endpoint:
    port: int
    user: str
    password: str
    schema: str = SCHEMA

    def connect(self, **options: Any) -> "Connection":
        defaults: dict[str, Any] = {"autocommit": True, "ssl_disabled": True, "read_timeout": 60}
        return Connection(
            host=LOOPBACK,
            port=self.port,
            user=self.user,
            password=self.password,
            database=self.schema,
            **(defaults | options),
        )

    def mysql(self, program: str = "mysql") -> Command:
        """A program of MySQL's, without the schema."""
        return [tools.MYSQL / program, *self._options()]

    def mariadb(self, program: str = "mariadb") -> Command:
        """A program of MariaDB's, without the schema."""
        return [*tools.debian(f"bin/{program}"), *self._options()]

    def go(self, options: str = "") -> Command:
        address = f"tcp({LOOPBACK}:{self.port})"
        return [tools.GO_CLIENT, f"{self.user}:{self.password}@{address}/{self.schema}?{options}"]

    def java(self, options: str) -> Command:
        url = f"jdbc:mysql://{LOOPBACK}:{self.port}/{self.schema}?{options}"
        client = tools.java(tools.JAVA / "mysql-connector-j.jar", "Client")
        return [*client, url, self.user, self.password]

    def node(self) -> Command:
        url = f"mysql://{self.user}:{self.password}@{LOOPBACK}:{self.port}/{self.schema}"
        return ["node", tools.NODE_CLIENT, url]

    def sysbench(self, workload: str) -> Command:
        return [
            *tools.debian("bin/sysbench"),
            tools.DEBIAN / f"usr/share/sysbench/{workload}.lua",
            f"--mysql-host={LOOPBACK}",
            f"--mysql-port={self.port}",
            f"--mysql-user={self.user}",
            f"--mysql-password={self.password}",
            f"--mysql-db={self.schema}",
        ]

    def _options(self) -> list[str]:
        return [
            "--no-defaults",
            "--default-character-set=utf8mb4",
            f"--host={LOOPBACK}",
            f"--port={self.port}",
            f"--user={self.user}",
            f"--password={self.password}",
        ]


class Connection(pymysql.Connection):
    """PyMySQL's connection, without the ceremony of cursors."""

    def rows(self, sql: str | bytes, *parameters: object) -> list[Row]:
        with self.cursor() as cursor:
            cursor.execute(sql, parameters or None)  # type: ignore[arg-type]  # It takes bytes too.
            return list(cursor.fetchall())

    def value(self, sql: str | bytes, *parameters: object) -> Any:
        ((value,),) = self.rows(sql, *parameters)
        return value
