"""A user's home with a running server, a rule file, a secret and an installed adapter."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from containment.services import DENIED, DENIED_V6, IMAP, OPEN, OPEN_V6
from harness.proxy import wait_until_ready

SECRET = "made-up-secret-0123456789"
SECONDS = 30
PUBLISHED_PORT = 7070

RULES = f"""
[egress]
deny = ["{DENIED}", "{DENIED_V6}"]

[agent.dev.secrets]
FROM_FILE = {{ file = "secret", upstream = "openai" }}
FROM_VARIABLE = {{ env = "REAL_KEY", upstream = "openai" }}

[agent.boxed]
sandboxed = true
egress.allow = ["mail.example.test:{IMAP}", "{OPEN}", "[{OPEN_V6}]:{IMAP}"]
secrets.FROM_FILE = {{ file = "secret", upstream = "openai" }}

[agent.widened]
sandboxed = true
allow_udp = true
allow_ports = [{PUBLISHED_PORT}]
allow_sockets = ["SOCKETS/database.sock"]

[agent.restricted]
tools.deny = ["launch"]
egress.allow = ["mail.example.test"]

[agent.other]
"""


@dataclass(frozen=True)
class Host:
    home: Path
    variables: dict[str, str]

    @property
    def rules(self) -> Path:
        return Path(self.variables["RULES"])

    def start(self, agent: str, script: str, *flags: str) -> subprocess.Popen[str]:
        """Starts a shell script as the agent. `probe NAME ARGUMENTS` calls one in probes.py."""
        return subprocess.Popen(
            self.command(agent, script, *flags),
            env=self.variables,
            cwd=self.home,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def run(self, agent: str, script: str, *flags: str) -> subprocess.CompletedProcess[str]:
        with self.start(agent, script, *flags) as process:
            try:
                output, errors = process.communicate(timeout=SECONDS)
            finally:
                process.kill()
        return subprocess.CompletedProcess(script, process.returncode, output, errors)

    def command(self, agent: str, script: str, *flags: str) -> list[str]:
        wrapper = self.variables.get("WRAPPER", "").split()
        return [*wrapper, "outwarden", "run", "--agent", agent, *flags, "--", "bash", "-ec", script]

    def operate(self, *arguments: str) -> str:
        command = ["outwarden", *arguments]
        return subprocess.check_output(command, env=self.variables, text=True, timeout=SECONDS)


@contextmanager
def set_up(home: Path, sockets: Path) -> Iterator[Host]:
    programs, config, state = home / "bin", home / "config", home / ".local/state/outwarden"
    programs.mkdir()
    config.mkdir()
    (programs / "outwarden").symlink_to(os.environ["OUTWARDEN_BIN"])
    (programs / "probe").write_text(
        f'#!/bin/sh\nPYTHONPATH="{Path(__file__).parents[1]}" '
        f'exec "{sys.executable}" -S -B -m containment.probes "$@"\n'
    )
    (programs / "probe").chmod(0o755)
    (config / "secret").write_text(SECRET)
    (config / "rules.toml").write_text(RULES.replace("SOCKETS", str(sockets)))
    variables = {
        "HOME": str(home),
        "PATH": f"{programs}:{os.environ['PATH']}",
        "REAL_KEY": SECRET,
        "RULES": str(config / "rules.toml"),
        "STATE": str(state),
        "SOCKETS": str(sockets),
    }
    host = Host(home, variables)
    host.operate("integrate", "claude-code")
    command = ["outwarden", "serve", "--rules", str(host.rules)]
    with subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL) as server:
        try:
            variables["ADMIN"] = wait_until_ready(server, state).admin
            variables["SERVER"] = str(server.pid)
            yield host
        finally:
            server.kill()
