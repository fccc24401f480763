//! A channel's clock, which dates its messages and may differ from ours by any amount.

use std::time::Instant;

use http::HeaderMap;
use http::header::DATE;
use jiff::fmt::rfc2822::DateTimeParser;
use outwarden_rules::Time;

#[derive(Clone, Copy)]
pub(super) struct ChannelClock {
    date: Time,
    read: Instant,
}

impl ChannelClock {
    /// From the head of a response that has just come.
    pub(super) fn of(answer: &HeaderMap) -> Option<Self> {
        let date = DateTimeParser::new().parse_timestamp(answer.get(DATE)?.as_bytes()).ok()?;
        Some(Self { date: Time(date.as_millisecond().try_into().ok()?), read: Instant::now() })
    }

    /// Runs a little slow, so that our drift over a socket's life makes no message look old.
    pub(super) fn now(self) -> Time {
        self.date + self.read.elapsed().mul_f64(0.999)
    }
}
