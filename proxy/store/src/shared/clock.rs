//! Redis's clock, which all hosts go by in place of their own.

use std::time::Instant;

use outwarden_rules::Time;
use parking_lot::RwLock;

/// The last reading, carried on by a clock that nobody can set.
pub struct Clock(RwLock<(Time, Instant)>);

impl Clock {
    pub(super) fn new(now: Time) -> Self {
        Self(RwLock::new((now, Instant::now())))
    }

    pub fn now(&self) -> Time {
        let (reading, at) = *self.0.read();
        reading + at.elapsed()
    }

    /// Redis read its clock at some moment since `asked`. This one moves only as far as it must to
    /// agree with that, so a slow answer does not set it back.
    pub(super) fn correct(&self, reading: Time, asked: Instant) {
        let now = self.now();
        let corrected = now.clamp(reading, reading + asked.elapsed());
        if corrected != now {
            *self.0.write() = (corrected, Instant::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_that_is_hours_off_either_way_takes_the_time_from_redis() {
        const HOUR: u64 = 3_600_000;
        for host in [Time(0), Time(10 * HOUR)] {
            let clock = Clock::new(host);
            clock.correct(Time(5 * HOUR), Instant::now());
            assert_eq!(clock.now().0 / HOUR, 5);
        }
    }
}
