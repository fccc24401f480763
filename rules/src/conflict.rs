//! What becomes of a record that two hosts changed while they were apart.
//!
//! As a rule the later version holds. But the operator's orders are merged, so that none is lost.

use crate::conversation::{Orders, StoppedChats};
use crate::deliberation::Deliberation;
use crate::halt::Halts;
use crate::ledger::{Entry, Key, Record, Slot};

/// Whether the record at `key` holds the operator's halts or stops. It never expires.
pub fn is_order(key: Key) -> bool {
    global_orders().contains(&key) || key == Slot::<Orders>::sole().key()
}

/// The records in [`Halts::SCOPE`], which every host follows.
pub fn global_orders() -> [Key; 2] {
    [Slot::<Halts>::sole().key(), Slot::<StoppedChats>::sole().key()]
}

/// Whether [`merge`] can have anything to say of the record at `key`.
pub fn is_merged(key: Key) -> bool {
    is_order(key) || Slot::<Deliberation>::at(key).is_some()
}

/// `newer`, with the orders that only `older` has. `None` if it has them all.
pub fn merge(key: Key, newer: Entry<&[u8]>, older: Entry<&[u8]>) -> Option<Entry> {
    fn with<R: Record>(
        key: Key,
        both: [Entry<&[u8]>; 2],
        merge: fn(R, &R) -> Option<R>,
    ) -> Option<Entry> {
        let read =
            |entry: Entry<_>| Slot::<R>::at(key).and(entry.read(key).or_else(R::if_unreadable));
        let merged = merge(read(both[0])?, &read(both[1])?)?;
        Some(Entry::of(&merged, both[0].expires.max(both[1].expires)))
    }
    let both = [newer, older];
    with(key, both, Halts::merged_with)
        .or_else(|| with(key, both, Orders::merged_with))
        .or_else(|| with(key, both, StoppedChats::merged_with))
        .or_else(|| with(key, both, Deliberation::stopped_as))
}
