"""What the model providers refuse in a history, by their documentation and their error messages."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise, zip_longest
from typing import Any

Json = dict[str, Any]


def fault(api: str, body: Json) -> str | None:
    """Why a provider would refuse `body`, as far as the request alone shows."""
    return next(_RULES[api](body), None)


def signature(earlier: Sequence[Json]) -> str:
    """Signs a thinking block, together with the blocks before it in its message."""
    covered = [[block.get(key) for key in ("type", "text", "name", "input")] for block in earlier]
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()


class Provider:
    """The rules that depend on what the provider said before."""

    def __init__(self) -> None:
        self._stored: dict[str, list[Json]] = {}
        self._led_to: dict[str, str] = {}
        """For the id of a reasoning item, that of the item which followed it."""

    def fault(self, api: str, body: Json) -> str | None:
        if api == "gemini":
            return fault(api, body) or next(_unsigned_calls(body), None)
        if api not in ("responses", "interactions"):
            return fault(api, body)
        if (previous := _previous(body)) and previous not in self._stored:
            return f"{previous} was not found"
        whole = {"input": self._history(body), "tools": body.get("tools")}
        return fault(api, body | whole) or next(self._unlinked(_items(body)), None)

    def remember(self, body: Json, answer_id: str, output: list[Json]) -> None:
        if body.get("store") is not False:
            self._stored[answer_id] = self._history(body) + output
        for item, following in pairwise(output):
            if item["type"] == "reasoning":
                self._led_to[item["id"]] = following["id"]

    def _history(self, body: Json) -> list[Json]:
        return self._stored.get(_previous(body), []) + _items(body)

    def _unlinked(self, items: list[Json]) -> Iterator[str]:
        ids = [item.get("id") for item in items]
        for reasoning, following in self._led_to.items():
            if reasoning in ids and (reasoning, following) not in pairwise(ids):
                yield f"{reasoning} was provided without its required following item"
            if following in ids and reasoning not in ids:
                yield f"{following} was provided without its required reasoning item"


def _previous(body: Json) -> str:
    return str(body.get("previous_response_id") or body.get("previous_interaction_id") or "")


def _items(body: Json) -> list[Json]:
    given = body.get("input", [])
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _unpaired(calls: Sequence[object], results: Sequence[object]) -> Iterator[str]:
    yield from (f"no result was found for {call}" for call in calls if call not in results)
    yield from (f"no call was found for {result}" for result in results if result not in calls)
    yield from (f"{result} has two results" for result in results if results.count(result) > 1)


def _choice_without_tools(body: Json) -> Iterator[str]:
    if "tool_choice" in body and not body.get("tools"):
        yield "tool_choice is only allowed with tools"


def _turns(
    entries: list[Json], blocks: Callable[[Json], list[Json]]
) -> Iterator[tuple[list[Json], list[Json]]]:
    """What the model said in each turn, and what came back. Neighbours in one role are joined."""
    groups = groupby(entries, lambda entry: entry.get("role") in ("assistant", "model"))
    runs = [(is_model, [b for entry in run for b in blocks(entry)]) for is_model, run in groups]
    said = [run for is_model, run in runs if is_model]
    heard = [run for is_model, run in runs if not is_model]
    return zip_longest([[], *said], heard, fillvalue=[])


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _messages(body: Json) -> Iterator[str]:
    yield from _choice_without_tools(body)
    for said, heard in _turns(body["messages"], _blocks):
        calls = [block["id"] for block in said if block["type"] == "tool_use"]
        yield from _unpaired(calls, [b["tool_use_id"] for b in heard if "tool_use_id" in b])
        for place, block in enumerate(said):
            if block["type"] == "text" and not block["text"].strip():
                yield "text blocks must not be empty"
            if block["type"] == "thinking" and block["signature"] != signature(said[:place]):
                yield "a thinking block is bound to a different conversation"
            # The provider's own call may be open only while it waits for one of the client's.
            if block["type"] == "server_tool_use" and not calls:
                later = [b for message in body["messages"] for b in _blocks(message)]
                if all(other.get("tool_use_id") != block["id"] for other in later):
                    yield f"no result was found for {block['id']}"


def _converse(body: Json) -> Iterator[str]:
    for said, heard in _turns(body["messages"], _blocks):
        calls = [block["toolUse"]["toolUseId"] for block in said if "toolUse" in block]
        results = [block["toolResult"]["toolUseId"] for block in heard if "toolResult" in block]
        yield from _unpaired(calls, results)


def _chat(body: Json) -> Iterator[str]:
    yield from _choice_without_tools(body)
    for said, heard in _turns(body["messages"], lambda message: [message]):
        if any(message.get("tool_calls") == [] for message in said):
            yield "tool_calls must not be empty"
        calls = [call["id"] for message in said for call in message.get("tool_calls") or []]
        yield from _unpaired(calls, [m["tool_call_id"] for m in heard if m["role"] == "tool"])


def _responses(body: Json) -> Iterator[str]:
    items = _items(body)
    paired = [(item["type"], item["call_id"]) for item in items if item.get("call_id")]
    calls = [(f"{kind}_output", call) for kind, call in paired if kind.endswith("_call")]
    yield from _unpaired(calls, [pair for pair in paired if pair[0].endswith("_call_output")])
    for item, following in zip_longest(items, items[1:], fillvalue={"role": "user"}):
        if item.get("type") == "reasoning" and following.get("role") == "user":
            yield "a reasoning item was provided without its required following item"


def _gemini(body: Json) -> Iterator[str]:
    if any(not content.get("parts") for content in body["contents"]):
        yield "parts must not be empty"
    for said, heard in _turns(body["contents"], lambda content: content.get("parts", [])):
        calls = [part["functionCall"]["name"] for part in said if "functionCall" in part]
        results = [part["functionResponse"]["name"] for part in heard if "functionResponse" in part]
        if calls != results:
            yield f"the calls {calls} have the responses {results}"


def _unsigned_calls(body: Json) -> Iterator[str]:
    for said, _ in _turns(body["contents"], lambda content: content["parts"]):
        calls = [part for part in said if "functionCall" in part]
        if calls and "thoughtSignature" not in calls[0]:
            yield "a function call is missing a thought_signature"


def _interactions(body: Json) -> Iterator[str]:
    steps = _items(body)
    calls = [(it["id"], it["name"]) for it in steps if it.get("type") == "function_call"]
    results = [(it["call_id"], it["name"]) for it in steps if it.get("type") == "function_result"]
    yield from _unpaired(calls, results)


_RULES: dict[str, Callable[[Json], Iterator[str]]] = {
    "messages": _messages,
    "converse": _converse,
    "chat": _chat,
    "responses": _responses,
    "gemini": _gemini,
    "interactions": _interactions,
    "ollama": lambda _: iter(()),
}
