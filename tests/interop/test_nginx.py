"""Real nginx plays the channel, and its connections end in every ordinary way."""

import asyncio
import resource
from collections import Counter
from contextlib import AsyncExitStack, suppress

import aiohttp
import pytest
from aiohttp import web

from harness.network import network_to
from harness.nginx import KEEPALIVE_REQUESTS, nginx_in_front_of
from harness.proxy import serve
from mocks.channel import json_reply
from mocks.serving import listen
from mocks.telegram import Telegram, receipt

SENDS = 10_000
SENDERS = 100
POLLS = 400
ROUNDS = 5
ROUND_TRIP_SECONDS = 0.04
IDLE_SECONDS = 2
# These only keep a broken run from hanging.
POLLS_DEADLINE_SECONDS = 30
SENDS_DEADLINE_SECONDS = 240


class Channel:
    """Telegram behind nginx. Its record decides what arrived."""

    def __init__(self):
        self.texts = Counter()
        self.hops = []
        # Those that were open from before the first send until after the last.
        self.open_polls = 0
        self.polls_may_end = asyncio.Event()

    def routes(self):
        return [
            web.post("/{bot}/sendMessage", self.send_message),
            web.post("/{bot}/getUpdates", self.get_updates),
        ]

    async def send_message(self, request):
        fields = await request.json()
        self.texts[fields["text"]] += 1
        self.hops.append(request.headers)
        return receipt(str(len(self.hops)), fields["chat_id"])

    async def get_updates(self, _request):
        if not self.hops and not self.polls_may_end.is_set():
            self.open_polls += 1
        await self.polls_may_end.wait()
        return json_reply({"ok": True, "result": []})

    def seen(self, header):
        """How many sends came with each value of a header that nginx added."""
        return Counter(hop[f"Nginx-{header}"] for hop in self.hops)


class Agent:
    """Tries each request once, so that only the proxy can make up for a fault."""

    def __init__(self, session, base_url):
        self.session = session
        self.base_url = base_url
        self.sends = Counter()
        self.polls = Counter()

    async def poll(self, bot):
        self.polls[await self.call(f"{bot}:made-up", "getUpdates", {"timeout": 600})] += 1

    async def send(self, numbers):
        queue = iter(numbers)

        async def sender():
            for number in queue:
                fields = {"chat_id": 1000 + number % 500, "text": text(number)}
                self.sends[await self.call(Telegram.token, "sendMessage", fields)] += 1

        await asyncio.gather(*(sender() for _ in range(SENDERS)))

    async def call(self, token, method, fields):
        async with self.session.post(f"{self.base_url}/bot{token}/{method}", json=fields) as answer:
            await answer.read()
            return answer.status


def text(number):
    return f"Report {number} is ready"


@pytest.fixture
def open_files():
    """Each poll holds two of this process's files, and two of nginx's or the proxy's."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.usefixtures("open_files")
def test_no_send_is_lost_or_doubled(tmp_path):
    asyncio.run(play(tmp_path))


async def play(folder):
    channel = Channel()
    async with AsyncExitStack() as stack:
        url = await stack.enter_async_context(listen(channel.routes()))
        nginx = stack.enter_context(
            nginx_in_front_of(url.removeprefix("http://"), folder / "nginx")
        )
        network = await stack.enter_async_context(network_to(nginx.port, ROUND_TRIP_SECONDS))
        rules = f"""
            [upstream.telegram]
            url = "https://127.0.0.1:{network.port}"
            ca_file = "{nginx.certificate}"
        """
        proxy = stack.enter_context(serve(rules, folder))
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout()
        )
        agent = Agent(await stack.enter_async_context(session), proxy.base_url("scout", "telegram"))

        # No poll ends before the last send has, so a send that waits for one never arrives.
        polls = asyncio.gather(*(agent.poll(bot) for bot in range(1, POLLS + 1)))
        with suppress(TimeoutError):
            async with asyncio.timeout(POLLS_DEADLINE_SECONDS):
                while channel.open_polls < POLLS:
                    await asyncio.sleep(0.01)
        with suppress(TimeoutError):
            async with asyncio.timeout(SENDS_DEADLINE_SECONDS):
                await send_through_faults(agent, channel, nginx, network)
        channel.polls_may_end.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(polls, POLLS_DEADLINE_SECONDS)
        judge(channel, agent, network)


async def send_through_faults(agent, channel, nginx, network):
    """Each round has a reload under load, and then an idle spell in which connections go silent."""

    async def reload_at(arrived):
        while len(channel.hops) < arrived:
            await asyncio.sleep(0.01)
        await asyncio.to_thread(nginx.reload)

    size = SENDS // ROUNDS
    for first in range(0, SENDS, size):
        numbers = range(first, first + size)
        await asyncio.gather(agent.send(numbers[:-2]), reload_at(len(channel.hops) + size // 4))
        # These leave an open connection, even if the load ended on a GOAWAY.
        for number in numbers[-2:]:
            await agent.send([number])
        if numbers.stop < SENDS:
            for port in {hop["Nginx-Peer-Port"] for hop in channel.hops[-size:]}:
                network.links[int(port)].is_blackholed = True
            await asyncio.sleep(IDLE_SECONDS)


def judge(channel, agent, network):
    observed = {
        "lost": sum(text(number) not in channel.texts for number in range(SENDS)),
        "doubled": sum(count > 1 for count in channel.texts.values()),
        "answers to sends": agent.sends,
        "answers to polls": agent.polls,
        "open polls": channel.open_polls,
    }
    print(observed)
    assert observed == {
        "lost": 0,
        "doubled": 0,
        "answers to sends": {200: SENDS},
        "answers to polls": {200: POLLS},
        "open polls": POLLS,
    }

    assert channel.seen("Protocol") == {"HTTP/2.0": SENDS}
    assert channel.seen("Requests")[str(KEEPALIVE_REQUESTS)] >= ROUNDS, "too little recycling"
    assert len(channel.seen("Worker")) >= ROUNDS, "a reload did not happen"
    assert any(link.dropped_from_client for link in network.links.values()), "no silence was met"
