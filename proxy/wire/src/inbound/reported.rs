//! A message that an agent got by webhook, and tells the agent API of.

use outwarden_rules::{Addressing, Channel, Chat, Inbound, Markup};
use serde_json::{Value, json};

use super::{fields, slack, telegram};
use crate::{TELEGRAM, TWILIO, WHATSAPP};

/// Not `http`, whose chats are digests of a send's path and recipients, which a report cannot name.
const CHANNELS: [Channel; 4] =
    [Channel::Telegram, Channel::Discord, Channel::Slack, Channel::WhatsApp];
const KEYS: [&str; 10] =
    ["channel", "chat", "from", "author", "id", "thread", "reply_to", "text", "account", "time"];

/// Reads a report, or says in a sentence what is wrong with it.
pub fn reported(body: &[u8]) -> Result<Inbound, String> {
    let report: Value = serde_json::from_slice(body).unwrap_or_default();
    let given =
        report.as_object().ok_or("The body must be a JSON object with `channel` and `chat`.")?;
    if given.keys().any(|key| !KEYS.contains(&key.as_str())) {
        return Err(format!("A key is unknown. Those of a report are {}.", KEYS.join(", ")));
    }
    let id = |key| optional(&report, key, "a string or a whole number", fields::id);

    let named = CHANNELS.into_iter().find(|channel| report["channel"] == channel.name());
    let channel = named.ok_or_else(|| {
        format!("`channel` must be one of {}.", CHANNELS.map(Channel::name).join(", "))
    })?;
    let label = id("chat")?.ok_or("`chat` must name the chat, as a send to it would.")?;
    let (chat, account) = address(channel, &label, id("account")?.unwrap_or_default())
        .filter(|(chat, _)| !chat.id.is_empty())
        .ok_or("`chat` is nothing that this channel could send to.")?;
    let by_person =
        optional(&report, "from", r#""human" or "bot""#, |from| match from.as_str()? {
            "human" => Some(true),
            "bot" => Some(false),
            _ => None,
        })?;
    let written = optional(&report, "time", "a time in Unix seconds", |time| {
        fields::unix_time(time.as_f64().filter(|seconds| *seconds < SURELY_MILLISECONDS)?)
    })?;
    Ok(Inbound {
        account,
        thread: id("thread")?,
        id: id("id")?.unwrap_or_default(),
        id_is_local: channel == Channel::Telegram && telegram::looks_like_basic_group(&label),
        by_person: by_person.unwrap_or(true),
        written,
        text: fields::text(optional(&report, "text", "a string", Value::as_str)?, markup(channel)),
        reported: true,
        author: id("author")?.unwrap_or_default(),
        addressing: Addressing { reply_to: id("reply_to")?, ..Addressing::default() },
        ..fields::blank(channel, chat)
    })
}

fn optional<'a, T>(
    report: &'a Value,
    key: &str,
    expected: &str,
    read: impl FnOnce(&'a Value) -> Option<T>,
) -> Result<Option<T>, String> {
    match &report[key] {
        value if value.is_null() || value == "" => Ok(None),
        value => read(value).map(Some).ok_or_else(|| format!("`{key}` must be {expected}.")),
    }
}

/// The chat and the account, as sends spell them.
fn address(channel: Channel, label: &str, account: String) -> Option<(Chat, String)> {
    let is_conversation = label.len() == 34 && label.starts_with("CH");
    let chat = match channel {
        Channel::Telegram => {
            fields::as_sent(TELEGRAM, "/bot0:0/sendMessage", &json!({ "chat_id": label }))?.chat
        }
        Channel::Slack => slack::chat(label)?,
        Channel::WhatsApp if is_conversation => Chat::shared(label),
        Channel::WhatsApp if label.contains(':') => {
            let send = json!({ "To": label, "From": account });
            let sent = fields::as_sent(TWILIO, "/Messages.json", &send)?;
            return Some((sent.chat, sent.account));
        }
        Channel::WhatsApp => {
            fields::as_sent(WHATSAPP, "/0/messages", &json!({ "to": label }))?.chat
        }
        Channel::Discord | Channel::Http => Chat::shared(label),
    };
    Some((chat, account))
}

fn markup(channel: Channel) -> Markup {
    match channel {
        Channel::Discord => Markup::Discord,
        Channel::Slack => Markup::Slack,
        Channel::WhatsApp => Markup::WhatsApp,
        Channel::Telegram | Channel::Http => Markup::Plain,
    }
}

/// As seconds, this is some three thousand years away.
const SURELY_MILLISECONDS: f64 = 1e11;
