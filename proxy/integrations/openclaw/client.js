// Calls Outwarden's agent API.

import { Agent, ClientRequest } from "node:http";

const REPORT_MS = 12_000;
const ANSWER_BYTES = 4 << 20;

export class Client {
  #server;
  #credentials;

  constructor(config, env) {
    const agent = config.agent || env.OUTWARDEN_AGENT || "default";
    const token = (config.token || env.OUTWARDEN_TOKEN)?.trim();
    const server = config.server || env.OUTWARDEN_SERVER || "http://127.0.0.1:8877";
    this.#server = server.includes("://") ? server : `http://${server}`;
    this.#credentials = token ? `${agent}:${token}` : agent;
  }

  // Never throws: what cannot be checked is refused. A refusal has a `sentence` that says why.
  // It answers well within `timeoutMs`, and has the server answer sooner still.
  async check(question, timeoutMs) {
    try {
      const deadlineMs = lessMargin(timeoutMs);
      const wait = lessMargin(deadlineMs) / 1000;
      const decision = await this.#post("check", { ...question, wait }, deadlineMs);
      if (decision.allow === true) return decision;
      return { allow: false, sentence: `Blocked by policy (${decision.rule}): ${decision.reason}` };
    } catch (error) {
      const sentence = `Blocked, as Outwarden could not check it: ${error.message}`;
      return { allow: false, sentence };
    }
  }

  // Never throws, since what is reported has happened already.
  async report(route, facts) {
    try {
      await this.#post(route, facts, REPORT_MS);
    } catch (error) {
      console.warn(`outwarden: cannot report the ${route}: ${error.message}`);
    }
  }

  // Fails in the very turn of its timer, which after a stall comes just before OpenClaw's.
  #post(route, body, deadlineMs) {
    const signal = AbortSignal.timeout(deadlineMs);
    return new Promise((resolve, reject) => {
      signal.onabort = () => reject(new Error("the server gave no answer in time"));
      this.#exchange(route, body, signal).then(resolve, reject);
    });
  }

  async #exchange(route, body, signal) {
    const response = await new Promise((resolve, reject) => {
      // `fetch`, `http.request` and the global agent can all be made to use a proxy.
      new ClientRequest(new URL(`/outwarden/v1/${route}`, this.#server), {
        agent: new Agent(),
        method: "POST",
        headers: { "content-type": "application/json", "outwarden-agent": this.#credentials },
        signal,
      })
        .on("response", resolve)
        .on("error", reject)
        .end(JSON.stringify(body, wellFormed));
    });

    let json = "";
    for await (const chunk of response.setEncoding("utf8")) {
      json += chunk;
      if (json.length > ANSWER_BYTES) throw new Error("the answer is too large");
    }
    const answer = JSON.parse(json);
    if (response.statusCode !== 200) {
      throw new Error(`the server answered ${response.statusCode}. ${answer.error?.message ?? ""}`);
    }
    return answer;
  }
}

function lessMargin(ms) {
  return Math.floor(ms - Math.min(ms / 5, 5000));
}

// A string that was cut short may end in half of a surrogate pair, which is not valid Unicode.
function wellFormed(_key, value) {
  return typeof value === "string" ? value.toWellFormed() : value;
}
