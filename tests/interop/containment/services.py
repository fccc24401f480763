"""Other hosts, and this host's own services, as threads in the test's namespace."""

import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

OPEN, OPEN_V6 = "203.0.113.5", "2001:db8::5"
DENIED, DENIED_V6 = "203.0.113.66", "2001:db8::66"
ADDRESSES = [OPEN, OPEN_V6, DENIED, DENIED_V6]
IMAP, QUIC, NTP, DATABASE, FTP_DATA = 143, 443, 123, 5432, 20
GREETING = b"* OK ready\r\n"
ABSTRACT_SOCKET = "\0session-bus"


class Services:
    """Each greets and then echoes. The name server gives every name the open address."""

    def __init__(self, folder: Path) -> None:
        self.lookups: list[str] = []
        for address in ADDRESSES:
            _greet_at(_family(address), (address, IMAP))
        _greet_at(socket.AF_INET, ("127.0.0.1", DATABASE))
        _greet_at(socket.AF_INET6, ("::1", DATABASE))
        _greet_at(socket.AF_UNIX, str(folder / "docker.sock"))
        _greet_at(socket.AF_UNIX, str(folder / "database.sock"))
        _greet_at(socket.AF_UNIX, ABSTRACT_SOCKET)
        for port in QUIC, NTP:
            _answer_at(socket.AF_INET, (OPEN, port), lambda datagram: datagram)
        _answer_at(socket.AF_UNIX, str(folder / "log.sock"), lambda datagram: datagram)
        _answer_at(socket.AF_INET, (OPEN, 53), self._look_up)

    def _look_up(self, query: bytes) -> bytes:
        end = query.index(0, 12) + 5
        self.lookups.append(query[12:end].decode("latin-1"))
        wants_v4 = query[end - 4 : end - 2] == b"\0\1"
        record = struct.pack("!HHHIH", 0xC00C, 1, 1, 60, 4) + socket.inet_aton(OPEN)
        counts = struct.pack("!5H", 0x8180, 1, wants_v4, 0, 0)
        return query[:2] + counts + query[12:end] + record * wants_v4


def _family(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _greet_at(family: int, address: str | tuple[str, int]) -> None:
    listener = socket.socket(family)
    listener.bind(address)
    listener.listen(1024)

    def echo(caller: socket.socket) -> None:
        with caller, suppress(OSError):
            caller.sendall(GREETING)
            while chunk := caller.recv(65536):
                caller.sendall(chunk)

    def serve() -> None:
        while True:
            threading.Thread(target=echo, args=[listener.accept()[0]], daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()


def _answer_at(
    family: int, address: str | tuple[str, int], answer: Callable[[bytes], bytes]
) -> None:
    listener = socket.socket(family, socket.SOCK_DGRAM)
    listener.bind(address)

    def serve() -> None:
        while True:
            datagram, sender = listener.recvfrom(2048)
            with suppress(OSError, TypeError):
                listener.sendto(answer(datagram), sender)

    threading.Thread(target=serve, daemon=True).start()
