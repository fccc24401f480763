import { Api, GrammyError, InputFile } from "grammy";
import { HttpsProxyAgent } from "https-proxy-agent";

import { BASE_URL, PROXY_URL, TOKEN, sendAll } from "./contract.js";

const CHAT = 1001;

const api = new Api(
  TOKEN,
  BASE_URL ? { apiRoot: BASE_URL } : { baseFetchConfig: { agent: new HttpsProxyAgent(PROXY_URL) } },
);

async function send(text, file) {
  const sent = file
    ? await api.sendDocument(CHAT, new InputFile(file), { caption: text })
    : await api.sendMessage(CHAT, text);
  return sent.message_id;
}

await sendAll(send, (error) => error instanceof GrammyError);
