"""The official clients sign in by base URL, and get a token for the real server."""

import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from harness.programs import run_client
from harness.proxy import serve
from mocks.authorization import Authorization
from mocks.serving import in_background, listen
from mocks.tools import Tools

CALLS = [
    {"name": "get_weather", "arguments": {"city": "Oslo"}},
    {"name": "exec", "arguments": {"command": "date"}},
]
TOKEN = "made-up-agent-token"


@pytest.fixture(params=[False, True], ids=["without-iss", "with-iss"])
def authorization(request):
    server = Authorization(names_itself=request.param)
    with in_background(listen(server.routes())) as server.url:
        yield server


@pytest.fixture
def tools(authorization):
    server = Tools(authorization)
    with in_background(server.listen()) as server.url:
        yield server


def rules_for(tools, agent):
    return f'upstream.tools = {{ url = "{tools.url}", dialect = "mcp" }}\nagent.scout = {agent}\n'


def fetch(url):
    with build_opener(ProxyHandler({})).open(url, timeout=10) as response:
        return json.load(response)


@pytest.mark.parametrize("auth", ["names", "tokens"])
@pytest.mark.parametrize("program", ["mcp_signed_in_client.py", "mcp-signed-in.js"])
def test_a_client_signs_in_and_stays_guarded(program, auth, authorization, tools, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    rules = rules_for(tools, '{ tools.deny = ["exec"], token_file = "token" }')
    with serve(f'{rules}server.auth = "{auth}"', tmp_path) as proxy:
        agent = "scout" if auth == "names" else f"scout:{TOKEN}"
        allowed, denied = run_client(program, CALLS, {"BASE_URL": proxy.base_url(agent, "tools")})

    assert (allowed["text"], denied["failed"]) == ("Sunny in Oslo", True)
    assert (tools.calls, len(authorization.tokens)) == (["get_weather"], 1)
    assert TOKEN not in authorization.heard


def test_the_well_known_urls_lead_only_where_the_agent_may_go(tools, tmp_path):
    with serve(rules_for(tools, "{ sandboxed = true }"), tmp_path) as proxy:
        origin = f"http://{proxy.listen}"
        resource = fetch(f"{origin}/.well-known/oauth-protected-resource/@scout/tools/mcp")
        assert resource["resource"] == f"{origin}/@scout/tools/mcp"

        issuer = resource["authorization_servers"][0].removeprefix(origin)
        for path, rule in [(issuer, "egress"), (issuer.replace("oauth/", "oauth/AAAA"), "route")]:
            with pytest.raises(HTTPError) as refusal:
                fetch(f"{origin}/.well-known/oauth-authorization-server{path}")
            assert refusal.value.headers["Outwarden-Rule"] == rule
