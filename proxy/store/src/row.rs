//! A record as the store keeps it.

use outwarden_rules::Time;
use outwarden_rules::claim::Topic;
use outwarden_rules::conversation;
use outwarden_rules::ledger::{Entry, Key};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) struct Row<Bytes = Box<[u8]>> {
    pub(crate) expires: Time,
    /// When it was written to a shared store, in microseconds. Of two versions, the later holds.
    pub(crate) stamp: u64,
    /// Whether this host wrote it, and did not just read it from a shared store.
    pub(crate) is_own: bool,
    /// Empty in a tombstone, which keeps another host from restoring a removed record.
    pub(crate) value: Bytes,
}

/// A write, or with no row a removal.
pub(crate) type Change<'a> = (Key, Option<Row<&'a [u8]>>);

impl<Bytes: AsRef<[u8]>> Row<Bytes> {
    pub(crate) fn own(Entry { expires, value }: Entry<Bytes>, stamp: u64) -> Self {
        Self { expires, stamp, is_own: true, value }
    }

    pub(crate) fn borrowed(&self) -> Row<&[u8]> {
        let Self { expires, stamp, is_own, .. } = *self;
        Row { expires, stamp, is_own, value: self.value.as_ref() }
    }

    pub(crate) fn owned(self) -> Row {
        let Self { expires, stamp, is_own, .. } = self;
        Row { expires, stamp, is_own, value: self.value.as_ref().into() }
    }
}

impl<'a> Row<&'a [u8]> {
    /// The stamp of what Redis holds in a form that is not ours. The value is then all of it.
    pub(crate) const FOREIGN: u64 = u64::MAX;

    /// What the rules see.
    pub(crate) fn entry(self) -> Option<Entry<&'a [u8]>> {
        let value = if self.stamp == Self::FOREIGN { Entry::UNREADABLE } else { self.value };
        (!value.is_empty()).then_some(Entry { expires: self.expires, value })
    }

    /// Its postcard encoding is these bytes, and then its value.
    pub(crate) fn head(self, buffer: &mut [u8; 32]) -> &[u8] {
        let head = (self.expires, self.stamp, self.is_own, self.value.len());
        postcard::to_slice(&head, buffer).expect("three varints and a flag fit")
    }
}

/// The records that can be listed without a search of the whole ledger.
#[derive(Clone, Copy, PartialEq)]
pub enum Index {
    /// Each lists the last locks of one thread.
    Threads,
    Claims,
    /// Those of requests under way. Only a shared store keeps this one.
    Unsettled,
}

impl Index {
    /// How many records an index keeps: those that expire last.
    pub(crate) const LONGEST: usize = 1024;

    pub(crate) fn by_key(key: Key) -> Option<Self> {
        let claims = || Topic::is_at(key).then_some(Self::Claims);
        conversation::lists_locks(key).then_some(Self::Threads).or_else(claims)
    }

    pub(crate) fn of(key: Key, row: Option<&Row>) -> Option<Self> {
        let entry = row?.borrowed().entry()?;
        Self::by_key(key)
            .or_else(|| conversation::is_unsettled(key, entry).then_some(Self::Unsettled))
    }
}
