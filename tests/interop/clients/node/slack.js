// What versions 7 and 8 of @slack/web-api share. They differ in how they take a proxy.

import { BASE_URL, TOKEN, sendAll } from "./contract.js";

const CHANNEL = "C0000000001";

export async function sendAllWith({ WebClient, ErrorCode }, proxyOptions) {
  const way = BASE_URL ? { slackApiUrl: `${BASE_URL}/api/` } : proxyOptions();
  // It logs a rate limit to stdout, which is for the results.
  const client = new WebClient(TOKEN, { ...way, logLevel: "warn" });

  async function send(text, file) {
    if (!file) return (await client.chat.postMessage({ channel: CHANNEL, text })).ts;
    const upload = { channel_id: CHANNEL, file, filename: "report.pdf", initial_comment: text };
    return (await client.filesUploadV2(upload)).files[0].files[0].id;
  }

  await sendAll(send, (error) => error.code === ErrorCode.PlatformError);
}
