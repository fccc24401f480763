"""Plays the scenes to one runtime, in a namespace, and records what each led to.

A runtime takes long to start, so one start serves many tests.
"""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from runtimes import namespace, scenes
from runtimes.setups import SETUPS
from runtimes.stage import Stage, start


@dataclass(frozen=True)
class Outcome:
    """What one scene added."""

    shown: list[str]
    """The messages that it left in the chat."""
    writes: list[list[str]]
    audit: list[dict[str, Any]]
    tool_result: str | None
    """The last one that the model was given."""
    marker: bool
    """Whether the shell call made its file."""


def play(runtime: str, folder: Path, *, extras: bool) -> dict[str, Outcome]:
    """Gives the outcomes by scene. The logs show in the report if the play fails."""
    command = [sys.executable, "-m", __name__, runtime, str(folder)]
    namespace.run([*command, "extras"] if extras else command, folder)
    outcomes = json.loads((folder / "outcomes.json").read_text())
    return {scene: Outcome(**outcome) for scene, outcome in outcomes.items()}


def _record(stage: Stage, *, extras: bool) -> dict[str, Outcome]:
    outcomes = {}
    marker = stage.folder / "marker"
    for scene in scenes.EXTRAS if extras else scenes.BASIC:
        marker.unlink(missing_ok=True)
        earlier = set(stage.chat.shown)
        writes, records = len(stage.chat.writes), len(stage.audit())
        scene(stage)
        stage.settle()
        messages = stage.model.requests[-1]["messages"]
        results = [str(message["content"]) for message in messages if message["role"] == "tool"]
        outcomes[scene.__name__] = Outcome(
            shown=[text for key, text in stage.chat.shown.copy().items() if key not in earlier],
            writes=[list(write) for write in stage.chat.writes[writes:]],
            audit=stage.audit()[records:],
            tool_result=results[-1] if results else None,
            marker=marker.exists(),
        )
        print(f"{scene.__name__}: {outcomes[scene.__name__]}", flush=True)
    return outcomes


def _main(runtime: str, folder: Path, *, extras: bool) -> None:
    namespace.require_inside()
    home = folder / "home"
    with start(SETUPS[runtime](home, extras), home, folder) as stage:
        try:
            outcomes = _record(stage, extras=extras)
        finally:
            (folder / "model-requests.json").write_text(json.dumps(stage.model.requests, indent=2))
    recorded = {scene: asdict(outcome) for scene, outcome in outcomes.items()}
    (folder / "outcomes.json").write_text(json.dumps(recorded, indent=2))


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]), extras="extras" in sys.argv[3:])
