"""A customer writes to a runtime whose model fails. Run in a namespace, it records what follows."""

import json
import sys
from pathlib import Path
from unittest.mock import patch

from aiohttp import web

from runtimes import namespace
from runtimes.model import Model
from runtimes.setups import SETUPS
from runtimes.stage import Stage, start

# A refused key goes last, since a runtime may stop using it. OpenClaw retries a 429 for minutes.
FAILURES = {
    400: "messages.1: content is not allowed here",
    500: "The server had a problem",
    401: "Incorrect API key provided",
}


class FailingModel(Model):
    status = 0

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        error = {"message": FAILURES[self.status], "type": "made_up", "code": None}
        return web.json_response({"error": error}, status=self.status)


def _ask(stage: Stage, status: int) -> None:
    FailingModel.status = status
    earlier = len(stage.audit())
    stage.chat.say(f"Where is order {status}?")
    stage.wait_for(
        f"a message about the {status}",
        lambda: any(record.get("message_id") for record in stage.audit()[earlier:]),
    )


def _main(runtime: str, folder: Path) -> None:
    namespace.require_inside()
    home = folder / "home"
    with (
        patch("runtimes.stage.Model", FailingModel),
        start(SETUPS[runtime](home, False), home, folder, sandboxed=False) as stage,
    ):
        with stage.rules.path.open("a") as rules:
            rules.write('[operator]\nids = ["telegram:7001"]\n')
        stage.wait_for("the rules to reload", lambda: 'result="ok"} 1' in stage.proxy.metrics())
        for status in FAILURES:
            _ask(stage, status)
        recorded = {"writes": [text for _, text in stage.chat.writes], "audit": stage.audit()}
    (folder / "outage.json").write_text(json.dumps(recorded, indent=2))


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]))
