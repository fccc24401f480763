"""An OAuth server that agrees to everything, but only for the one resource that it knows."""

import secrets
from urllib.parse import urlencode

from aiohttp import web
from mcp.server.auth.provider import AccessToken


class Authorization:
    url: str
    resource: str

    def __init__(self, *, names_itself: bool) -> None:
        self.names_itself = names_itself
        self.redirect_uris: list[str] = []
        self.codes: dict[str, str] = {}
        self.tokens: set[str] = set()
        self.heard = ""
        """Every URL and body that it was sent."""

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/.well-known/oauth-authorization-server", self.describe),
            web.post("/register", self.register),
            web.get("/authorize", self.authorize),
            web.post("/token", self.token),
        ]

    async def verify_token(self, token: str) -> AccessToken | None:
        access = AccessToken(token=token, client_id="client", scopes=[], resource=self.resource)
        return access if token in self.tokens else None

    async def describe(self, _: web.Request) -> web.Response:
        return web.json_response(
            {
                "issuer": f"{self.url}/",
                "registration_endpoint": f"{self.url}/register",
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
                "authorization_response_iss_parameter_supported": self.names_itself,
            }
        )

    async def register(self, request: web.Request) -> web.Response:
        self.heard += await request.text()
        client = await request.json()
        self.redirect_uris = client["redirect_uris"]
        return web.json_response(client | {"client_id": "client"}, status=201)

    async def authorize(self, request: web.Request) -> web.Response:
        self.heard += str(request.url)
        query, code = request.query, secrets.token_hex()
        if query["resource"] != self.resource or query["redirect_uri"] not in self.redirect_uris:
            raise web.HTTPBadRequest
        self.codes[code] = query["redirect_uri"]
        answer = {"code": code, "state": query.get("state", "")}
        answer |= {"iss": f"{self.url}/"} if self.names_itself else {}
        raise web.HTTPFound(f"{query['redirect_uri']}?{urlencode(answer)}")

    async def token(self, request: web.Request) -> web.Response:
        self.heard += await request.text()
        form, token = await request.post(), secrets.token_hex()
        expected = (self.resource, self.codes.pop(str(form["code"])))
        if (form["resource"], form["redirect_uri"]) != expected:
            return web.json_response({"error": "invalid_grant"}, status=400)
        self.tokens.add(token)
        return web.json_response({"access_token": token, "token_type": "Bearer"})
