"""A real MCP server, whose tools only note that they were called.

Run as a program, it speaks stdio.
"""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from mcp.server.mcpserver import MCPServer


class Tools:
    url: str
    """Set once the server is listening. The endpoints are `/mcp` and `/sse` below it."""

    def __init__(self) -> None:
        self.calls: list[str] = []

    def get_weather(self, city: str) -> str:
        self.calls.append("get_weather")
        return f"Sunny in {city}"

    def exec(self, command: str) -> str:
        self.calls.append("exec")
        return f"Pretended to run {command}"

    def server(self) -> MCPServer:
        mcp = MCPServer("tools", log_level="WARNING")
        mcp.add_tool(self.get_weather)
        mcp.add_tool(self.exec)
        return mcp

    @asynccontextmanager
    async def listen(self) -> AsyncIterator[str]:
        """Serves both HTTP transports on a free port, and gives the URL."""
        mcp = self.server()
        app = mcp.streamable_http_app()
        app.routes.extend(mcp.sse_app().routes)
        config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        # The socket queues callers from here on, so nobody has to wait for uvicorn to start.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            serving = asyncio.create_task(server.serve([listener]))
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                await serving


if __name__ == "__main__":
    Tools().server().run()
