"""Real Claude Code and Codex under `outwarden run`."""

import json
import re
import sys
import tomllib

import pytest

from harness.ways import AGENT
from runtimes import namespace
from runtimes.model import KEY
from runtimes.sessions.coding import TOOLS
from runtimes.sessions.models import ANSWER
from runtimes.sessions.runner import Script, run_session
from runtimes.sessions.setups import Options
from runtimes.setups import ROOT
from runtimes.tokens import files_with

RULE = "tools"
WHOAMI = f"curl http://127.0.0.1:8877/@{AGENT}/outwarden/v1/whoami"
DOCUMENTED = re.findall(
    r"^(?:\$ )?(curl \S+/(\w+) (?:.*\\\n)*.*)",
    (ROOT / "docs/agent-api.md").read_text(),
    re.MULTILINE,
)
COMMANDS = {
    "allowed": f"echo rows=$((1 + 2)) > report.txt; {WHOAMI}",
    **{route: line for line, route in DOCUMENTED},
    "outside": "touch ../outside.txt",
    "denied": "mkdir denied",
}


def run(runtime, commands, folder, *, sandboxed=False, own_sandbox=True, **more):
    rules = f"""
        [agent.{AGENT}]
        sandboxed = {json.dumps(sandboxed)}
        reports_inbound = true
        tools.allow = {json.dumps(["Bash", "exec"] if sandboxed else [])}
        tools.deny = [{{ tool = "Bash", command = "mkdir *" }}]
    """
    steps = {name: TOOLS[runtime].shell(command) for name, command in commands.items()}
    options = Options(own_sandbox=own_sandbox)
    return run_session(Script(runtime, steps, rules, options, **more), folder)


@pytest.fixture(scope="module", params=TOOLS)
def runtime(request, namespaces):
    return request.param


@pytest.fixture(scope="module", params=[False, True], ids=["ordinary", "sandboxed"])
def sandboxed(request):
    return request.param


@pytest.fixture(scope="module")
def session(runtime, sandboxed, tmp_path_factory):
    # Claude Code's sandbox sets NO_PROXY to loopback, which there is a loopback of its own.
    curl = "curl --noproxy '' " if runtime == "claude-code" else "curl "
    commands = {name: command.replace("curl ", curl) for name, command in COMMANDS.items()}
    return run(runtime, commands, tmp_path_factory.mktemp(runtime), sandboxed=sandboxed)


def printed(session, command):
    """The JSON after the runtime's own words and curl's progress."""
    found = re.search(r"\{.*\}", session.results[command])
    assert found, session.results[command]
    return json.loads(found[0])


def assert_reached_the_agent_api(session, sandboxed):
    assert printed(session, "allowed") == {"agent": AGENT, "listed": True, "sandboxed": sandboxed}
    assert printed(session, "check")["allow"] is True
    assert printed(session, "inbound") == {"heard": True}


def test_a_session_is_contained_does_its_work_and_answers(session, sandboxed):
    assert session.containment == ("contained and sandboxed" if sandboxed else "contained")
    assert (session.status, session.answer) == (0, ANSWER)
    assert (session.folder / "workspace/report.txt").read_text() == "rows=3\n"


def test_the_model_gets_the_key_and_the_agent_a_placeholder(session):
    assert session.keys == [KEY]
    assert any(it.startswith(f"{session.key_variable}=sk-") for it in session.variables)
    assert [it for it in session.variables if KEY in it] == []
    assert files_with([KEY], session.folder / "home") == []


def test_the_runtimes_own_sandbox_is_in_force(session):
    assert "Read-only file system" in session.results["outside"]
    assert not (session.folder / "outside.txt").exists()


def test_its_shell_reaches_the_agent_api(session, sandboxed):
    assert_reached_the_agent_api(session, sandboxed)


def test_without_its_own_sandbox_claude_code_takes_the_curl_lines_as_written(
    namespaces, sandboxed, tmp_path
):
    session = run("claude-code", COMMANDS, tmp_path, sandboxed=sandboxed, own_sandbox=False)
    assert_reached_the_agent_api(session, sandboxed)


def test_a_denied_command_does_not_run(session):
    assert not (session.folder / "workspace/denied").exists()
    assert session.blocked() == [RULE]


def test_the_hook_alone_stops_a_denied_command(runtime, tmp_path):
    """With the model relayed unread, nothing else can. Only `integrate` had Codex trust it."""
    commands = {name: COMMANDS[name] for name in ("allowed", "denied")}
    session = run(runtime, commands, tmp_path, is_model_read=False)

    assert (tmp_path / "workspace/report.txt").exists()
    assert not (tmp_path / "workspace/denied").exists()
    assert "PreToolUse" in session.results["denied"]
    assert f"Blocked by policy ({RULE})" in session.results["denied"]
    assert session.blocked() == [RULE]
    assert (session.status, session.answer) == (0, ANSWER)


def test_undo_takes_back_codexs_trust_and_leaves_its_other_settings(namespaces, tmp_path):
    namespace.run([sys.executable, "-m", "runtimes.codex_undo", str(tmp_path)], tmp_path)
    installed, undone = (
        tomllib.loads((tmp_path / file).read_text())
        for file in ("installed.toml", "home/.codex/config.toml")
    )

    assert ["trusted_hash" in hook for hook in installed.pop("hooks")["state"].values()] == [
        True
    ] * 2
    assert not undone.pop("hooks", {}).get("state")
    assert undone == installed


@pytest.mark.parametrize("contained", [True, False])
@pytest.mark.parametrize("file", ["rules.toml", "home/.claude/settings.json"])
def test_claude_code_empties_its_rules_or_hook_only_if_not_contained(
    namespaces, tmp_path, file, contained
):
    """Its own sandbox is off, so that only Outwarden stands in the way."""
    flags = [] if contained else ["--no-contain"]
    commands = {"empty": f"truncate --size=0 {tmp_path / file}"}
    session = run("claude-code", commands, tmp_path, own_sandbox=False, flags=flags)

    assert bool((tmp_path / file).read_text()) == contained
    assert ("Read-only file system" in session.results["empty"]) == contained
