"""The namespace that the runtimes run in is what their tests take it for."""

import sys

from runtimes import namespace

PLAIN_USER = """
import os, pathlib
assert os.getresuid() == os.getresgid() == (1000, 1000, 1000)
assert "CapPrm:\\t0000000000000000" in pathlib.Path("/proc/self/status").read_text()
"""

OWN_NETWORK = """
import pathlib, socket
assert pathlib.Path("/etc/resolv.conf").read_text() == "nameserver 192.0.2.10"
assert len(pathlib.Path("/proc/net/route").read_text().splitlines()) <= 1, "a route leads out"
found = socket.getaddrinfo("chat.example.test", 443, type=socket.SOCK_STREAM)
assert {address[0] for *_, address in found} == {"192.0.2.10", "2001:db8::10"}
for family, *_, address in found:
    with socket.create_server(address, family=family):
        socket.create_connection(address[:2], timeout=10).close()
"""


def test_the_user_is_a_plain_one(namespaces, tmp_path):
    namespace.run([sys.executable, "-c", PLAIN_USER], tmp_path)


def test_the_user_can_listen_on_a_low_port_of_a_named_address(namespaces, tmp_path):
    addresses = ["192.0.2.10", "2001:db8::10"]
    namespace.run(
        [sys.executable, "-c", OWN_NETWORK],
        tmp_path,
        addresses=addresses,
        hosts="\n".join(f"{address} chat.example.test" for address in addresses),
        resolv_conf="nameserver 192.0.2.10",
    )
