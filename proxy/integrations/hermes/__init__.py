"""A Hermes plugin that asks Outwarden before each tool call, and tells it each result."""

import json
import logging
import os
from collections.abc import Callable, Mapping
from contextlib import closing
from http.client import HTTPConnection
from typing import Any, Protocol
from urllib.parse import urlsplit

DEFAULT_SERVER = "http://127.0.0.1:8877"
PATIENCE_SECONDS = 10
# The server may hold a check for two minutes while it asks the operator.
CHECK_SECONDS = 120 + PATIENCE_SECONDS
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
        decision = post("check", call, CHECK_SECONDS)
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
        post("result", {**identify(event), "failed": failed, "content": content}, PATIENCE_SECONDS)
    except Exception as error:
        logger.warning("cannot report a result to Outwarden: %s", error)


def identify(event: Mapping[str, Any]) -> dict[str, object]:
    return {
        "tool": event["tool_name"],
        "id": event.get("tool_call_id") or None,
        "session": event.get("session_id") or event.get("task_id") or None,
    }


def post(route: str, body: Mapping[str, object], seconds: float) -> Any:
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
