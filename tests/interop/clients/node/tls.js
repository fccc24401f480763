// Fetches URLs with Node's own HTTPS client and certificate checks.

import { once } from "node:events";
import https from "node:https";
import { text } from "node:stream/consumers";

import { HttpsProxyAgent } from "https-proxy-agent";

import { PROXY_URL, report, requests } from "./contract.js";

const agent = new HttpsProxyAgent(PROXY_URL);

for await (const { url } of requests()) {
  const [response] = await once(https.get(url, { agent }), "response");
  report({ status: response.statusCode, body: await text(response) });
}
