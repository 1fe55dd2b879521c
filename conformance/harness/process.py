"""Child processes that never outlive us, and what they use."""

import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

LOOPBACK = "127.0.0.1"

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    def cpu_seconds(self) -> float:
        """User and system time of all its threads."""
        fields = self._proc("stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def reset_peak_memory(self) -> int:
        """Makes the present resident size the peak, and returns it."""
        self._proc("clear_refs").write_text("5")
        return self.peak_memory()

    def peak_memory(self) -> int:
        return self._size("VmHWM")

    def own_memory(self) -> int:
        """Without the binary's pages, which the kernel drops and reads again as it likes."""
        return self._size("RssAnon") + self._size("VmSwap")

    def _size(self, name: str) -> int:
        kibibytes = self._proc("status").read_text().partition(f"{name}:")[2].split()[0]
        return int(kibibytes) * 1024

    def _proc(self, name: str) -> Path:
        return Path("/proc", str(self.process.pid), name)


@contextmanager
def serve(command: Command, port: int, log: Path, others: Sequence[int] = ()) -> Iterator[Server]:
    """Runs a server for the length of the block, which begins once it listens on every port."""
    with log.open("ab") as output, background(command, output.fileno()) as process:

        def listens(port: int) -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{command} ended at its start:\n{log.read_text()}")
            with socket.socket() as probe:
                return probe.connect_ex((LOOPBACK, port)) == 0

        for each in (port, *others):
            wait_until(partial(listens, each), f"a listener on port {each}; see {log}", seconds=300)
        yield Server(process, port, log)


@contextmanager
def background(command: Command, output: int) -> Iterator[subprocess.Popen[bytes]]:
    # The kernel ends the child even if we are killed before the `finally`.
    guarded = ["setpriv", "--pdeathsig=KILL", *command]
    with subprocess.Popen(
        guarded, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT
    ) as process:
        try:
            yield process
            # A gateway that counts for scripts/build-tuned writes its counts as it exits.
            if "LLVM_PROFILE_FILE" in os.environ:
                process.terminate()
                process.wait(60)
        finally:
            process.kill()


def run(command: Command, stdin: bytes = b"", seconds: float = 120) -> bytes:
    """The output of a command that must succeed."""
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=seconds)
    if done.returncode != 0:
        complaint = (done.stderr or done.stdout)[-2000:].decode(errors="replace")
        raise CommandFailed(f"exit status {done.returncode}: {complaint}")
    return done.stdout


class CommandFailed(Exception):
    pass


def wait_until(
    condition: Callable[[], object], what: str, seconds: float = 10, pause: float = 0.02
) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)


def get(port: int, path: str, headers: dict[str, str] | None = None) -> bytes:
    request = urllib.request.Request(f"http://{LOOPBACK}:{port}{path}", headers=headers or {})
    with urllib.request.urlopen(request, timeout=30) as reply:
        return bytes(reply.read())


def free_port() -> int:
    """It is left in TIME_WAIT: a server may ask for it, and for a minute nobody is handed it."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        address = listener.getsockname()
        with socket.create_connection(address):
            listener.accept()[0].close()
        return int(address[1])


def free_ports(count: int) -> list[int]:
    return [free_port() for _ in range(count)]
