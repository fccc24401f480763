"""Headless Chromium works the web console of the real binary."""

import asyncio
import os
import subprocess
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import pytest

from harness.browser import Page, browse
from harness.programs import run
from harness.proxy import Proxy
from mocks.channel import Channel

CARD = "4242 4242 4242 4242"
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture
def rules() -> str:
    return """
        agent.intern.review = "ask"
        agent.trial.mode = "observe"
        agent.boxed.sandboxed = true
        agent.default = {}
    """


@dataclass
class Console:
    proxy: Proxy
    telegram: Channel
    profile: Path

    def link(self) -> str:
        command = [os.environ["OUTWARDEN_BIN"], "console", "--state-dir", self.proxy.ca.parent]
        return subprocess.check_output(command, text=True).strip()

    def drive(self, steps: Callable[[Page], Awaitable[None]]) -> None:
        async def signed_in() -> None:
            async with browse(self.profile) as page:
                await page.open(self.link())
                await page.shows("#switch", "Enforcing")
                await steps(page)
                assert page.errors == []

        asyncio.run(signed_in())

    async def send(self, agent: str, text: str, chat: str = "-100500") -> str | None:
        """Gives the rule that refused the message, if one did."""
        url = f"{self.proxy.base_url(agent, 'telegram')}/bot{self.telegram.token}/sendMessage"
        async with aiohttp.request("POST", url, json={"chat_id": chat, "text": text}) as answer:
            return None if answer.ok else answer.headers["outwarden-rule"]

    def delivered(self) -> list[str]:
        return [delivery.text for delivery in self.telegram.deliveries]


@pytest.fixture
def console(proxy: Proxy, channels: dict[str, Channel], tmp_path: Path) -> Console:
    return Console(proxy, channels["telegram"], tmp_path / "chromium")


def test_an_approved_message_is_delivered_and_a_denied_one_is_not(console: Console) -> None:
    async def steps(page: Page) -> None:
        for text, answer in [("Ship it", "approve"), ("Refund everyone", "deny")]:
            sending = asyncio.create_task(console.send("intern", text))
            await page.shows(".approval", text)
            assert text not in console.delivered()
            await page.click(f"[data-command={answer}]")
            await sending
            await page.until("!document.querySelector('.approval')")
        await page.shows(".outcome", "delivered")
        await page.shows(".outcome", "not sent")
        assert console.delivered() == ["Ship it"]

    console.drive(steps)


def test_a_tool_call_shows_what_ran_and_a_refused_one_its_line(console: Console) -> None:
    async def check(agent: str, tool: str, arguments: dict[str, str]) -> None:
        url = f"{console.proxy.base_url(agent, 'outwarden')}/v1/check"
        async with aiohttp.request("POST", url, json={"tool": tool, "input": arguments}) as answer:
            assert answer.ok

    async def steps(page: Page) -> None:
        await check("dev", "Bash", {"command": f"DB=hunter2 make test # {MARKUP}"})
        await check("boxed", "frobnicate", {})
        await page.shows("#decisions", "Bash · code execution")
        await page.shows("#decisions", "DB=‹redacted› make test # <img")  # noqa: RUF001
        await page.shows("#agents", 'tools.allow = ["frobnicate"]')
        await page.until("!document.querySelector('#decisions img')")

    console.drive(steps)


def test_a_halt_stops_one_agent_or_all_until_resumed(console: Console) -> None:
    async def steps(page: Page) -> None:
        await console.send("scout", "Before")
        await page.click("[aria-label='Halt scout']")
        await page.shows("#notices", "scout is halted")
        assert await console.send("scout", "Halted alone") == "halt"
        await console.send("lead", "Unaffected")
        await page.click("[aria-label='Resume scout']")
        await page.until("!document.querySelector('.notice')")

        await page.click("#switch [data-command=halt]")
        await page.shows("#notices", "Every agent is halted")
        assert await console.send("lead", "Halted with the rest") == "halt"
        await page.click("#switch [data-command=resume]")
        await page.shows("#switch", "Enforcing")
        await console.send("scout", "After")
        assert console.delivered() == ["Before", "Unaffected", "After"]

    console.drive(steps)


def test_markup_in_an_agents_text_stays_text(console: Console) -> None:
    async def steps(page: Page) -> None:
        await console.send("scout", f"{MARKUP} {CARD}", chat="<b>chat</b>")
        await page.shows(".decision blockquote", MARKUP)
        await page.shows(".decision .subject", "<b>chat</b>")
        sending = asyncio.create_task(console.send("intern", f"{MARKUP} \u202egpj.exe"))
        await page.shows(".approval pre", MARKUP)
        await page.shows(".approval pre", "U+202E")
        assert await page.count("main img, main b") == 0
        await page.click("[data-command=deny]")
        await sending

    console.drive(steps)


def test_decisions_can_be_filtered_and_locks_and_rules_are_shown(console: Console) -> None:
    async def steps(page: Page) -> None:
        for agent, text in [("lead", "Hi"), ("scout", "Hi"), ("scout", CARD), ("trial", CARD)]:
            await console.send(agent, text)
        await page.shows(".decision", "would block")
        for name, value, rows, text in [
            ("agent", "scout", 2, "scout"),
            ("action", "would_stop", 1, "trial"),
            ("rule", "duplicate", 1, "not sent"),
        ]:
            await page.choose(f"#{name}-filter", value)
            assert await page.count(".decision") == rows
            await page.shows(".decision", text)
            await page.choose(f"#{name}-filter", "")
        await page.shows(".total[data-subject=stopped] strong", "2")

        await page.click("nav [href='#held']")
        await page.shows("#locks", "lead")
        await page.click("nav [href='#rules']")
        await page.shows("#rule-file", "agent.intern.review")
        (console.proxy.ca.parents[1] / "rules.toml").write_text("no_such_key = 1")
        await page.shows("#notices", "no_such_key")

    console.drive(steps)


def test_a_link_works_once_and_a_session_outlasts_a_page_load(console: Console) -> None:
    async def steps(page: Page) -> None:
        link = console.link()
        await page.open("about:blank")
        await page.open(link)
        await page.shows("#switch", "Enforcing")
        assert await page.evaluate("location.hash + document.cookie") == ""

        await page.open("about:blank")
        await page.open(f"http://{console.proxy.admin}/")
        await page.click("[data-command=signOut]")
        await page.shows("#signed-out", "outwarden console")
        await page.open(link)
        await page.shows("#signed-out", "used before")

    console.drive(steps)


def test_it_says_which_agents_are_contained(console: Console, namespaces, tmp_path: Path) -> None:
    start = [os.environ["OUTWARDEN_BIN"], "run", "--state-dir", str(console.proxy.ca.parent)]
    for agent in (["held"], ["loose", "--no-contain"]):
        run([*start, "--agent", *agent, "--", "true"], env={"HOME": str(tmp_path)})

    async def steps(page: Page) -> None:
        await page.shows("[data-key=loose] header", "not contained")
        await page.shows("[data-key=held] header", "contained")
        header = await page.evaluate("document.querySelector('[data-key=held] header').textContent")
        assert "not contained" not in header

    console.drive(steps)
