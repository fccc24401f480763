"""A real MCP server, whose tools only note that they were called.

Run as a program, it speaks stdio.
"""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import uvicorn
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer

if TYPE_CHECKING:
    from mocks.authorization import Authorization


class Tools:
    url: str
    """Set once the server is listening. The endpoints are `/mcp` and `/sse` below it."""

    def __init__(self, authorization: "Authorization | None" = None) -> None:
        self.authorization = authorization
        self.calls: list[str] = []

    def get_weather(self, city: str) -> str:
        self.calls.append("get_weather")
        return f"Sunny in {city}"

    def exec(self, command: str) -> str:
        self.calls.append("exec")
        return f"Pretended to run {command}"

    def server(self, url: str = "") -> MCPServer:
        issuer, auth = self.authorization, None
        if issuer:
            issuer.resource = f"{url}/mcp"
            urls = {"issuer_url": f"{issuer.url}/", "resource_server_url": issuer.resource}
            auth = AuthSettings.model_validate({**urls, "validate_token_resource": True})
        mcp = MCPServer("tools", log_level="WARNING", auth=auth, token_verifier=issuer)
        mcp.add_tool(self.get_weather)
        mcp.add_tool(self.exec)
        return mcp

    @asynccontextmanager
    async def listen(self) -> AsyncIterator[str]:
        """Serves both HTTP transports on a free port, and gives the URL."""
        # The socket queues callers from here on, so nobody has to wait for uvicorn to start.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            mcp = self.server(url)
            app = mcp.streamable_http_app()
            app.routes.extend(mcp.sse_app().routes)
            config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1)
            server = uvicorn.Server(config)
            serving = asyncio.create_task(server.serve([listener]))
            try:
                yield url
            finally:
                server.should_exit = True
                await serving


if __name__ == "__main__":
    Tools().server().run()
