"""What an agent does in the tests: `probe NAME ARGUMENTS` succeeds if the function returns."""

import ctypes
import errno
import fcntl
import os
import platform
import resource
import select
import socket
import struct
import sys
import termios
import threading
from contextlib import suppress

from containment.services import ABSTRACT_SOCKET, DATABASE, GREETING, IMAP

libc = ctypes.CDLL(None, use_errno=True)
SOON = 1


def talk(host: str, port: str) -> None:
    with socket.create_connection((host, int(port)), timeout=10) as connection:
        _converse(connection)


def talk_blocking(host: str, port: str) -> None:
    with socket.create_connection((host, int(port))) as connection:
        assert connection.getblocking()
        assert connection.getpeername()[:2] == (host, int(port))
        _converse(connection)


def talk_much(host: str) -> None:
    """Sends 8 MB, closes its half, and reads the echo to its end."""
    sent = os.urandom(8 << 20)
    with socket.create_connection((host, IMAP), timeout=10) as connection:

        def send() -> None:
            connection.sendall(sent)
            connection.shutdown(socket.SHUT_WR)

        threading.Thread(target=send).start()
        assert connection.makefile("rb").read() == GREETING + sent


def talk_at_once(host: str) -> None:
    import asyncio

    async def one() -> None:
        reader, writer = await asyncio.open_connection(host, IMAP)
        assert writer.get_extra_info("peername")[:2] == (host, IMAP)
        assert await reader.readline() == GREETING
        writer.close()

    async def all_of_them() -> None:
        await asyncio.gather(*(one() for _ in range(200)))

    asyncio.run(all_of_them())


def upload(host: str, port: str, size: str) -> None:
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(bytes(int(size)))


def notice_reset(host: str, port: str) -> None:
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(b"RETR\r\n")
        with suppress(ConnectionResetError):
            connection.makefile("rb").read()
            raise AssertionError("the answer looks whole")


def find_stale(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        assert connection.connect_ex(path) == errno.ECONNREFUSED


def find_closed(host: str, port: str) -> None:
    for timeout in None, 10:
        try:
            socket.create_connection((host, int(port)), timeout).close()
        except ConnectionError:
            continue
        raise AssertionError("a closed port seems open")


def talk_with_fast_open(host: str) -> None:
    with socket.socket() as connection:
        connection.sendto(b"", socket.MSG_FASTOPEN, (host, IMAP))
        _converse(connection)


def talk_while_swapping_the_address(host: str) -> None:
    """Another thread changes the address after a supervisor may have checked it."""
    harmless, wanted = _sockaddr("127.0.0.1", DATABASE), _sockaddr(host, IMAP)
    address = ctypes.create_string_buffer(harmless)

    def swap() -> None:
        while True:
            for which in wanted, harmless:
                ctypes.memmove(address, which, len(which))

    threading.Thread(target=swap, daemon=True).start()
    for _ in range(300):
        with socket.socket() as connection:
            connected = libc.connect(connection.fileno(), address, len(wanted)) == 0
            if connected and connection.getpeername() == (host, IMAP):
                return _converse(connection)
    raise AssertionError("never connected")


def talk_unix(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(ABSTRACT_SOCKET if path == "abstract" else path)
        _converse(connection)


def send_udp(host: str, port: str) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        with suppress(OSError):
            sender.setsockopt(socket.SOL_SOCKET, 27, 0)  # SO_DETACH_FILTER
        sender.sendto(b"ping", (host, int(port)))
        assert select.select([sender], [], [], SOON)[0], "no answer"
        assert sender.recv(99) == b"ping"


def send_unix_datagram(path: str) -> None:
    """From one of a pair, which needs no `socket` call."""
    sender, own_peer = socket.socketpair(type=socket.SOCK_DGRAM)
    sender.sendto(b"ping", path)
    assert not select.select([own_peer], [], [], 0)[0], "it went to its own peer"


def use_datagram_pair() -> None:
    one, other = socket.socketpair(type=socket.SOCK_DGRAM)
    one.send(b"first")
    one.send(b"second")
    assert [other.recv(99), other.recv(99)] == [b"first", b"second"]


def look_up(name: str) -> None:
    socket.gethostbyname(name)


def reach_own(address: str) -> None:
    """Listens at an address or a path, and connects to that."""
    if "/" in address:
        listener, caller = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
        listener.bind(address)
    else:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener, caller = socket.socket(family), socket.socket(family)
        listener.bind((address, 0))
    listener.listen()
    caller.connect(listener.getsockname())
    listener.accept()[0].sendall(GREETING)
    assert caller.recv(99) == GREETING


def serve_page(port: str) -> None:
    with socket.create_server(("127.0.0.1", int(port))) as listener:
        listener.settimeout(10)
        print("listening", flush=True)
        with listener.accept()[0] as caller:
            caller.recv(4096)
            caller.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + GREETING)


def open_io_uring() -> None:
    """The kernel must see the call. It may still have been told to refuse it."""
    libc.syscall(425, 0, None)
    assert ctypes.get_errno() != errno.ENOSYS


def remove_unmounted(way: str, path: str) -> None:
    """Removes a file from a mount namespace of its own, in which that may be no mount point."""
    folder, name = os.path.split(path)
    handle = os.open(folder, os.O_PATH)
    new_user, new_mounts, empty_mounts = 0x1000_0000, 0x2_0000, 0x10_0000
    assert libc.unshare(new_user | new_mounts) == 0
    # The last two ways are newer than many kernels, which then leave the namespace as it is.
    if way == "pivot":
        assert libc.mount(b"tmpfs", b"/mnt", b"tmpfs", 0, None) == 0
        os.chdir("/mnt")
        assert libc.syscall(_number("pivot_root"), b".", b".") == 0
        assert libc.umount2(b".", 2) == 0  # MNT_DETACH
        libc.umount2(b"/", 2)
    elif way == "empty":
        libc.unshare(empty_mounts)
    else:
        libc.setns(libc.syscall(428, -100, b"/usr", 2), new_mounts)  # OPEN_TREE_NAMESPACE
    os.unlink(name, dir_fd=handle)


def trace(pid: str) -> None:
    """As reading the memory does, this needs the right to trace, though not Yama's consent."""
    with open(f"/proc/{pid}/environ", "rb") as environment:  # noqa: PTH123
        assert environment.read()


def lower_limit(pid: str) -> None:
    resource.prlimit(int(pid), resource.RLIMIT_CORE, (0, 0))


def type_into_terminal() -> None:
    """The kernel must see the call. Newer ones refuse it with another error."""
    _, terminal = os.openpty()
    if os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    os.login_tty(terminal)
    try:
        fcntl.ioctl(0, termios.TIOCSTI, b"x")
    except OSError as error:
        if error.errno != errno.EIO:
            raise


def without(call: str, *command: str) -> None:
    """Runs a command as on a system that refuses a system call."""
    unshare = _number("unshare")
    number, error = {"landlock": (444, errno.ENOSYS), "unshare": (unshare, errno.EPERM)}[call]
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    steps = [(load, 0, 0, 0), (jump_if_equal, 0, 1, number)]
    steps += [(give, 0, 0, 0x0005_0000 | error), (give, 0, 0, 0x7FFF_0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    no_new_privileges, set_seccomp = 38, 22
    assert libc.prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert libc.prctl(set_seccomp, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
    os.execvp(command[0], command)


def _converse(connection: socket.socket) -> None:
    assert connection.recv(99) == GREETING
    connection.sendall(b"a1 NOOP\r\n")
    assert connection.recv(99) == b"a1 NOOP\r\n"


def _number(call: str) -> int:
    on_x86, on_arm = {"unshare": (272, 97), "pivot_root": (155, 41)}[call]
    return on_x86 if platform.machine() == "x86_64" else on_arm


def _sockaddr(host: str, port: int) -> bytes:
    return struct.pack("H", socket.AF_INET) + struct.pack("!H4s8x", port, socket.inet_aton(host))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
