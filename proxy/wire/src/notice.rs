//! A message of Outwarden's own: plain text that pings nobody, and fits its channel.

use bytes::Bytes;
use http::{Request, StatusCode, header};
use outwarden_rules::file::NotifyChannel::{self, Discord, Slack, Telegram};
use serde_json::{Value, json};

/// Discord refuses a bot that does not introduce itself in this form.
const DISCORD_AGENT: &str = concat!("DiscordBot (outwarden, ", env!("CARGO_PKG_VERSION"), ")");

/// The request that posts `text`, with a path for its URI. `None` if the token or the chat cannot
/// stand in one.
pub fn request(
    channel: NotifyChannel,
    chat: &str,
    token: &str,
    text: &str,
) -> Option<Request<Bytes>> {
    if !is_token(token) || !is_chat(channel, chat) {
        return None;
    }
    // Telegram finds mentions in plain text too, and has no way to turn that off.
    let text = text.replace('@', "＠");
    let (request, body) = match channel {
        Telegram => (
            Request::post(format!("/bot{token}/sendMessage")),
            json!({
                "chat_id": chat,
                "text": fitted(&text, 4000),
                "link_preview_options": { "is_disabled": true },
            }),
        ),
        // Discord has no plain text, but reads no markup inside a code block.
        Discord => (
            Request::post(format!("/api/v10/channels/{chat}/messages"))
                .header(header::AUTHORIZATION, format!("Bot {token}"))
                .header(header::USER_AGENT, DISCORD_AGENT),
            json!({
                "content": format!("```\n{}\n```", fitted(&text, 1990).replace('`', "'")),
                "allowed_mentions": { "parse": [] },
            }),
        ),
        Slack => (
            Request::post("/api/chat.postMessage")
                .header(header::AUTHORIZATION, format!("Bearer {token}")),
            json!({
                "channel": chat,
                "text": fitted(&text, 4000)
                    .replace('&', "&amp;")
                    .replace('<', "&lt;")
                    .replace('>', "&gt;"),
                "mrkdwn": false,
                "unfurl_links": false,
                "unfurl_media": false,
            }),
        ),
    };
    let request = request.header(header::CONTENT_TYPE, "application/json; charset=utf-8");
    request.body(body.to_string().into()).ok()
}

/// Whether the channel's answer says that it took the message.
pub fn was_taken(channel: NotifyChannel, status: StatusCode, body: &[u8]) -> bool {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    status.is_success()
        && match channel {
            Telegram | Slack => answer["ok"] == true,
            Discord => answer["id"].is_string(),
        }
}

pub fn is_token(token: &str) -> bool {
    token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":._-".contains(&byte))
}

pub fn is_chat(channel: NotifyChannel, chat: &str) -> bool {
    !chat.is_empty() && (channel != Discord || chat.bytes().all(|byte| byte.is_ascii_digit()))
}

/// `text` without what steers a terminal or turns the writing round.
pub fn printable(text: &str) -> String {
    let steers = |c: char| {
        c.is_control() && !c.is_ascii_whitespace()
            || matches!(c, '\r' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace(steers, "")
}

/// Counted in UTF-16, which is never less than what a channel counts.
fn fitted(text: &str, units: usize) -> String {
    let mut used = 0;
    let past = text.char_indices().find(|(_, c)| {
        used += c.len_utf16();
        used >= units
    });
    past.map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(channel: NotifyChannel, text: &str) -> Value {
        serde_json::from_slice(request(channel, "5", "1:a", text).unwrap().body()).unwrap()
    }

    #[test]
    fn text_pings_nobody_and_is_no_markup() {
        let text = "@everyone <!here> ``` [a](b) &";
        assert_eq!(body(Telegram, text)["text"], "＠everyone <!here> ``` [a](b) &");
        assert_eq!(body(Telegram, text).get("parse_mode"), None);
        assert_eq!(body(Discord, text)["content"], "```\n＠everyone <!here> ''' [a](b) &\n```");
        assert_eq!(body(Slack, text)["text"], "＠everyone &lt;!here&gt; ``` [a](b) &amp;");
        assert_eq!(body(Slack, text)["mrkdwn"], false);
        assert_eq!(printable("a\u{1b}\u{202e}\r\nb"), "a\nb");
    }

    #[test]
    fn long_text_is_cut_to_the_channels_limit() {
        for (channel, key, limit) in
            [(Telegram, "text", 4096), (Discord, "content", 2000), (Slack, "text", 4000)]
        {
            let body = body(channel, &"🚨".repeat(5000));
            let units = body[key].as_str().unwrap().encode_utf16().count();
            assert!((limit - 100..=limit).contains(&units), "{units}");
        }
    }

    #[test]
    fn a_token_or_a_chat_cannot_change_the_path() {
        assert!(request(Telegram, "5", "1:a/../b", "Hi").is_none());
        assert!(request(Discord, "5/../6", "a", "Hi").is_none());
    }
}
