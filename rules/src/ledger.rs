//! The memory that stateful rules work on: small records that expire, under keyed hashes.
//!
//! A decision is a plain function of a [`Ledger`]. A store runs it against one scope and applies
//! its changes as a whole, so each decision is written once, whatever keeps the state.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;
use std::hash::Hasher;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher24};

use crate::Time;

/// One scope's records, as one transaction sees them.
pub struct Ledger<'a> {
    now: Time,
    stored: &'a dyn Stored,
    changes: Vec<Change>,
    unreadable: Cell<Option<Key>>,
}

impl<'a> Ledger<'a> {
    pub fn new(stored: &'a dyn Stored, now: Time) -> Self {
        Self { now, stored, changes: Vec::new(), unreadable: Cell::default() }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// The same view, to try a decision on. Its changes go nowhere.
    pub fn draft(&self) -> Self {
        Self { changes: self.changes.clone(), unreadable: self.unreadable.clone(), ..*self }
    }

    /// False while a shared store is lost, so that other hosts may know better.
    pub(crate) fn is_authoritative(&self) -> bool {
        self.stored.is_authoritative()
    }

    /// At most one for each key. If a record could not be read, the decision is void, and this is
    /// that record's key.
    pub fn into_changes(self) -> Result<Vec<Change>, Key> {
        self.unreadable.get().map_or(Ok(self.changes), Err)
    }

    pub(crate) fn get<R: Record>(&self, slot: Slot<R>) -> Option<R> {
        let record = self.entry(slot.key)?.read(slot.key).or_else(R::if_unreadable);
        if record.is_none() {
            self.unreadable.set(Some(slot.key));
        }
        record
    }

    pub(crate) fn put<R: Record>(&mut self, slot: Slot<R>, record: &R, expires: Time) {
        self.change(slot.key, Some(Entry::of(record, expires)));
    }

    /// Leaves a record that says the same as it is, with its lifetime.
    pub(crate) fn put_if_changed<R: Record>(&mut self, slot: Slot<R>, record: &R, expires: Time) {
        let new = Entry::of(record, expires);
        if self.entry(slot.key).is_none_or(|old| *old.value != *new.value) {
            self.change(slot.key, Some(new));
        }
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

    fn is_authoritative(&self) -> bool {
        true
    }
}

/// Runs `decide` on records that no store keeps, and applies its changes.
pub fn transact<T>(
    records: &mut HashMap<Key, Entry>,
    now: Time,
    decide: impl FnOnce(&mut Ledger<'_>) -> T,
) -> T {
    let mut ledger = Ledger::new(records, now);
    let decision = decide(&mut ledger);
    for Change { key, entry } in ledger.into_changes().unwrap_or_default() {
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

/// A record as it is stored. Its value is one byte for its version, and then its fields in postcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<Bytes = Box<[u8]>> {
    pub expires: Time,
    pub value: Bytes,
}

impl Entry {
    /// A value of no version.
    pub const UNREADABLE: &[u8] = &[0];

    pub(crate) fn of<R: Record>(record: &R, expires: Time) -> Self {
        let value = match postcard::to_slice(&(R::VERSION, record), &mut [0; 512]) {
            Ok(small) => Box::from(&*small),
            Err(_) => {
                postcard::to_stdvec(&(R::VERSION, record)).expect("records are plain data").into()
            }
        };
        Self { expires, value }
    }
}

impl<Bytes: AsRef<[u8]>> Entry<Bytes> {
    pub fn borrowed(&self) -> Entry<&[u8]> {
        Entry { expires: self.expires, value: self.value.as_ref() }
    }

    pub fn owned(self) -> Entry {
        Entry { expires: self.expires, value: self.value.as_ref().into() }
    }

    /// For a value that release 0.1.0 stored, which has no version in front.
    pub fn with_first_version(self) -> Entry {
        Entry { expires: self.expires, value: [&[1], self.value.as_ref()].concat().into() }
    }

    /// `None` if the record at `key` is of another type, or cannot be read.
    pub(crate) fn read<R: Record>(&self, key: Key) -> Option<R> {
        match (Slot::<R>::at(key)?, self.value.as_ref().split_first()?) {
            (_, (0, _)) => None,
            (_, (version, fields)) if *version >= R::VERSION => postcard::from_bytes(fields).ok(),
            (_, (_, fields)) => postcard::from_bytes(&[fields, &[0; 16]].concat()).ok(),
        }
    }
}

/// A write, or with no entry a removal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub key: Key,
    pub entry: Option<Entry>,
}

/// Names a scope, or a record in one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Key(pub [u8; 16]);

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:032x}", u128::from_be_bytes(self.0))
    }
}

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
    /// Raise it to add a field at the end. In an older record the field reads as zero bytes do:
    /// `None`, `false`, 0 or empty. An older release skips it. Any other change needs a new kind.
    const VERSION: u8 = 1;

    /// What stands for a record that cannot be read. With none, the transaction fails.
    fn if_unreadable() -> Option<Self> {
        None
    }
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
    LogPage = 22,
    Told = 30,
    Allowance = 31,
    Health = 32,
    Outage = 33,
    Digest = 34,
    Docket = 40,
    Deliberation = 41,
    Owed = 50,
    Penalties = 60,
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
