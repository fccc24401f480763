import slack from "@slack/web-api";
import { ProxyAgent, fetch } from "undici";

import { PROXY_URL } from "./contract.js";
import { sendAllWith } from "./slack.js";

await sendAllWith(slack, () => {
  const dispatcher = new ProxyAgent(PROXY_URL);
  return { fetch: (url, init) => fetch(url, { ...init, dispatcher }) };
});
