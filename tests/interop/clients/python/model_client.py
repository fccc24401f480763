"""The official model SDKs, which obey HTTPS_PROXY. Each plays two turns, and answers every call.

A request is `{"api": …}`, and may have a `way` to use that API, the `tools` to offer, and an
`idle_limit` in seconds. Its result is `{"text": …, "calls": [[name, arguments], …]}` for each turn.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from contract import BASE_URL, report, requests

KEY = "made-up"
MODEL = "sample-model"
PROMPT = "List /tmp, and get the weather."
NEXT = "Go on."
RESULT = "Done."
TURNS = range(2)
OPENAI_URL = BASE_URL and f"{BASE_URL}/v1"

[REQUEST] = requests()
WAY = REQUEST.get("way")
IDLE_LIMIT = REQUEST.get("idle_limit", 30)
TOOLS = {"tools": REQUEST["tools"]} if "tools" in REQUEST else {}

Event = TypeVar("Event")


def watched(events: Iterable[Event]) -> Iterator[Event]:
    """As a runtime's watchdog, which sees only what the SDK yields."""
    last = time.monotonic()
    for event in events:
        if time.monotonic() - last > IDLE_LIMIT:
            raise TimeoutError(f"no event for {IDLE_LIMIT} s before {event}")
        yield event
        last = time.monotonic()


# Each SDK is slow to import, so only the one in use is.
def messages() -> None:
    from anthropic import Anthropic

    client = Anthropic(api_key=KEY, base_url=BASE_URL)
    history: list[Any] = [{"role": "user", "content": PROMPT}]
    for _ in TURNS:
        with client.messages.stream(model=MODEL, max_tokens=99, messages=history, **TOOLS) as it:
            list(watched(it))
            message = it.get_final_message()
        if (message.usage.input_tokens, message.usage.output_tokens) != (20, 10):
            raise RuntimeError(f"the usage has changed: {message.usage}")
        calls = [block for block in message.content if block.type == "tool_use"]
        text = "".join(block.text for block in message.content if block.type == "text")
        report(text=text, calls=[(call.name, call.input) for call in calls])
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": RESULT} for c in calls]
        history.append({"role": "assistant", "content": message.content})
        history.append({"role": "user", "content": results or NEXT})


def chat() -> None:
    from openai import OpenAI

    client = OpenAI(api_key=KEY, base_url=OPENAI_URL)
    history: list[Any] = [{"role": "user", "content": PROMPT}]
    for _ in TURNS:
        with client.chat.completions.stream(model=MODEL, messages=history) as stream:
            list(watched(stream))
            message = stream.get_final_completion().choices[0].message
        if message.role != "assistant":
            raise RuntimeError(f"the role is {message.role}")
        calls = [call for call in message.tool_calls or [] if call.type == "function"]
        named = [(call.function.name, json.loads(call.function.arguments)) for call in calls]
        report(text=message.content or "", calls=named)
        results = [{"role": "tool", "tool_call_id": call.id, "content": RESULT} for call in calls]
        history += [message.to_dict(), *(results or [{"role": "user", "content": NEXT}])]


def responses() -> None:
    from openai import OpenAI

    client = OpenAI(api_key=KEY, base_url=OPENAI_URL)
    turn: dict[str, Any] = {"input": [{"role": "user", "content": PROMPT}]}
    for _ in TURNS:
        with client.responses.stream(model=MODEL, **turn, **TOOLS) as stream:
            list(watched(stream))
            response = stream.get_final_response()
        calls = [item for item in response.output if item.type == "function_call"]
        report(text=response.output_text, calls=[(c.name, json.loads(c.arguments)) for c in calls])
        kind = "function_call_output"
        results = [{"type": kind, "call_id": call.call_id, "output": RESULT} for call in calls]
        if WAY == "stored":
            turn = {"previous_response_id": response.id, "input": results or NEXT}
        else:
            turn["input"] += [item.to_dict(warnings=False) for item in response.output]
            turn["input"] += results or [{"role": "user", "content": NEXT}]


def gemini() -> None:
    from google.genai import Client
    from google.genai.types import Part

    # No chunk leaves its chat as it is, so only its socket's timer can be kept from running out.
    options: Any = {"base_url": BASE_URL, "timeout": IDLE_LIMIT * 1000}
    with Client(api_key=KEY, http_options=options) as client:
        session = client.chats.create(model=MODEL)
        said: Any = PROMPT
        for _ in TURNS:
            chunks = list(session.send_message_stream(said))
            calls = [call for chunk in chunks for call in chunk.function_calls or []]
            text = "".join(part.text or "" for chunk in chunks for part in chunk.parts or [])
            report(text=text, calls=[(call.name, call.args) for call in calls])
            results = [Part.from_function_response(name=str(c.name), response={}) for c in calls]
            said = results or NEXT
        if len(session.get_history(curated=True)) != len(session.get_history()):
            raise RuntimeError("the chat has forgotten a turn")


def interactions() -> None:
    from google.genai import Client

    def streamed(events: Iterable[Any]) -> tuple[str, list[Any]]:
        steps: list[Any] = []
        arguments: dict[int, str] = {}
        for event in watched(events):
            if event.event_type == "step.start":
                steps.append({"content": [], **event.step.model_dump(exclude_none=True)})
            elif event.event_type == "step.delta" and event.delta.type == "text":
                steps[event.index]["content"].append({"type": "text", "text": event.delta.text})
            elif event.event_type == "step.delta":
                arguments[event.index] = arguments.get(event.index, "") + event.delta.arguments
        for index, text in arguments.items():
            steps[index]["arguments"] = json.loads(text)
        recap = event.interaction
        if [step.type for step in recap.steps] != [step["type"] for step in steps]:
            raise RuntimeError(f"the last event has other steps: {recap}")
        return recap.id, steps

    def spoken(text: str) -> dict[str, object]:
        return {"type": "user_input", "content": [{"type": "text", "text": text}]}

    with Client(api_key=KEY, http_options={"base_url": BASE_URL}) as client:
        turn: dict[str, Any] = {"input": [spoken(PROMPT)], "store": WAY != "replayed"}
        for _ in TURNS:
            answer: Any = client.interactions.create(
                model=MODEL, stream=WAY != "whole", **turn, **TOOLS
            )
            if WAY == "whole":
                answer_id, steps = answer.id, [it.model_dump() for it in answer.steps]
            else:
                answer_id, steps = streamed(answer)
            calls = [step for step in steps if step["type"] == "function_call"]
            text = "".join(part["text"] for step in steps for part in step.get("content", []))
            report(text=text, calls=[(call["name"], call["arguments"]) for call in calls])
            result = {"type": "function_result", "result": RESULT}
            results = [{**result, "call_id": call["id"], "name": call["name"]} for call in calls]
            if WAY == "replayed":
                turn["input"] += [*steps, *(results or [spoken(NEXT)])]
            else:
                turn = {"previous_interaction_id": answer_id, "input": results or NEXT}


def converse() -> None:
    from botocore.config import Config  # type: ignore[import-untyped]
    from botocore.session import get_session  # type: ignore[import-untyped]

    client = get_session().create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=BASE_URL,
        verify=os.environ.get("SSL_CERT_FILE"),
        aws_access_key_id=KEY,
        aws_secret_access_key=KEY,
        config=Config(read_timeout=IDLE_LIMIT, retries={"total_max_attempts": 1}),
    )
    history: list[Any] = [{"role": "user", "content": [{"text": PROMPT}]}]
    for _ in TURNS:
        text, uses = "", []
        for event in client.converse_stream(modelId=MODEL, messages=history)["stream"]:
            delta = event.get("contentBlockDelta", {}).get("delta", {})
            text += delta.get("text", "")
            if "contentBlockStart" in event:
                uses.append({**event["contentBlockStart"]["start"]["toolUse"], "input": ""})
            elif "toolUse" in delta:
                uses[-1]["input"] += delta["toolUse"]["input"]
        uses = [{**use, "input": json.loads(use["input"])} for use in uses]
        report(text=text, calls=[(use["name"], use["input"]) for use in uses])
        said = [{"text": text}, *({"toolUse": use} for use in uses)]
        results = [{"toolResult": {"toolUseId": use["toolUseId"], "content": []}} for use in uses]
        history.append({"role": "assistant", "content": said})
        heard: list[Any] = [*results] or [{"text": NEXT}]
        history.append({"role": "user", "content": heard})


def ollama() -> None:
    from ollama import Client

    for _ in TURNS:
        stream = Client(BASE_URL).chat(MODEL, [{"role": "user", "content": PROMPT}], stream=True)
        said = [chunk.message for chunk in watched(stream)]
        calls = [call.function for message in said for call in message.tool_calls or []]
        text = "".join(message.content or "" for message in said)
        report(text=text, calls=[(call.name, call.arguments) for call in calls])


APIS = (messages, chat, responses, gemini, interactions, converse, ollama)

{api.__name__: api for api in APIS}[REQUEST["api"]]()
