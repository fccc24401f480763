import { HttpsProxyAgent } from "https-proxy-agent";
import { Input, Telegram, TelegramError } from "telegraf";

import { BASE_URL, PROXY_URL, TOKEN, sendAll } from "./contract.js";

const CHAT = 1001;

// The slash matters: Telegraf resolves `./bot…` against the root, which would drop its last segment.
const telegram = new Telegram(
  TOKEN,
  BASE_URL ? { apiRoot: `${BASE_URL}/` } : { agent: new HttpsProxyAgent(PROXY_URL) },
);

async function send(text, file) {
  const sent = file
    ? await telegram.sendDocument(CHAT, Input.fromLocalFile(file), { caption: text })
    : await telegram.sendMessage(CHAT, text);
  return sent.message_id;
}

await sendAll(send, (error) => error instanceof TelegramError);
