//! A message made up from its text, for trying rules out.

use outwarden_rules::{Act, Channel, Chat, Markup, Message, Role, Text};
use serde_json::json;

use crate::{DISCORD, SLACK, TELEGRAM, WHATSAPP, path};

/// What a plain text message to `chat` decodes to on this channel. `parse_mode` is Telegram's.
pub fn example(
    channel: Channel,
    chat: &str,
    text: &str,
    parse_mode: Option<&str>,
) -> Option<Message> {
    let (api, segments, body): (_, &[&str], _) = match channel {
        Channel::Telegram => (
            TELEGRAM,
            &["bot0:", "sendMessage"],
            json!({"chat_id": chat, "text": text, "parse_mode": parse_mode}),
        ),
        Channel::Discord => (DISCORD, &["channels", chat, "messages"], json!({"content": text})),
        Channel::Slack => (SLACK, &["chat.postMessage"], json!({"channel": chat, "text": text})),
        Channel::WhatsApp => {
            (WHATSAPP, &["0", "messages"], json!({"to": chat, "text": {"body": text}}))
        }
        Channel::Http => {
            let texts = vec![Text::new("text", Role::Body, text, Markup::Plain)];
            return Some(Message { texts, ..Message::new(channel, Act::Send, Chat::shared(chat)) });
        }
    };
    let (head, ()) = http::Request::post(path::join(segments)).body(()).ok()?.into_parts();
    Some(api.decode(&head, &mut body.to_string().as_bytes()).ok()??.message)
}
