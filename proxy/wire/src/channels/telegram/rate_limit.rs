//! Telegram's flood control. Its 429 does not say whether it means the chat or the whole bot.

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};
use outwarden_rules::rate_limit::{Extent, Pause, Remaining, Scopes};
use serde_json::json;

use super::{Endpoint, Telegram};
use crate::chat::pause::{self, Counted, RateLimits};
use crate::path::Path;

impl RateLimits for Telegram {
    fn scopes(&self, request: Counted<'_>) -> Option<Scopes> {
        let path = Path::folded(request.head.uri.path());
        let Endpoint { token, realm, method } = Endpoint::of(&path)?;
        let method = method.or_else(|| request.sent?.param("method"))?.to_ascii_lowercase();
        if method == "getupdates" {
            return None;
        }
        // Others have limits of their own, such as a day's for `setMyName`, which stop no message.
        let is_message = ["send", "copy", "forward", "editmessage", "deletemessage"]
            .iter()
            .any(|start| method.starts_with(start));
        let chat = request.chat_id();
        let (usual, wider) = match is_message && !chat.is_empty() {
            true => (Extent::Chat, Some(Extent::Bot)),
            false => (Extent::MethodInChat, Some(Extent::Method)),
        };
        Some(Scopes { bot: [realm, token].concat(), method, chat, usual, wider })
    }

    fn pause(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Pause> {
        pause::of_answer(status, headers, body, "parameters.retry_after")
    }

    /// In Telegram's words, since some runtimes read the wait out of them.
    fn too_many_requests(&self, Remaining { wait, .. }: Remaining) -> Response<Bytes> {
        let seconds = pause::whole_seconds(wait);
        let error = json!({
            "ok": false,
            "error_code": 429,
            "description": format!("Too Many Requests: retry after {seconds}"),
            "parameters": {"retry_after": seconds},
        });
        pause::answer(wait, &error)
    }
}
