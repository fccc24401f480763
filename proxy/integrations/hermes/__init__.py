"""A Hermes plugin that asks Outwarden before each tool call, and tells it each result."""

import json
import logging
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import closing
from http.client import HTTPConnection
from threading import Thread
from typing import Any, Protocol
from urllib.parse import urlsplit

DEFAULT_SERVER = "http://127.0.0.1:8877"
PATIENCE_SECONDS = 10
# How long the server may hold a check while it asks the operator. Hermes sets a plugin no limit.
OPERATOR_SECONDS = 120
ANSWER_BYTES = 1 << 20

logger = logging.getLogger(__name__)


class Host(Protocol):
    def register_hook(self, name: str, hook: Callable[..., object], /) -> object: ...


def register(ctx: Host) -> None:
    ctx.register_hook("pre_tool_call", pre_tool_call)
    ctx.register_hook("post_tool_call", post_tool_call)


def pre_tool_call(**event: Any) -> dict[str, str] | None:
    try:
        call = {**identify(event), "input": event.get("args"), "turn": event.get("turn_id") or None}
        decision = post("check", {**call, "wait": OPERATOR_SECONDS}, OPERATOR_SECONDS)
        if decision["allow"] is True:
            return None
        message = f"Blocked by policy ({decision.get('rule')}): {decision.get('reason')}"
    except Exception as error:  # Hermes runs the tool if its hook raises.
        message = f"Blocked, as Outwarden could not check it: {error}"
    return {"action": "block", "message": message}


def post_tool_call(**event: Any) -> None:
    # The server knows of its own refusals, and a call that never ran has no result.
    if event.get("status") == "blocked":
        return
    try:
        result = event.get("result")
        content = result if isinstance(result, str) else json.dumps(result, default=str)
        failed = event.get("status") == "error"
        post("result", {**identify(event), "failed": failed, "content": content})
    except Exception as error:
        logger.warning("cannot report a result to Outwarden: %s", error)


def identify(event: Mapping[str, Any]) -> dict[str, object]:
    return {
        "tool": event["tool_name"],
        "id": event.get("tool_call_id") or None,
        "session": event.get("session_id") or event.get("task_id") or None,
    }


def post(route: str, body: Mapping[str, object], wait: float = 0) -> Any:
    """A socket's timeout ends neither a slow lookup nor an answer that drips, so a thread waits."""
    seconds = wait + PATIENCE_SECONDS
    answer: Future[Any] = Future()

    def work() -> None:
        try:
            answer.set_result(exchange(route, body, seconds))
        except Exception as error:
            answer.set_exception(error)

    Thread(target=work, daemon=True).start()
    try:
        return answer.result(seconds)
    except TimeoutError:
        raise TimeoutError("the server gave no answer in time") from None


def exchange(route: str, body: Mapping[str, object], seconds: float) -> Any:
    """Calls the agent API with `http.client`, which unlike `urllib` never uses a proxy."""
    server = os.environ.get("OUTWARDEN_SERVER") or DEFAULT_SERVER
    url = urlsplit(server if "://" in server else f"http://{server}")
    if url.scheme != "http":
        raise ValueError("OUTWARDEN_SERVER must be http://HOST:PORT")
    agent = os.environ.get("OUTWARDEN_AGENT") or "default"
    token = os.environ.get("OUTWARDEN_TOKEN", "").strip()
    headers = {
        "Content-Type": "application/json",
        "Outwarden-Agent": f"{agent}:{token}" if token else agent,
    }
    # Half of a surrogate pair is not valid Unicode, and becomes a question mark.
    payload = json.dumps(body, ensure_ascii=False, default=str).encode(errors="replace")

    with closing(HTTPConnection(url.netloc, timeout=seconds)) as connection:
        connection.request("POST", f"/outwarden/v1/{route}", payload, headers)
        response = connection.getresponse()
        answer = json.loads(response.read(ANSWER_BYTES))
    if response.status != 200:
        raise RuntimeError(f"the server answered {response.status}. {answer['error']['message']}")
    return answer
