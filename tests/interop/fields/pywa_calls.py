"""Calls each method of pywa's client, and keeps the request."""

import collections.abc
import contextlib
import enum
import inspect
import sys
import types
import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin

import httpx
from pywa.client import WhatsApp
from pywa.types.templates import TemplateLanguage

from fields.case import FILLER, MARKER, Case, Sent, capture

Marked = Iterator[tuple[list[str], Any]]

# What pywa raises for arguments that do not go together, or that name no file.
REFUSALS = (AttributeError, KeyError, OSError, TypeError, ValueError)
# Optional by their types, though some calls fail without them.
NEEDED = {
    "caption": FILLER,
    "filename": FILLER,
    "name": FILLER,
    "language": TemplateLanguage.ENGLISH,
}
DEEPEST = 3
LISTS = (list, tuple, collections.abc.Iterable, collections.abc.Sequence)


def record(request: httpx.Request) -> httpx.Response:
    kind, body = request.headers.get("Content-Type", ""), request.read().decode()
    raise Sent(request.method, request.url.raw_path.decode(), kind, body)


def cases() -> Iterator[Case]:
    session = httpx.Client(transport=httpx.MockTransport(record))
    client = WhatsApp(phone_id=FILLER, token="made-up", waba_id=FILLER, app_id=1, session=session)
    for method, function in vars(WhatsApp).items():
        # Those for handlers make no request, and those that load one would import the marker.
        if inspect.isfunction(function) and not method.startswith("_") and "handler" not in method:
            call = getattr(client, method)
            needed = {name: NEEDED[name] for name, *_ in parameters(call) if name in NEEDED}
            for keys, arguments in marked_arguments(call, set()):
                field = ".".join(keys)
                with contextlib.suppress(*REFUSALS), warnings.catch_warnings(action="ignore"):
                    yield capture("pywa", "whatsapp", method, field, call, needed | arguments)


def marked_arguments(call: Any, seen: set[type]) -> Marked:
    for name, kind, _ in parameters(call):
        for keys, value in marked(kind, seen):
            yield [name, *keys], {**required(call), name: value}


def marked(kind: Any, seen: set[type]) -> Marked:
    """A value for each place in `kind` that takes any string. Each class is entered once."""
    origin = get_origin(kind)
    if kind is str:
        yield [], MARKER
    elif origin in (Union, types.UnionType):
        for member in get_args(kind):
            yield from marked(member, seen)
    elif origin in LISTS:
        yield from ((keys, [value]) for keys, value in marked(get_args(kind)[0], seen))
    elif dict in (kind, origin):
        yield ["any_key"], {"any_key": MARKER}
    elif is_own(kind) and kind not in seen:
        seen.add(kind)
        for subclass in subclasses(kind):
            yield from marked(subclass, seen)
        for keys, arguments in marked_arguments(kind, seen):
            with contextlib.suppress(*REFUSALS):
                yield keys, kind(**arguments)


def required(call: Any, depth: int = 0) -> dict[str, Any]:
    return {name: least(kind, depth) for name, kind, needed in parameters(call) if needed}


def least(kind: Any, depth: int) -> Any:
    origin, members = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return least(members[0], depth)
    if origin in LISTS:
        return [least(members[0], depth)]
    if origin is Literal:
        return members[0]
    if isinstance(kind, enum.EnumType):
        return next(iter(kind))
    if is_own(kind) and depth < DEEPEST:
        for concrete in [*subclasses(kind), kind]:
            with contextlib.suppress(*REFUSALS):
                return concrete(**required(concrete, depth + 1))
    return {str: FILLER, int: 1, float: 1.0, bool: True}.get(kind)


def subclasses(kind: Any) -> list[Any]:
    # A dataclass with slots is made twice, and its first form lingers until it is collected.
    return list({(it.__module__, it.__qualname__): it for it in kind.__subclasses__()}.values())


def is_own(kind: Any) -> bool:
    is_class = isinstance(kind, type) and not isinstance(kind, enum.EnumType)
    return is_class and kind.__module__.startswith("pywa.types")


@cache
def parameters(call: Any) -> list[tuple[str, Any, bool]]:
    """Each one's name and type, and whether it is required."""
    # Some names are imported only for type checkers, and some are those of inner classes.
    modules = [module for name, module in sys.modules.items() if name.startswith("pywa.")]
    scopes = [*modules, sys.modules[call.__module__], call]
    names = {name: value for scope in scopes for name, value in vars(scope).items()}
    try:
        found = inspect.signature(call, eval_str=True, globals=names).parameters.values()
    except (NameError, *REFUSALS):
        return []
    named = (it for it in found if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD))
    return [(it.name, it.annotation, it.default is it.empty) for it in named]
