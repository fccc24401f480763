"""slack_sdk with its built-in Socket Mode client."""

import asyncio
from contextlib import closing
from pathlib import Path
from queue import Queue

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode import SocketModeClient

from contract import BASE_URL, TOKEN, send_all

web = WebClient(TOKEN, base_url=f"{BASE_URL}/api/" if BASE_URL else WebClient.BASE_URL)
socket = SocketModeClient("xapp-made-up", web_client=web, ping_interval=1)
heard: Queue[str] = Queue()
socket.socket_mode_request_listeners.append(
    lambda _client, request: heard.put(request.payload["event"]["text"])
)


def send(text: str, _file: Path | None) -> object:
    return web.chat_postMessage(channel="C0000000001", text=text)["ts"]


async def listen() -> str:
    socket.send_message("{}")
    return await asyncio.to_thread(heard.get)


with closing(socket):
    socket.connect()
    asyncio.run(send_all(send, SlackApiError, listen))
