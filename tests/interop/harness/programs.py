"""Runs outside programs, out of reach of this machine's proxy and CA settings."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

CLIENTS = Path(__file__).parent.parent / "clients"
DEADLINE_SECONDS = 60

# HOME stays because version managers find `node` through it.
INHERITED = ("HOME", "PATH")


def run(command: Sequence[str], stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """Gives the output of `command`, which must succeed."""
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    done = subprocess.run(
        command,
        input=stdin,
        env={**inherited, "PYTHONUTF8": "1", **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=DEADLINE_SECONDS,
        check=False,
    )
    if done.returncode:
        raise RuntimeError(
            f"{command} ended with status {done.returncode}\n{done.stdout}{done.stderr}"
        )
    return done.stdout


def run_client(
    program: str, requests: Sequence[object], env: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Feeds `requests` to a program in clients/, and gives its result for each."""
    interpreter, folder = (
        (sys.executable, "python") if program.endswith(".py") else ("node", "node")
    )
    lines = "".join(f"{json.dumps(request)}\n" for request in requests)
    output = run([interpreter, str(CLIENTS / folder / program)], lines, env)
    return [json.loads(line) for line in output.splitlines()]
