// Prints a request for each text field in the type definitions of Telegram, Slack and Discord.
//
//   node typed.js MARKER FILLER

import { fileURLToPath } from "node:url";

import { Routes } from "discord-api-types/v10";
import ts from "typescript";

import { FILLER, Values } from "./values.js";

const entry = fileURLToPath(new URL("definitions.d.ts", import.meta.url));
const program = ts.createProgram([entry], {
  strict: true,
  module: ts.ModuleKind.NodeNext,
  lib: ["lib.es2022.d.ts"],
  types: ["node"],
});
const checker = program.getTypeChecker();
const values = new Values(checker);

const exportsOf = (module) =>
  new Map(checker.getExportsOfModule(module).map((it) => [it.name, it]));
const definitions = exportsOf(checker.getSymbolAtLocation(program.getSourceFile(entry)));
const declared = (name) => checker.getDeclaredTypeOfSymbol(definitions.get(name));

const json = (value) => ({ content_type: "application/json", body: JSON.stringify(value) });

/** As Slack's SDKs send it: a form, with JSON for whatever is no string. */
function form(value) {
  const fields = Object.entries(value)
    .filter(([, field]) => field !== undefined)
    .map(([key, field]) => [key, typeof field === "string" ? field : JSON.stringify(field)]);
  const body = new URLSearchParams(fields).toString();
  return { content_type: "application/x-www-form-urlencoded", body };
}

/** The functions in `type` and in the objects below it, with the type of each one's argument. */
function* functions(type, prefix = "") {
  for (const property of type.getProperties()) {
    const inner = checker.getTypeOfSymbol(property);
    const [signature] = inner.getCallSignatures();
    if (!signature) {
      yield* functions(inner, `${prefix}${property.name}.`);
    } else if (signature.parameters.length) {
      yield [prefix + property.name, checker.getTypeOfSymbol(signature.parameters[0])];
    }
  }
}

function* telegram() {
  for (const [method, type] of functions(declared("Telegram"))) {
    yield { method, type, verb: "POST", path: `/bot1234:made-up/${method}`, encode: json };
  }
}

function* slack() {
  for (const [method, type] of functions(declared("Slack"))) {
    // The others are the client's own helpers.
    if (method.includes(".") && method !== "files.uploadV2") {
      yield { method, type, verb: "POST", path: `/api/${method}`, encode: form };
    }
  }
}

function* discord() {
  for (const [name, symbol] of exportsOf(checker.getAliasedSymbol(definitions.get("Discord")))) {
    const [, verb, subject] = /^REST(Post|Put|Patch)(?:API)?(\w+)JSONBody$/.exec(name) ?? [];
    if (!verb || PARTS_OF_BODIES.test(subject)) continue;
    const type = checker.getDeclaredTypeOfSymbol(symbol);
    const path = `/api/v10${route(verb, subject)}`;
    yield { method: verb + subject, type, verb: verb.toUpperCase(), path, encode: json };
  }
}

/** The definitions do not say which route takes a body, but most routes have its name. */
function route(verb, subject) {
  const named = subject[0].toLowerCase() + subject.slice(1);
  const guess = (verb === "Post" ? [`${named}s`, named] : [named]).find((name) => name in Routes);
  const [name, ids = 4] = ROUTES[verb + subject] ?? ROUTES[subject] ?? [guess];
  if (!(name in Routes)) throw new Error(`ROUTES needs a line for ${verb}${subject}`);
  return Routes[name](...[FILLER, ...OTHER_IDS].slice(0, ids));
}

// One of these is a webhook's token, which no text may repeat.
const OTHER_IDS = ["80000000002", "80000000003", "80000000004"];

const PARTS_OF_BODIES = /ForumTag$|^(Base|ChatInput|ContextMenu|PrimaryEntryPoint)Application/;

/** A function in `Routes`, and how many ids it gets if not all that it takes. */
const ROUTES = {
  ApplicationGuildCommandsPermissions: ["guildApplicationCommandsPermissions"],
  ApplicationIdentityDelete: ["userApplicationIdentityDelete"],
  ApplicationIdentityProfile: ["applicationUserIdentityProfile"],
  ChannelMessagesBulkDelete: ["channelBulkDelete"],
  ChannelMessagesThreads: ["threads", 2],
  ChannelThreads: ["threads", 1],
  CurrentGuildMember: ["guildMember", 1],
  CurrentGuildMemberNickname: ["guildCurrentMemberNickname"],
  CurrentUser: ["user", 0],
  CurrentUserApplicationRoleConnection: ["userApplicationRoleConnection"],
  CurrentUserCreateDMChannel: ["userChannels"],
  CurrentUserCreateGroupDMChannel: ["userChannels"],
  GuildChannelPositions: ["guildChannels"],
  GuildForumThreads: ["threads", 1],
  GuildMember: ["guildMember", 2],
  GuildRolePositions: ["guildRoles"],
  GuildsMFA: ["guildMFA"],
  GuildVoiceStateCurrentMember: ["guildVoiceState", 1],
  GuildVoiceStateUser: ["guildVoiceState", 2],
  InteractionOriginalResponse: ["webhookMessage", 2],
  LobbyMembersBulkUpdate: ["lobbyMembersBulk"],
  PatchAutoModerationRule: ["guildAutoModerationRule"],
  PatchInteractionFollowup: ["webhookMessage", 3],
  PostAutoModerationRule: ["guildAutoModerationRules"],
  PostInteractionFollowup: ["webhook", 2],
  PostLobby: ["lobbies"],
  PutLobby: ["lobbies"],
  SoundboardSendSound: ["sendSoundboardSound"],
  TemplateCreateGuild: ["template"],
  Webhook: ["webhook", 1],
  WebhookWithToken: ["webhook", 2],
  WebhookWithTokenMessage: ["webhookMessage", 3],
};

for (const methods of [telegram, slack, discord]) {
  for (const { type, encode, ...request } of methods()) {
    for (const { keys, value, isId } of values.marked(type)) {
      const [sdk, field] = [methods.name, keys.join(".")];
      const line = { sdk, upstream: sdk, field, is_id: isId, ...request, ...encode(value) };
      console.log(JSON.stringify(line));
    }
  }
}
