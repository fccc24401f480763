"""The Python side of the client contract, which ../../README.md describes."""

import inspect
import json
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

BASE_URL = os.environ.get("BASE_URL")
PROXY_URL = os.environ.get("HTTPS_PROXY")
TOKEN = os.environ.get("TOKEN", "")


def requests() -> Iterator[dict[str, Any]]:
    return map(json.loads, sys.stdin)


def report(**result: object) -> None:
    print(json.dumps(result), flush=True)


async def send_all(
    send: Callable[[str, Path | None], object],
    refusal: type[Exception] | tuple[type[Exception], ...],
    listen: Callable[[], Awaitable[str]] | None = None,
) -> None:
    """Reports what `send` makes of each message: an id, or the SDK's own `refusal`.

    Any other exception ends the program, and so fails the test.
    """
    for message in requests():
        if listen and "listen" in message:
            report(heard=await listen())
            continue
        try:
            sent = send(message["text"], Path(message["file"]) if "file" in message else None)
            report(id=str(await sent if inspect.isawaitable(sent) else sent))
        except refusal as error:
            report(error=str(error))


def stay_on_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    # An SDK that ignored its settings would otherwise call the real service.
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise RuntimeError(f"the client went around the proxy, to {arguments[0]!r}")


sys.addaudithook(stay_on_loopback)
