"""The official MCP client, which signs in with a browser that agrees to everything."""

import asyncio
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)
from mcp.types import TextContent

from contract import BASE_URL, report, requests

REDIRECT = "http://localhost:1/done"


class SignIn:
    tokens: OAuthToken | None = None
    client: OAuthClientInformationFull | None = None
    landed = ""

    async def get_tokens(self) -> OAuthToken | None:
        return self.tokens

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self.client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self.client = client_info

    async def browse(self, url: str) -> None:
        async with httpx2.AsyncClient(headers={"Sec-Fetch-Site": "cross-site"}) as browser:
            while not url.startswith(REDIRECT):
                url = (await browser.get(url)).headers["Location"]
        self.landed = url

    async def code(self) -> AuthorizationCodeResult:
        return AuthorizationCodeResult(**dict(parse_qsl(urlsplit(self.landed).query)))


async def main() -> None:
    url, sign_in = f"{BASE_URL}/mcp", SignIn()
    metadata = OAuthClientMetadata.model_validate({"redirect_uris": [REDIRECT]})
    auth = OAuthClientProvider(url, metadata, sign_in, sign_in.browse, sign_in.code)
    async with (
        httpx2.AsyncClient(auth=auth) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        for call in requests():
            result = await client.call_tool(call["name"], call["arguments"])
            text = "".join(part.text for part in result.content if isinstance(part, TextContent))
            report(failed=result.is_error, text=text)


asyncio.run(main())
