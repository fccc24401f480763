"""Twilio's Messages API."""

from base64 import b64encode

from aiohttp import web

from mocks.channel import Channel, json_reply, read_fields, require_authorization


class Twilio(Channel):
    upstream = "twilio"
    token = "made-up"
    text_limit = 1600

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/2010-04-01/Accounts/{account}/Messages.json", self.create_message)]

    async def create_message(self, request: web.Request) -> web.Response:
        credentials = f"{request.match_info['account']}:{self.token}"
        require_authorization(request, f"Basic {b64encode(credentials.encode()).decode()}")
        fields = await read_fields(request)
        sid = self.deliver(fields["Body"], id_format="SM{:032}")
        return json_reply({"sid": sid, "status": "queued", "to": fields["To"]}, status=201)
