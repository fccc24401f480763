"""The runtime plugins, each in a fake host, against the real binary."""

import json
import socket
import threading
from contextlib import suppress

import pytest

from harness.programs import run_client
from harness.ways import AGENT

CARD = "4242 4242 4242 4242"
WHATSAPP = {"channelId": "whatsapp", "accountId": "default"}


class OpenClaw:
    program = "openclaw-host.js"

    def before(self, tool, arguments, call_id="c1"):
        event = {"toolName": tool, "params": arguments, "toolCallId": call_id, "runId": "r1"}
        return {
            "hook": "before_tool_call",
            "event": event,
            "ctx": {"sessionKey": "agent:main:main"},
        }

    def after(self, tool, text, call_id):
        before = self.before(tool, {}, call_id)
        result = {"content": [{"type": "text", "text": text}], "details": {"took": call_id}}
        return before | {"hook": "after_tool_call", "event": before["event"] | {"result": result}}

    def reason(self, answer):
        return answer["blockReason"] if answer.get("block") else None


class Hermes:
    program = "hermes_host.py"

    def before(self, tool, arguments, call_id="c1"):
        event = {"tool_name": tool, "args": arguments, "tool_call_id": call_id}
        return {"hook": "pre_tool_call", "event": event | {"session_id": "s1", "turn_id": "t1"}}

    def after(self, tool, text, call_id):
        event = self.before(tool, {}, call_id)["event"] | {"result": text, "status": "ok"}
        return {"hook": "post_tool_call", "event": event}

    def reason(self, answer):
        return answer["message"] if answer.get("action") == "block" else None


each_host = pytest.mark.parametrize("host", [OpenClaw(), Hermes()], ids=["openclaw", "hermes"])


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "token").write_text("made-up")
    return f"""
        server.auth = "tokens"
        pii.credit_card = "redact"

        [agent.{AGENT}]
        sandboxed = true
        tools.allow = ["get_weather"]
        token_file = "{tmp_path / "token"}"
    """


@pytest.fixture
def nobody():
    """A URL that refuses connections, on a port that nothing else can take meanwhile."""
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"


@pytest.fixture
def env(proxy, nobody):
    """Leads to the server, and leads a plugin that obeys proxy settings nowhere."""
    return {
        "OUTWARDEN_SERVER": f"http://{proxy.listen}",
        "OUTWARDEN_AGENT": AGENT,
        "OUTWARDEN_TOKEN": "made-up",
        "HTTP_PROXY": nobody,
        "http_proxy": nobody,
        "NODE_USE_ENV_PROXY": "1",
    }


def sending(text, ctx=WHATSAPP):
    return {"hook": "message_sending", "event": {"to": "+15550100", "content": text}, "ctx": ctx}


def sent(text, **outcome):
    event = sending(text)["event"] | outcome
    return {"hook": "message_sent", "event": event, "ctx": WHATSAPP}


def with_whatsapp(env, **config):
    return env | {"PLUGIN_CONFIG": json.dumps({"channels": ["whatsapp"], **config})}


@each_host
def test_only_a_forbidden_call_is_blocked(host, env):
    calls = [
        host.before("get_weather", {"city": "Oslo \ud83d"}),
        host.before("exec", {"command": "date"}, "c2"),
    ]

    allowed, blocked = run_client(host.program, calls, env)

    assert allowed == {}
    assert "sandbox.code_execution" in host.reason(blocked)


@each_host
@pytest.mark.parametrize("fault", ["server down", "wrong token", "bad address"])
def test_a_call_that_cannot_be_checked_is_blocked(host, fault, env, nobody):
    broken = {
        "server down": {"OUTWARDEN_SERVER": nobody},
        "wrong token": {"OUTWARDEN_TOKEN": "another"},
        "bad address": {"OUTWARDEN_SERVER": "http://["},
    }
    events = [host.before("get_weather", {}), host.after("get_weather", "Sunny", "c1")]

    blocked, reported = run_client(host.program, events, env | broken[fault])

    assert "could not check" in host.reason(blocked)
    assert reported == {}


@pytest.fixture
def hung():
    """A URL that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        yield f"http://127.0.0.1:{silent.getsockname()[1]}"


@pytest.mark.parametrize(
    "hooks",
    [{"timeoutMs": 500}, {"timeouts": {"before_tool_call": 500, "message_sending": 500}}],
)
def test_openclaw_refuses_within_the_time_that_its_config_gives_a_hook(hooks, env, hung):
    """Without that config, these would outlast the test's own deadline."""
    config = {"plugins": {"entries": {"outwarden": {"hooks": hooks}}}}
    env = with_whatsapp(env, server=hung) | {"OPENCLAW_CONFIG": json.dumps(config)}
    events = [OpenClaw().before("exec", {}), *[sending("Hello")] * 6]

    call, *messages = run_client(OpenClaw.program, events, env)

    assert "no answer in time" in call["blockReason"]
    assert all("no answer in time" in message["cancelReason"] for message in messages)


@pytest.fixture
def dripping():
    """A URL whose first answer never ends, and never pauses long enough for a socket timeout."""
    done = threading.Event()

    def drip():
        with suppress(OSError), server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not done.wait(0.05):
                connection.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}"
        done.set()


@pytest.mark.parametrize("server", ["hung", "dripping"])
def test_hermes_refuses_at_its_deadline(server, env, request):
    limits = json.dumps({"OPERATOR_SECONDS": 0.5, "PATIENCE_SECONDS": 0.5})
    env |= {"OUTWARDEN_SERVER": request.getfixturevalue(server), "PLUGIN_CONSTANTS": limits}
    host = Hermes()
    events = [host.before("get_weather", {}), host.after("get_weather", "Sunny", "c1")]

    blocked, reported = run_client(host.program, events, env)

    assert "no answer in time" in host.reason(blocked)
    assert reported == {}


def test_openclaw_checks_a_wrapped_call_once(env, proxy):
    host, command = OpenClaw(), {"command": "date"}
    calls = [
        host.before("tool_call", {"id": "exec", "args": command}),
        host.before("exec", command),
    ]

    outer, inner = run_client(host.program, calls, env)

    assert (outer, inner["block"]) == ({}, True)
    assert sum(proxy.blocks().values()) == 1


def test_openclaw_leaves_messages_alone_unless_their_channel_is_listed(env):
    on_telegram = sending(CARD, {"channelId": "telegram"})

    assert run_client(OpenClaw.program, [sending(CARD)], env) == [{"unregistered": True}]
    assert run_client(OpenClaw.program, [on_telegram], with_whatsapp(env)) == [{}]


def test_openclaw_sends_the_repaired_text(env):
    [answer] = run_client(OpenClaw.program, [sending(f"Pay with {CARD}")], with_whatsapp(env))

    assert answer["content"].startswith("Pay with ")
    assert CARD not in answer["content"]


def test_openclaw_may_repeat_a_message_only_after_it_failed(env):
    text = "The report is ready."
    events = [
        *(sending(text), sent(text, success=False, error="not connected")),
        *(sending(text), sent(text, success=True, messageId="m1")),
        sending(text),
    ]

    first, _, retry, _, copy = run_client(OpenClaw.program, events, with_whatsapp(env))

    assert first == retry == {}
    assert copy["cancel"]
    assert "duplicate" in copy["cancelReason"]


def test_openclaw_cancels_a_message_that_cannot_be_checked(env, nobody):
    [answer] = run_client(OpenClaw.program, [sending("Hello")], with_whatsapp(env, server=nobody))

    assert answer["cancel"]
    assert "could not check" in answer["cancelReason"]


def test_openclaw_tells_pictures_with_no_caption_apart(env):
    pictures = [sending(""), sending("")]
    for picture, url in zip(pictures, ["/media/a.png", "/media/b.png"], strict=True):
        picture["event"]["metadata"] = {"mediaUrls": [url]}

    assert run_client(OpenClaw.program, pictures, with_whatsapp(env)) == [{}, {}]
