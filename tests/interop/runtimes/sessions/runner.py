"""Runs one session in a namespace, and records what it did."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from threading import Event, Thread
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from harness.ways import AGENT
from mocks.serving import in_background, listen
from runtimes import namespace
from runtimes.model import KEY
from runtimes.sessions.models import Step
from runtimes.sessions.setups import SETUPS, Agent, Options
from runtimes.stage import containment_in, read_audit, under_outwarden

DEADLINE_SECONDS = 180


@dataclass(frozen=True)
class Script:
    runtime: str
    steps: dict[str, Step]
    """What the model asks for, in this order."""
    rules: str = ""
    """A rule file, to which the model's upstream and the agent's key are added."""
    options: Options = field(default_factory=Options)
    is_model_read: bool = True
    call_seconds: float = 0
    """How long each call takes to stream."""
    operator: str | None = "deny"
    """The answer to every question, if any."""
    flags: list[str] = field(default_factory=list)
    """For `outwarden run`."""


@dataclass(frozen=True)
class Session:
    folder: Path
    status: int
    answer: str
    containment: str
    asked: list[tuple[str, float]]
    """Each step that the model asked for, and when."""
    results: dict[str, str]
    """What the model was told, by step."""
    keys: list[str]
    """The API keys that reached the model."""
    key_variable: str
    variables: list[str]
    questions: list[dict[str, Any]]
    """What the operator was asked."""
    audit: list[dict[str, Any]]

    def calls(self, *steps: str) -> list[dict[str, Any]]:
        """The audit records of tool calls: all, or those made during these steps."""

        def step_of(record: dict[str, Any]) -> str:
            time = datetime.fromisoformat(record["time"]).timestamp()
            return ["", *(step for step, asked in self.asked if asked <= time)][-1]

        calls = [record for record in self.audit if record["kind"] == "tool_call"]
        return [record for record in calls if not steps or step_of(record) in steps]

    def blocked(self, *steps: str) -> list[str]:
        return [record["rule"] for record in self.calls(*steps) if record["action"] == "block"]

    def requests(self) -> list[dict[str, Any]]:
        """As they reached the model."""
        return list(json.loads((self.folder / "model-requests.json").read_text()))


def run_session(script: Script, folder: Path) -> Session:
    """The agent works in `folder`/workspace. The model must accept each history that it is sent."""
    (folder / "workspace").mkdir(exist_ok=True)
    (folder / "script.json").write_text(json.dumps(asdict(script)))
    namespace.run([sys.executable, "-m", __name__, str(folder)], folder)
    recorded = json.loads((folder / "session.json").read_text())
    assert recorded.pop("rejected") == []
    return Session(folder, **recorded)


def _rules(script: Script, agent: Agent, model_url: str) -> str:
    """The server reads the real key from the very variable that the agent would have."""
    variable, upstream = agent.key_variable, agent.model.upstream
    # A restricted agent's traffic to any upstream is read, unless the address is marked.
    unread = "" if script.is_model_read else 'egress.tunnel = ["127.0.0.1"]'
    return f"""{unread}
        {script.rules}
        [upstream.{upstream}]
        url = "{model_url}"
        dialect = "{"model" if script.is_model_read else "opaque"}"

        [agent.{AGENT}.secrets]
        {variable} = {{ env = "{variable}", upstream = "{upstream}" }}
    """


@contextmanager
def _operator(state: Path, answer: str | None) -> Iterator[list[dict[str, Any]]]:
    """Answers each question, and gives those that there were."""
    questions: list[dict[str, Any]] = []
    done = Event()

    def call(route: str, body: bytes | None = None) -> Any:
        admin = json.loads((state / "server.json").read_text())["admin"]
        token = (state / "admin.token").read_text().strip()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        request = Request(f"http://{admin}/v1/{route}", body, headers)
        with build_opener(ProxyHandler({})).open(request, timeout=DEADLINE_SECONDS) as response:
            return json.load(response)

    def attend() -> None:
        while answer and not done.wait(0.1):
            # The server starts and ends with the agent.
            with suppress(OSError, ValueError):
                for question in call("approvals")["approvals"]:
                    questions.append(question)
                    call(f"approvals/{question['id']}/{answer}", b"{}")

    thread = Thread(target=attend)
    thread.start()
    try:
        yield questions
    finally:
        done.set()
        thread.join()


def _main(folder: Path) -> None:
    namespace.require_inside()
    given = json.loads((folder / "script.json").read_text())
    script = Script(**given | {"options": Options(**given["options"])})
    rules, state = folder / "rules.toml", folder / "state"
    agent = SETUPS[script.runtime](folder / "home", script.options)
    model = agent.model(script.steps, script.call_seconds)
    command = [*agent.command, *agent.prompts(list(script.steps))]
    with (
        in_background(listen(model.routes())) as model_url,
        _operator(state, script.operator) as questions,
    ):
        rules.write_text(_rules(script, agent, model_url))
        try:
            done = subprocess.run(
                under_outwarden(command, rules, state, *script.flags),
                cwd=folder / "workspace",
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
        "asked": model.asked,
        "results": model.results,
        "rejected": model.rejected,
        "keys": sorted(model.keys),
        "key_variable": agent.key_variable,
        "variables": sorted(model.variables),
        "questions": questions,
        "audit": read_audit(state),
    }
    print(done.stderr, done.stdout, model.results, flush=True)
    (folder / "stderr").write_text(done.stderr)
    (folder / "session.json").write_text(json.dumps(recorded, indent=2))


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
