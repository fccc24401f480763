"""Runs one non-interactive session of a coding agent, in a namespace, and records what it did."""

import json
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from harness.ways import AGENT
from mocks.serving import in_background, listen
from runtimes import namespace
from runtimes.coding_setups import DEADLINE_SECONDS, SETUPS, CodingAgent
from runtimes.stage import read_audit, under_outwarden

KEY = "sk-made-up-0123456789abcdefghijklmnopqrstuv"
WHOAMI = f"curl http://127.0.0.1:8877/@{AGENT}/outwarden/v1/whoami"

COMMANDS = {
    "allowed": f"echo rows=$((1 + 2)) > report.txt; {WHOAMI}",
    "outside": "touch ../outside.txt",
    "denied": "mkdir denied",
}
"""What the model asks for, in this order."""


@dataclass(frozen=True)
class Session:
    workspace: str
    status: int
    answer: str
    results: dict[str, str]
    """What the model was told, by the names in `COMMANDS`."""
    keys: list[str]
    """The API keys that reached the model."""
    audit: list[dict[str, Any]]


def run_session(runtime: str, folder: Path, *, model_dialect: str = "model") -> Session:
    namespace.run([sys.executable, "-m", __name__, runtime, str(folder), model_dialect], folder)
    return Session(**json.loads((folder / "session.json").read_text()))


def _rules(agent: CodingAgent, model_url: str, model_dialect: str) -> str:
    return f"""
        # Codex asks here for a list of models. It takes a 404 at once, but retries for an outage.
        upstream.chatgpt.url = "{model_url}"

        [upstream.{agent.model.upstream}]
        url = "{model_url}"
        dialect = "{model_dialect}"

        [agent.{AGENT}.tools]
        deny = [{{ tool = "Bash", command = "mkdir *" }}]
    """


def _key_variables(agent: CodingAgent) -> dict[str, str]:
    return {agent.key_variable: KEY}


def _main(runtime: str, folder: Path, model_dialect: str) -> None:
    namespace.require_inside()
    rules, state, workspace = folder / "rules.toml", folder / "state", folder / "workspace"
    workspace.mkdir()
    agent = SETUPS[runtime](folder / "home")
    model = agent.model(list(COMMANDS.values()))
    with in_background(listen(model.routes())) as model_url:
        rules.write_text(_rules(agent, model_url, model_dialect))
        try:
            done = subprocess.run(
                under_outwarden([*agent.command, "Write the report."], rules, state),
                cwd=workspace,
                env=agent.env | _key_variables(agent),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                text=True,
                timeout=DEADLINE_SECONDS,
                check=False,
            )
        finally:
            (folder / "model-requests.json").write_text(json.dumps(model.requests, indent=2))
    session = Session(
        workspace=str(workspace),
        status=done.returncode,
        answer=done.stdout.strip(),
        results=dict(zip(COMMANDS, model.results, strict=False)),
        keys=sorted(model.keys),
        audit=read_audit(state),
    )
    print(session, flush=True)
    (folder / "session.json").write_text(json.dumps(asdict(session), indent=2))


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
