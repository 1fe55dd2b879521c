"""A port that speaks Trino's protocol, with an account, as each client wants it spelled."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy
import trino.dbapi

from harness import tools
from harness.endpoint import SCHEMA
from harness.process import LOOPBACK, Command

# No client sends a password without TLS, so the token goes as this extra credential.
TOKEN = "lakegate.token"


@dataclass(frozen=True)
class TrinoEndpoint:
    port: int
    user: str
    token: str
    catalog: str
    schema: str = SCHEMA

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def connect(self, **options: Any) -> Any:
        return trino.dbapi.connect(
            LOOPBACK,
            self.port,
            user=self.user,
            catalog=self.catalog,
            schema=self.schema,
            extra_credential=[(TOKEN, self.token)],
            timezone="UTC",
            **options,
        )

    def sqlalchemy(self) -> sqlalchemy.Engine:
        url = f"trino://{self.user}@{self._place()}"
        return sqlalchemy.create_engine(
            url, connect_args={"extra_credential": [(TOKEN, self.token)]}
        )

    def cli(self) -> Command:
        program = ["java", *tools.JVM_OPTIONS, "-jar", str(tools.JAVA / "trino-cli-executable.jar")]
        login = ["--user", self.user, "--extra-credential", f"{TOKEN}={self.token}"]
        return [*program, f"http://{self._place()}", *login]

    def jdbc(self) -> Command:
        url = f"jdbc:trino://{self._place()}?extraCredentials={TOKEN}:{self.token}"
        return [*tools.java(tools.JAVA / "trino-jdbc.jar", "Browser"), url, self.user, ""]

    def headers(self) -> dict[str, str]:
        """Those of a statement that a test posts itself."""
        return {
            "X-Trino-User": self.user,
            "X-Trino-Extra-Credential": f"{TOKEN}={self.token}",
            "X-Trino-Catalog": self.catalog,
            "X-Trino-Schema": self.schema,
        }

    def _place(self) -> str:
        return f"{LOOPBACK}:{self.port}/{self.catalog}/{self.schema}"
