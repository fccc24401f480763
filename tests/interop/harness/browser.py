"""Headless Chromium, driven over the DevTools protocol."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp

DEADLINE_SECONDS = 60
FLAGS = [
    "--headless",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-port=0",
]


class Page:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.socket = socket
        self.calls = 0
        self.errors: list[object] = []
        """Uncaught exceptions, and whatever the content security policy refused."""

    async def call(self, method: str, **params: object) -> Any:
        self.calls += 1
        await self.socket.send_json({"id": self.calls, "method": method, "params": params})
        while True:
            message = await self.socket.receive_json(timeout=DEADLINE_SECONDS)
            if message.get("id") == self.calls:
                if "error" in message:
                    raise RuntimeError(f"{method}: {message['error']}")
                return message["result"]
            event = message.get("params", {})
            if "exceptionDetails" in event or event.get("entry", {}).get("source") == "security":
                self.errors.append(event)

    async def open(self, url: str) -> None:
        await self.call("Page.navigate", url=url)

    async def evaluate(self, expression: str) -> Any:
        answer = await self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return answer["result"].get("value")

    async def until(self, expression: str) -> Any:
        """Waits for a truthy value. The deadline only keeps a broken test from hanging."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not (value := await self.evaluate(expression)):
            if time.monotonic() > deadline:
                shown = await self.evaluate("document.body.innerText")
                raise TimeoutError(f"never true: {expression}\n{self.errors}\n{shown}")
            await asyncio.sleep(0.05)
        return value

    async def shows(self, selector: str, text: str) -> None:
        await self.until(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".some((one) => one.checkVisibility() && one.textContent.includes({json.dumps(text)}))"
        )

    async def count(self, selector: str) -> int:
        return int(await self.evaluate(f"document.querySelectorAll({json.dumps(selector)}).length"))

    async def click(self, selector: str) -> None:
        """Uses the mouse, so a hidden or covered control does not work."""
        point = await self.until(f"""{{
            const control = document.querySelector({json.dumps(f"{selector}:not(:disabled)")});
            control?.scrollIntoView({{ block: "center" }});
            const box = control?.getBoundingClientRect();
            box?.width && {{ x: box.x + box.width / 2, y: box.y + box.height / 2 }};
        }}""")
        for kind in ("mousePressed", "mouseReleased"):
            await self.call(
                "Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point
            )

    async def choose(self, selector: str, value: str) -> None:
        await self.evaluate(f"""{{
            const select = document.querySelector({json.dumps(selector)});
            select.value = {json.dumps(value)};
            select.dispatchEvent(new Event("change", {{ bubbles: true }}));
        }}""")


@asynccontextmanager
async def browse(profile: Path) -> AsyncIterator[Page]:
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not program:
        raise RuntimeError("Chromium is needed: put `chromium` on PATH, or name it in CHROMIUM")
    command = [program, *FLAGS, f"--user-data-dir={profile}"]
    if os.geteuid() == 0:
        command.append("--no-sandbox")  # It will not start as root otherwise.

    with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            devtools = f"http://127.0.0.1:{await debugging_port(process, profile)}"
            async with aiohttp.ClientSession() as http:
                tab = await (await http.put(f"{devtools}/json/new")).json()
                async with http.ws_connect(tab["webSocketDebuggerUrl"]) as socket:
                    page = Page(socket)
                    await page.call("Runtime.enable")
                    await page.call("Log.enable")
                    yield page
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


async def debugging_port(process: subprocess.Popen[bytes], profile: Path) -> int:
    announcement = profile / "DevToolsActivePort"
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (announcement.exists() and "\n" in announcement.read_text()):
        if process.poll() is not None:
            raise RuntimeError(f"Chromium ended with status {process.returncode}")
        if time.monotonic() > deadline:
            raise TimeoutError(f"Chromium wrote no {announcement}")
        await asyncio.sleep(0.05)
    return int(announcement.read_text().splitlines()[0])
