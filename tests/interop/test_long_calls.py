"""Real Hermes (Responses) and OpenClaw (Chat Completions), while a slow call is held."""

import pytest

from runtimes.sessions.models import ANSWER
from runtimes.sessions.runner import Script, run_session
from runtimes.sessions.setups import IDLE_SECONDS


@pytest.mark.parametrize(("runtime", "tool"), [("hermes", "terminal"), ("openclaw", "exec")])
def test_a_call_that_streams_for_longer_than_the_idle_limit_runs_on_the_first_try(
    namespaces, runtime, tool, tmp_path
):
    marker = tmp_path / "workspace/marker"
    steps = {"slow": {"name": tool, "input": {"command": f"touch {marker}"}}}
    session = run_session(Script(runtime, steps, call_seconds=2 * IDLE_SECONDS), tmp_path)

    assert [step for step, _ in session.asked] == ["slow"]
    assert marker.exists()
    assert [record["action"] for record in session.calls()] == ["allow"]
    assert (session.status, session.answer) == (0, ANSWER)
