"""A runtime under `outwarden run`, between a scripted model and a chat."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from harness.proxy import Proxy, wait_until_ready
from harness.ways import AGENT
from mocks.serving import in_background, listen
from runtimes.chat import PERSON, TOKEN, Chat
from runtimes.model import HOST, KEY, Call, Model, Piece
from runtimes.setups import Launch

START_SECONDS = 300
DEADLINE_SECONDS = 120


@dataclass(frozen=True)
class RuleFile:
    path: Path
    chat_url: str
    model_url: str

    def write(self, *, sandboxed: bool = False, model_dialect: str = "model") -> None:
        """There is no `runtime` key: the preset must apply without one."""
        draft = self.path.with_suffix(".new")
        draft.write_text(f"""
            upstream.telegram.url = "{self.chat_url}"

            [upstream.model]
            url = "{self.model_url}"
            dialect = "{model_dialect}"
            hosts = ["{HOST}"]

            [agent.{AGENT}]
            sandboxed = {json.dumps(sandboxed)}
            egress.tunnel = {json.dumps(["127.0.0.1"] if model_dialect == "opaque" else [])}

            [agent.{AGENT}.secrets]
            TELEGRAM_BOT_TOKEN = {{ file = "bot.token", upstream = "telegram" }}
            MODEL_KEY = {{ env = "REAL_MODEL_KEY", upstream = "model" }}
        """)
        draft.replace(self.path)


@dataclass(frozen=True)
class Stage:
    folder: Path
    launch: Launch
    chat: Chat
    model: Model
    rules: RuleFile
    proxy: Proxy
    process: subprocess.Popen[bytes]

    def wait_for(
        self, what: str, done: Callable[[], object], seconds: int = DEADLINE_SECONDS
    ) -> None:
        deadline = time.monotonic() + seconds
        while not done():
            if self.process.poll() is not None:
                raise RuntimeError(f"ended with status {self.process.returncode} before {what}")
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited in vain for {what}; the chat got {self.chat.writes}")
            time.sleep(0.05)

    def ask(self, question: str, *answers: list[Piece | Call]) -> None:
        """Returns once the model has been asked for the last of `answers`."""
        self.model.script.extend(answers)
        self.chat.say(question)
        self.wait_for(f"the model's answers to {question!r}", lambda: not self.model.script)

    def wait_until_shown(self, words: str) -> None:
        self.wait_for(repr(words), lambda: self.chat.shows(words))

    def settle(self) -> None:
        # OpenClaw deletes its status message a moment after the answer.
        self.wait_for("the status to go", lambda: not self.chat.shows("Working"))
        last = str(max(self.chat.shown))
        self.wait_for(
            "the last send's audit record",
            lambda: any(record.get("message_id") == last for record in self.audit()),
        )

    def change_rules(self, *, sandboxed: bool, model_dialect: str = "model") -> None:
        before = self._reloads()
        self.rules.write(sandboxed=sandboxed, model_dialect=model_dialect)
        self.wait_for("the rules to reload", lambda: self._reloads() != before)

    def send_as_twin(self, text: str) -> None:
        """Sends what a second copy of the agent, with the same bot, would."""
        url = f"{self.proxy.base_url('twin', 'telegram')}/bot{TOKEN}/sendMessage"
        body = json.dumps({"chat_id": PERSON, "text": text}).encode()
        request = Request(url, body, {"Content-Type": "application/json"})
        build_opener(ProxyHandler({})).open(request, timeout=DEADLINE_SECONDS).close()

    def audit(self) -> list[dict[str, Any]]:
        return read_audit(self.folder / "state")

    def _reloads(self) -> list[str]:
        lines = self.proxy.metrics().splitlines()
        return sorted(line for line in lines if line.startswith("outwarden_rules_reloads_total"))


@contextmanager
def start(launch: Launch, home: Path, folder: Path, *, sandboxed: bool) -> Iterator[Stage]:
    """`sandboxed` chooses the containment, which lasts. The rules then become ordinary ones."""
    chat, model = Chat(), Model()
    with (
        in_background(listen(chat.routes())) as chat_url,
        in_background(listen(model.routes())) as model_url,
        (folder / "stderr").open("w") as stderr,
    ):
        rules, state = RuleFile(folder / "rules.toml", chat_url, model_url), folder / "state"
        rules.write(sandboxed=sandboxed)
        (folder / "bot.token").write_text(TOKEN)
        command = under_outwarden(launch.command, rules.path, state)
        env = {"HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8", **launch.env}
        env["REAL_MODEL_KEY"] = KEY
        process = subprocess.Popen(
            command, cwd=home, env=env, stdin=subprocess.DEVNULL, stderr=stderr
        )
        try:
            proxy = wait_until_ready(process, state)
            stage = Stage(folder, launch, chat, model, rules, proxy, process)
            stage.wait_for("the first poll", lambda: chat.polled, START_SECONDS)
            if sandboxed:
                stage.change_rules(sandboxed=False)
            yield stage
        finally:
            process.terminate()
            process.wait(DEADLINE_SECONDS)
            print((folder / "stderr").read_text(), flush=True)


def under_outwarden(command: list[str], rules: Path, state: Path, *flags: str) -> list[str]:
    options = ["--agent", AGENT, "--rules", str(rules), "--state-dir", str(state), *flags]
    return [os.environ["OUTWARDEN_BIN"], "run", *options, "--", *command]


def containment_in(stderr: str) -> str:
    """How `run` said that it holds the agent."""
    said = re.search(rf"^outwarden: guarding `{AGENT}` through .*, (.*)$", stderr, re.MULTILINE)
    return said[1] if said else stderr


def read_audit(state: Path) -> list[dict[str, Any]]:
    path = state / "audit.jsonl"
    # The last line may be half written.
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [record for record in map(json.loads, lines) if record["agent"] == AGENT]
