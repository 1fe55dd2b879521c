"""A reader's folder and shell, with the demo's data and users on ports of their own."""

import os
import re
import shlex
import shutil
import socket
import sqlite3
import subprocess
import tomllib
from contextlib import ExitStack, closing, contextmanager

import tomli_w

from harness import tools
from harness.endpoint import Endpoint
from harness.gateway import token
from harness.hive import JARS
from harness.manual import ROOT
from harness.process import LOOPBACK, free_ports, serve

DEMO = ROOT / "proxy/server/src/demo"

PROGRAMS = {
    "lakegate": [os.environ["LAKEGATE"]],
    "mysql": [tools.MYSQL / "mysql", "--no-defaults"],
    "beeline": tools.java(JARS, "org.apache.hive.beeline.BeeLine"),
    "trino": ["java", *tools.JVM_OPTIONS, "-jar", tools.JAVA / "trino-cli-executable.jar"],
    # By itself it succeeds whatever the status is.
    "curl": [shutil.which("curl"), "--fail-with-body", "--silent", "--show-error"],
}


class Desk:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        usual = ["8080", "10009", "3307", "9090"]
        self.ports = dict(zip(usual, free_ports(len(usual)), strict=True))
        # Every engine that an example names is this port, which refuses connections.
        nobody = stack.enter_context(socket.socket())
        nobody.bind((LOOPBACK, 0))
        self.engine = f"{LOOPBACK}:{nobody.getsockname()[1]}"

        self.config = tomllib.loads((DEMO / "lakegate.toml").read_text())
        for listener, port in zip(self.config["listeners"], self.ports.values(), strict=False):
            listener["address"] = f"{LOOPBACK}:{port}"
        self.config["admin"]["address"] = f"{LOOPBACK}:{self.ports['9090']}"
        self.config["audit"] = {"path": "audit.jsonl"}
        self.save()
        shutil.copy(ROOT / "config/policies.json", folder)
        self.load((DEMO / "sample.sql").read_text())

        (folder / "bin").mkdir()
        for name, command in PROGRAMS.items():
            program = folder / "bin" / name
            program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
            program.chmod(0o755)
        self.variables = {
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "LAKEGATE_ADMIN": self.config["admin"]["token"],
        }

    def here(self, example):
        """With this desk's addresses in place of the usual ones."""
        example = re.sub(r"[\w.-]+:3306\b", self.engine, example)
        return re.sub(rf"\b({'|'.join(self.ports)})\b", lambda it: str(self.ports[it[0]]), example)

    def load(self, script):
        with closing(sqlite3.connect(self.folder / "test.db")) as database:
            database.executescript(script)

    def plugin(self, module):
        return next(each for each in self.config["plugins"] if each["module"] == module)

    def save(self, name="lakegate.toml"):
        (self.folder / name).write_text(tomli_w.dumps(self.config))

    def serve(self):
        self.save()
        command = [os.environ["LAKEGATE"], "serve", "--config", self.folder / "lakegate.toml"]
        log = self.folder / "gateway.log"
        return self.stack.enter_context(
            serve(command, self.ports["3307"], log, [self.ports["9090"]])
        )

    def login(self, user):
        return Endpoint(self.ports["3307"], user, token(user), "test").connect()

    def shell(self, script):
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        return ["env", "-C", self.folder, *variables, "bash", "-ec", self.here(script)]

    def type(self, script, stdin=""):
        """Both outputs of commands that must succeed."""
        done = subprocess.run(
            self.shell(script),
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=150,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}"
        return done.stdout


@contextmanager
def desk_in(folder):
    with ExitStack() as stack:
        yield Desk(folder, stack)
