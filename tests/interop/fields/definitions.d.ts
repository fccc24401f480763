import type { ApiMethods } from "@grammyjs/types";
import type { Methods } from "@slack/web-api";
import type { EventEmitter } from "eventemitter3";

/** With no type for uploads, which hold no text field. */
export type Telegram = ApiMethods<never>;
export type Slack = Omit<Methods, keyof EventEmitter>;
export * as Discord from "discord-api-types/rest/v10";
