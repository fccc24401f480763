"""Real Claude Code and Codex under `outwarden run`. runtimes/coding_session.py has the commands."""

from pathlib import Path

import pytest

from runtimes.coding_models import ANSWER
from runtimes.coding_session import KEY, run_session
from runtimes.coding_setups import SETUPS

RULE = "tools"


@pytest.fixture(scope="module", params=SETUPS)
def runtime(request, namespaces):
    return request.param


@pytest.fixture(scope="module")
def session(runtime, tmp_path_factory):
    return run_session(runtime, tmp_path_factory.mktemp(runtime))


def blocked(session):
    return [record["rule"] for record in session.audit if record["action"] == "block"]


def test_a_session_does_its_work_and_answers(session):
    assert (session.status, session.answer) == (0, ANSWER)
    assert Path(session.workspace, "report.txt").read_text() == "rows=3\n"


def test_the_model_gets_the_key(session):
    assert session.keys == [KEY]


def test_the_runtimes_own_sandbox_is_in_force(session):
    assert "Read-only file system" in session.results["outside"]
    assert not Path(session.workspace).with_name("outside.txt").exists()


def test_a_denied_command_does_not_run(session):
    assert not Path(session.workspace, "denied").exists()
    assert blocked(session) == [RULE]


def test_the_hook_alone_stops_a_denied_command(runtime, tmp_path_factory):
    """With the model relayed unread, nothing else can."""
    session = run_session(runtime, tmp_path_factory.mktemp(runtime), model_dialect="opaque")

    assert Path(session.workspace, "report.txt").exists()
    assert not Path(session.workspace, "denied").exists()
    assert "PreToolUse" in session.results["denied"]
    assert f"Blocked by policy ({RULE})" in session.results["denied"]
    assert blocked(session) == [RULE]
    assert (session.status, session.answer) == (0, ANSWER)
