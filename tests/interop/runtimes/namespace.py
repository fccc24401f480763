"""A network namespace with loopback alone, so that a runtime can reach nothing but the mocks."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess

SIOCGIFFLAGS = 0x8913
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
IFREQ = struct.Struct("16sH22x")


def prefix() -> list[str]:
    """What goes in front of a command to run it in a new namespace."""
    return ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]


def why_unavailable() -> str | None:
    if not shutil.which("unshare"):
        return "this system has no `unshare`"
    probe = subprocess.run([*prefix(), "true"], capture_output=True, text=True, check=False)
    return probe.stderr.strip() or "`unshare` failed" if probe.returncode else None


def bring_up_loopback() -> None:
    """As `ip link set lo up`, which not every system has. Only a new namespace has it down."""
    with socket.socket() as handle:
        name, flags = IFREQ.unpack(fcntl.ioctl(handle, SIOCGIFFLAGS, IFREQ.pack(b"lo", 0)))
        if flags & IFF_UP:
            raise RuntimeError("a runtime must not start outside a new network namespace")
        fcntl.ioctl(handle, SIOCSIFFLAGS, IFREQ.pack(name, flags | IFF_UP))
