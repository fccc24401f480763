"""python-telegram-bot, which obeys HTTPS_PROXY."""

import asyncio
from pathlib import Path

from telegram import Bot
from telegram.error import BadRequest, RetryAfter

from contract import BASE_URL, TOKEN, send_all

CHAT = 1001

bot = Bot(TOKEN, base_url=f"{BASE_URL}/bot") if BASE_URL else Bot(TOKEN)


async def send(text: str, file: Path | None) -> int:
    if file:
        return (await bot.send_document(CHAT, file, caption=text)).message_id
    return (await bot.send_message(CHAT, text)).message_id


async def main() -> None:
    async with bot:
        await send_all(send, (BadRequest, RetryAfter))


asyncio.run(main())
