"""One answer as each model API streams it, and the frames that carry its events."""

import json
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mocks.pairing import Json, signature

MODEL = "sample-model"


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json
    by_program: bool = False
    """A program that the provider runs has made it, and waits for its result."""

    def pieces(self) -> list[str]:
        text = json.dumps(self.arguments)
        return [text[start : start + 4] for start in range(0, len(text), 4)]


@dataclass(frozen=True)
class Thought:
    """Signed reasoning."""


@dataclass(frozen=True)
class Lookup:
    """A call that OpenAI runs itself, of a kind that no list has, and its output."""


Part = str | Call | Thought | Lookup
Answer = Sequence[Part]


def calls(answer: Answer) -> list[Call]:
    return [part for part in answer if isinstance(part, Call)]


def messages(answer: Answer, answer_id: str) -> Iterator[Json]:
    usage = {"input_tokens": 20, "output_tokens": 1}
    message = {"id": answer_id, "type": "message", "role": "assistant", "model": MODEL}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    blocks: list[Json] = []

    def stream(start: Json, deltas: list[Json], **whole: object) -> Iterator[Json]:
        index = {"index": len(blocks)}
        yield {"type": "content_block_start", **index, "content_block": start}
        yield from ({"type": "content_block_delta", **index, "delta": it} for it in deltas)
        yield {"type": "content_block_stop", **index}
        blocks.append(start | whole)

    for part in answer:
        if isinstance(part, str):
            text = {"type": "text_delta", "text": part}
            yield from stream({"type": "text", "text": ""}, [text], text=part)
        elif isinstance(part, Thought):
            signed = {"type": "signature_delta", "signature": signature(blocks)}
            yield from stream({"type": "thinking", "thinking": "", "signature": ""}, [signed])
        elif isinstance(part, Call):
            call: Json = {"type": "tool_use", "id": f"toolu_{part.name}", "name": part.name}
            if part.by_program:
                program = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "code_execution"}
                yield from stream({**program, "input": {}}, [])
                call["caller"] = {"type": "code_execution_20260120", "tool_id": "srvtoolu_1"}
            deltas = [{"type": "input_json_delta", "partial_json": it} for it in part.pieces()]
            yield from stream({**call, "input": {}}, deltas, input=part.arguments)
    stop = {"stop_reason": "tool_use" if calls(answer) else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


def chat(answer: Answer, answer_id: str) -> Iterator[Json]:
    deltas: list[Json] = [{"content": part} for part in answer if isinstance(part, str)]
    for index, call in enumerate(calls(answer)):
        start = {"id": f"call_{call.name}", "type": "function"}
        entries: list[Json] = [{**start, "function": {"name": call.name, "arguments": ""}}]
        entries += [{"function": {"arguments": piece}} for piece in call.pieces()]
        deltas += [{"tool_calls": [{"index": index, **entry}]} for entry in entries]
    deltas[0]["role"] = "assistant"
    envelope = {"id": answer_id, "object": "chat.completion.chunk", "created": 1, "model": MODEL}
    for delta in [*deltas, {}]:
        reason = None if delta else "tool_calls" if calls(answer) else "stop"
        yield {**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def response_items(answer: Answer, answer_id: str) -> Iterator[Json]:
    for place, part in enumerate(answer):
        key = f"{answer_id}_{place}"
        if isinstance(part, str):
            content = [{"type": "output_text", "text": part, "annotations": []}]
            yield {"type": "message", "id": f"msg_{key}", "role": "assistant", "content": content}
        elif isinstance(part, Thought):
            yield {"type": "reasoning", "id": f"rs_{key}", "summary": [], "encrypted_content": key}
        elif isinstance(part, Lookup):
            yield {"type": "almanac_call", "id": f"al_{key}", "call_id": key}
            yield {"type": "almanac_call_output", "id": f"alo_{key}", "call_id": key, "output": "1"}
        else:
            call = {"call_id": f"call_{key}", "name": part.name}
            arguments = json.dumps(part.arguments)
            yield {"type": "function_call", "id": f"fc_{key}", **call, "arguments": arguments}


def responses(answer: Answer, answer_id: str) -> Iterator[Json]:
    response = {"id": answer_id, "object": "response", "created_at": 1, "model": MODEL}
    output = list(response_items(answer, answer_id))
    events: list[Json] = [{"type": "created", "response": {**response, "output": []}}]
    for index, item in enumerate(output):
        place = {"output_index": index}
        arguments = item.get("arguments", "")
        started = {**item, "arguments": ""} if arguments else item
        events.append({"type": "output_item.added", **place, "item": started})
        for start in range(0, len(arguments), 4):
            delta = {"item_id": item["id"], "delta": arguments[start : start + 4]}
            events.append({"type": "function_call_arguments.delta", **place, **delta})
        events.append({"type": "output_item.done", **place, "item": item})
    events.append({"type": "completed", "response": {**response, "output": output}})
    for number, event in enumerate(events):
        yield {**event, "type": f"response.{event['type']}", "sequence_number": number}


def gemini(answer: Answer, answer_id: str) -> Iterator[Json]:
    parts: list[Json] = [{"text": part} for part in answer if isinstance(part, str)]
    for place, call in enumerate(calls(answer)):
        signed = {} if place else {"thoughtSignature": "c2lnbmVk"}
        parts.append({"functionCall": {"name": call.name, "args": call.arguments}, **signed})
    for part in parts:
        end = {"finishReason": "STOP"} if part is parts[-1] else {}
        candidate = {"content": {"role": "model", "parts": [part]}, **end}
        yield {"candidates": [candidate], "responseId": answer_id}


def steps(answer: Answer, answer_id: str) -> Iterator[Json]:
    for part in answer:
        if isinstance(part, str):
            yield {"type": "model_output", "content": [{"type": "text", "text": part}]}
        elif isinstance(part, Thought):
            yield {"type": "thought", "signature": "c2lnbmVk"}
        elif isinstance(part, Call):
            call = {"id": f"{answer_id}_{part.name}", "name": part.name}
            yield {"type": "function_call", **call, "arguments": part.arguments}


def interaction(answer: Answer, answer_id: str) -> Json:
    status = "requires_action" if calls(answer) else "completed"
    return {"id": answer_id, "status": status, "steps": list(steps(answer, answer_id))}


def interactions(answer: Answer, answer_id: str) -> Iterator[Json]:
    created = {"id": answer_id, "status": "in_progress"}
    yield {"event_type": "interaction.created", "interaction": created}
    for index, step in enumerate(steps(answer, answer_id)):
        deltas = step.pop("content", [])
        if "arguments" in step:
            pieces = Call("", step["arguments"]).pieces()
            deltas = [{"type": "arguments_delta", "arguments": piece} for piece in pieces]
            step["arguments"] = {}
        yield {"event_type": "step.start", "index": index, "step": step}
        yield from ({"event_type": "step.delta", "index": index, "delta": it} for it in deltas)
        yield {"event_type": "step.stop", "index": index}
    yield {"event_type": "interaction.completed", "interaction": interaction(answer, answer_id)}


def converse(answer: Answer, _answer_id: str) -> Iterator[Json]:
    yield {"messageStart": {"role": "assistant"}}
    for index, part in enumerate(part for part in answer if isinstance(part, str | Call)):
        place = {"contentBlockIndex": index}
        deltas: list[Json] = [{"text": part}]
        if isinstance(part, Call):
            start = {"toolUse": {"toolUseId": f"tooluse_{part.name}", "name": part.name}}
            yield {"contentBlockStart": {**place, "start": start}}
            deltas = [{"toolUse": {"input": piece}} for piece in part.pieces()]
        yield from ({"contentBlockDelta": {**place, "delta": delta}} for delta in deltas)
        yield {"contentBlockStop": place}
    yield {"messageStop": {"stopReason": "tool_use" if calls(answer) else "end_turn"}}


def ollama(answer: Answer, _answer_id: str) -> Iterator[Json]:
    said: list[Json] = [{"content": part} for part in answer if isinstance(part, str)]
    for call in calls(answer):
        said.append(
            {"tool_calls": [{"function": {"name": call.name, "arguments": call.arguments}}]}
        )
    for message in [*said, {}]:
        line = {"role": "assistant", "content": "", **message}
        yield {"model": MODEL, "message": line, "done": not message}


def sse_frame(event: Json) -> bytes:
    name = event.get("type") or event.get("event_type")
    return ((f"event: {name}\n" if name else "") + f"data: {json.dumps(event)}\n\n").encode()


def line_frame(event: Json) -> bytes:
    return f"{json.dumps(event)}\n".encode()


def aws_frame(event: Json) -> bytes:
    [(kind, members)] = event.items()
    payload = json.dumps(members).encode()
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in ((b":event-type", kind.encode()), (b":message-type", b"event"))
    )
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
