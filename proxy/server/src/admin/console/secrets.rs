//! A bounded set of random secrets that expire.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

/// One more than this ends the oldest.
const CAPACITY: usize = 32;

pub(super) struct Secrets {
    lifetime: SignedDuration,
    /// Oldest first.
    issued: Mutex<VecDeque<Issued>>,
}

struct Issued {
    /// Hashes compare in constant time.
    hash: blake3::Hash,
    /// By the wall clock, which goes on while a laptop sleeps.
    at: Timestamp,
}

impl Secrets {
    pub(super) fn lasting(lifetime: SignedDuration) -> Self {
        Self { lifetime, issued: Mutex::default() }
    }

    pub(super) fn issue(&self, now: Timestamp) -> Result<String, getrandom::Error> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)?;
        let secret = format!("{:032x}", u128::from_le_bytes(random));

        let mut issued = self.issued.lock();
        if issued.len() == CAPACITY {
            issued.pop_front();
        }
        issued.push_back(Issued { hash: blake3::hash(secret.as_bytes()), at: now });
        Ok(secret)
    }

    pub(super) fn holds(&self, secret: &[u8], now: Timestamp) -> bool {
        self.position(&self.issued.lock(), secret, now).is_some()
    }

    /// Ends the secret, and tells whether it was still good.
    pub(super) fn take(&self, secret: &[u8], now: Timestamp) -> bool {
        let mut issued = self.issued.lock();
        self.position(&issued, secret, now).and_then(|index| issued.remove(index)).is_some()
    }

    fn position(&self, issued: &VecDeque<Issued>, secret: &[u8], now: Timestamp) -> Option<usize> {
        let hash = blake3::hash(secret);
        issued.iter().position(|one| one.hash == hash && now.duration_since(one.at) < self.lifetime)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_console_secret_ends_with_its_lifetime() {
        let (start, lifetime) = (Timestamp::UNIX_EPOCH, SignedDuration::from_mins(5));
        let secrets = Secrets::lasting(lifetime);
        let secret = secrets.issue(start).unwrap();
        assert!(secrets.holds(secret.as_bytes(), start + lifetime / 2));
        assert!(!secrets.holds(secret.as_bytes(), start + lifetime));
        assert!(!secrets.take(secret.as_bytes(), start + lifetime));
    }
}
