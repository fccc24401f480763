//! The results that a model's provider waits for, since it stored calls that the agent never got.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};

/// Longer than OpenAI and Google say that they keep a response.
const KEPT: Duration = Duration::from_secs(60 * 24 * 60 * 60);
const MAX_BYTES: usize = 256 << 10;

/// Each is an entry for the next request, in the provider's own format.
#[derive(Default, Deserialize, Serialize)]
pub struct Owed(Vec<String>);

impl Record for Owed {
    const KIND: Kind = Kind::Owed;
}

impl Owed {
    /// `id` is that of a response or of a conversation.
    pub fn scope(keyer: &Keyer, upstream: &str, id: &str) -> Key {
        keyer.key(["owed", upstream, id].map(str::as_bytes))
    }

    pub fn read(ledger: &Ledger<'_>) -> Vec<String> {
        ledger.get(Slot::<Self>::sole()).unwrap_or_default().0
    }

    /// A stored response can be fetched twice, so a result that is there is not added again.
    pub fn add(results: &[String], ledger: &mut Ledger<'_>) {
        let mut all = Self::read(ledger);
        let mut size: usize = all.iter().map(String::len).sum();
        for result in results {
            if size + result.len() <= MAX_BYTES && !all.contains(result) {
                size += result.len();
                all.push(result.clone());
            }
        }
        ledger.put_if_changed(Slot::sole(), &Self(all), ledger.now() + KEPT);
    }

    pub fn clear(ledger: &mut Ledger<'_>) {
        ledger.remove(Slot::<Self>::sole());
    }
}
