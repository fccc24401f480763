"""Model APIs that ask for the given steps in turn, then answer."""

import asyncio
import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

from aiohttp import web

from mocks import pairing
from mocks.channel import json_reply
from runtimes.tokens import agents_variables

ANSWER = "The report is written."
TASK = "Do this task: "
PIECES = 40
"""How many a slow call's arguments come in."""

Event = dict[str, Any]
Step = dict[str, Any]
"""A tool's `name` and `input`, or a `text`, or a Responses item with its `type`."""


class ScriptedModel(ABC):
    upstream: str
    """The built-in upstream that it stands in for."""
    api: str
    path: str

    def __init__(self, steps: Mapping[str, Step], call_seconds: float) -> None:
        self._steps = steps
        self._pause = call_seconds / PIECES
        self.requests: list[dict[str, Any]] = []
        self.keys: set[str] = set()
        """The API keys that the requests carried."""
        self.variables: set[str] = set()
        """Those of the agent's processes, while they waited for an answer."""
        self.asked: list[tuple[str, float]] = []
        """Each step that it asked for, and when. One that was cut off and retried is in twice."""
        self.results: dict[str, str] = {}
        """What it was told of each step."""
        self.rejected: list[str] = []
        """Why a provider would have refused a request's history."""

    def routes(self) -> list[web.RouteDef]:
        return [web.post(self.path, self._respond)]

    async def _respond(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        self.requests.append(body)
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        self.keys.add(request.headers.get("X-Api-Key", bearer))
        self.variables.update(agents_variables())
        if problem := pairing.fault(self.api, body):
            self.rejected.append(problem)
            return web.json_response({"error": {"message": problem}}, status=400)
        names, results = list(self._steps), dict(self._results(body))
        for turn, name in enumerate(names):
            if f"call{turn}" in results:
                self.results[name] = _text(results[f"call{turn}"])

        if name := self._next(body):
            self.asked.append((name, time.time()))
            step, call_id = self._steps[name], f"call{names.index(name)}"
        else:
            step, call_id = _ending(body), f"end{len(self.requests)}"
        if not body.get("stream"):
            return json_reply(self._whole(step, call_id))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in self._events(step, call_id):
            kind = f"event: {event['type']}\n" if "type" in event else ""
            await response.write(f"{kind}data: {json.dumps(event)}\n\n".encode())
            await asyncio.sleep(self._pause if name else 0)
        if isinstance(self, ChatCompletions):
            await response.write(b"data: [DONE]\n\n")
        return response

    def _next(self, body: dict[str, Any]) -> str:
        """The step that the latest task names, once. With no tasks, the first without a result."""
        if tasks := re.findall(rf"{TASK}(\w+)", json.dumps(body)):
            return "" if tasks[-1] in dict(self.asked) else str(tasks[-1])
        # A request with no tools asks for a title or the like.
        offers_tools = '"tools": [{' in json.dumps(body)
        return next((it for it in self._steps if offers_tools and it not in self.results), "")

    def _pieces(self, arguments: str) -> list[str]:
        size = max(1, len(arguments) // PIECES) if self._pause else len(arguments)
        return [arguments[start : start + size] for start in range(0, len(arguments), size)]

    @abstractmethod
    def _results(self, body: dict[str, Any]) -> list[tuple[str, Any]]:
        """With their calls' ids."""

    @abstractmethod
    def _whole(self, step: Step, call_id: str) -> Event: ...

    @abstractmethod
    def _events(self, step: Step, call_id: str) -> Iterator[Event]: ...


class Messages(ScriptedModel):
    upstream = "anthropic"
    api = "messages"
    path = "/v1/messages"

    def _results(self, body: dict[str, Any]) -> list[tuple[str, Any]]:
        return [
            (block["tool_use_id"], block["content"])
            for message in body["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        ]

    def _whole(self, step: Step, call_id: str) -> Event:
        block = {"type": "text"} if "text" in step else {"type": "tool_use", "id": call_id}
        return {
            "id": f"msg_{call_id}",
            "type": "message",
            "role": "assistant",
            "model": self.requests[-1]["model"],
            "content": [block | step],
            "stop_reason": "end_turn" if "text" in step else "tool_use",
            "usage": {"input_tokens": 20, "output_tokens": 10},
        }

    def _events(self, step: Step, call_id: str) -> Iterator[Event]:
        message = self._whole(step, call_id)
        [block] = message["content"]
        if "text" in step:
            block, deltas = block | {"text": ""}, [{"type": "text_delta", "text": step["text"]}]
        else:
            block, pieces = block | {"input": {}}, self._pieces(json.dumps(step["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
        yield {"type": "message_stop"}


class Responses(ScriptedModel):
    upstream = "openai"
    api = "responses"
    path = "/v1/responses"

    def routes(self) -> list[web.RouteDef]:
        return [*super().routes(), web.get(self.path, self._refuse_websocket)]

    async def _refuse_websocket(self, _request: web.Request) -> web.Response:
        """After any other status, Codex retries for seconds before it falls back to HTTP."""
        return web.Response(status=426)

    def _results(self, body: dict[str, Any]) -> list[tuple[str, Any]]:
        items = body["input"] if isinstance(body["input"], list) else []
        return [(item["call_id"], item["output"]) for item in items if "output" in item]

    def _whole(self, step: Step, call_id: str) -> Event:
        item: Event
        if "text" in step:
            content = [{"type": "output_text", "annotations": [], **step}]
            item = {"type": "message", "id": f"msg_{call_id}", "role": "assistant"}
            item |= {"content": content}
        elif "type" in step:
            item = {"id": f"item_{call_id}", "call_id": call_id, **step}
        elif isinstance(step["input"], str):
            item = {"type": "custom_tool_call", "id": f"ctc_{call_id}", "call_id": call_id, **step}
        else:
            item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id}
            item |= {"name": step["name"], "arguments": json.dumps(step["input"])}
        return {
            "id": f"resp_{call_id}",
            "object": "response",
            "status": "completed",
            "output": [item | {"status": "completed"}],
            "usage": {"input_tokens": 20, "output_tokens": 10, "total_tokens": 30},
        }

    def _events(self, step: Step, call_id: str) -> Iterator[Event]:
        response = self._whole(step, call_id)
        [item] = response["output"]
        opening = response | {"status": "in_progress", "output": []}
        empty = {"arguments": "", "input": "", "content": [], "status": "in_progress"}
        added = {key: empty.get(key, value) for key, value in item.items()}
        yield {"type": "response.created", "response": opening}
        yield {"type": "response.output_item.added", "output_index": 0, "item": added}
        if item["type"] == "function_call":
            delta = {"type": "response.function_call_arguments.delta", "item_id": item["id"]}
            for piece in self._pieces(item["arguments"]):
                yield delta | {"output_index": 0, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        yield {"type": "response.completed", "response": response}


class ChatCompletions(ScriptedModel):
    upstream = "openai"
    api = "chat"
    path = "/v1/chat/completions"

    def _results(self, body: dict[str, Any]) -> list[tuple[str, Any]]:
        results = [message for message in body["messages"] if message["role"] == "tool"]
        return [(result["tool_call_id"], result["content"]) for result in results]

    def _whole(self, step: Step, call_id: str) -> Event:
        message: Event = {"role": "assistant", "content": step.get("text")}
        if "name" in step:
            function = {"name": step["name"], "arguments": json.dumps(step["input"])}
            message["tool_calls"] = [{"id": call_id, "type": "function", "function": function}]
        reason = "stop" if "text" in step else "tool_calls"
        return {
            "id": f"chatcmpl-{call_id}",
            "object": "chat.completion",
            "created": 1,
            "model": "m1",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 20, "completion_tokens": 10, "total_tokens": 30},
        }

    def _events(self, step: Step, call_id: str) -> Iterator[Event]:
        whole = self._whole(step, call_id)
        [choice] = whole["choices"]

        def chunk(delta: Event, reason: str | None = None) -> Event:
            choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
            return whole | {"object": "chat.completion.chunk", "choices": choices, "usage": None}

        yield chunk({"role": "assistant", "content": step.get("text")})
        for call in choice["message"].get("tool_calls", []):
            opening = call | {"index": 0, "function": {"name": step["name"], "arguments": ""}}
            yield chunk({"tool_calls": [opening]})
            for piece in self._pieces(call["function"]["arguments"]):
                yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})
        yield chunk({}, choice["finish_reason"])


def _ending(body: dict[str, Any]) -> Step:
    """smolagents takes an answer only as a call, or as code."""
    if '"name": "final_answer"' in json.dumps(body.get("tools")):
        return {"name": "final_answer", "input": {"answer": ANSWER}}
    if "</code>" in body.get("stop", []):
        return {"text": f"<code>final_answer({ANSWER!r})"}
    return {"text": ANSWER}


def _text(result: str | list[dict[str, Any]]) -> str:
    if isinstance(result, str):
        return result
    return "\n".join(part.get("text") or json.dumps(part) for part in result)
