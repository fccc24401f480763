"""These tests run inside the namespace that ../test_containment.py makes."""

import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

from containment.host import Host, set_up
from containment.services import Services
from runtimes import namespace


@pytest.fixture(scope="session")
def sockets(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="session", autouse=True)
def services(sockets: Path) -> Services:
    namespace.require_inside()
    return Services(sockets)


@pytest.fixture(scope="session", autouse=True)
def no_signal_ignored() -> None:
    """Agents would inherit what `nohup` or a shell's `&` has set for the tests."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def host(tmp_path_factory: pytest.TempPathFactory, sockets: Path) -> Iterator[Host]:
    with set_up(tmp_path_factory.mktemp("home"), sockets) as ready:
        yield ready
