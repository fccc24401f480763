// The Node side of the client contract, which ../../README.md describes.

import dns from "node:dns";
import { createInterface } from "node:readline";

export const { BASE_URL, HTTPS_PROXY: PROXY_URL, TOKEN } = process.env;

export async function* requests() {
  for await (const line of createInterface({ input: process.stdin })) yield JSON.parse(line);
}

export function report(result) {
  console.log(JSON.stringify(result));
}

// Reports what `send` makes of each message: an id, or an error that `isRefusal` knows as the
// SDK's own. Any other error ends the program, and so fails the test.
export async function sendAll(send, isRefusal) {
  for await (const { text, file } of requests()) {
    try {
      report({ id: String(await send(text, file)) });
    } catch (error) {
      if (!isRefusal(error)) throw error;
      report({ error: error.message });
    }
  }
}

// An SDK that ignored its settings would otherwise call the real service. Node looks up names
// only, so 127.0.0.1 never comes here. Throwing would not do: some SDKs retry for minutes.
dns.lookup = (host) => {
  console.error(`the client went around the proxy, to ${host}`);
  process.exit(1);
};
