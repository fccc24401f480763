"""discord.py as it comes, which ignores the proxy variables. It takes a token and a text."""

import asyncio
import sys

import discord


async def main(token: str, text: str) -> None:
    async with discord.Client(intents=discord.Intents.none()) as client:
        await client.login(token)
        try:
            print((await client.get_partial_messageable(920000000000000001).send(text)).id)
        except discord.HTTPException as error:
            print(error)


asyncio.run(main(*sys.argv[1:]))
