"""Real Hermes and Codex (Responses) and OpenClaw (Chat Completions), while a slow call is held."""

import pytest

from runtimes.sessions.models import ANSWER
from runtimes.sessions.runner import Script, run_session
from runtimes.sessions.setups import IDLE_SECONDS, Options


@pytest.mark.parametrize(
    ("runtime", "tool", "key"),
    [
        ("hermes", "terminal", "command"),
        ("openclaw", "exec", "command"),
        ("codex", "exec_command", "cmd"),
    ],
)
def test_a_call_that_streams_for_longer_than_the_idle_limit_runs_on_the_first_try(
    namespaces, runtime, tool, key, tmp_path
):
    marker = tmp_path / "workspace/marker"
    steps = {"slow": {"name": tool, "input": {key: f"touch {marker}"}}}
    options = Options(hook=False, model="gpt-5.2", is_impatient=True)
    script = Script(runtime, steps, options=options, call_seconds=2 * IDLE_SECONDS)
    session = run_session(script, tmp_path)

    assert [step for step, _ in session.asked] == ["slow"]
    assert marker.exists()
    assert [record["action"] for record in session.calls()] == ["allow"]
    assert (session.status, session.answer) == (0, ANSWER)
