//! The rate limits of the Cloud API, which tells them apart by error codes, and of Twilio.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};
use outwarden_rules::rate_limit::{Extent, Pause, Remaining, Scopes};
use serde_json::json;

use super::CloudApi;
use super::twilio::Twilio;
use crate::chat::pause::{self, Counted, RateLimits, USUAL_WAIT};
use crate::params::Params;
use crate::path::{self, Path};

impl RateLimits for CloudApi {
    fn scopes(&self, request: Counted<'_>) -> Option<Scopes> {
        let path = Path::folded(request.head.uri.path());
        let mut segments = path.segments();
        segments.retain(|segment| !path::is_version(segment));
        // A phone number has its limits whichever token sends from it, but `me` is each token's own.
        let bot = match segments[..] {
            [.., id, _] if id.bytes().all(|byte| byte.is_ascii_digit()) => id,
            _ => request.credential()?,
        };
        let method = format!("{} {}", request.head.method, segments.last()?);
        let (bot, chat) = (bot.to_owned(), request.chat_id());
        Some(Scopes { bot, method, chat, usual: Extent::Method, wider: None })
    }

    /// Meta states no wait, so these go by how fast each limit refills.
    fn pause(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Pause> {
        let by_code = || {
            let answer = Params::of_answer(Some(body).filter(|body| !body.is_empty())?)?;
            let (extent, usual) = match answer.root().text_at("error.code").ok()??.parse().ok()? {
                THROUGHPUT => (Extent::Method, USUAL_WAIT),
                PAIR => (Extent::MethodInChat, Duration::from_secs(6)),
                APP_CALLS | ACCOUNT_CALLS => (Extent::Method, Duration::from_secs(60)),
                _ => return None,
            };
            Some(Pause { extent: Some(extent), ..pause::retry(headers, usual) })
        };
        by_code().or_else(|| pause::of_status(status, headers))
    }

    fn too_many_requests(&self, Remaining { wait, extent }: Remaining) -> Response<Bytes> {
        let (code, title) = match extent {
            Extent::MethodInChat => (PAIR, "Pair rate limit hit"),
            _ => (THROUGHPUT, "Rate limit hit"),
        };
        let details = format!("Retry after {} seconds.", pause::whole_seconds(wait));
        let error = json!({"error": {
            "message": format!("(#{code}) {title}"),
            "type": "OAuthException",
            "code": code,
            "error_data": {"messaging_product": "whatsapp", "details": details},
            "is_transient": true,
            "fbtrace_id": "proxy",
        }});
        pause::answer(wait, &error)
    }
}

const THROUGHPUT: u32 = 130_429;
/// Too many messages from one number to one person.
const PAIR: u32 = 131_056;
const APP_CALLS: u32 = 4;
const ACCOUNT_CALLS: u32 = 80_007;

impl RateLimits for Twilio {
    /// Its 429 is for too many requests at once from one account.
    fn scopes(&self, request: Counted<'_>) -> Option<Scopes> {
        let path = Path::folded(request.head.uri.path());
        let account = path.segments().into_iter().skip_while(|it| *it != "accounts").nth(1);
        let bot = account.or_else(|| request.credential())?.to_owned();
        let (method, chat) = (String::new(), request.chat_id());
        Some(Scopes { bot, method, chat, usual: Extent::Bot, wider: None })
    }

    fn too_many_requests(&self, Remaining { wait, .. }: Remaining) -> Response<Bytes> {
        let error = json!({
            "code": 20429,
            "message": "Too Many Requests",
            "more_info": "https://www.twilio.com/docs/errors/20429",
            "status": 429,
        });
        pause::answer(wait, &error)
    }
}
