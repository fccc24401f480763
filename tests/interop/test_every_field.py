"""A card number in any text field that the SDKs define does not reach the channel."""

import asyncio
import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

from fields import pywa_calls, twilio_calls
from fields.case import FILLER, MARKER, Case
from harness.programs import run
from harness.proxy import serve
from harness.ways import AGENT
from mocks.serving import in_background, listen

CARD = "4242" * 4

# In the pinned versions: the writing methods that take a string, their strings, and those that
# are text.
FOUND = {
    "telegram": (143, 5712, 4578),
    "slack": (224, 8821, 4757),
    "discord": (86, 2458, 2044),
    "pywa": (54, 613, 441),
    "twilio": (130, 1148, 877),
}

READING = re.compile(
    r"(^|\.)(get(?!Upload)|history|info|list|lookup|members|replies|search|test)[A-Za-z]*(\.|$)"
    r"|^users\.conversations$"
)

# Why a field is no text. Each pattern is matched with the last words of "SDK METHOD FIELD".
EXCEPTIONS = {
    "An id is never shown, and a real one can pass for a card": [
        r"s?ids?|rawId|identity|skus?|nonce|cursor|offset|hash(es)?",
    ],
    "A timestamp or a set of permissions is a long number too": [
        r"ts|timestamp",
        r"discord .*(allow|deny|permissions)",
    ],
    "A credential is meant for the vendor": [
        r"tokens?|secret|password|(api|private)_key|certificate|assertion|auth_payload",
        r"\S+ (pin|code|custom_code|code_verifier)",
    ],
    "Only the app gets it back, and a masked one would break a button": [
        r"callback_data|tracker|private_metadata|provider_data|start_parameter",
        r"telegram .*payload",
        r"slack .*(elements?|accessory|actions|button|options?)\.value",
        r"discord .*(options|choices)\.value",
    ],
    "The vendor calls the app there": [
        r"callback|(callback|webhook|fallback|endpoint|configuration)_url|redirect_uri",
        r"setWebhook (url|ip_address)|twilio \S+ (sms_|voice_)?url",
        r"pywa \w+_call sdp\.sdp",
    ],
    "A flow's JSON goes as a file, where a bare number beside such a key is taken for an id": [
        r"pywa .*(datas\.key|error_messages)",
    ],
}


@pytest.mark.parametrize("sdk", FOUND)
def test_no_text_field_delivers_a_card_number(sdk: str, tmp_path: Path):
    writing = [case for case in all_cases(sdk) if is_writing(case)]
    cases = [case for case in writing if not is_excused(case)]
    received: dict[str, str] = {}

    async def record(request: web.Request) -> web.Response:
        received[request.headers["Case"]] = request.raw_path + await request.text()
        return web.json_response({"ok": False, "error": "made_up"}, status=400)

    with in_background(listen([web.route("*", "/{path:.*}", record)])) as url:
        upstream = cases[0].upstream
        with serve(f'[upstream.{upstream}]\nurl = "{url}"\n', tmp_path) as proxy:
            base_url = proxy.base_url(AGENT, upstream)

            def delivering(value: str) -> list[bool]:
                received.clear()
                asyncio.run(send(cases, base_url, value))
                return [value in received.get(str(index), "") for index in range(len(cases))]

            clean, leaked = delivering("harmless"), delivering(CARD)

    lost = [case for case, arrived in zip(cases, clean, strict=True) if not arrived]
    leaks = [case for case, arrived in zip(cases, leaked, strict=True) if arrived]
    assert names(lost) == []
    assert names(leaks) == []
    assert (len({case.method for case in writing}), len(writing), len(cases)) == FOUND[sdk]


def all_cases(sdk: str) -> Iterator[Case]:
    in_python = {"pywa": pywa_calls.cases, "twilio": twilio_calls.cases}
    return in_python[sdk]() if sdk in in_python else (it for it in typed() if it.sdk == sdk)


@cache
def typed() -> list[Case]:
    program = Path(__file__).parent / "fields/typed.js"
    lines = run(["node", str(program), MARKER, FILLER]).splitlines()
    return [Case(**json.loads(line)) for line in lines]


def is_writing(case: Case) -> bool:
    return case.verb != "GET" and not READING.search(case.method) and MARKER in case.body


def is_excused(case: Case) -> bool:
    name = f"{case.sdk} {case.method} {case.field}"
    patterns = (pattern for group in EXCEPTIONS.values() for pattern in group)
    return case.is_id or any(re.search(f"(^|[ ._])({it})$", name) for it in patterns)


async def send(cases: Sequence[Case], base_url: str, value: str) -> None:
    waiting = enumerate(cases)

    async def caller(session: aiohttp.ClientSession) -> None:
        for index, case in waiting:
            # Ids of its own keep each request from being a copy of another.
            own = str(int(FILLER) + index)
            path, body = (
                part.replace(MARKER, value).replace(FILLER, own) for part in (case.path, case.body)
            )
            headers = {"Content-Type": case.content_type, "Case": str(index)}
            async with session.request(case.verb, base_url + path, data=body, headers=headers):
                pass

    async with aiohttp.ClientSession(headers={"Authorization": "Bearer made-up"}) as session:
        await asyncio.gather(*(caller(session) for _ in range(8)))


def names(cases: Sequence[Case]) -> list[str]:
    return sorted({f"{case.method} {case.field}" for case in cases})
