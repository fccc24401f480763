"""Discord's REST API and its gateway."""

import json
import zlib
from datetime import UTC, datetime

from aiohttp import web

from mocks.channel import Channel, json_reply, read_fields, require_authorization

BOT = {
    "id": "900000000000000001",
    "username": "scout",
    "discriminator": "0",
    "avatar": None,
    "bot": True,
}
PERSON = {"id": "900000000000000002", "username": "ada", "discriminator": "0", "avatar": None}
APPLICATION = {
    "id": BOT["id"],
    "name": "Scout",
    "description": "",
    "icon": None,
    "bot_public": False,
    "bot_require_code_grant": False,
    "owner": PERSON,
    "verify_key": "made-up",
}
OTHER_BOT = {**BOT, "id": "900000000000000003", "username": "rival"}
CHAT = "920000000000000001"
DIRECT_MESSAGES = 1
GATEWAY = "wss://gateway.discord.gg"
DISPATCH, IDENTIFY, PRESENCE, HELLO = 0, 2, 3, 10


def message(message_id: str, chat: str, author: object, text: str) -> dict[str, object]:
    return {
        "id": message_id,
        "channel_id": chat,
        "type": 0,
        "author": author,
        "content": text,
        "timestamp": datetime.now(UTC).isoformat(),
    }


class Discord(Channel):
    upstream = "discord"
    token = "made-up"
    text_limit = 2000

    def __init__(self) -> None:
        super().__init__()
        self.nonces: dict[str, str] = {}
        self.failures: list[int] = []
        """Statuses for the next sends, each of which is posted all the same."""

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/v10/users/@me", self.current_user),
            web.get("/api/v10/oauth2/applications/@me", self.current_application),
            web.get("/api/v10/channels/{channel}", self.get_channel),
            web.post("/api/v10/channels/{channel}/messages", self.create_message),
            web.get("/api/v10/gateway/bot", self.find_gateway),
            web.get("/", self.gateway),
        ]

    async def current_user(self, _request: web.Request) -> web.Response:
        return json_reply(BOT)

    async def current_application(self, _request: web.Request) -> web.Response:
        return json_reply(APPLICATION)

    async def get_channel(self, request: web.Request) -> web.Response:
        # A guild's channel would be usable only after the gateway had announced the guild.
        channel = request.match_info["channel"]
        return json_reply({"id": channel, "type": DIRECT_MESSAGES, "recipients": [PERSON]})

    async def create_message(self, request: web.Request) -> web.Response:
        require_authorization(request, f"Bot {self.token}")
        fields = await read_fields(request)
        if "payload_json" in fields:
            fields |= json.loads(fields["payload_json"])
        text, file = fields["content"], fields.get("files[0]")
        nonce = str(fields.get("nonce"))
        known = self.nonces.get(nonce) if fields.get("enforce_nonce") else None
        message_id = known or self.deliver(text, file, id_format="910000000000000{:03}")
        self.nonces[nonce] = message_id
        if self.failures:
            return json_reply({"message": "Bad Gateway"}, status=self.failures.pop(0))
        return json_reply(message(message_id, request.match_info["channel"], BOT, text))

    async def find_gateway(self, _request: web.Request) -> web.Response:
        return json_reply({"url": GATEWAY, "shards": 1, "session_start_limit": {}})

    async def gateway(self, request: web.Request) -> web.WebSocketResponse:
        """Speaks zlib-stream. A change of presence is the cue for the next line."""
        socket, stream = web.WebSocketResponse(), zlib.compressobj()
        await socket.prepare(request)

        async def send(op: int, data: object, event: str | None = None) -> None:
            payload = json.dumps({"op": op, "t": event, "s": None, "d": data}).encode()
            await socket.send_bytes(stream.compress(payload) + stream.flush(zlib.Z_SYNC_FLUSH))

        await send(HELLO, {"heartbeat_interval": 600_000})
        lines = enumerate(self.script)
        async for frame in socket:
            op = frame.json()["op"]
            if op == IDENTIFY:
                session = {"session_id": "made-up", "resume_gateway_url": GATEWAY}
                await send(DISPATCH, {"user": BOT, "guilds": [], **session}, "READY")
            elif op == PRESENCE:
                number, line = next(lines)
                author = OTHER_BOT if line.by_bot else PERSON
                said = message(f"930000000000000{number:03}", CHAT, author, line.text)
                await send(DISPATCH, said, "MESSAGE_CREATE")
        return socket
