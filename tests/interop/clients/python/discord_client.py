"""discord.py, which has to be told about the proxy."""

import asyncio
from pathlib import Path

import discord

from contract import BASE_URL, PROXY_URL, TOKEN, send_all

if BASE_URL:
    discord.http.Route.BASE = f"{BASE_URL}/api/v10"
client = discord.Client(intents=discord.Intents.none(), proxy=PROXY_URL)
channel = client.get_partial_messageable(920000000000000001)


async def send(text: str, file: Path | None) -> int:
    if file:
        return (await channel.send(text, file=discord.File(file))).id
    return (await channel.send(text)).id


async def main() -> None:
    async with client:
        await client.login(TOKEN)
        await send_all(send, discord.HTTPException)


asyncio.run(main())
