import { HttpsProxyAgent } from "https-proxy-agent";
import slack from "slack-web-api-7";

import { PROXY_URL } from "./contract.js";
import { sendAllWith } from "./slack.js";

await sendAllWith(slack, () => ({ agent: new HttpsProxyAgent(PROXY_URL) }));
