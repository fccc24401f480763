import { Client, DiscordAPIError } from "discord.js";
import { ProxyAgent } from "undici";

import { BASE_URL, PROXY_URL, TOKEN, sendAll } from "./contract.js";

const client = new Client({
  intents: [],
  rest: BASE_URL ? { api: `${BASE_URL}/api` } : { agent: new ProxyAgent(PROXY_URL) },
});
// `login` would also dial the gateway.
client.rest.setToken(TOKEN);
const channel = await client.channels.fetch("920000000000000001");

async function send(content, file) {
  return (await channel.send({ content, files: file ? [file] : [] })).id;
}

await sendAll(send, (error) => error instanceof DiscordAPIError);
await client.destroy();
