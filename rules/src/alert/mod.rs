//! Which alerts the operator gets, and when.
//!
//! [`Monitor`] turns what agents do into alerts, and [`RateLimiter`] decides which are sent. Both
//! keep their state in a ledger, so hosts that share a store send each alert once.

mod digest;
mod limiter;
mod monitor;
mod outage;
mod runs;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

pub use self::limiter::{Admission, RateLimiter};
pub use self::monitor::{Activity, Monitor, Tally};
pub use self::runs::{Reported, Run, RunOutcome};

const HOUR: Duration = Duration::from_secs(60 * 60);
/// Also how often the alert on a lasting problem is repeated.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Alert {
    pub lane: Lane,
    /// Alerts with the same topic are duplicates. It may be logged, so it holds no user's text.
    pub topic: String,
    /// Not masked until it has passed the [`RateLimiter`].
    pub text: String,
}

/// A class of alerts, the most urgent first. Each has its own hourly limit, so that a flood in one
/// does not crowd out another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Lane {
    /// Escalations and deliberations.
    Relay,
    Approval,
    /// Silence, bad runs, failing upstreams and a lost store.
    Health,
    Finding,
    Digest,
    /// What `notice` kept out of a chat.
    Notice,
}

impl Lane {
    pub const ALL: [Self; 6] =
        [Self::Relay, Self::Approval, Self::Health, Self::Finding, Self::Digest, Self::Notice];

    pub fn name(self) -> &'static str {
        self.into()
    }

    fn per_hour(self) -> usize {
        match self {
            Self::Relay => 120,
            Self::Approval | Self::Health | Self::Digest => 30,
            Self::Finding | Self::Notice => 10,
        }
    }
}

/// A length of time in its two largest units.
pub fn roughly(length: Duration) -> String {
    let all = length.as_secs();
    match (all / 86_400, all / 3600 % 24, all / 60 % 60) {
        (0, 0, 0) => format!("{all}s"),
        (0, 0, minutes) => format!("{minutes}m"),
        (0, hours, 0) => format!("{hours}h"),
        (0, hours, minutes) => format!("{hours}h {minutes}m"),
        (days, 0, _) => format!("{days}d"),
        (days, hours, _) => format!("{days}d {hours}h"),
    }
}
