//! A message of Outwarden's own: plain text that pings nobody, and fits its channel.

use bytes::Bytes;
use http::{Request, StatusCode, header};
use outwarden_rules::file::NotifyChannel;

use crate::channels;
use crate::chat::Notifier;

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
    let (request, body) = (notifier(channel)?.request)(chat, token, &text.replace('@', "＠"));
    let request = request.header(header::CONTENT_TYPE, "application/json; charset=utf-8");
    request.body(body.to_string().into()).ok()
}

/// Whether the channel's answer says that it took the message.
pub fn was_taken(channel: NotifyChannel, status: StatusCode, body: &[u8]) -> bool {
    let answer = serde_json::from_slice(body).unwrap_or_default();
    status.is_success() && notifier(channel).is_some_and(|it| (it.was_taken)(&answer))
}

pub fn is_token(token: &str) -> bool {
    token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":._-".contains(&byte))
}

pub fn is_chat(channel: NotifyChannel, chat: &str) -> bool {
    !chat.is_empty() && notifier(channel).is_some_and(|it| (it.is_chat)(chat))
}

/// `text` without control characters and bidirectional overrides.
pub fn printable(text: &str) -> String {
    let is_control = |c: char| {
        c.is_control() && !c.is_ascii_whitespace()
            || matches!(c, '\r' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace(is_control, "")
}

fn notifier(channel: NotifyChannel) -> Option<&'static Notifier> {
    channels::named(channel.upstream())?.notifier.as_ref()
}

#[cfg(test)]
mod tests {
    use NotifyChannel::{Discord, Slack, Telegram};
    use serde_json::Value;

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
