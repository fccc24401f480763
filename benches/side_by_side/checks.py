"""A mitmproxy add-on with the three checks that anyone would write first."""

import hashlib
import json
import re
import time

from mitmproxy import http

PERSONAL = re.compile(r"\b\d{3}-\d{2}-\d{4}\b|\b(?:\d[ -]?){13,19}\b")
WINDOW_SECONDS = 120

sent: dict[bytes, float] = {}


def request(flow: http.HTTPFlow) -> None:
    message = json.loads(flow.request.content or b"{}")
    text, now = message.get("text", ""), time.time()
    key = hashlib.sha256(f"{message.get('chat_id')} {text}".encode()).digest()
    if len(text) > 4096 or PERSONAL.search(text) or now - sent.get(key, 0) < WINDOW_SECONDS:
        flow.response = http.Response.make(400, b'{"ok":false}')
    else:
        sent[key] = now
