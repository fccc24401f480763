//! The memory that stateful rules work on: small records that expire, under keyed hashes.
//!
//! A decision is a plain function of a [`Ledger`]. A store runs it against one scope and applies
//! its changes as a whole, so each decision is written once, whatever keeps the state.

use std::collections::HashMap;
use std::hash::Hasher;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use siphasher::sip128::{Hasher128, SipHasher24};

use crate::Time;

/// One scope's records, as one transaction sees them.
pub struct Ledger<'a> {
    now: Time,
    stored: &'a dyn Stored,
    changes: Vec<Change>,
}

impl<'a> Ledger<'a> {
    pub fn new(stored: &'a dyn Stored, now: Time) -> Self {
        Self { now, stored, changes: Vec::new() }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// The same view, to try a decision on. Its changes go nowhere.
    pub fn draft(&self) -> Self {
        Self { changes: self.changes.clone(), ..*self }
    }

    /// At most one for each key.
    pub fn into_changes(self) -> Vec<Change> {
        self.changes
    }

    pub(crate) fn get<R: Record>(&self, slot: Slot<R>) -> Option<R> {
        self.entry(slot.key)?.read(slot.key)
    }

    pub(crate) fn put<R: Record>(&mut self, slot: Slot<R>, record: &R, expires: Time) {
        let value = match postcard::to_slice(record, &mut [0; 512]) {
            Ok(small) => Box::from(&*small),
            Err(_) => postcard::to_stdvec(record).expect("records are plain data").into(),
        };
        self.change(slot.key, Some(Entry { expires, value }));
    }

    pub(crate) fn expiry<R>(&self, slot: Slot<R>) -> Option<Time> {
        self.entry(slot.key).map(|entry| entry.expires)
    }

    /// Writes a record to last until `expires`, or for longer if it already would.
    pub(crate) fn keep<R: Record>(&mut self, slot: Slot<R>, record: &R, expires: Time) {
        self.put(
            slot,
            record,
            self.entry(slot.key).map_or(expires, |entry| entry.expires.max(expires)),
        );
    }

    /// Rewrites a record that exists, and leaves its lifetime as it is.
    pub(crate) fn update<R: Record>(&mut self, slot: Slot<R>, record: &R) {
        if let Some(entry) = self.entry(slot.key) {
            self.put(slot, record, entry.expires);
        }
    }

    pub(crate) fn remove<R: Record>(&mut self, slot: Slot<R>) {
        self.change(slot.key, None);
    }

    fn entry(&self, key: Key) -> Option<Entry<&[u8]>> {
        let entry = match self.changes.iter().find(|change| change.key == key) {
            Some(change) => change.entry.as_ref().map(Entry::borrowed),
            None => self.stored.get(key),
        };
        entry.filter(|entry| entry.expires > self.now)
    }

    fn change(&mut self, key: Key, entry: Option<Entry>) {
        self.changes.retain(|change| change.key != key);
        self.changes.push(Change { key, entry });
    }
}

/// What a store holds for one scope, expired or not.
pub trait Stored {
    fn get(&self, key: Key) -> Option<Entry<&[u8]>>;
}

/// Runs `decide` on records that no store keeps, and applies its changes.
pub fn transact<T>(
    records: &mut HashMap<Key, Entry>,
    now: Time,
    decide: impl FnOnce(&mut Ledger<'_>) -> T,
) -> T {
    let mut ledger = Ledger::new(records, now);
    let decision = decide(&mut ledger);
    for Change { key, entry } in ledger.into_changes() {
        records.remove(&key);
        records.extend(entry.map(|entry| (key, entry)));
    }
    decision
}

impl<S: std::hash::BuildHasher> Stored for HashMap<Key, Entry, S> {
    fn get(&self, key: Key) -> Option<Entry<&[u8]>> {
        self.get(&key).map(Entry::borrowed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Entry<Bytes = Box<[u8]>> {
    pub expires: Time,
    pub value: Bytes,
}

impl<Bytes: AsRef<[u8]>> Entry<Bytes> {
    pub fn borrowed(&self) -> Entry<&[u8]> {
        Entry { expires: self.expires, value: self.value.as_ref() }
    }

    pub fn owned(self) -> Entry {
        Entry { expires: self.expires, value: self.value.as_ref().into() }
    }

    /// `None` if the record at `key` is of another type.
    pub(crate) fn read<R: Record>(&self, key: Key) -> Option<R> {
        Slot::<R>::at(key).and_then(|_| postcard::from_bytes(self.value.as_ref()).ok())
    }
}

/// A write, or with no entry a removal.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Change {
    pub key: Key,
    pub entry: Option<Entry>,
}

/// Names a scope, or a record in one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Key(pub [u8; 16]);

/// Makes keys. The hash is keyed because a short text could be guessed from a plain one.
#[derive(Clone)]
pub struct Keyer(Arc<[AtomicU64; 4]>);

impl Keyer {
    pub fn new(secret: [u8; 32]) -> Self {
        let keyer = Self(Arc::default());
        keyer.replace(secret);
        keyer
    }

    /// Changes the secret of every clone. A key that is being made just then matches nothing, as
    /// none that was made before does.
    pub fn replace(&self, secret: [u8; 32]) {
        for (word, bytes) in self.0.iter().zip(secret.as_chunks().0) {
            word.store(u64::from_le_bytes(*bytes), Relaxed);
        }
    }

    pub fn secret(&self) -> [u8; 32] {
        let mut secret = [0; 32];
        for (word, bytes) in self.0.iter().zip(secret.as_chunks_mut().0) {
            *bytes = word.load(Relaxed).to_le_bytes();
        }
        secret
    }

    pub fn key<'a>(&self, parts: impl IntoIterator<Item = &'a [u8]>) -> Key {
        // SipHash is made for short inputs, and a send needs a dozen keys. It takes 128 bits.
        let [a, b, c, d] = self.0.each_ref().map(|word| word.load(Relaxed));
        let mut hasher = SipHasher24::new_with_keys(a ^ c, b ^ d);
        for part in parts {
            hasher.write(&(part.len() as u64).to_le_bytes());
            hasher.write(part);
        }
        Key(hasher.finish128().as_bytes())
    }

    pub(crate) fn slot<'a, R: Record>(&self, parts: impl IntoIterator<Item = &'a [u8]>) -> Slot<R> {
        Slot::from(self.key(parts))
    }
}

/// Something that a ledger keeps. Its encoding is part of the stored format.
pub(crate) trait Record: Serialize + DeserializeOwned {
    const KIND: Kind;
}

/// Reads a field that was added at the end of a record, and so is missing from an older release's.
pub(crate) fn added<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Ok(T::deserialize(input).unwrap_or_default())
}

/// The first byte of a record's key. The numbers are part of the stored format.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Lock = 1,
    Claim = 2,
    Recent = 3,
    Posted = 4,
    Handle = 5,
    Alias = 6,
    Spoken = 7,
    Seen = 8,
    Marks = 9,
    Sketches = 10,
    Progress = 11,
    Halts = 12,
    Orders = 13,
    Roster = 14,
    Log = 15,
    Said = 16,
    Chatter = 17,
    StoppedChats = 18,
    LastVoice = 19,
    IdempotencyKey = 20,
    ShortTexts = 21,
    Told = 30,
    Allowance = 31,
    Health = 32,
    Outage = 33,
    Digest = 34,
    Docket = 40,
    Deliberation = 41,
}

/// The key of a record of one type.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Slot<R> {
    key: Key,
    record: PhantomData<fn() -> R>,
}

impl<R: Record> Slot<R> {
    /// For a record of which a scope has just one.
    pub(crate) fn sole() -> Self {
        Self::numbered(0)
    }

    pub(crate) fn numbered(number: u64) -> Self {
        Key(u128::from(number).to_be_bytes()).into()
    }

    pub(crate) fn key(self) -> Key {
        self.key
    }

    /// `None` if `key` is that of another type.
    pub(crate) fn at(key: Key) -> Option<Self> {
        (key.0[0] == R::KIND as u8).then(|| key.into())
    }
}

impl<R: Record> From<Key> for Slot<R> {
    fn from(mut key: Key) -> Self {
        key.0[0] = R::KIND as u8;
        Self { key, record: PhantomData }
    }
}

impl<R> Clone for Slot<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Slot<R> {}

impl<R> PartialEq for Slot<R> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}
