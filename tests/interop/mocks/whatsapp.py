"""The WhatsApp Cloud API."""

from aiohttp import web

from mocks.channel import Channel, json_reply, read_fields, require_authorization


class WhatsApp(Channel):
    upstream = "whatsapp"
    token = "made-up"
    text_limit = 4096

    def __init__(self) -> None:
        super().__init__()
        self.media: dict[str, bytes] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/{version}/{phone}/media", self.upload),
            web.post("/{version}/{phone}/messages", self.send),
        ]

    async def upload(self, request: web.Request) -> web.Response:
        media_id = str(7000 + len(self.media))
        self.media[media_id] = (await read_fields(request))["file"]
        return json_reply({"id": media_id})

    async def send(self, request: web.Request) -> web.Response:
        require_authorization(request, f"Bearer {self.token}")
        fields = await read_fields(request)
        if document := fields.get("document"):
            text, file = document["caption"], self.media[document["id"]]
        else:
            text, file = fields["text"]["body"], None
        return json_reply(
            {
                "messaging_product": "whatsapp",
                "contacts": [{"input": fields["to"], "wa_id": fields["to"]}],
                "messages": [{"id": self.deliver(text, file, id_format="wamid.{}")}],
            }
        )
