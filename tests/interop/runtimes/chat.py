"""One person's Telegram chat with a bot that polls."""

import asyncio
import html
import re
import time
from typing import Any

from aiohttp import web

from mocks.channel import json_reply, read_fields

TOKEN = "123456:made-up-bot-token"
PERSON = 42
BOT = {"id": 123456, "is_bot": True, "first_name": "Scout", "username": "scout_bot"}
CHAT = {"id": PERSON, "type": "private", "first_name": "Ann"}


class Chat:
    """Accepts whatever the bot sends, so a change can only be the proxy's."""

    def __init__(self) -> None:
        self.polled = False
        self.tokens: set[str] = set()
        """The bot tokens that the requests carried."""
        self.shown: dict[int, str] = {}
        """The bot's messages as the person sees them now, by id."""
        self.writes: list[tuple[str, str]] = []
        """The method and text of each send, edit and draft, even if it is gone by now."""
        self._updates: list[dict[str, Any]] = []
        self._last_id = 0

    def routes(self) -> list[web.RouteDef]:
        return [web.route("*", "/bot{token}/{method}", self._call)]

    def say(self, text: str) -> None:
        person = {"id": PERSON, "is_bot": False, "first_name": "Ann"}
        message = _message(self._new_id(), text, person)
        self._updates.append({"update_id": len(self._updates) + 1, "message": message})

    def shows(self, words: str) -> bool:
        return any(words in text for text in self.shown.copy().values())

    def _new_id(self) -> int:
        self._last_id += 1
        return self._last_id

    async def _call(self, request: web.Request) -> web.Response:
        self.tokens.add(request.match_info["token"])
        result = await self._result(request.match_info["method"], await read_fields(request))
        return json_reply({"ok": True, "result": result})

    async def _result(self, method: str, fields: dict[str, Any]) -> object:
        if "text" in fields:
            self.writes.append((method, _rendered(fields)))
        match method:
            case "getMe":
                return BOT
            case "getChat":
                return CHAT
            case "getWebhookInfo":
                return {"url": "", "has_custom_certificate": False, "pending_update_count": 0}
            case "getUpdates":
                return await self._poll(int(fields.get("offset", 0)), int(fields.get("timeout", 0)))
            case "sendMessage" | "editMessageText":
                message_id = int(fields.get("message_id") or self._new_id())
                self.shown[message_id] = _rendered(fields)
                return _message(message_id, _rendered(fields), BOT)
            case "deleteMessage":
                self.shown.pop(int(fields["message_id"]), None)
        return True

    async def _poll(self, offset: int, seconds: int) -> list[dict[str, Any]]:
        self.polled = True
        # A short poll is allowed, and lets the runtime stop sooner.
        deadline = time.monotonic() + min(seconds, 2)
        while True:
            fresh = [update for update in self._updates if update["update_id"] >= offset]
            if fresh or time.monotonic() >= deadline:
                return fresh
            await asyncio.sleep(0.05)


def _message(message_id: int, text: str, sender: object) -> dict[str, Any]:
    now = int(time.time())
    return {"message_id": message_id, "date": now, "chat": CHAT, "from": sender, "text": text}


def _rendered(fields: dict[str, Any]) -> str:
    # Telegram trims a message, and Hermes starts the text after a tool call with blank lines.
    text: str = fields["text"].strip()
    match fields.get("parse_mode"):
        case "HTML":
            return html.unescape(re.sub(r"<[^>]+>", "", text))
        case "MarkdownV2":
            return re.sub(r"\\(.)", r"\1", text)
    return text
