"""slack_sdk, which obeys HTTPS_PROXY."""

import asyncio
from pathlib import Path

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from contract import BASE_URL, TOKEN, send_all

CHANNEL = "C0000000001"

client = WebClient(TOKEN, base_url=f"{BASE_URL}/api/" if BASE_URL else WebClient.BASE_URL)


def send(text: str, file: Path | None) -> object:
    if file:
        sent = client.files_upload_v2(channel=CHANNEL, file=str(file), initial_comment=text)
        return sent["files"][0]["id"]
    return client.chat_postMessage(channel=CHANNEL, text=text)["ts"]


asyncio.run(send_all(send, SlackApiError))
