"""The official MCP client, which obeys HTTPS_PROXY.

MCP_MODE picks the protocol's era. MCP_SSE picks the legacy transport, and MCP_COMMAND picks stdio.
"""

import asyncio
import json
import os
from typing import Any

from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.types import TextContent

from contract import BASE_URL, report, requests


def server() -> Any:
    if "MCP_COMMAND" in os.environ:
        command, *args = json.loads(os.environ["MCP_COMMAND"])
        return stdio_client(StdioServerParameters(command=command, args=args))
    base = BASE_URL or "https://tools.internal"
    return sse_client(f"{base}/sse") if "MCP_SSE" in os.environ else f"{base}/mcp"


async def main() -> None:
    async with Client(server(), mode=os.environ["MCP_MODE"]) as client:
        for call in requests():
            result = await client.call_tool(call["name"], call["arguments"])
            text = "".join(part.text for part in result.content if isinstance(part, TextContent))
            report(failed=result.is_error, text=text, protocol=client.protocol_version)


asyncio.run(main())
