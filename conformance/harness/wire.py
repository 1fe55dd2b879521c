"""MySQL packets by hand, for what no driver would send."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from harness.endpoint import Endpoint
from harness.process import LOOPBACK

COM_INIT_DB = b"\x02"
COM_QUERY = b"\x03"
COM_FIELD_LIST = b"\x04"
COM_PING = b"\x0e"
COM_STMT_PREPARE = b"\x16"
COM_STMT_EXECUTE = b"\x17"
COM_RESET_CONNECTION = b"\x1f"

OK, EOF, ERR = b"\x00", b"\xfe", b"\xff"


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def send(self, *payloads: bytes, sequence: int = 0) -> None:
        """Sends a packet for each payload, all in one write."""
        packets = (header(len(payload), sequence) + payload for payload in payloads)
        self.socket.sendall(b"".join(packets))

    def packet(self) -> bytes:
        return self._read(int.from_bytes(self._read(4)[:3], "little"))

    def until_eof(self) -> list[bytes]:
        """The packets before the next EOF."""
        packets: list[bytes] = []
        while not (packet := self.packet()).startswith(EOF):
            if packet.startswith(ERR):
                raise RuntimeError(f"expected EOF, and got {packet!r}")
            packets.append(packet)
        return packets

    def rows(self) -> list[bytes]:
        """The undecoded rows of the next result."""
        self.until_eof()
        return self.until_eof()

    def error(self) -> tuple[int, str]:
        packet = self.packet()
        if not packet.startswith(ERR):
            raise RuntimeError(f"expected an error, and got {packet!r}")
        return int.from_bytes(packet[1:3], "little"), packet[3:].decode()

    def vanish(self) -> None:
        """Hangs up without COM_QUIT."""
        self.socket.shutdown(socket.SHUT_RDWR)

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise EOFError("the server closed the connection")
            data += more
        return data


@contextmanager
def unauthenticated(endpoint: Endpoint) -> Iterator[Wire]:
    with socket.create_connection((LOOPBACK, endpoint.port), timeout=30) as connection:
        yield Wire(connection)


@contextmanager
def logged_in(endpoint: Endpoint) -> Iterator[Wire]:
    """PyMySQL logs in, without TLS, DEPRECATE_EOF or query attributes."""
    with unauthenticated(endpoint) as wire, endpoint.connect(defer_connect=True) as driver:
        driver.connect(wire.socket.dup())
        yield wire


def header(length: int, sequence: int) -> bytes:
    return length.to_bytes(3, "little") + bytes([sequence])
