// An official server with what the suite's scenarios ask for. It prints its URL.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const text = (text) => ({ type: "text", text });
const IMAGE = { type: "image", mimeType: "image/png", data: "AAAA" };
const mimeType = "text/plain";
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType, text: "Hi" } });
const choices = ["a", "b"].map((value) => ({ const: value, title: value }));
const OPTIONS = { type: "string", enum: ["active", "inactive"] };

async function elicit(extra, properties) {
  const params = { message: "Tell me", requestedSchema: { type: "object", properties } };
  const request = { method: "elicitation/create", params };
  return [text(JSON.stringify(await extra.sendRequest(request, types.ElicitResultSchema)))];
}

async function notify(extra, method, paramsAt) {
  for (const step of [0, 50, 100]) {
    await extra.sendNotification({ method, params: paramsAt(step) });
    await sleep(20);
  }
  return [text("Done")];
}

const TOOLS = {
  test_simple_text: () => [text("Hello")],
  test_image_content: () => [IMAGE],
  test_audio_content: () => [{ type: "audio", mimeType: "audio/wav", data: "AAAA" }],
  test_embedded_resource: () => [embedded("test://embedded")],
  test_multiple_content_types: () => [text("Hello"), IMAGE, embedded("test://embedded")],
  test_error_handling: () => [text("It failed")],
  test_tool_with_logging: (extra) =>
    notify(extra, "notifications/message", (step) => ({ level: "info", data: `At ${step}` })),
  test_tool_with_progress: (extra) =>
    notify(extra, "notifications/progress", (progress) => ({ ...extra._meta, progress })),
  async test_sampling(extra) {
    const params = { messages: [{ role: "user", content: text("Hello") }], maxTokens: 100 };
    const request = { method: "sampling/createMessage", params };
    return [(await extra.sendRequest(request, types.CreateMessageResultSchema)).content];
  },
  test_elicitation: (extra) => elicit(extra, { username: { type: "string" } }),
  test_elicitation_sep1034_defaults: (extra) =>
    elicit(extra, {
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { ...OPTIONS, default: "active" },
      verified: { type: "boolean", default: true },
    }),
  test_elicitation_sep1330_enums: (extra) =>
    elicit(extra, {
      untitledSingle: OPTIONS,
      titledSingle: { type: "string", oneOf: choices },
      legacyEnum: { ...OPTIONS, enumNames: ["On", "Off"] },
      untitledMulti: { type: "array", items: OPTIONS },
      titledMulti: { type: "array", items: { anyOf: choices } },
    }),
  async test_reconnection(extra) {
    extra.closeSSEStream?.();
    await sleep(100);
    return [text("Done")];
  },
  json_schema_2020_12_tool: () => [],
};

const SCHEMA = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: { address: { type: "object" } },
  properties: { address: { $ref: "#/$defs/address" } },
  additionalProperties: false,
};

const PROMPTS = {
  test_simple_prompt: () => text("Hello"),
  test_prompt_with_arguments: ({ arg1, arg2 }) => text(`${arg1} ${arg2}`),
  test_prompt_with_embedded_resource: ({ resourceUri }) => embedded(resourceUri),
  test_prompt_with_image: () => IMAGE,
};

const listed = (all) => Object.keys(all).map((name) => ({ name, description: name }));

const HANDLERS = {
  ListTools: () => ({ tools: listed(TOOLS).map((tool) => ({ ...tool, inputSchema: SCHEMA })) }),
  CallTool: async ({ name }, extra) => ({
    content: await TOOLS[name](extra),
    isError: name === "test_error_handling",
  }),
  ListPrompts: () => ({ prompts: listed(PROMPTS) }),
  GetPrompt: (params) => ({
    messages: [{ role: "user", content: PROMPTS[params.name](params.arguments) }],
  }),
  ListResources: () => ({ resources: [{ uri: "test://static-text", name: "text" }] }),
  ReadResource: ({ uri }) => ({
    contents: [{ uri, mimeType, ...(uri.endsWith("binary") ? { blob: "AAAA" } : { text: uri }) }],
  }),
  Subscribe: () => ({}),
  Unsubscribe: () => ({}),
  Complete: () => ({ completion: { values: [] } }),
};

const sessions = new Map();

async function newSession() {
  const offered = { tools: {}, prompts: {}, logging: {}, completions: {} };
  const capabilities = { ...offered, resources: { subscribe: true } };
  const server = new Server({ name: "interop", version: "1.0.0" }, { capabilities });
  for (const [name, handle] of Object.entries(HANDLERS)) {
    server.setRequestHandler(types[`${name}RequestSchema`], ({ params }, it) => handle(params, it));
  }
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
    eventStore: new InMemoryEventStore(),
    retryInterval: 100,
  });
  await server.connect(transport);
  return transport;
}

const app = createMcpExpressApp().all("/mcp", async (request, response) => {
  const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await newSession());
  await transport.handleRequest(request, response, request.body);
});
const listener = app.listen(0, "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${listener.address().port}/mcp`);
});
