"""Runs the tests in containment/, each file as a plain user in a namespace of its own."""

import sys
from pathlib import Path

import pytest

from containment import services
from runtimes import namespace

FILES = sorted(path.name for path in Path(__file__).with_name("containment").glob("test_*.py"))


@pytest.mark.parametrize("file", FILES)
def test_in_a_namespace(namespaces, tmp_path, file):
    options = ["-q", "-p", "no:cacheprovider", "--confcutdir=containment", "--basetemp=/tmp/tests"]
    namespace.run(
        [sys.executable, "-m", "pytest", *options, f"containment/{file}"],
        tmp_path,
        addresses=services.ADDRESSES,
        resolv_conf=f"nameserver {services.OPEN}\n",
    )
