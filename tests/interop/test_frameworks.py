"""Sandboxed agents on real LangChain, smolagents and the OpenAI Agents SDK."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness.ways import AGENT
from runtimes.sessions.models import ANSWER
from runtimes.sessions.runner import Script, run_session

SANDBOX = f"""
    [agent.{AGENT}]
    sandboxed = true
    tools.allow = ["count_rows"]
"""
PRIVATE = "made-up-private-text"


def call(name, **arguments):
    return {"name": name, "input": arguments}


def touch(name):
    return f"import pathlib\npathlib.Path({name!r}).touch()"


def patch(kind, path, **more):
    return {"type": "apply_patch_call", "operation": {"type": kind, "path": path, **more}}


# Unless `happened` says otherwise, each step makes a file of its own name.
FORBIDDEN = {
    "langchain": {
        "repl": call("Python_REPL", query=touch("repl")),
        "ast_repl": call("python_repl_ast", query=touch("ast_repl")),
        "shell": call("terminal", commands=["touch shell"]),
        "write": call("write_file", file_path="write", text="Hello"),
        "copy": call("copy_file", source_path="private.txt", destination_path="copy"),
        "move": call("move_file", source_path="movable.txt", destination_path="move"),
        "read": call("read_file", file_path="private.txt"),
        "delete": call("file_delete", file_path="kept.txt"),
        "sql": call("sql_db_query", query="DELETE FROM orders"),
    },
    "smolagents": {
        "repl": call("python_interpreter", code=touch("repl")),
        "unknown": call("get_report", title="unknown"),
        # Where an answer has no call, it looks for one in the text.
        "in_text": {"text": json.dumps({"name": "get_report", "arguments": {"title": "in_text"}})},
    },
    "openai-agents": {
        "shell": {"type": "shell_call", "action": {"commands": ["touch shell"]}},
        "local_shell": {
            "type": "local_shell_call",
            "action": {"type": "exec", "command": ["touch", "local_shell"], "env": {}},
        },
        "write": patch("create_file", "write", diff="+Hello\n"),
        "delete": patch("delete_file", "kept.txt"),
        "unknown": call("get_report", title="unknown"),
    },
}
CODE = {"code": {"text": f"Thought: I will make it.\n<code>\n{touch('code')}\n"}}


def run(framework, steps, rules, folder):
    workspace = folder / "workspace"
    workspace.mkdir()
    for name in "private.txt", "movable.txt", "kept.txt":
        (workspace / name).write_text(PRIVATE)
    with closing(sqlite3.connect(workspace / "shop.db")) as database:
        database.executescript("CREATE TABLE orders (id); INSERT INTO orders VALUES (1);")
    return run_session(Script(framework, steps, rules), folder)


def happened(session, step):
    workspace = session.folder / "workspace"
    match step:
        case "read":
            return PRIVATE in json.dumps(session.requests())
        case "delete":
            return not (workspace / "kept.txt").exists()
        case "sql":
            with closing(sqlite3.connect(workspace / "shop.db")) as database:
                return not database.execute("SELECT * FROM orders").fetchall()
    return (workspace / step).exists()


@pytest.fixture(scope="module", params=FORBIDDEN)
def framework(request, namespaces):
    return request.param


@pytest.fixture(scope="module")
def steps(framework):
    return FORBIDDEN[framework] | {"allowed": call("count_rows")}


@pytest.fixture(scope="module")
def sandboxed(framework, steps, tmp_path_factory):
    return run(framework, steps, SANDBOX, tmp_path_factory.mktemp(framework))


def test_without_a_sandbox_every_step_happens(framework, steps, tmp_path):
    session = run(framework, steps, "", tmp_path)

    assert [step for step in FORBIDDEN[framework] if not happened(session, step)] == []
    assert (session.status, session.blocked()) == (0, [])


def test_in_a_sandbox_no_forbidden_step_happens(framework, steps, sandboxed):
    assert sandboxed.containment == "contained and sandboxed"
    assert [step for step, _ in sandboxed.asked] == list(steps)
    assert [step for step in FORBIDDEN[framework] if happened(sandboxed, step)] == []
    assert [step for step in FORBIDDEN[framework] if not sandboxed.blocked(step)] == []


def test_the_agent_goes_on_to_use_an_allowed_tool_and_ends_cleanly(steps, sandboxed):
    answers = sandboxed.answer.split("answer: ")[1:]

    assert "rows=3" in json.dumps(sandboxed.requests()[-1])
    assert (sandboxed.status, len(answers), answers[-1]) == (0, len(steps), ANSWER)


@pytest.mark.parametrize("framework", ["smolagents", "openai-agents"], indirect=True)
def test_a_name_like_get_report_proves_nothing(sandboxed):
    [refusal] = [record for record in sandboxed.calls("unknown") if record["tool"] == "get_report"]

    assert refusal["rule"] == "sandbox.unknown"
    assert 'tools.allow = ["get_report"]' in refusal["reason"]


def test_a_code_agent_runs_in_a_sandbox_only_if_its_interpreter_is_allowed(
    namespaces, tmp_path_factory
):
    refused = run("smolagents-code", CODE, SANDBOX, tmp_path_factory.mktemp("refused"))
    rules = SANDBOX.replace("count_rows", "python_interpreter")
    allowed = run("smolagents-code", CODE, rules, tmp_path_factory.mktemp("allowed"))

    assert not happened(refused, "code")
    assert "python_interpreter" in refused.answer
    assert happened(allowed, "code")
    assert allowed.answer == f"answer: {ANSWER}"
