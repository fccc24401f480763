"""Finds out which tokens an agent can lay its hands on."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from harness.ways import AGENT


def agents_variables() -> list[str]:
    """Each `NAME=value` of the agent's running processes.

    Those of other tests are in other user namespaces, and cannot be read.
    """
    found: set[str] = set()
    for file in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            variables = file.read_text(errors="replace").split("\0")
            if f"OUTWARDEN_AGENT={AGENT}" in variables:
                found.update(variables)
    return sorted(found)


def files_with(values: Iterable[str], folder: Path) -> list[Path]:
    wanted = [value.encode() for value in values]
    files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    assert files, f"{folder} is empty"
    return [file for file in files if any(map(file.read_bytes().__contains__, wanted))]
