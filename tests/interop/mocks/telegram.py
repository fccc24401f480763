"""The Telegram Bot API."""

import time

from aiohttp import web

from mocks.channel import Channel, json_reply, read_fields

BOT = {"id": 1234, "is_bot": True, "first_name": "Scout", "username": "scout_bot"}


class Telegram(Channel):
    upstream = "telegram"
    token = "1234:made-up"
    text_limit = 4096

    def routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", f"/bot{self.token}/getMe", self.get_me),
            web.post(f"/bot{self.token}/sendMessage", self.send_message),
            web.post(f"/bot{self.token}/sendDocument", self.send_document),
        ]

    async def get_me(self, _request: web.Request) -> web.Response:
        return json_reply({"ok": True, "result": BOT})

    async def send_message(self, request: web.Request) -> web.Response:
        fields = await read_fields(request)
        return receipt(self.deliver(fields["text"]), fields["chat_id"])

    async def send_document(self, request: web.Request) -> web.Response:
        fields = await read_fields(request)
        file = fields["document"]
        if isinstance(file, str):
            file = fields[file.removeprefix("attach://")]
        return receipt(self.deliver(fields["caption"], file), fields["chat_id"])


def receipt(message_id: str, chat_id: str | int) -> web.Response:
    message = {
        "message_id": int(message_id),
        "date": int(time.time()),
        "chat": {"id": int(chat_id), "type": "private"},
        "from": BOT,
    }
    return json_reply({"ok": True, "result": message})
