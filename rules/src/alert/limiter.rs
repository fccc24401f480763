//! Limits alerts to one an hour for each topic, and to an hourly count for each lane.

use serde::{Deserialize, Serialize};

use super::{Alert, DAY, HOUR};
use crate::Time;
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};

/// The records that decide whether one alert may be sent.
#[derive(Clone, Copy)]
pub struct RateLimiter {
    scope: Key,
    told: Slot<Told>,
    allowance: Slot<Allowance>,
    per_hour: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Send {
        /// How many alerts of this lane were dropped since the last one that was sent.
        dropped: u32,
        /// This alert reaches the lane's hourly limit.
        is_last: bool,
    },
    Duplicate,
    OverAllowance,
}

#[derive(Deserialize, Serialize)]
struct Told;

impl Record for Told {
    const KIND: Kind = Kind::Told;
}

#[derive(Default, Deserialize, Serialize)]
struct Allowance {
    sent: Vec<Time>,
    dropped: u32,
}

impl Record for Allowance {
    const KIND: Kind = Kind::Allowance;
}

impl RateLimiter {
    pub fn new(keyer: &Keyer, alert: &Alert) -> Self {
        let lane = alert.lane.name().as_bytes();
        Self {
            scope: keyer.key([b"alerts", lane]),
            told: keyer.slot([alert.topic.as_bytes()]),
            allowance: keyer.slot([lane]),
            per_hour: alert.lane.per_hour(),
        }
    }

    pub fn scope(self) -> Key {
        self.scope
    }

    pub fn admit(self, ledger: &mut Ledger<'_>) -> Admission {
        if ledger.get(self.told).is_some() {
            return Admission::Duplicate;
        }
        let (now, mut allowance) = (ledger.now(), ledger.get(self.allowance).unwrap_or_default());
        allowance.sent.retain(|sent| now.since(*sent) < HOUR);
        let admission = if allowance.sent.len() < self.per_hour {
            allowance.sent.push(now);
            ledger.put(self.told, &Told, now + HOUR);
            let is_last = allowance.sent.len() == self.per_hour;
            Admission::Send { dropped: std::mem::take(&mut allowance.dropped), is_last }
        } else {
            allowance.dropped = allowance.dropped.saturating_add(1);
            Admission::OverAllowance
        };
        ledger.put(self.allowance, &allowance, now + DAY);
        admission
    }

    /// Call this if an alert did not arrive, so that the next on its topic is let through.
    pub fn forget(self, ledger: &mut Ledger<'_>) {
        ledger.remove(self.told);
    }
}
