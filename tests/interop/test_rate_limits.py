"""Unmodified chat SDKs take the proxy's 429 for their channel's own."""

import time
from contextlib import ExitStack

import pytest
from aiohttp import ClientSession, web

from harness.proxy import serve
from harness.sdks import SDKS, each
from harness.ways import AGENT, by_base_url
from mocks.channel import json_reply
from mocks.serving import in_background, listen

RETRYING = {"discord.py", "discord.js", "slack-web-api-7", "slack-web-api-8"}
# How the others report a rate limit, as opposed to any other error.
REPORTS = {
    "python-telegram-bot": "Flood control exceeded. Retry in ",
    "aiogram": "Flood control exceeded on method",
    "grammy": "429: Too Many Requests: retry after ",
    "telegraf": "429: Too Many Requests: retry after ",
    "slack_sdk": "'error': 'ratelimited'",
    "pywa": "RateLimitHit",
    "twilio": "Too Many Requests",
}


class Limited:
    """While the first message is on its way, another agent with the same bot meets a 429."""

    def __init__(self, seconds):
        self.seconds = seconds
        self.other_agent = ""
        self.until = 0.0
        self.too_early = 0

    def around(self, route):
        async def handle(request):
            body = await request.read()
            self.too_early += time.monotonic() < self.until
            if b"Rival" in body:
                self.until = time.monotonic() + self.seconds
                reply = json_reply({}, status=429)
                reply.headers["Retry-After"] = str(self.seconds)
                return reply
            if b"First" in body:
                await self.send_as_other_agent(request, body.replace(b"First", b"Rival"))
            return await route.handler(request)

        return web.route(route.method, route.path, handle)

    async def send_as_other_agent(self, request, body):
        headers = {k: v for k, v in request.headers.items() if k.lower() != "host"}
        url = self.other_agent + request.path_qs
        async with ClientSession() as client, client.post(url, data=body, headers=headers):
            pass


@pytest.fixture
def send_two(sdk, tmp_path):
    def send(seconds):
        mock, limit = sdk.channel(), Limited(seconds)
        with ExitStack() as stack:
            routes = [limit.around(route) for route in mock.routes()]
            mock.url = stack.enter_context(in_background(listen(routes)))
            rules = f'[upstream.{mock.upstream}]\nurl = "{mock.url}"\n'
            proxy = stack.enter_context(serve(rules, tmp_path))
            limit.other_agent = proxy.base_url("other", mock.upstream)
            messages = [{"text": "First"}, {"text": "Second"}]
            _, second = sdk.send(messages, by_base_url(proxy, mock.upstream))
            assert proxy.blocks() == {(AGENT, mock.upstream, "rate_limit"): 1}
        assert limit.too_early == 0
        return second, [delivery.text for delivery in mock.deliveries]

    return send


@each(sdk for sdk in SDKS if sdk.name in RETRYING)
def test_an_sdk_that_retries_waits_as_long_as_it_is_told(send_two):
    second, shown = send_two(seconds=7)

    assert "id" in second
    assert shown == ["First", "Second"]


@each(sdk for sdk in SDKS if sdk.name not in RETRYING)
def test_any_other_reports_a_rate_limit(sdk, send_two):
    second, shown = send_two(seconds=900)

    assert REPORTS[sdk.name] in second["error"]
    assert shown == ["First"]
