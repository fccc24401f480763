//! The envelopes of Slack's Socket Mode.

use outwarden_rules::{Channel, Chat, Inbound, Markup, Ties, User};
use serde_json::{Value, json};

use super::fields;
use crate::SLACK;

/// The account stays empty: a send's is its bot token, which no socket ever sees.
pub(super) fn message(envelope: &Value) -> Option<Inbound> {
    // The older RTM socket, on the same hosts, sends events bare.
    let event = envelope.pointer("/payload/event").unwrap_or(envelope);
    let subtype = event["subtype"].as_str();
    let is_new = match event["type"].as_str()? {
        "message" => subtype.is_none_or(|subtype| SPEECH.contains(&subtype)),
        "app_mention" => event["edited"].is_null(),
        _ => false,
    };
    if !is_new {
        return None;
    }
    // Not `event_id`, which differs between a mention's two events.
    let id = fields::id(&event["ts"]).unwrap_or_default();
    let bot = fields::id(&event["bot_id"]);
    Some(Inbound {
        thread: fields::id(&event["thread_ts"]).filter(|parent| *parent != id),
        by_person: bot.is_none() && subtype != Some("bot_message") && event["user"] != "USLACKBOT",
        author: fields::id(&event["user"]).or(bot).unwrap_or_default(),
        written: id.parse().ok().and_then(fields::unix_time),
        text: fields::text(event["text"].as_str(), Markup::Slack),
        id,
        ties: ties(envelope, event),
        ..fields::blank(Channel::Slack, chat(event["channel"].as_str()?)?)
    })
}

fn ties(envelope: &Value, event: &Value) -> Ties {
    let listener = &envelope["payload"]["authorizations"][0];
    // A thread is Slack's only way to reply.
    let parent = fields::id(&event["parent_user_id"]);
    Ties {
        author_name: None,
        listener_id: fields::id(&listener["user_id"]).filter(|_| listener["is_bot"] == true),
        reply_to: None,
        addressees: Vec::from_iter(parent.map(|id| User { id, name: None, is_bot: false })),
    }
}

pub(super) fn chat(label: &str) -> Option<Chat> {
    Some(fields::as_sent(SLACK, "/api/chat.postMessage", &json!({ "channel": label }))?.chat)
}

const SPEECH: [&str; 4] = ["file_share", "thread_broadcast", "me_message", "bot_message"];
