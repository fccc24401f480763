// Signs the official MCP client in, with a browser that agrees to everything.

import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const REDIRECT = "http://localhost:1/done";
const ATTEMPTS = 3;

export class SignIn {
  redirectUrl = REDIRECT;
  clientMetadata = { client_name: "interop", redirect_uris: [REDIRECT] };
  #client;
  #tokens;
  #verifier;

  constructor(client, clientMetadataUrl) {
    this.#client = client;
    this.clientMetadataUrl = clientMetadataUrl;
  }

  clientInformation = () => this.#client;
  saveClientInformation = (client) => void (this.#client = client);
  tokens = () => this.#tokens;
  saveTokens = (tokens) => void (this.#tokens = tokens);
  codeVerifier = () => this.#verifier;
  saveCodeVerifier = (verifier) => void (this.#verifier = verifier);

  async redirectToAuthorization(url) {
    while (!String(url).startsWith(REDIRECT)) {
      url = new URL((await fetch(url, { redirect: "manual" })).headers.get("location"));
    }
    this.code = url.searchParams.get("code");
  }
}

// Connects and does `work`, and starts again each time that the server asks for a sign-in.
export async function withSignIn(client, url, authProvider, work) {
  for (let attempt = 1; ; attempt++) {
    const transport = new StreamableHTTPClientTransport(new URL(url), { authProvider });
    try {
      await client.connect(transport);
      return await work();
    } catch (error) {
      if (!(error instanceof UnauthorizedError) || attempt === ATTEMPTS) throw error;
      await transport.finishAuth(authProvider.code);
    } finally {
      await client.close();
    }
  }
}
