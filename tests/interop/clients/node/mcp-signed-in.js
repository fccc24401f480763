import { Client } from "@modelcontextprotocol/sdk/client/index.js";

import { BASE_URL, report, requests } from "./contract.js";
import { SignIn, withSignIn } from "./mcp-oauth.js";

const client = new Client({ name: "interop", version: "1.0.0" });
await withSignIn(client, `${BASE_URL}/mcp`, new SignIn(), async () => {
  for await (const call of requests()) {
    const { isError = false, content } = await client.callTool(call);
    report({ failed: isError, text: content.map((part) => part.text).join("") });
  }
});
