"""The official model SDKs accept a stream from which a forbidden call was taken."""

import pytest

from harness.programs import run_client
from harness.ways import AGENT, WAYS
from mocks import models
from mocks.serving import in_background, listen

RULE = "sandbox.code_execution"
WORDS = "Let me check both."
EXEC = ["exec", {"command": 'ls -la /tmp "a b"'}]
WEATHER = ["get_weather", {"city": "Zürich", "days": 12}]

UPSTREAMS = {
    "anthropic_messages": "anthropic",
    "openai_chat": "openai",
    "openai_responses": "openai",
    "gemini": "gemini",
}

pytestmark = pytest.mark.parametrize("api", UPSTREAMS)


@pytest.fixture
def model_url():
    with in_background(listen(models.routes())) as url:
        yield url


@pytest.fixture
def rules(api, model_url, on_block):
    return f"""
        [upstream.{UPSTREAMS[api]}]
        url = "{model_url}"

        [agent.{AGENT}]
        sandboxed = true
        tools.on_block = "{on_block}"
    """


def ask(api, env):
    [answer] = run_client("model_client.py", [{"api": api}], env)
    return answer


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("on_block", ["remove"])
def test_a_notice_replaces_the_call(api, way, proxy):
    answer = ask(api, way(proxy, UPSTREAMS[api]))

    assert answer["calls"] == [WEATHER]
    assert answer["text"].startswith(WORDS)
    assert RULE in answer["text"]
    assert proxy.blocks() == {(AGENT, UPSTREAMS[api], RULE): 1}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("on_block", ["stub"])
def test_a_stub_replaces_the_call(api, way, proxy):
    answer = ask(api, way(proxy, UPSTREAMS[api]))

    (name, arguments), survivor = answer["calls"]
    assert (answer["text"], name, survivor) == (WORDS, "blocked_by_policy", WEATHER)
    assert RULE in str(arguments)


def test_without_the_proxy_the_call_arrives(api, model_url):
    assert ask(api, {"BASE_URL": model_url}) == {"text": WORDS, "calls": [EXEC, WEATHER]}
