"""What the mock chat channels have in common."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from aiohttp import web


@dataclass(frozen=True)
class Delivery:
    """A message as the chat shows it."""

    id: str
    text: str
    file: bytes | None


@dataclass(frozen=True)
class Line:
    """What somebody else says in the chat."""

    text: str
    by_bot: bool = False


class Channel(ABC):
    """Accepts every well-formed send, whatever it says, so a refusal can only be the proxy's."""

    upstream: ClassVar[str]
    """The name of the built-in upstream that this stands in for."""
    token: ClassVar[str]
    text_limit: ClassVar[int]
    url: str
    """Set once the mock is listening."""

    def __init__(self) -> None:
        self.deliveries: list[Delivery] = []
        self.script: list[Line] = []
        """A channel that has a socket says the next of these each time its client cues it."""

    @abstractmethod
    def routes(self) -> list[web.RouteDef]: ...

    def move_behind_proxy(self) -> list[str]:
        """Gives the upstreams that the rule file must point at this mock."""
        return [self.upstream]

    def deliver(self, text: str, file: bytes | None = None, *, id_format: str = "{}") -> str:
        """Records a message, and gives its id."""
        delivery = Delivery(id_format.format(len(self.deliveries) + 1), text, file)
        self.deliveries.append(delivery)
        return delivery.id


async def read_fields(request: web.Request) -> dict[str, Any]:
    """Merges the query with a JSON, form or multipart body. Files become `bytes`."""
    if request.content_type == "application/json":
        return {**json.loads(await request.read() or "{}"), **request.query}
    form = await request.post()
    fields = {k: v.file.read() if isinstance(v, web.FileField) else v for k, v in form.items()}
    return {**fields, **request.query}


def require_authorization(request: web.Request, expected: str) -> None:
    if request.headers.get("Authorization") != expected:
        raise web.HTTPUnauthorized


def json_reply(body: object, status: int = 200) -> web.Response:
    # No charset: discord.py compares the whole header.
    return web.Response(
        body=json.dumps(body).encode(), status=status, content_type="application/json"
    )
