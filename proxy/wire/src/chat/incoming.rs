//! What the channels' readers of inbound messages share.

use std::collections::HashSet;
use std::sync::LazyLock;

use outwarden_rules::{Addressing, Channel, Chat, Inbound, Markup, Press, Role, Text, Time, User};
use serde_json::Value;

use super::ids;

/// A message with nothing known but its chat, for a decoder to fill.
pub(crate) fn blank(channel: Channel, chat: Chat) -> Inbound {
    Inbound {
        channel,
        chat,
        account: String::new(),
        thread: None,
        loose_thread: None,
        id: String::new(),
        id_is_local: false,
        author: String::new(),
        by_person: false,
        written: None,
        handed: None,
        text: text(None, Markup::Plain),
        reported: false,
        addressing: Addressing::default(),
        press: None,
    }
}

/// A button press, form or command by `author`. Its id is kept apart from those of messages.
pub(crate) fn press(channel: Channel, chat: Chat, id: Option<String>, author: String) -> Inbound {
    let ephemeral = (!author.is_empty()).then(|| ids::seen_by(chat.clone(), Some(&author)));
    Inbound {
        id: id.map(|id| format!("press {id}")).unwrap_or_default(),
        author,
        by_person: true,
        press: Some(Press { ephemeral }),
        ..blank(channel, chat)
    }
}

/// Treats a message of an unknown kind as a press: it starts a turn, but its text is dropped, since
/// the channel may have written it.
pub(crate) fn of_unknown_kind(message: Inbound) -> Option<Inbound> {
    let (text, press) = (text(None, Markup::Plain), Some(Press::default()));
    (message.by_person && !message.author.is_empty()).then_some(Inbound { text, press, ..message })
}

/// Whether this kind of message is the channel's own, such as "Ada joined".
pub(crate) fn is_service_message(channel: Channel, kind: &str) -> bool {
    static KNOWN: LazyLock<HashSet<(&str, &str)>> = LazyLock::new(|| service_messages().collect());
    KNOWN.contains(&(channel.name(), kind))
}

/// Each channel's name, with each of its kinds.
pub(crate) fn service_messages() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("service_messages.txt").lines().filter(|line| !line.starts_with('#'));
    let lines = lines.filter_map(|line| line.split_once(' '));
    lines.flat_map(|(channel, kinds)| kinds.split(' ').map(move |kind| (channel, kind)))
}

/// An id, written as a string or as a whole number.
pub(crate) fn id(value: &Value) -> Option<String> {
    match value {
        Value::String(id) if !id.trim().is_empty() => Some(id.trim().to_owned()),
        Value::Number(id) if !id.is_f64() => Some(id.to_string()),
        _ => None,
    }
}

/// Telegram and Discord describe one alike, but for the key that marks a bot.
pub(crate) fn user(user: &Value, bot_key: &str) -> Option<User> {
    Some(User { id: id(&user["id"])?, name: id(&user["username"]), is_bot: user[bot_key] == true })
}

pub(crate) fn text(raw: Option<&str>, markup: Markup) -> Text {
    Text::new("text", Role::Body, raw.unwrap_or_default(), markup)
}

pub(crate) fn unix_time(seconds: f64) -> Option<Time> {
    (seconds.is_finite() && seconds > 0.0).then_some(Time((seconds * 1000.0) as u64))
}
