"""Runs a command as a plain user, in a network with loopback alone.

The outer user namespace's root sets up the network and the mounts. The command runs in a nested
one, where it has no capabilities. Its user stands for whoever started the tests, and owns the same
files.
"""

import argparse
import fcntl
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Sequence
from contextlib import chdir, suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

UID = 1000
AS_ROOT = ["unshare", "--map-root-user", "--net", "--mount"]
AS_USER = ["unshare", f"--map-user={UID}", f"--map-group={UID}"]
DEADLINE_SECONDS = 1200

SIOCGIFFLAGS = 0x8913
SIOCSIFFLAGS = 0x8914
SIOCSIFADDR = 0x8916
SIOCSIFNETMASK = 0x891C
IFF_UP = 1
IFREQ_FLAGS = struct.Struct("16sH22x")
IFREQ_ADDRESS = struct.Struct("16sH2x4s16x")
IN6_IFREQ = struct.Struct("16sIi")


def run(
    command: Sequence[str],
    folder: Path,
    *,
    addresses: Sequence[str] = (),
    hosts: str = "",
    resolv_conf: str = "nameserver 127.0.0.1\n",
) -> None:
    """Runs `command` from tests/interop. It must succeed, and may listen on any port.

    Loopback also gets `addresses`, and `hosts` are more lines for /etc/hosts. The user's home is
    `folder`/home, which is made if it is missing.
    """
    home, etc = folder / "home", folder / "etc"
    home.mkdir(exist_ok=True)
    etc.mkdir()
    (etc / "passwd").write_text(f"user:x:{UID}:{UID}::{home}:/bin/bash\n")
    (etc / "hosts").write_text(f"127.0.0.1 localhost\n::1 localhost\n{hosts}\n")
    (etc / "resolv.conf").write_text(resolv_conf)
    # Otherwise a lookup could reach the system's resolver through its Unix socket.
    (etc / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files dns\n")

    set_up = [sys.executable, "-m", __name__, f"--etc={etc}"]
    set_up += [f"--address={address}" for address in addresses]
    process = subprocess.Popen(
        [*AS_ROOT, *set_up, "--", *command], cwd=Path(__file__).parents[1], start_new_session=True
    )
    try:
        status = process.wait(DEADLINE_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    if status:
        raise RuntimeError(f"{command} ended with status {status}: see its output")


def why_unavailable() -> str | None:
    if not shutil.which("unshare"):
        return "this system has no `unshare`"
    command = [*AS_ROOT, *AS_USER, "true"]
    probe = subprocess.run(command, capture_output=True, text=True, check=False)
    return probe.stderr.strip() or "`unshare` failed" if probe.returncode else None


def require_inside() -> None:
    """Keeps a runtime from starting on the real network, should its module be run by hand."""
    if Path("/proc/self/uid_map").read_text().split() != [str(UID), "0", "1"]:
        raise RuntimeError("a runtime must be started through `namespace.run`")


def _main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--etc", type=Path, required=True)
    parser.add_argument("--address", type=ip_address, action="append", default=[])
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()

    _bring_up_loopback()
    for number, address in enumerate(options.address):
        _add_to_loopback(address, number)
    # Despite its name, this covers IPv6 too.
    Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
    for file in options.etc.iterdir():
        _mount("--bind", file, f"/etc/{file.name}")
    repository = Path(__file__).parents[3]
    needed = [options.etc, repository, sys.prefix, sys.base_prefix, os.environ["OUTWARDEN_BIN"]]
    _replace_tmp([Path(path) for path in needed])
    os.execvp(AS_USER[0], [*AS_USER, *options.command])


def _bring_up_loopback() -> None:
    """As `ip link set lo up`, which not every system has. Only a new namespace has it down."""
    with socket.socket() as handle:
        request = IFREQ_FLAGS.pack(b"lo", 0)
        name, flags = IFREQ_FLAGS.unpack(fcntl.ioctl(handle, SIOCGIFFLAGS, request))
        if flags & IFF_UP:
            raise RuntimeError("this is not a new network namespace")
        fcntl.ioctl(handle, SIOCSIFFLAGS, IFREQ_FLAGS.pack(name, flags | IFF_UP))


def _add_to_loopback(address: IPv4Address | IPv6Address, number: int) -> None:
    if address.version == 6:
        with socket.socket(socket.AF_INET6) as handle:
            request = IN6_IFREQ.pack(address.packed, 128, socket.if_nametoindex("lo"))
            fcntl.ioctl(handle, SIOCSIFADDR, request)
        return
    alias = f"lo:{number}".encode()
    with socket.socket() as handle:
        # With the default mask, loopback would answer for the address's whole network.
        for setting, value in (SIOCSIFADDR, address.packed), (SIOCSIFNETMASK, b"\xff" * 4):
            fcntl.ioctl(handle, setting, IFREQ_ADDRESS.pack(alias, socket.AF_INET, value))


def _replace_tmp(needed: list[Path]) -> None:
    """Codex keeps a folder in /tmp for each uid, and ours must not meet that of a real user."""
    tmp = Path("/tmp")
    paths = [*needed, *(path.resolve() for path in needed)]
    kept = {tmp / path.parts[2] for path in paths if tmp in path.parents}
    # The old /tmp stays in reach as the working folder.
    with chdir(tmp):
        _mount("--types=tmpfs", "tmpfs", tmp)
        for entry in kept:
            if Path(entry.name).is_dir():
                entry.mkdir()
            else:
                entry.touch()
            _mount("--rbind", entry.name, entry)


def _mount(*arguments: str | Path) -> None:
    subprocess.run(["mount", "--no-canonicalize", *arguments], check=True)


if __name__ == "__main__":
    _main()
