//! The rate limits of an API of which only the sends are known.

use bytes::Bytes;
use http::Response;
use outwarden_rules::rate_limit::{Extent, Remaining, Scopes};
use serde_json::json;

use super::HttpApi;
use crate::chat::pause::{self, Counted, RateLimits};

impl RateLimits for HttpApi {
    /// Nothing says what a 429 covers, so it is taken to cover as little as it can.
    fn scopes(&self, request: Counted<'_>) -> Option<Scopes> {
        let bot = format!("{} {}", self.name, request.credential().unwrap_or_default());
        let method = format!("{} {}", request.head.method, request.head.uri.path());
        let chat = request.chat_id();
        let (usual, wider) = match chat.is_empty() {
            true => (Extent::MethodInChat, None),
            false => (Extent::Chat, Some(Extent::Bot)),
        };
        Some(Scopes { bot, method, chat, usual, wider })
    }

    fn too_many_requests(&self, Remaining { wait, .. }: Remaining) -> Response<Bytes> {
        let error = json!({
            "error": "rate_limited",
            "message": "Too Many Requests",
            "retry_after": pause::whole_seconds(wait),
        });
        pause::answer(wait, &error)
    }
}
