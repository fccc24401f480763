//! Slack's rate limits: one for each method of an app in a workspace, which is what a token stands
//! for. Posts are also limited in each channel, and so is each hook.

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};
use outwarden_rules::rate_limit::{Extent, Pause, Remaining, Scopes};
use serde_json::json;

use super::hooks::Hooks;
use super::web_api::WebApi;
use crate::chat::pause::{self, Counted, RateLimits, USUAL_WAIT};
use crate::params::Params;
use crate::path::Path;
use crate::response;

impl RateLimits for WebApi {
    fn scopes(&self, request: Counted<'_>) -> Option<Scopes> {
        let method = Path::folded(request.head.uri.path()).segments().pop()?.to_owned();
        let (usual, wider) = match method.as_str() {
            "chat.postmessage" => (Extent::MethodInChat, Some(Extent::Method)),
            _ => (Extent::Method, None),
        };
        let (bot, chat) = (request.credential()?.to_owned(), request.chat_id());
        Some(Scopes { bot, method, chat, usual, wider })
    }

    fn pause(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Pause> {
        pause::of_status(status, headers).or_else(|| {
            let answer = Params::of_answer(Some(body).filter(|body| !body.is_empty())?)?;
            let is_limited =
                matches!(answer.root().text_at("error").ok()??, "ratelimited" | "rate_limited");
            is_limited.then(|| pause::retry(headers, USUAL_WAIT))
        })
    }

    fn too_many_requests(&self, Remaining { wait, .. }: Remaining) -> Response<Bytes> {
        pause::answer(wait, &json!({"ok": false, "error": "ratelimited"}))
    }
}

impl RateLimits for Hooks {
    fn scopes(&self, request: Counted<'_>) -> Option<Scopes> {
        let bot = Path::new(request.head.uri.path()).segments().join("/");
        let (method, chat) = Default::default();
        Some(Scopes { bot, method, chat, usual: Extent::Bot, wider: None })
    }

    fn too_many_requests(&self, Remaining { wait, .. }: Remaining) -> Response<Bytes> {
        let error = response::text(StatusCode::TOO_MANY_REQUESTS, "rate_limited".to_owned());
        pause::with_retry_after(error, wait)
    }
}
