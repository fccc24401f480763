"""Real runtimes, which run a call once its hook is late, while the operator does not answer."""

import pytest

from harness.ways import AGENT
from runtimes.sessions.coding import TOOLS
from runtimes.sessions.models import ANSWER
from runtimes.sessions.runner import Script, run_session
from runtimes.sessions.setups import Options

RULES = f"""
    ask_timeout = "10m"

    [agent.{AGENT}]
    tools.ask = [{{ command = "touch *" }}]
"""


@pytest.mark.parametrize("runtime", [*TOOLS, "hermes"])
def test_the_hook_refuses_before_the_runtime_gives_up_on_it(namespaces, runtime, tmp_path):
    """With the model relayed unread, nothing else can."""
    command = f"touch {tmp_path / 'workspace/marker'}"
    terminal = {"name": "terminal", "input": {"command": command}}
    steps = {"touch": TOOLS[runtime].shell(command) if runtime in TOOLS else terminal}
    options = Options(hook_seconds=4, own_sandbox=False)
    script = Script(runtime, steps, RULES, options, is_model_read=False, operator=None)
    session = run_session(script, tmp_path)

    assert not (tmp_path / "workspace/marker").exists()
    assert "Blocked" in session.results["touch"]
    assert (session.status, session.answer) == (0, ANSWER)
