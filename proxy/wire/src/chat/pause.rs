//! What an answer says of a channel's rate limit.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};

use crate::params::Params;

/// A wait that a channel asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// The request was not taken: try it again after this.
    Retry(Duration),
    /// The request was taken, but the bucket is empty.
    BeforeNext(Duration),
}

impl Pause {
    /// The wait after status 429.
    pub(crate) fn of_status(status: StatusCode, headers: &HeaderMap) -> Option<Self> {
        (status == StatusCode::TOO_MANY_REQUESTS).then(|| Self::retry(headers, USUAL_WAIT))
    }

    /// The same, for a channel that has the wait in its answer too, at the dotted `path`.
    pub(crate) fn of_answer(
        status: StatusCode,
        headers: &HeaderMap,
        body: &[u8],
        path: &str,
    ) -> Option<Self> {
        let by_status = Self::of_status(status, headers)?;
        let stated = || seconds(Params::of_answer(body)?.root().text_at(path).ok()??);
        Some(stated().map_or(by_status, Self::Retry))
    }

    /// A retry after what the headers say, or else after `usual`.
    pub(crate) fn retry(headers: &HeaderMap, usual: Duration) -> Self {
        Self::Retry(header_seconds(headers, RETRY_AFTER.as_str()).unwrap_or(usual))
    }
}

pub(crate) fn header_seconds(headers: &HeaderMap, name: &str) -> Option<Duration> {
    seconds(headers.get(name)?.to_str().ok()?)
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

/// Most channels take about one message a second in a chat.
pub(crate) const USUAL_WAIT: Duration = Duration::from_secs(1);
