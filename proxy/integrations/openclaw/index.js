// An OpenClaw plugin that asks Outwarden before each tool call, and before each message on the
// channels that its config lists.

import { Client } from "./client.js";

// Sends whose outcome is awaited. Past this many, the oldest is forgotten.
const OPEN_SENDS = 256;
// Leaves the operator two minutes to answer.
const TOOL_HOOK_MS = 135_000;
// OpenClaw's delivery stage ends then, whatever its hooks are given.
const MESSAGE_HOOK_MS = 15_000;

export default {
  id: "outwarden",
  register(api) {
    const config = api.pluginConfig ?? {};
    const client = new Client(config, process.env);
    guardTools(api, client);
    // Any message hook switches streaming previews off, on every channel.
    if (config.channels?.length) guardMessages(api, client, config.channels);
  },
};

// How long a hook may take. The operator's config overrides what the plugin asks OpenClaw for.
function timeoutOf(api, hook, askedMs) {
  const hooks = api.config?.plugins?.entries?.outwarden?.hooks;
  return hooks?.timeouts?.[hook] ?? hooks?.timeoutMs ?? askedMs;
}

function guardTools(api, client) {
  const timeoutMs = timeoutOf(api, "before_tool_call", TOOL_HOOK_MS);
  // Tool Search's wrapper fires each hook a second time, for the real tool.
  const isWrapper = (event) => event.toolName === "tool_call";
  const identify = (event, ctx) => ({
    tool: event.toolName,
    id: event.toolCallId,
    session: ctx?.sessionKey ?? ctx?.sessionId,
  });

  const beforeCall = async (event, ctx) => {
    if (isWrapper(event)) return undefined;
    const question = {
      ...identify(event, ctx),
      input: inputOf(event),
      turn: event.runId,
      channel: ctx?.requester?.channel,
    };
    const decision = await client.check(question, timeoutMs);
    return decision.allow ? undefined : { block: true, blockReason: decision.sentence };
  };
  api.on("before_tool_call", beforeCall, { timeoutMs: TOOL_HOOK_MS });

  api.on("after_tool_call", async (event, ctx) => {
    if (isWrapper(event)) return;
    const failed = Boolean(event.error || event.result?.isError);
    const content = event.error ? String(event.error) : textOf(event.result);
    await client.report("result", { ...identify(event, ctx), failed, content });
  });
}

// In Code Mode `command` is another name for `code`, and must not be read as a shell command.
function inputOf({ toolKind, params }) {
  return toolKind === "code_mode_exec" ? { code: params?.code ?? params?.command } : params;
}

// Leaves out `details`, whose timings would make equal results differ.
function textOf(result) {
  if (!Array.isArray(result?.content)) return JSON.stringify(result);
  return result.content.map((part) => part.text ?? JSON.stringify(part)).join("\n");
}

function guardMessages(api, client, channels) {
  // Once this hook is late, OpenClaw sends the message unchecked.
  const timeoutMs = Math.min(timeoutOf(api, "message_sending", MESSAGE_HOOK_MS), MESSAGE_HOOK_MS);
  const open = [];
  const address = (event, ctx) => ({
    channel: ctx?.channelId ?? event.metadata?.channel,
    account: ctx?.accountId ?? event.metadata?.accountId,
    chat: event.to,
  });

  api.on("message_sending", async (event, ctx) => {
    const to = address(event, ctx);
    if (!channels.includes(to.channel)) return undefined;
    // Media with no caption goes by its URLs, or each picture would be a duplicate of the last.
    const text = event.content || (event.metadata?.mediaUrls?.join("\n") ?? "");
    const decision = await client.check({ ...to, text }, timeoutMs);
    if (!decision.allow) return { cancel: true, cancelReason: decision.sentence };

    // The hook can return only one text, which OpenClaw splits for itself.
    const content = event.content && (decision.texts?.join("\n\n") ?? event.content);
    if (decision.ticket) open.push({ ...to, content, ticket: decision.ticket });
    if (open.length > OPEN_SENDS) open.shift();
    return content === event.content ? undefined : { content };
  });

  api.on("message_sent", async (event, ctx) => {
    const { channel, chat } = address(event, ctx);
    const index = open.findIndex(
      (send) => send.channel === channel && send.chat === chat && send.content === event.content,
    );
    if (index < 0) return;
    const [{ ticket }] = open.splice(index, 1);
    // A failure frees the text for a retry, since losing a message is worse than repeating it.
    const outcome = event.success ? "delivered" : "rejected";
    await client.report("outcome", { ticket, outcome, message_id: event.messageId?.toString() });
  });
}
