import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ProxyAgent, fetch } from "undici";

import { BASE_URL, PROXY_URL, report, requests } from "./contract.js";

// MCP_SSE picks the legacy transport, and MCP_COMMAND picks stdio.
function pickTransport({ MCP_SSE, MCP_COMMAND }) {
  if (MCP_COMMAND) {
    const [command, ...args] = JSON.parse(MCP_COMMAND);
    return new StdioClientTransport({ command, args });
  }
  const base = BASE_URL ?? "https://tools.internal";
  const dispatcher = PROXY_URL && new ProxyAgent(PROXY_URL);
  const options = dispatcher && { fetch: (url, init) => fetch(url, { ...init, dispatcher }) };
  return MCP_SSE
    ? new SSEClientTransport(new URL(`${base}/sse`), options)
    : new StreamableHTTPClientTransport(new URL(`${base}/mcp`), options);
}

const transport = pickTransport(process.env);
const client = new Client({ name: "interop", version: "1.0.0" });
await client.connect(transport);

for await (const call of requests()) {
  const { isError = false, content } = await client.callTool(call);
  const text = content.map((part) => part.text).join("");
  report({ failed: isError, text, protocol: transport.protocolVersion });
}
await client.close();
