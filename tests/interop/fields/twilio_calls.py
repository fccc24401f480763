"""Calls each `create` and `update` of the twilio package, and keeps the request."""

import ast
import importlib
import inspect
import json
import pkgutil
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, Union, get_args, get_origin
from urllib.parse import urlencode, urlsplit

from twilio.http import HttpClient
from twilio.rest import Client

from fields.case import FILLER, MARKER, Case, Sent, capture

# The products that carry a message to a person.
PRODUCTS = ["api", "content", "conversations", "notify", "proxy", "verify"]


class Recorder(HttpClient):  # type: ignore[misc]
    def __init__(self) -> None:
        """The base class would want a logger."""

    def request(self, method: str, uri: str, data: Any, headers: dict[str, str], **_: Any) -> None:
        kind = headers.get("Content-Type", "application/x-www-form-urlencoded")
        body = json.dumps(data) if "json" in kind else urlencode(data, doseq=True)
        raise Sent(method, urlsplit(uri).path, kind, body)


class Document:
    """Stands in for one of the package's classes of JSON bodies."""

    def __init__(self, value: object) -> None:
        self.to_dict = lambda: value


def cases() -> Iterator[Case]:
    for resource in resources():
        for verb in ("create", "update"):
            if call := getattr(resource, verb, None):
                method = f"{type(resource).__module__.removeprefix('twilio.rest.')}.{verb}"
                for field, arguments in marked_arguments(call):
                    yield capture("twilio", "twilio", method, field, call, arguments)


def resources() -> Iterator[Any]:
    client = Client("ACmadeup", "made-up", http_client=Recorder())
    for product in PRODUCTS:
        package = importlib.import_module(f"twilio.rest.{product}")
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for name, kind in vars(importlib.import_module(found.name)).items():
                if name.endswith(("List", "Context")) and kind.__module__ == found.name:
                    version = getattr(getattr(client, product), found.name.split(".")[3])
                    ids = list(inspect.signature(kind).parameters)[1:]
                    yield kind(version, *[FILLER for _ in ids])


def marked_arguments(call: Any) -> Iterator[tuple[str, dict[str, object]]]:
    parameters = inspect.signature(call).parameters.values()
    rest: dict[str, object] = {it.name: FILLER for it in parameters if it.default is it.empty}
    classes = json_classes(call.__module__)
    # An optional parameter's type is a union of its own type and `object`.
    kinds = {
        it.name: get_args(it.annotation)[0] if get_origin(it.annotation) is Union else it.annotation
        for it in parameters
    }
    rest |= {name: Document({}) for name, kind in kinds.items() if class_name(kind) in classes}
    for name, kind in kinds.items():
        if name == "content_variables":
            yield f"{name}.any_key", {**rest, name: json.dumps({"any_key": MARKER})}
        elif kind is str:
            yield name, {**rest, name: MARKER}
        elif kind is object:
            yield f"{name}.any_key", {**rest, name: {"any_key": MARKER}}
        elif get_args(kind) == (str,):
            yield name, {**rest, name: [MARKER]}
        elif class_name(kind) in classes:
            for keys, value in marked_json(class_name(kind), classes):
                yield ".".join(keys), {**rest, name: Document(value)}


def class_name(kind: object) -> str:
    return getattr(kind, "__name__", "")


@cache
def json_classes(module: str) -> dict[str, dict[str, str]]:
    """The type of each key of each class. Only the source has them, in its assignments."""
    source = inspect.getsource(importlib.import_module(module))
    if "def to_dict" not in source:
        return {}
    return {
        kind.name: {
            key[1]: ast.unparse(member.annotation)
            for member in ast.walk(kind)
            if isinstance(member, ast.AnnAssign)
            and (key := re.search(r"payload\.get\('(\w+)'", ast.unparse(member)))
        }
        for resource in ast.parse(source).body
        if isinstance(resource, ast.ClassDef)
        for kind in resource.body
        if isinstance(kind, ast.ClassDef)
    }


def marked_json(
    kind: str, classes: dict[str, dict[str, str]]
) -> Iterator[tuple[list[str], object]]:
    if inner := re.fullmatch(r"Optional\[(.*)]", kind):
        yield from marked_json(inner[1], classes)
    elif inner := re.fullmatch(r"List\[(.*)]", kind):
        yield from ((keys, [value]) for keys, value in marked_json(inner[1], classes))
    elif kind.startswith("Dict["):
        yield ["any_key"], {"any_key": MARKER}
    elif kind in ("str", "object"):
        yield [], MARKER
    else:
        name = kind.strip("'").rpartition(".")[2]
        others = {other: members for other, members in classes.items() if other != name}
        for key, member in classes.get(name, {}).items():
            yield from (([key, *keys], {key: value}) for keys, value in marked_json(member, others))
