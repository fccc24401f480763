//! Builds the responses that the proxy gives in an upstream's place.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use outwarden_rules::Time;
use serde_json::Value;

use crate::params::Params;

/// `sentence`, with a prefix that marks the error as the proxy's and not the channel's.
pub(crate) fn reason(status: Option<StatusCode>, rule: &str, sentence: &str) -> String {
    format!("Proxy {} ({rule}): {sentence}", verb(status))
}

/// A failure is not called a refusal, since the message may have arrived.
pub(crate) fn verb(status: Option<StatusCode>) -> &'static str {
    if status.is_some_and(|status| status.is_server_error()) { "failed" } else { "refused" }
}

/// Whether a channel's answer is JSON that reports an error.
pub(crate) fn is_error(body: &[u8]) -> bool {
    Params::of_answer(body).is_some_and(|answer| {
        let root = answer.root();
        root.text_at("ok") == Ok(Some("false")) || matches!(root.get("error"), Ok(Some(_)))
    })
}

/// Names no charset, because discord.py compares the whole content type.
pub fn json(status: StatusCode, body: impl ToString) -> Response<Bytes> {
    typed(status, "application/json", body.to_string())
}

pub(crate) fn text(status: StatusCode, body: String) -> Response<Bytes> {
    typed(status, "text/plain", body)
}

pub(crate) fn empty(status: StatusCode) -> Response<Bytes> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

/// Channels leave out what a message lacks, and typed SDKs may refuse a null in its place.
pub(crate) fn without_nulls(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, member| !member.is_null());
    }
    object
}

/// `now` in UTC, in a `strftime` format.
pub(crate) fn date(now: Time, format: &str) -> String {
    let moment = now.0.try_into().ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    moment.unwrap_or_default().strftime(format).to_string()
}

pub(crate) fn typed(
    status: StatusCode,
    content_type: &'static str,
    body: String,
) -> Response<Bytes> {
    let mut response = empty(status).map(|_| body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
