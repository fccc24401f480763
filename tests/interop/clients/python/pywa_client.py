"""pywa, which obeys HTTPS_PROXY."""

import asyncio
from pathlib import Path

import httpx
from pywa.client import WhatsApp
from pywa.errors import WhatsAppError

from contract import BASE_URL, TOKEN, send_all

RECIPIENT = "15555550100"

session = httpx.Client()
whatsapp = WhatsApp(phone_id="600000000000001", token=TOKEN, session=session)
if BASE_URL:
    # Only now, because the constructor overwrites it. The path holds the API version.
    session.base_url = httpx.URL(BASE_URL + session.base_url.path)


def send(text: str, file: Path | None) -> str:
    if file:
        return whatsapp.send_document(RECIPIENT, file, filename=file.name, caption=text).id
    return whatsapp.send_message(RECIPIENT, text).id


asyncio.run(send_all(send, WhatsAppError))
