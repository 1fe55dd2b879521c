"""Ports that speak HiveServer2's protocol, with an account, as each client wants them spelled."""

from dataclasses import dataclass
from typing import Any, Literal

import impala.dbapi
import pyhive.hive

from harness import tools
from harness.process import LOOPBACK, Command

Transport = Literal["binary", "http"]

JARS = tools.SPARK / "jars/*"


@dataclass(frozen=True)
class HiveEndpoint:
    port: int
    user: str
    password: str
    database: str
    http_port: int | None = None

    @property
    def configuration(self) -> dict[str, str]:
        """The Python clients name their database after the login, too late to choose a pool."""
        return {"use:database": self.database}

    def pyhive(self, **options: Any) -> Any:
        login = {"auth": "CUSTOM", "password": self.password, "configuration": self.configuration}
        return pyhive.hive.connect(
            LOOPBACK, self.port, username=self.user, database=self.database, **(login | options)
        )

    def impyla(self, transport: Transport = "binary") -> Any:
        return impala.dbapi.connect(
            LOOPBACK,
            self.http_port if transport == "http" else self.port,
            database=self.database,
            user=self.user,
            password=self.password,
            auth_mechanism="PLAIN",
            use_http_transport=transport == "http",
            http_path="cliservice",
        )

    def beeline(self, transport: Transport = "binary") -> Command:
        login = ["-u", self._url(transport), "-n", self.user, "-p", self.password]
        return [*tools.java(JARS, "org.apache.hive.beeline.BeeLine"), *login]

    def jdbc(self, transport: Transport = "binary") -> Command:
        return [*tools.java(JARS, "Browser"), self._url(transport), self.user, self.password]

    def _url(self, transport: Transport) -> str:
        if transport == "binary":
            return f"jdbc:hive2://{LOOPBACK}:{self.port}/{self.database}"
        options = "transportMode=http;httpPath=cliservice"
        return f"jdbc:hive2://{LOOPBACK}:{self.http_port}/{self.database};{options}"
