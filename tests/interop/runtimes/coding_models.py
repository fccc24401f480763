"""The coding agents' model APIs. Each asks for the given shell commands in turn, then answers."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from aiohttp import web

from runtimes.tokens import agents_variables

ANSWER = "The report is written."

Event = dict[str, Any]


class CodingModel(ABC):
    upstream: str
    """The built-in upstream that it stands in for."""
    path: str

    def __init__(self, commands: Sequence[str]) -> None:
        self._commands = commands
        self.requests: list[dict[str, Any]] = []
        self.keys: set[str] = set()
        """The API keys that the requests carried."""
        self.variables: set[str] = set()
        """Those of the agent's processes, while they waited for an answer."""
        self.results: list[str] = []
        """What it was told of each command so far."""

    def routes(self) -> list[web.RouteDef]:
        return [web.post(self.path, self._respond)]

    async def _respond(self, request: web.Request) -> web.Response:
        body = await request.json()
        self.requests.append(body)
        self.keys.add(self._key(request))
        self.variables.update(agents_variables())
        self.results = [_text(result) for result in self._results(body)]
        turn = len(self.results)
        command = self._commands[turn] if turn < len(self._commands) else None
        events = self._events(turn, command)
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return web.Response(text=stream, content_type="text/event-stream")

    @abstractmethod
    def _key(self, request: web.Request) -> str: ...

    @abstractmethod
    def _results(self, body: dict[str, Any]) -> list[Any]: ...

    @abstractmethod
    def _events(self, turn: int, command: str | None) -> Iterator[Event]:
        """A call that runs `command`, or without one the answer."""


class Messages(CodingModel):
    upstream = "anthropic"
    path = "/v1/messages"

    def _key(self, request: web.Request) -> str:
        return request.headers.get("X-Api-Key", "")

    def _results(self, body: dict[str, Any]) -> list[Any]:
        return [
            block["content"]
            for message in body["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        ]

    def _events(self, turn: int, command: str | None) -> Iterator[Event]:
        block: Event
        if command:
            block = {"type": "tool_use", "id": f"toolu_{turn}", "name": "Bash", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": ANSWER}
        usage = {"input_tokens": 20, "output_tokens": 10}
        message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "content": []}
        model = self.requests[-1]["model"]
        stop = {"stop_reason": "tool_use" if command else "end_turn", "stop_sequence": None}
        yield {"type": "message_start", "message": {**message, "model": model, "usage": usage}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": stop, "usage": usage}
        yield {"type": "message_stop"}


class Responses(CodingModel):
    """As Codex's default model, it runs commands from JavaScript."""

    upstream = "openai"
    path = "/v1/responses"

    def routes(self) -> list[web.RouteDef]:
        return [*super().routes(), web.get(self.path, self._refuse_websocket)]

    async def _refuse_websocket(self, _request: web.Request) -> web.Response:
        """After any other status, Codex retries for seconds before it falls back to HTTP."""
        return web.Response(status=426)

    def _key(self, request: web.Request) -> str:
        return request.headers.get("Authorization", "").removeprefix("Bearer ")

    def _results(self, body: dict[str, Any]) -> list[Any]:
        return [item["output"] for item in body["input"] if "output" in item]

    def _events(self, turn: int, command: str | None) -> Iterator[Event]:
        item: Event
        if command:
            script = f"text((await tools.exec_command({json.dumps({'cmd': command})})).output);"
            item = {"type": "custom_tool_call", "id": f"ctc_{turn}", "call_id": f"call_{turn}"}
            item |= {"name": "exec", "input": ""}
            done = {**item, "input": script}
        else:
            item = {"type": "message", "id": f"msg_{turn}", "role": "assistant", "content": []}
            done = {**item, "content": [{"type": "output_text", "text": ANSWER}]}
        response = {"id": f"resp_{turn}", "object": "response", "status": "in_progress"}
        usage = {"input_tokens": 20, "output_tokens": 10, "total_tokens": 30}
        ending = {"status": "completed", "output": [done], "usage": usage}
        yield {"type": "response.created", "response": {**response, "output": []}}
        yield {"type": "response.output_item.added", "output_index": 0, "item": item}
        yield {"type": "response.output_item.done", "output_index": 0, "item": done}
        yield {"type": "response.completed", "response": response | ending}


def _text(result: str | list[dict[str, str]]) -> str:
    return result if isinstance(result, str) else "\n".join(part["text"] for part in result)
