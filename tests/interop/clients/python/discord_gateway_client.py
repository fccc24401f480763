"""discord.py with its gateway open."""

import asyncio
from pathlib import Path

import discord
from discord.gateway import DiscordWebSocket
from yarl import URL

from contract import BASE_URL, PROXY_URL, TOKEN, send_all

if BASE_URL:
    discord.http.Route.BASE = f"{BASE_URL}/api/v10"
client = discord.Client(intents=discord.Intents(messages=True), proxy=PROXY_URL)
channel = client.get_partial_messageable(920000000000000001)


async def send(text: str, _file: Path | None) -> int:
    return (await channel.send(text)).id


async def listen() -> str:
    heard = client.wait_for("message")
    await client.change_presence(status=discord.Status.online)
    return (await heard).content


async def main() -> None:
    async with client:
        await client.login(TOKEN)
        # A sharded client asks by itself. A plain one would dial a built-in address.
        _shards, url, _limits = await client.http.get_bot_gateway()
        DiscordWebSocket.DEFAULT_GATEWAY = URL(url)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(client.connect(reconnect=False))
            await client.wait_for("connect")
            await send_all(send, discord.HTTPException, listen)
            await client.close()


asyncio.run(main())
