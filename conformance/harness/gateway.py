"""A gateway in front of one engine, with the five usual plugins on."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from harness import policies
from harness.endpoint import SCHEMA, Endpoint
from harness.policies import Json
from harness.process import LOOPBACK, Server, free_port, get, serve

CATALOG = "retail"
AUDIT: Json = {"path": "audit.jsonl"}

LIMITS: list[Json] = [
    # Far above any use, so that every statement is metered and none is stopped.
    {"workspace": "main", "max_rows": 10**9, "max_bytes": "100 GiB", "timeout": "1h"},
    {"user": "rows_error", "max_rows": 10},
    {"user": "rows_truncate", "max_rows": 10, "on_exceed": "truncate"},
    {"user": "bytes_error", "max_bytes": "10 KiB"},
    {"user": "bytes_truncate", "max_bytes": "10 KiB", "on_exceed": "truncate"},
    {"user": "time_error", "timeout": "1s"},
    {"user": "time_truncate", "timeout": "1s", "on_exceed": "truncate"},
]
OWNERS = ["owner", "colleague", *(rule["user"] for rule in LIMITS if "user" in rule)]
GUESTS = ["masked", "filtered", "outsider", "dashboards", "scheduler"]


@dataclass(frozen=True)
class Gateway:
    server: Server
    admin_port: int
    audit_log: Path

    def login(self, user: str = "owner") -> Endpoint:
        return Endpoint(self.server.port, user, token(user))

    def metric(self, name: str) -> float:
        """The sum of a metric over all its labels."""
        lines = get(self.admin_port, "/metrics").decode().splitlines()
        samples = [line for line in lines if line.startswith((f"{name} ", f"{name}{{"))]
        if not samples:
            raise KeyError(f"the gateway has no metric {name}")
        return sum(float(sample.split()[-1]) for sample in samples)


@contextmanager
def start(engine: Endpoint, folder: Path, **sections: Json) -> Iterator[Gateway]:
    """`pool` and `listener` add to the only one of each. Other sections go in as they are."""
    port, admin_port = free_port(), free_port()
    listener = {"protocol": "mysql", "address": f"{LOOPBACK}:{port}", "pool": "main"}
    config: Json = {
        "version": 1,
        "admin": {"address": f"{LOOPBACK}:{admin_port}"},
        "listeners": [listener | sections.pop("listener", {})],
        "pools": {"main": mysql_pool(engine) | sections.pop("pool", {})},
        "plugins": plugins({CATALOG: "main"}),
    }
    with launch(config | sections, port, folder) as server:
        yield Gateway(server, admin_port, folder / AUDIT["path"])


def launch(config: Json, port: int, folder: Path) -> AbstractContextManager[Server]:
    (folder / "policies.json").write_text(json.dumps(policies.document()))
    (folder / "lakegate.toml").write_text(tomli_w.dumps(config))
    command = [os.environ["LAKEGATE"], "serve", "--config", str(folder / "lakegate.toml")]
    # The admin's port is bound after the listeners'.
    admin = [int(config["admin"]["address"].rpartition(":")[2])] if "admin" in config else []
    return serve(command, port, folder / "gateway.log", admin)


def mysql_pool(engine: Endpoint) -> Json:
    return {
        "engine": "mysql",
        "backends": [f"{LOOPBACK}:{engine.port}"],
        "user": engine.user,
        "password": engine.password,
        "catalogs": {CATALOG: ""},
    }


def plugins(pools_by_catalog: dict[str, str]) -> list[Json]:
    owner = {"groups": ["owners"], "workspace": "main"}
    digest = hashlib.sha256(token("hashed").encode()).hexdigest()
    tokens = [
        *({"user": user, "token": token(user), **owner} for user in OWNERS),
        *({"user": user, "token": token(user), "workspace": "main"} for user in GUESTS),
        {"user": "hashed", "token_sha256": digest, **owner},
    ]
    aliases = {f"{CATALOG}.former.people": f"{CATALOG}.{SCHEMA}.staff"}
    routes = [{"catalog": catalog, "pool": pool} for catalog, pool in pools_by_catalog.items()]
    return [
        {"module": "token-auth", "config": {"tokens": tokens}},
        {"module": "table-coordinates", "config": {"aliases": aliases}},
        {
            "module": "ranger-policy",
            "config": {"services": [{"type": "trino", "source": "policies"}]},
            "sources": {"policies": {"file": "policies.json"}},
        },
        {"module": "result-limits", "config": {"rules": LIMITS}},
        {"module": "engine-router", "config": {"rules": routes}},
    ]


def token(user: str) -> str:
    return f"{user}-token"
