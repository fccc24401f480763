// The official client, as the suite's scenarios expect it to behave.

import {
  ClientCredentialsProvider,
  PrivateKeyJwtProvider,
} from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { SignIn, withSignIn } from "../clients/node/mcp-oauth.js";

// An id that the suite compares, and nobody fetches.
const CLIENT_ID_URL = "https://conformance-test.local/client-metadata.json";

function pickSignIn(scenario, context) {
  const { client_id: clientId, client_secret: clientSecret } = context;
  if (scenario.endsWith("credentials-basic")) {
    return new ClientCredentialsProvider({ clientId, clientSecret });
  }
  if (scenario.endsWith("credentials-jwt")) {
    const { private_key_pem: privateKey, signing_algorithm: algorithm } = context;
    return new PrivateKeyJwtProvider({ clientId, privateKey, algorithm });
  }
  const registered = clientId && { client_id: clientId, client_secret: clientSecret };
  return new SignIn(registered, CLIENT_ID_URL);
}

const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;
const capabilities = { elicitation: { form: { applyDefaults: true } } };
const client = new Client({ name: "interop", version: "1.0.0" }, { capabilities });
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: {} }));

// The suite's server elicits on the GET stream, and drops the question if that is not open yet.
// The SDK opens it in the background, so a call could overtake it.
const streamOpened = new Promise((resolve) => {
  const { fetch } = globalThis;
  globalThis.fetch = async (url, init) => {
    const response = await fetch(url, init);
    if (init?.method === "GET") resolve();
    return response;
  };
});

await withSignIn(client, process.argv[2], pickSignIn(scenario, JSON.parse(context)), async () => {
  if (scenario.startsWith("elicitation")) await streamOpened;
  for (const { name } of (await client.listTools()).tools) {
    await client.callTool({ name, arguments: { a: 1, b: 2 } });
  }
});
