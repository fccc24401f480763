"""The official model SDKs, against providers that refuse a faulty history."""

import pytest

from harness.programs import run_client
from harness.ways import AGENT, by_base_url, by_interception
from mocks.answers import Call, Lookup, Thought
from mocks.models import CLOSING, Models
from mocks.serving import in_background, listen

WORDS = "Let me check both."
EXEC = Call("exec", {"command": 'ls -la /tmp "a b"'})
WEATHER = Call("get_weather", {"city": "Zürich", "days": 12})
BOTH = [Thought(), WORDS, Lookup(), Thought(), EXEC, Thought(), WEATHER]
IDLE_LIMIT = 3

UPSTREAMS = {
    "messages": "anthropic",
    "chat": "openai",
    "responses": "openai",
    "gemini": "gemini",
    "interactions": "gemini",
    "converse": "bedrock",
    "ollama": "ollama",
}
STORING = ["responses stored", "interactions whole", "interactions replayed"]
every_api = pytest.mark.parametrize("client", UPSTREAMS)
every_client = pytest.mark.parametrize("client", [*UPSTREAMS, *STORING])


@pytest.fixture
def models():
    mock = Models()
    with in_background(listen(mock.routes())) as url:
        mock.url = url
        yield mock


@pytest.fixture
def settings():
    return 'tools.allow = ["get_weather"]'


@pytest.fixture
def upstream(client):
    return UPSTREAMS[client.split()[0]]


@pytest.fixture
def rules(upstream, models, settings):
    return f"""
        [upstream.{upstream}]
        url = "{models.url}"

        [agent.{AGENT}]
        sandboxed = true
        {settings}
    """


@pytest.fixture
def play(client, upstream, models, proxy):
    """Gives what the SDK made of `answer`. The provider must accept the turn that follows."""

    def play(answer, route=by_base_url, **options):
        models.answer = answer
        request = dict(zip(("api", "way"), client.split(), strict=False), **options)
        first, second = run_client("model_client.py", [request], route(proxy, upstream))
        assert second == {"text": CLOSING, "calls": []}
        return first

    return play


def shown(*calls):
    return [[call.name, call.arguments] for call in calls]


@every_client
def test_without_the_proxy_both_calls_arrive(play, models):
    answer = play(BOTH, lambda *_: {"BASE_URL": models.url})
    assert answer == {"text": WORDS, "calls": shown(EXEC, WEATHER)}


@every_client
def test_a_notice_replaces_one_of_two_calls(play, proxy, upstream):
    answer = play(BOTH)

    assert answer["calls"] == shown(WEATHER)
    assert answer["text"].startswith(f"{WORDS}\n\nBlocked by policy")
    assert [(*key[:2], count) for key, count in proxy.blocks().items()] == [(AGENT, upstream, 1)]


@every_client
def test_a_notice_replaces_the_only_call(play):
    answer = play([Thought(), EXEC])

    assert answer["calls"] == []
    assert "Blocked by policy" in answer["text"]


@every_client
@pytest.mark.parametrize("settings", ['tools = { allow = ["get_weather"], on_block = "stub" }'])
def test_a_stub_replaces_the_call(play):
    answer = play(BOTH)

    (name, arguments), survivor = answer["calls"]
    assert (answer["text"], name, [survivor]) == (WORDS, "blocked_by_policy", shown(WEATHER))
    assert "Blocked by policy" in arguments["reason"]


@pytest.mark.parametrize("client", ["messages", "chat", "responses", "gemini", "interactions"])
def test_a_call_is_removed_by_interception_too(play):
    assert play(BOTH, by_interception)["calls"] == shown(WEATHER)


@pytest.mark.parametrize("client", ["messages"])
def test_a_call_that_a_paused_program_waits_for_becomes_a_stub(play):
    answer = play([Call(EXEC.name, EXEC.arguments, by_program=True)])
    assert [name for name, _ in answer["calls"]] == ["blocked_by_policy"]


@pytest.mark.parametrize(
    ("client", "tool"),
    [
        ("messages", {"type": "web_search_20260318", "name": "web_search"}),
        ("responses", {"type": "programmatic_tool_calling"}),
        ("interactions", {"type": "google_search"}),
    ],
)
def test_an_agent_goes_on_without_the_providers_tool(play, models, tool):
    assert play([WORDS], tools=[tool]) == {"text": WORDS, "calls": []}
    assert [request.get("tools") for request in models.requests] == [None, None]


@pytest.mark.parametrize("client", [api for api in UPSTREAMS if api not in ("gemini", "ollama")])
def test_a_call_that_streams_for_longer_than_the_idle_limit_arrives_unchanged(play, models):
    """No words come first, so a keep-alive may be the first event that the SDK sees."""
    models.seconds = 2 * IDLE_LIMIT
    assert play([WEATHER], idle_limit=IDLE_LIMIT) == {"text": "", "calls": shown(WEATHER)}


@pytest.mark.parametrize("client", ["gemini", "ollama"])
def test_whole_calls_that_come_for_longer_than_the_idle_limit_arrive_unchanged(play, models):
    models.seconds = 2 * IDLE_LIMIT
    calls = [Call(WEATHER.name, {"days": days}) for days in range(12)]
    assert play(calls, idle_limit=IDLE_LIMIT) == {"text": "", "calls": shown(*calls)}


@every_api
@pytest.mark.parametrize(
    "settings", [f'tools.ask = ["get_weather"]\nask_timeout = "{IDLE_LIMIT + 2}s"']
)
def test_an_sdk_waits_for_the_operator_for_longer_than_its_idle_limit(play):
    answer = play([WORDS, WEATHER], idle_limit=IDLE_LIMIT)
    assert answer["text"].startswith(f"{WORDS}\n\nBlocked by policy")
