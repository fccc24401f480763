//! The locks as an operator is shown them.

use super::lock::{Lock, Recent, State};
use crate::Time;
use crate::ledger::{Key, Ledger, Slot};

pub struct Held {
    /// The request that took it.
    pub owner: u64,
    pub state: &'static str,
    pub since: Time,
    pub until: Time,
}

/// Whether [`held`] has anything to say of the record at `key`.
pub fn lists_locks(key: Key) -> bool {
    Slot::<Recent>::at(key).is_some()
}

/// The locks of one thread's last few sends since a person spoke.
pub fn held(key: Key, ledger: &Ledger<'_>) -> Vec<Held> {
    let recent: Recent = Slot::at(key).and_then(|slot| ledger.get(slot)).unwrap_or_default();
    let locks = recent.0.into_iter().filter_map(|sent| {
        let copy = Lock::find(ledger, sent.lock, sent.owner)?;
        let state = match copy.state {
            State::Delivered { .. } => "delivered",
            State::Unproven { .. } if copy.busy_until.is_some() => "in_flight",
            State::Unproven { .. } => "unknown",
            State::Inconclusive { .. } => return None,
        };
        Some(Held {
            owner: copy.owner,
            state,
            since: copy.at,
            until: copy.busy_until.or(ledger.expiry(sent.lock))?,
        })
    });
    locks.collect()
}
