//! What each Discord route gives back when it succeeds.

use bytes::Bytes;
use http::{Response, StatusCode};
use outwarden_rules::{Act, Role, Text, Time};
use serde_json::{Value, json};

use super::{Address, CALLBACK_EDIT, CALLBACK_SEND, Endpoint, is_interaction, number_at, payload};
use crate::chat::{Envelope, Withheld};
use crate::path::Path;
use crate::response;

/// None where the route answers with no content.
pub(super) fn with_content(request: Withheld<'_>) -> Option<Response<Bytes>> {
    let Withheld { sent, head, chat, id, now } = request;
    let path = Path::folded(head.uri.path());
    let (endpoint, segments) = (Endpoint::of(head, &path)?, path.segments());
    let act = sent.message.act;
    let id = id.or(sent.target()).filter(|id| is_snowflake(id)).unwrap_or(UNKNOWN);
    let channel = if is_snowflake(&chat.id) { &chat.id } else { UNKNOWN };
    let is_set = |key| sent.params.root().is_true_at(key) == Ok(true);
    // An interaction's follow-up always waits.
    let waits = |token: &str| is_set("wait") || is_interaction(token);

    let (status, body) = match (endpoint.address, act, &segments[..]) {
        (Address::Interaction { id: interaction, .. }, ..) if is_set("with_response") => {
            let kind = if act == Act::Edit { CALLBACK_EDIT } else { CALLBACK_SEND };
            let callback = json!({
                "interaction": {"id": interaction, "type": COMMAND, "response_message_id": id},
                "resource": {"type": kind, "message": message(sent, channel, id, now)},
            });
            (StatusCode::OK, callback)
        }
        (Address::Interaction { .. }, ..) | (Address::Webhook { .. }, _, [.., "github"]) => {
            return None;
        }
        (Address::Webhook { .. }, _, [.., "slack"]) => {
            return Some(response::text(StatusCode::OK, "ok".to_owned()));
        }
        (Address::Webhook { token, .. }, Act::Send, _) if !waits(token) => return None,
        (_, Act::Send, [.., "threads"]) => (StatusCode::CREATED, thread(sent, channel, id, now)),
        (_, Act::Send, [.., "lobbies", _, _]) => {
            (StatusCode::CREATED, message(sent, channel, id, now))
        }
        (_, Act::Send | Act::Edit, _) | (_, _, [.., "crosspost"]) => {
            (StatusCode::OK, message(sent, channel, id, now))
        }
        _ => return None,
    };
    Some(response::json(status, body))
}

/// A snowflake of this moment, from the last process of the last worker.
pub(super) fn synthetic_id(now: Time, random: u64) -> String {
    const EPOCH: Time = Time(1_420_070_400_000);
    (now.0.saturating_sub(EPOCH.0) << 22 | 0x3ff << 12 | random & 0xfff).to_string()
}

fn message(sent: &Envelope, channel: &str, id: &str, now: Time) -> Value {
    let flags = payload(sent).and_then(|payload| number_at(payload, "flags").ok()?);
    json!({
        "id": id,
        "type": 0,
        "channel_id": channel,
        // Under the bot's real id, discord.js would take this name for the bot's new one.
        "author": {"id": UNKNOWN, "username": "bot", "discriminator": "0", "avatar": null, "bot": true},
        "content": sent.text(Role::Body).map_or("", Text::raw),
        "timestamp": timestamp(now),
        "edited_timestamp": (sent.message.act == Act::Edit).then(|| timestamp(now)),
        "flags": flags.unwrap_or_default(),
        "tts": false,
        "pinned": false,
        "mention_everyone": false,
        "mentions": [],
        "mention_roles": [],
        "attachments": [],
        "embeds": [],
        "components": [],
    })
}

/// A new thread, whose first message has the same id.
fn thread(sent: &Envelope, parent: &str, id: &str, now: Time) -> Value {
    json!({
        "id": id,
        "type": PUBLIC_THREAD,
        "parent_id": parent,
        "owner_id": UNKNOWN,
        "name": sent.text(Role::Detail).map_or("", Text::raw),
        "flags": 0,
        "message_count": 0,
        "member_count": 1,
        "thread_metadata": {
            "archived": false,
            "locked": false,
            "auto_archive_duration": 1440,
            "archive_timestamp": timestamp(now),
        },
        "message": message(sent, id, id, now),
    })
}

fn timestamp(now: Time) -> String {
    response::date(now, "%Y-%m-%dT%H:%M:%S%.6f+00:00")
}

fn is_snowflake(id: &str) -> bool {
    id.parse::<u64>().is_ok()
}

/// For an id that the request does not tell.
const UNKNOWN: &str = "0";
const COMMAND: u8 = 2;
const PUBLIC_THREAD: u8 = 11;
