"""Runs one non-interactive session of a coding agent, in a namespace, and records what it did."""

import json
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness.ways import AGENT
from mocks.serving import in_background, listen
from runtimes import namespace
from runtimes.coding_setups import DEADLINE_SECONDS, SETUPS, CodingAgent, claude_code
from runtimes.model import KEY
from runtimes.stage import containment_in, read_audit, under_outwarden


@dataclass(frozen=True)
class Script:
    runtime: str
    commands: dict[str, str]
    """What the model asks for, in this order."""
    model_dialect: str = "model"
    sandboxed: bool = False
    own_sandbox: bool = True
    """Only Claude Code's can be switched off."""
    flags: list[str] = field(default_factory=list)
    """For `outwarden run`."""


@dataclass(frozen=True)
class Session:
    folder: Path
    status: int
    answer: str
    containment: str
    results: dict[str, str]
    """What the model was told, by the names of the commands."""
    keys: list[str]
    """The API keys that reached the model."""
    key_variable: str
    variables: list[str]
    audit: list[dict[str, Any]]


def run_session(script: Script, folder: Path) -> Session:
    command = [sys.executable, "-m", __name__, json.dumps(asdict(script)), str(folder)]
    namespace.run(command, folder)
    return Session(folder, **json.loads((folder / "session.json").read_text()))


def _rules(script: Script, agent: CodingAgent, model_url: str) -> str:
    """The server reads the real key from the very variable that the agent would have."""
    variable, upstream = agent.key_variable, agent.model.upstream
    return f"""
        [upstream.{upstream}]
        url = "{model_url}"
        dialect = "{script.model_dialect}"

        [agent.{AGENT}]
        sandboxed = {json.dumps(script.sandboxed)}
        reports_inbound = true
        secrets.{variable} = {{ env = "{variable}", upstream = "{upstream}" }}
        tools.allow = {json.dumps(["Bash", "exec"] if script.sandboxed else [])}
        tools.deny = [{{ tool = "Bash", command = "mkdir *" }}]
    """


def _main(script: Script, folder: Path) -> None:
    namespace.require_inside()
    rules, state, workspace = folder / "rules.toml", folder / "state", folder / "workspace"
    workspace.mkdir()
    home = folder / "home"
    agent = (
        SETUPS[script.runtime](home) if script.own_sandbox else claude_code(home, own_sandbox=False)
    )
    model = agent.model(list(script.commands.values()))
    with in_background(listen(model.routes())) as model_url:
        rules.write_text(_rules(script, agent, model_url))
        try:
            done = subprocess.run(
                under_outwarden([*agent.command, "Write the report."], rules, state, *script.flags),
                cwd=workspace,
                env=agent.env | {agent.key_variable: KEY},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=DEADLINE_SECONDS,
                check=False,
            )
        finally:
            (folder / "model-requests.json").write_text(json.dumps(model.requests, indent=2))
    recorded = {
        "status": done.returncode,
        "answer": done.stdout.strip(),
        "containment": containment_in(done.stderr),
        "results": dict(zip(script.commands, model.results, strict=False)),
        "keys": sorted(model.keys),
        "key_variable": agent.key_variable,
        "variables": sorted(model.variables),
        "audit": read_audit(state),
    }
    print(done.stderr, recorded["results"], flush=True)
    (folder / "session.json").write_text(json.dumps(recorded, indent=2))


if __name__ == "__main__":
    _main(Script(**json.loads(sys.argv[1])), Path(sys.argv[2]))
