"""aiogram, which has to be told about the proxy."""

import asyncio
from pathlib import Path

from aiogram import Bot
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import PRODUCTION, TelegramAPIServer
from aiogram.exceptions import TelegramBadRequest, TelegramRetryAfter
from aiogram.types import FSInputFile

from contract import BASE_URL, PROXY_URL, TOKEN, send_all

CHAT = 1001

api = TelegramAPIServer.from_base(BASE_URL) if BASE_URL else PRODUCTION
bot = Bot(TOKEN, AiohttpSession(proxy=PROXY_URL, api=api))


async def send(text: str, file: Path | None) -> int:
    if file:
        return (await bot.send_document(CHAT, FSInputFile(file), caption=text)).message_id
    return (await bot.send_message(CHAT, text)).message_id


async def main() -> None:
    async with bot:
        await send_all(send, (TelegramBadRequest, TelegramRetryAfter))


asyncio.run(main())
