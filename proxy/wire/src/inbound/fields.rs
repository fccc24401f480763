//! What the decoders share: lenient access to JSON, and the spelling of chats.

use http::Request;
use outwarden_rules::{
    Addressing, Channel, Chat, Inbound, Markup, Message, Press, Role, Text, Time, User,
};
use serde_json::Value;

use crate::{ChatApi, spelling};

/// A message with nothing known but its chat, for a decoder to fill.
pub(super) fn blank(channel: Channel, chat: Chat) -> Inbound {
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

/// A press by `author`. Its id is kept apart from those of messages.
pub(super) fn press(channel: Channel, chat: Chat, id: Option<String>, author: String) -> Inbound {
    let has_ephemeral = channel != Channel::Discord && !author.is_empty();
    let ephemeral = has_ephemeral.then(|| spelling::seen_by(chat.clone(), Some(&author)));
    Inbound {
        id: id.map(|id| format!("press {id}")).unwrap_or_default(),
        author,
        by_person: true,
        press: Some(Press { ephemeral }),
        ..blank(channel, chat)
    }
}

/// For a message of an unknown kind. It may ask for an answer, but its text may be the channel's
/// own, and so is taken for no order and no echo.
pub(super) fn of_unknown_kind(message: Inbound) -> Option<Inbound> {
    let (text, press) = (text(None, Markup::Plain), Some(Press::default()));
    (message.by_person && !message.author.is_empty()).then_some(Inbound { text, press, ..message })
}

/// What a send of `body` to `path` would be addressed as. Asking the decoder of sends keeps the two
/// directions from ever spelling a chat differently.
pub(super) fn as_sent(api: &dyn ChatApi, path: &str, body: &Value) -> Option<Message> {
    let request = Request::post(path).header("content-type", "application/json").body(()).ok()?;
    let envelope = api.decode(&request.into_parts().0, &mut body.to_string().as_bytes()).ok()??;
    Some(envelope.message)
}

/// An id, written as a string or as a whole number.
pub(super) fn id(value: &Value) -> Option<String> {
    match value {
        Value::String(id) if !id.trim().is_empty() => Some(id.trim().to_owned()),
        Value::Number(id) if !id.is_f64() => Some(id.to_string()),
        _ => None,
    }
}

/// Telegram and Discord describe one alike, but for the key that marks a bot.
pub(super) fn user(user: &Value, bot_key: &str) -> Option<User> {
    Some(User { id: id(&user["id"])?, name: id(&user["username"]), is_bot: user[bot_key] == true })
}

pub(super) fn text(raw: Option<&str>, markup: Markup) -> Text {
    Text::new("text", Role::Body, raw.unwrap_or_default(), markup)
}

pub(super) fn unix_time(seconds: f64) -> Option<Time> {
    (seconds.is_finite() && seconds > 0.0).then_some(Time((seconds * 1000.0) as u64))
}
