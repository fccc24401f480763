//! Moments and lengths of time, as the rules count them.

use std::ops::Add;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

/// A moment, in milliseconds since the Unix epoch, so that it means the same after a restart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Time(pub u64);

impl Time {
    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// Saturates at the latest timestamp that can be represented.
    pub fn timestamp(self) -> Timestamp {
        let moment = self.0.try_into().ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
        moment.unwrap_or(Timestamp::MAX)
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, length: Duration) -> Self {
        Self(self.0.saturating_add(length.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

/// Reads a length of time as people write one: `90s`, `2m`, `2 min`, `1h 30m`, `1d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let length = |span: jiff::Span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
    let signed =
        text.trim().replace(char::is_whitespace, " ").to_lowercase().parse().and_then(length).ok();
    signed.and_then(|signed| signed.try_into().ok()).ok_or_else(|| NOT_A_DURATION.to_owned())
}

pub(crate) fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(input).map_err(|_| D::Error::custom(NOT_A_DURATION))?;
    parse_duration(&text).map_err(D::Error::custom)
}

const NOT_A_DURATION: &str = r#"expected a length of time with its unit, such as "90s" or "2m""#;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_write_them() {
        for (text, ms) in [("2m", 120_000), ("2 min", 120_000), (" 2\u{a0}Minutes", 120_000)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(ms)), "{text}");
        }
        for (text, ms) in [("1h 30m", 5_400_000), ("1d", 86_400_000), ("1.5s", 1500), ("0s", 0)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(ms)), "{text}");
        }
        for text in ["120", "-2m", "soon", "1 month", ""] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
