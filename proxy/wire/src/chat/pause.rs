//! A channel's rate limits: what it counts a request under, and how it asks for a wait.

use std::time::Duration;

use bytes::Bytes;
use http::header::{DATE, RETRY_AFTER};
use http::request::Parts;
use http::{HeaderMap, Response, StatusCode};
use jiff::fmt::rfc2822::DateTimeParser;
use outwarden_rules::Chat;
use outwarden_rules::rate_limit::{Pause, Remaining, Scopes};
use serde_json::Value;

use super::{Envelope, credentials, ids};
use crate::params::Params;
use crate::response;

/// The part of a [`ChatApi`](super::ChatApi) that knows its rate limits.
pub trait RateLimits {
    /// `None` if the request is never held, or nothing tells whose it is.
    fn scopes(&self, request: Counted<'_>) -> Option<Scopes>;

    /// What an answer says of a limit. The `body` of a receipt need not be given.
    fn pause(&self, status: StatusCode, headers: &HeaderMap, _body: &[u8]) -> Option<Pause> {
        of_status(status, headers)
    }

    /// The channel's own 429, which its SDKs wait for and retry.
    fn too_many_requests(&self, remaining: Remaining) -> Response<Bytes>;
}

/// Any request to a channel's host.
#[derive(Clone, Copy)]
pub struct Counted<'a> {
    pub head: &'a Parts,
    /// What it decoded to, or the request that it was rewritten from.
    pub sent: Option<&'a Envelope>,
    /// The real chat, as far as a receipt has told it.
    pub chat: Option<&'a Chat>,
}

impl<'a> Counted<'a> {
    /// Empty where it names none. An ephemeral message counts against the chat that it shows in.
    pub(crate) fn chat_id(self) -> String {
        let chat = self.chat.filter(|chat| !chat.label.is_empty());
        chat.map_or("", ids::seen_by_all).to_owned()
    }

    /// The token or key that it is sent with.
    pub(crate) fn credential(self) -> Option<&'a str> {
        let key =
            || self.head.headers.iter().find(|(name, _)| credentials::names_key(name.as_str()));
        ids::credential(self.head)
            .or_else(|| key()?.1.to_str().ok())
            .or_else(|| Some(&self.sent?.message.credentials.first()?.0))
    }
}

/// The wait after status 429.
pub(crate) fn of_status(status: StatusCode, headers: &HeaderMap) -> Option<Pause> {
    (status == StatusCode::TOO_MANY_REQUESTS).then(|| retry(headers, USUAL_WAIT))
}

/// The same, for a channel that has the wait in its answer too, at the dotted `path`.
pub(crate) fn of_answer(
    status: StatusCode,
    headers: &HeaderMap,
    body: &[u8],
    path: &str,
) -> Option<Pause> {
    let pause = of_status(status, headers)?;
    let stated = || seconds(Params::of_answer(body)?.root().text_at(path).ok()??);
    Some(Pause { wait: stated().unwrap_or(pause.wait), ..pause })
}

/// A retry after what the headers say, or else after `usual`.
pub(crate) fn retry(headers: &HeaderMap, usual: Duration) -> Pause {
    let date = |name| DateTimeParser::new().parse_timestamp(headers.get(name)?.as_bytes()).ok();
    let by_date = || date(RETRY_AFTER)?.duration_since(date(DATE)?).try_into().ok();
    let wait = header_seconds(headers, RETRY_AFTER.as_str()).or_else(by_date).unwrap_or(usual);
    Pause { wait, was_taken: false, extent: None }
}

pub(crate) fn header_seconds(headers: &HeaderMap, name: &str) -> Option<Duration> {
    seconds(headers.get(name)?.to_str().ok()?)
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

/// A 429 with this JSON.
pub(crate) fn answer(wait: Duration, body: &Value) -> Response<Bytes> {
    with_retry_after(response::json(StatusCode::TOO_MANY_REQUESTS, body), wait)
}

pub(crate) fn with_retry_after(mut response: Response<Bytes>, wait: Duration) -> Response<Bytes> {
    response.headers_mut().insert(RETRY_AFTER, whole_seconds(wait).into());
    response
}

/// Rounded up, so that a caller who obeys is not refused again. Some take 0 for no limit.
pub(crate) fn whole_seconds(wait: Duration) -> u64 {
    (wait.as_secs() + u64::from(wait.subsec_nanos() > 0)).max(1)
}

/// Most channels take about one message a second in a chat.
pub(crate) const USUAL_WAIT: Duration = Duration::from_secs(1);
