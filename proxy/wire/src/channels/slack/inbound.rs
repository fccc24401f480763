//! The envelopes of Slack's Socket Mode.

use outwarden_rules::{Addressing, Channel, Inbound, Markup, User};
use serde_json::Value;

use super::RESPONSE_URL;
use super::web_api::chat;
use crate::chat::{Link, SocketProtocol, incoming};
use crate::unreadable::{Result, Unreadable};

pub(super) struct SocketMode;

impl SocketProtocol for SocketMode {
    /// The account stays empty: a send's is its bot token, which no socket ever sees.
    fn read(&mut self, json: &[u8]) -> Result<Option<Inbound>> {
        let envelope: Value = serde_json::from_slice(json).map_err(|_| Unreadable::Json)?;
        Ok(match envelope["type"].as_str() {
            Some("interactive" | "slash_commands") => press(&envelope),
            _ => message(&envelope),
        })
    }

    fn awaited_link(&self) -> Option<&'static Link> {
        Some(&RESPONSE_URL)
    }
}

fn message(envelope: &Value) -> Option<Inbound> {
    // The older RTM socket, on the same hosts, sends events bare.
    let event = envelope.pointer("/payload/event").unwrap_or(envelope);
    let subtype = event["subtype"].as_str();
    let is_new = match event["type"].as_str()? {
        "message" => event["hidden"] != true,
        "app_mention" => event["edited"].is_null(),
        _ => false,
    };
    if !is_new
        || subtype.is_some_and(|subtype| incoming::is_service_message(Channel::Slack, subtype))
    {
        return None;
    }
    // Not `event_id`, which differs between a mention's two events.
    let id = incoming::id(&event["ts"]).unwrap_or_default();
    let bot = incoming::id(&event["bot_id"]);
    let inbound = Inbound {
        thread: incoming::id(&event["thread_ts"]).filter(|parent| *parent != id),
        by_person: bot.is_none() && subtype != Some("bot_message") && event["user"] != "USLACKBOT",
        author: incoming::id(&event["user"]).or(bot).unwrap_or_default(),
        written: id.parse().ok().and_then(incoming::unix_time),
        text: incoming::text(event["text"].as_str(), Markup::Slack),
        id,
        addressing: addressing(envelope, event),
        ..incoming::blank(Channel::Slack, chat(event["channel"].as_str()?))
    };
    match subtype.is_none_or(|subtype| USER_MESSAGES.contains(&subtype)) {
        true => Some(inbound),
        false => incoming::of_unknown_kind(inbound),
    }
}

/// A button, a shortcut, a command, or a form that names a chat.
fn press(envelope: &Value) -> Option<Inbound> {
    let payload = &envelope["payload"];
    // These come while a person is still typing in a menu.
    if payload["type"].as_str().is_some_and(|kind| kind.ends_with("_suggestion")) {
        return None;
    }
    let first = |paths: &[&str]| paths.iter().find_map(|at| incoming::id(payload.pointer(at)?));
    let places =
        ["/channel/id", "/container/channel_id", "/channel_id", "/response_urls/0/channel_id"];
    let chat = chat(&first(&places)?);
    // An envelope that is sent again may have a new id, but what it holds does not.
    let id = match [first(&["/trigger_id"]), first(&["/actions/0/action_ts", "/action_ts"])] {
        [None, None] => incoming::id(&envelope["envelope_id"]),
        parts => Some(parts.map(Option::unwrap_or_default).join(" ")),
    };
    let author = first(&["/user/id", "/user_id"]).unwrap_or_default();

    let message = first(&["/container/message_ts", "/message/ts", "/message_ts"]);
    let thread = first(&["/container/thread_ts", "/message/thread_ts", "/thread_ts"]);
    let thread = thread.filter(|parent| Some(parent) != message.as_ref());
    // The answer may start a thread under the message with the button.
    let loose_thread = message.filter(|_| thread.is_none());
    Some(Inbound { thread, loose_thread, ..incoming::press(Channel::Slack, chat, id, author) })
}

fn addressing(envelope: &Value, event: &Value) -> Addressing {
    let listener = &envelope["payload"]["authorizations"][0];
    // A thread is Slack's only way to reply.
    let parent = incoming::id(&event["parent_user_id"]);
    Addressing {
        author_name: None,
        listener_id: incoming::id(&listener["user_id"]).filter(|_| listener["is_bot"] == true),
        reply_to: None,
        addressees: Vec::from_iter(parent.map(|id| User { id, name: None, is_bot: false })),
    }
}

const USER_MESSAGES: [&str; 4] = ["file_share", "thread_broadcast", "me_message", "bot_message"];
