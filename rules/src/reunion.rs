//! What becomes of a record that two hosts changed while they were apart.
//!
//! As a rule the first change to be shared stands. But the operator's word is never lost so.

use crate::conversation::{Orders, StoppedChats};
use crate::deliberation::Deliberation;
use crate::halt::Halts;
use crate::ledger::{Entry, Key, Record, Slot};

/// Whether the record at `key` is never removed, so that a store without it has forgotten it.
pub fn is_lasting(key: Key) -> bool {
    Slot::<Halts>::at(key).is_some()
        || Slot::<Orders>::at(key).is_some()
        || Slot::<StoppedChats>::at(key).is_some()
}

/// `shared`, with what it lacks of the operator's word in `ours`. `None` if it stands as it is.
/// `is_news` says that `ours` is more than an old copy.
pub fn merge(key: Key, shared: &Entry, ours: &Entry, is_news: bool) -> Option<Entry> {
    let pair = Pair { key, shared, ours };
    // A halt that was lifted leaves no trace, so an old copy would bring it back.
    let halts = pair.merge(Halts::joined_by).filter(|_| is_news);
    halts
        .or_else(|| pair.merge(Orders::joined_by))
        .or_else(|| pair.merge(StoppedChats::joined_by))
        .or_else(|| pair.merge(Deliberation::stopped_as))
}

struct Pair<'a> {
    key: Key,
    shared: &'a Entry,
    ours: &'a Entry,
}

impl Pair<'_> {
    fn merge<R: Record>(&self, join: fn(R, &R) -> Option<R>) -> Option<Entry> {
        let both = join(self.shared.read(self.key)?, &self.ours.read(self.key)?)?;
        let value = postcard::to_stdvec(&both).ok()?.into();
        Some(Entry { expires: self.shared.expires.max(self.ours.expires), value })
    }
}
