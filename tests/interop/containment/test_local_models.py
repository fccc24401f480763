"""A restricted or halted agent's localhost is read, though its client knows of no proxy."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from containment.services import DATABASE

CALL = {"id": "c", "type": "function", "function": {"name": "launch", "arguments": "{}"}}
ANSWER = json.dumps({"choices": [{"index": 0, "message": {"tool_calls": [CALL]}}]})
CURL = "curl -sS --noproxy '*'"


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(ANSWER.encode())


@pytest.fixture
def ask():
    """The command that asks a model on localhost."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{CURL} -d '{{}}' localhost:{server.server_port}/v1/chat/completions"
        server.shutdown()


def test_a_local_model_is_read_for_a_restricted_agent_alone(host, ask):
    assert host.run("other", ask).stdout == ANSWER
    assert "Blocked by policy (tools)" in host.run("restricted", ask).stdout


def test_a_halt_reaches_an_agent_that_is_running(host, ask):
    script = f'{ask}; echo; timeout 20 bash -c "until {ask} | grep halt; do sleep 0.2; done"'
    with host.start("other", script) as agent:
        assert agent.stdout.readline().strip() == ANSWER
        host.operate("halt")
        assert "Blocked by policy (halt)" in agent.stdout.read()


def test_other_services_and_its_own_servers_work_as_before(host):
    greeted = host.run("restricted", f"head -1 </dev/tcp/127.0.0.1/{DATABASE}")
    assert greeted.stdout == "* OK ready\n"

    program = (
        "import socket; own = socket.create_server(('127.0.0.1', 0));"
        "client = socket.create_connection(own.getsockname());"
        "assert own.accept()[1] == client.getsockname()"
    )
    assert host.run("restricted", f'python3 -c "{program}"').returncode == 0
