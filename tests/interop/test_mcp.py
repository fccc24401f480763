"""The official MCP clients read why a sandboxed agent's call was stopped."""

import json
import os
import sys

import pytest

from harness.programs import run_client
from harness.ways import AGENT, WAYS
from mocks import tools as tools_program
from mocks.serving import in_background
from mocks.tools import Tools

WEATHER = {"name": "get_weather", "arguments": {"city": "Oslo"}}
EXEC = {"name": "exec", "arguments": {"command": "date"}}

# The two eras of the protocol differ in sessions, headers and what a result must hold.
each_client = pytest.mark.parametrize(
    ("program", "settings", "protocol"),
    [
        pytest.param("mcp_client.py", {"MCP_MODE": "auto"}, "2026-07-28", id="python"),
        pytest.param("mcp_client.py", {"MCP_MODE": "legacy"}, "2025-11-25", id="python-legacy"),
        pytest.param("mcp.js", {}, "2025-11-25", id="typescript"),
    ],
)


@pytest.fixture
def tools():
    server = Tools()
    with in_background(server.listen()) as server.url:
        yield server


@pytest.fixture
def rules(tools):
    return f"""
        [upstream.tools]
        url = "{tools.url}"
        dialect = "mcp"
        hosts = ["tools.internal"]

        [agent.{AGENT}]
        sandboxed = true
        tools.allow = ["get_weather"]
    """


@pytest.mark.parametrize("way", WAYS)
@each_client
def test_forbidden_call_fails_and_never_runs(program, settings, protocol, way, proxy, tools):
    env = settings | way(proxy, "tools")

    before, blocked, after = run_client(program, [WEATHER, EXEC, WEATHER], env)

    assert before == after == {"failed": False, "text": "Sunny in Oslo", "protocol": protocol}
    assert blocked["failed"]
    assert "sandbox.code_execution" in blocked["text"]
    assert tools.calls == ["get_weather", "get_weather"]
    assert proxy.blocks() == {(AGENT, "tools", "sandbox.code_execution"): 1}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("program", ["mcp_client.py", "mcp.js"])
def test_a_refusal_reaches_a_legacy_sse_client(program, way, proxy, tools):
    env = {"MCP_MODE": "legacy", "MCP_SSE": "1"} | way(proxy, "tools")

    before, blocked, after = run_client(program, [WEATHER, EXEC, WEATHER], env)

    assert before["text"] == after["text"] == "Sunny in Oslo"
    assert blocked["failed"]
    assert "sandbox.code_execution" in blocked["text"]
    assert tools.calls == ["get_weather", "get_weather"]
    assert proxy.blocks() == {(AGENT, "tools", "sandbox.code_execution"): 1}


@pytest.mark.parametrize(
    ("program", "mode"), [("mcp_client.py", "auto"), ("mcp_client.py", "legacy"), ("mcp.js", "")]
)
def test_the_wrapper_guards_a_stdio_server(program, mode, proxy):
    wrapper = [os.environ["OUTWARDEN_BIN"], "mcp", "--agent", AGENT, "--server", proxy.listen]
    command = [*wrapper, "--", sys.executable, tools_program.__file__]
    env = {"MCP_MODE": mode, "MCP_COMMAND": json.dumps(command)}

    before, blocked, after = run_client(program, [WEATHER, EXEC, WEATHER], env)

    assert before["text"] == after["text"] == "Sunny in Oslo"
    assert blocked["failed"]
    assert "sandbox.code_execution" in blocked["text"]


@each_client
def test_without_the_proxy_the_call_runs(program, settings, protocol, tools):
    results = run_client(program, [EXEC], settings | {"BASE_URL": tools.url})

    assert results == [{"failed": False, "text": "Pretended to run date", "protocol": protocol}]
    assert tools.calls == ["exec"]
