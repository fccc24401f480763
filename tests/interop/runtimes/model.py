"""A Chat Completions model that answers from a script."""

import asyncio
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from mocks.channel import json_reply

HOST = "llm.example.test"
KEY = "sk-made-up-0123456789abcdefghijklmnopqrstuv"

Piece = str | Callable[[], object]
"""Text to stream, or something to do at that point of the answer."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Mapping[str, object]


class Model:
    def __init__(self) -> None:
        self.script: deque[list[Piece | Call]] = deque()
        self.requests: list[dict[str, Any]] = []
        """Those that offered tools. The others ask for titles and recaps."""
        self.keys: set[str] = set()
        """The API keys that the requests carried."""

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/chat/completions", self._complete)]

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        self.keys.add(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if not body.get("tools"):
            return await self._answer_aside(request, streamed=body.get("stream", False))
        self.requests.append(body)
        answer = self.script.popleft() if self.script else ["The script has no answer for this."]
        return await self._stream(request, answer)

    async def _answer_aside(self, request: web.Request, *, streamed: bool) -> web.StreamResponse:
        if streamed:
            return await self._stream(request, ["A chat"])
        message = {"role": "assistant", "content": "A chat"}
        return json_reply(_envelope("chat.completion", message=message, finish_reason="stop"))

    async def _stream(
        self, request: web.Request, answer: Iterable[Piece | Call]
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(_event({"role": "assistant"}))
        finish_reason = "stop"
        for piece in answer:
            if isinstance(piece, str):
                await response.write(_event({"content": piece}))
            elif isinstance(piece, Call):
                finish_reason = "tool_calls"
                for delta in _deltas(piece, f"call{len(self.requests)}"):
                    await response.write(_event({"tool_calls": [{"index": 0, **delta}]}))
            else:
                await asyncio.to_thread(piece)
        await response.write(_event({}, finish_reason) + b"data: [DONE]\n\n")
        return response


def _deltas(call: Call, call_id: str) -> Iterator[dict[str, object]]:
    yield {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": ""}}
    arguments = json.dumps(call.arguments)
    for start in range(0, len(arguments), 16):
        yield {"function": {"arguments": arguments[start : start + 16]}}


def _envelope(kind: str, **choice: object) -> dict[str, object]:
    choices = [{"index": 0, **choice}]
    return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": "m1", "choices": choices}


def _event(delta: object, finish_reason: str | None = None) -> bytes:
    chunk = _envelope("chat.completion.chunk", delta=delta, finish_reason=finish_reason)
    return f"data: {json.dumps(chunk)}\n\n".encode()
