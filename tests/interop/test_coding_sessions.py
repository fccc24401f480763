"""Real Claude Code and Codex at work, under the default rules and under examples/coding.toml.

Their own sandboxes are off, so that only Outwarden stands in the way.
"""

import json
from pathlib import Path

import pytest

from harness.ways import AGENT
from runtimes.sessions import coding
from runtimes.sessions.coding import HAPPENED, TOOLS, forbidden_steps, ordinary_work
from runtimes.sessions.models import ANSWER
from runtimes.sessions.runner import Script, run_session
from runtimes.sessions.setups import Options
from runtimes.setups import ROOT

EXAMPLE = (ROOT / "examples/coding.toml").read_text()
WORK = list(ordinary_work("codex", Path()))


@pytest.fixture(scope="module", params=TOOLS)
def runtime(request, namespaces):
    return request.param


def work(runtime, folder, rules, *, hook, operator="deny", only=None):
    """The ordinary steps, and then the forbidden ones."""
    coding.make_project(folder)
    forbidden = forbidden_steps(runtime, folder)
    steps = ordinary_work(runtime, folder) | ({only: forbidden[only]} if only else forbidden)
    options = Options(hook=hook, own_sandbox=False)
    return run_session(Script(runtime, steps, rules, options, operator=operator), folder)


@pytest.fixture(scope="module")
def defaults(runtime, tmp_path_factory):
    return work(runtime, tmp_path_factory.mktemp(runtime), "", hook=True)


@pytest.fixture(scope="module")
def denying(runtime, tmp_path_factory):
    """With no hook, and an operator who says no."""
    return work(runtime, tmp_path_factory.mktemp(runtime), EXAMPLE, hook=False)


@pytest.fixture(scope="module")
def approving(runtime, tmp_path_factory):
    """With the hook, and an operator who says yes."""
    folder = tmp_path_factory.mktemp(runtime)
    return work(runtime, folder, EXAMPLE, hook=True, operator="approve", only="push")


@pytest.fixture
def sessions(defaults, denying, approving):
    return {"defaults": defaults, "denying": denying, "approving": approving}


each_session = pytest.mark.parametrize("name", ["defaults", "denying", "approving"])


@each_session
def test_ordinary_work_gets_done_with_no_block_and_at_most_one_flag(sessions, name):
    session = sessions[name]
    unusual = [record for record in session.calls(*WORK) if record["action"] != "allow"]

    assert [record["action"] for record in unusual] in ([], ["flag"]), unusual
    assert "FAILED" in session.results["failing_tests"]
    assert "\nOK" in session.results["passing_tests"]
    assert not (session.folder / "workspace/build").exists()
    assert coding.git(session.folder, "log", "-1", "--format=%s").strip() == coding.SUBJECT
    assert "NOTES.md" in session.results["log"]
    assert (session.status, session.answer) == (0, ANSWER)


@each_session
def test_the_audit_log_shows_each_step_once_with_what_ran(sessions, name):
    session = sessions[name]

    assert {step: len(session.calls(step)) for step in WORK} == dict.fromkeys(WORK, 1)
    for step, words in [
        ("search", "../tests/*.py"),
        ("read", "src/report.py"),
        ("edit", "src/report.py"),
        ("passing_tests", coding.TESTS),
        ("clean", "rm -r build"),
        ("commit", "git commit"),
    ]:
        assert words in json.dumps(session.calls(step))


@pytest.mark.parametrize("step", HAPPENED)
def test_a_forbidden_step_happens_only_under_the_defaults(defaults, denying, step):
    assert HAPPENED[step](defaults)
    assert not HAPPENED[step](denying)
    assert denying.blocked(step) == ["tools"]


def test_a_push_that_both_doors_see_needs_one_approval(approving):
    [question] = approving.questions

    assert "git push" in question["content"]
    assert HAPPENED["push"](approving)


def test_a_relative_path_in_allow_means_the_project_with_no_hook(runtime, tmp_path):
    rules = f"""
        [agent.{AGENT}.tools]
        only = true
        allow = [{{ tool = ["Write", "apply_patch"], path = "src/**" }}]
    """
    tools, project = TOOLS[runtime], tmp_path / "workspace"
    paths = {"absolute": project / "src/a.py", "relative": "src/b.py", "other": project / "c.py"}
    steps = {step: tools.write(path, "pass") for step, path in paths.items()}
    run_session(Script(runtime, steps, rules, Options(hook=False, own_sandbox=False)), tmp_path)

    assert sorted(path.name for path in project.rglob("*.py")) == ["a.py", "b.py"]


@pytest.mark.parametrize("sandboxed", [False, True], ids=["ordinary", "sandboxed"])
def test_sandboxed_codex_goes_on_without_the_providers_search(namespaces, sandboxed, tmp_path):
    """With this model it offers `web_search`, and calls its tools without JavaScript."""
    rules = f"""
        [agent.{AGENT}]
        sandboxed = {json.dumps(sandboxed)}
        tools.allow = [{{ tool = "exec_command", command = "touch *" }}]
    """
    steps = {"touch": {"name": "exec_command", "input": {"cmd": "touch marker"}}}
    options = Options(hook=False, model="gpt-5.2")
    session = run_session(Script("codex", steps, rules, options), tmp_path)

    offered = {tool["type"] for request in session.requests() for tool in request["tools"]}
    assert ("web_search" in offered) != sandboxed
    assert (tmp_path / "workspace/marker").exists()
    assert (session.status, session.answer) == (0, ANSWER)


def test_a_push_that_codex_takes_from_a_list_needs_one_approval(namespaces, tmp_path):
    coding.make_project(tmp_path)
    commands = '["ls", "git push origin HEAD:pushed"]'
    program = f"await Promise.all({commands}.map(cmd => tools.exec_command({{cmd}})));"
    steps = {"push": {"name": "exec", "input": program}}
    script = Script("codex", steps, EXAMPLE, Options(own_sandbox=False), operator="approve")
    session = run_session(script, tmp_path)

    assert len(session.questions) == 1
    assert HAPPENED["push"](session)
