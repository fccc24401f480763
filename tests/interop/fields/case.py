"""One request, with a marker in one field."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

MARKER = "MARKEDFIELD"
FILLER = "70000000001"
"""Stands in every other string that is required, and passes for an id."""


@dataclass(frozen=True)
class Case:
    sdk: str
    method: str
    field: str
    """The keys that lead to the marker, with dots between."""
    upstream: str
    verb: str
    path: str
    content_type: str
    body: str
    is_id: bool = False
    """Whether the SDK declares it with a type for ids."""


class Sent(BaseException):
    """Raised in place of sending a request, with its verb, path, content type and body."""


def capture(
    sdk: str,
    upstream: str,
    method: str,
    field: str,
    call: Callable[..., object],
    arguments: Mapping[str, object],
) -> Case:
    try:
        call(**arguments)
    except Sent as sent:
        return Case(sdk, method, field, upstream, *sent.args)
    raise ValueError(f"{method} made no request")
