//! The time that rules go by.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use outwarden_rules::Time;

/// Set once a store is shared. All of the process then goes by it, so no time of this host's own
/// can be compared with one from the ledger.
pub(crate) static SHARED: OnceLock<Arc<outwarden_store::Clock>> = OnceLock::new();

/// The one place that reads the clock for the rules.
pub(crate) fn now() -> Time {
    static OWN: LazyLock<(Clock, Instant)> = LazyLock::new(|| (Clock::default(), Instant::now()));
    match SHARED.get() {
        Some(shared) => shared.now(),
        None => OWN.0.read(wall(), OWN.1.elapsed()),
    }
}

fn wall() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The system's clock, except that it never goes back, which would prolong every lock and claim.
/// It runs a tenth slow instead, until the two agree. A step forward is followed, since that is
/// how a host finds out that it has slept.
#[derive(Default)]
struct Clock {
    lead: AtomicU64,
}

impl Clock {
    fn read(&self, wall: Time, uptime: Duration) -> Time {
        let slow = uptime.as_millis() as u64 * 9 / 10;
        let lead = wall.0.saturating_sub(slow);
        Time(self.lead.fetch_max(lead, Relaxed).max(lead) + slow)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_set_back_prolongs_a_lock_by_a_ninth_at_most() {
        const NOON: u64 = 1_800_000_000;
        const HOUR: u64 = 3600;
        let clock = Clock::default();
        let read =
            |wall, uptime| clock.read(Time(wall * 1000), Duration::from_secs(uptime)).0 / 1000;
        assert_eq!([read(NOON, 0), read(NOON + 100, 100)], [NOON, NOON + 100]);

        let set_back = |uptime| read(NOON - HOUR + uptime, uptime);
        assert_eq!([set_back(100), set_back(200)], [NOON + 100, NOON + 190]);
        assert_eq!(set_back(11 * HOUR), NOON + 10 * HOUR);

        assert_eq!(read(NOON + 20 * HOUR, 11 * HOUR), NOON + 20 * HOUR);
    }
}
