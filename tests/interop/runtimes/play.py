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
from runtimes.stage import Stage, containment_in, start
from runtimes.tokens import agents_variables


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


@dataclass(frozen=True)
class Play:
    scenes: dict[str, Outcome]
    home: Path
    containment: str
    variables: list[str]
    """Those of the runtime's processes."""
    bot_tokens: list[str]
    """Those that reached the chat."""
    model_keys: list[str]


def play(runtime: str, folder: Path, *, extras: bool) -> Play:
    """The logs show in the report if the play fails."""
    command = [sys.executable, "-m", __name__, runtime, str(folder)]
    namespace.run([*command, "extras"] if extras else command, folder)
    recorded = json.loads((folder / "play.json").read_text())
    outcomes = {scene: Outcome(**outcome) for scene, outcome in recorded.pop("scenes").items()}
    return Play(outcomes, folder / "home", **recorded)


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
    with start(SETUPS[runtime](home, extras), home, folder, sandboxed=extras) as stage:
        try:
            outcomes = _record(stage, extras=extras)
            variables = agents_variables()
        finally:
            (folder / "model-requests.json").write_text(json.dumps(stage.model.requests, indent=2))
    recorded = {
        "scenes": {scene: asdict(outcome) for scene, outcome in outcomes.items()},
        "containment": containment_in((folder / "stderr").read_text()),
        "variables": variables,
        "bot_tokens": sorted(stage.chat.tokens),
        "model_keys": sorted(stage.model.keys),
    }
    (folder / "play.json").write_text(json.dumps(recorded, indent=2))


if __name__ == "__main__":
    _main(sys.argv[1], Path(sys.argv[2]), extras="extras" in sys.argv[3:])
