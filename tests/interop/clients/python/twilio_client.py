"""twilio, which obeys HTTPS_PROXY."""

import asyncio
from pathlib import Path

from twilio.base.exceptions import TwilioRestException
from twilio.rest import Client

from contract import BASE_URL, TOKEN, send_all

SENDER, RECIPIENT = "whatsapp:+15555550199", "whatsapp:+15555550100"

client = Client("ACmadeup", TOKEN)
if BASE_URL:
    client.api.base_url = BASE_URL


def send(text: str, _file: Path | None) -> object:
    return client.messages.create(from_=SENDER, to=RECIPIENT, body=text).sid


asyncio.run(send_all(send, TwilioRestException))
