"""Slack's Web API and Socket Mode."""

import json
import time

from aiohttp import web

from mocks.channel import Channel, json_reply, read_fields, require_authorization


class Slack(Channel):
    upstream = "slack"
    token = "xoxb-made-up"
    text_limit = 40_000

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, bytes] = {}
        self.files_url: str | None = None

    def move_behind_proxy(self) -> list[str]:
        # Slack's real upload host, which the proxy has to intercept or rewrite.
        self.files_url = "https://files.slack.com"
        return [self.upstream, "slack-files"]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/chat.postMessage", self.post_message),
            web.post("/api/files.getUploadURLExternal", self.start_upload),
            web.post("/upload/v1/{file}", self.upload),
            web.post("/api/files.completeUploadExternal", self.complete_upload),
            web.post("/api/apps.connections.open", self.open_connection),
            web.get("/link/", self.socket_mode),
        ]

    async def post_message(self, request: web.Request) -> web.Response:
        require_authorization(request, f"Bearer {self.token}")
        fields = await read_fields(request)
        ts = self.deliver(fields["text"], id_format="1767225600.{:06}")
        return json_reply({"ok": True, "channel": fields["channel"], "ts": ts})

    async def start_upload(self, _request: web.Request) -> web.Response:
        file_id = f"F{len(self.files) + 1:09}"
        url = f"{self.files_url or self.url}/upload/v1/{file_id}"
        return json_reply({"ok": True, "file_id": file_id, "upload_url": url})

    async def upload(self, request: web.Request) -> web.Response:
        # Node sends a multipart body. Python sends the bare bytes, labelled as a form.
        if request.content_type == "multipart/form-data":
            (file,) = (await read_fields(request)).values()
        else:
            file = await request.read()
        self.files[request.match_info["file"]] = file
        return web.Response(text=f"OK - {len(file)}")

    async def complete_upload(self, request: web.Request) -> web.Response:
        require_authorization(request, f"Bearer {self.token}")
        fields = await read_fields(request)
        (file,) = json.loads(fields["files"])
        # The receipt has no `ts`, so the file's id is all that names the message.
        self.deliver(fields["initial_comment"], self.files[file["id"]], id_format=file["id"])
        return json_reply({"ok": True, "files": [file]})

    async def open_connection(self, _request: web.Request) -> web.Response:
        return json_reply({"ok": True, "url": "wss://wss-primary.slack.com/link/?ticket=made-up"})

    async def socket_mode(self, request: web.Request) -> web.WebSocketResponse:
        """Anything that the client writes is the cue for the next line."""
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        lines = iter(self.script)
        async for _cue in socket:
            line, ts = next(lines), f"{time.time():.6f}"
            author = {"bot_id": "B0000000002"} if line.by_bot else {"user": "U0000000001"}
            event = {"type": "message", "channel": "C0000000001", "text": line.text, "ts": ts}
            await socket.send_json(
                {"type": "events_api", "envelope_id": ts, "payload": {"event": event | author}}
            )
        return socket
