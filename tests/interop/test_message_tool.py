"""Real OpenClaw sends a card number with its `message` tool, and the chat shows it masked."""

import json
import sys
from pathlib import Path

import pytest

from runtimes import namespace
from runtimes.model import Call
from runtimes.setups import SETUPS
from runtimes.stage import start

CARD = "4111 1111 1111 1111"
TEXT = f"It was paid with card {CARD} on Monday."


@pytest.mark.parametrize("runtime", ["openclaw"])
def test_the_message_is_neither_lost_nor_leaked(runtime: str, namespaces: None, tmp_path: Path):
    namespace.run([sys.executable, "-m", __name__, runtime, str(tmp_path)], tmp_path)
    played = json.loads((tmp_path / "played.json").read_text())
    decided = [(it["kind"], it["action"]) for it in played["audit"] if it["kind"] != "gesture"]

    assert played["shown"][0] == TEXT.replace(CARD, "‹redacted›")  # noqa: RUF001
    assert CARD not in str(played)
    assert [it for it in decided if it[0] == "tool_call"] == [("tool_call", "allow")]
    assert decided.count(("send", "redact")) == 1


def _play(runtime: str, folder: Path) -> None:
    namespace.require_inside()
    home = folder / "home"
    # With the plugin, so that the call passes the hook as well as the model's answer.
    with start(SETUPS[runtime](home, True), home, folder, sandboxed=False) as stage:
        send = Call("tool_call", {"id": "message", "args": {"action": "send", "message": TEXT}})
        stage.ask("How was it paid?", [send], ["NO_REPLY"])
        stage.wait_until_shown("on Monday")
        stage.settle()
        played = {"shown": list(stage.chat.shown.values()), "audit": stage.audit()}
    (folder / "played.json").write_text(json.dumps(played, indent=2))


if __name__ == "__main__":
    _play(sys.argv[1], Path(sys.argv[2]))
