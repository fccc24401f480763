// Stands in for OpenClaw: loads the plugin as its manifest says, and fires the hooks it is given.

import { readFileSync } from "node:fs";

import { report, requests } from "./contract.js";

const folder = new URL("../../../../proxy/integrations/openclaw/", import.meta.url);
const manifest = JSON.parse(readFileSync(new URL("package.json", folder)));
const { default: plugin } = await import(new URL(manifest.openclaw.extensions[0], folder));

const hooks = new Map();
plugin.register({
  config: JSON.parse(process.env.OPENCLAW_CONFIG ?? "{}"),
  pluginConfig: JSON.parse(process.env.PLUGIN_CONFIG ?? "{}"),
  on: (name, hook) => hooks.set(name, hook),
});

for await (const { hook, event, ctx } of requests()) {
  report(hooks.has(hook) ? ((await hooks.get(hook)(event, ctx)) ?? {}) : { unregistered: true });
}
