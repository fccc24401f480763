//! The ledger in this process's memory, with a journal behind it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dashmap::DashMap;
use outwarden_rules::Time;
use outwarden_rules::ledger::{Change, Entry, Key, Ledger, Stored};
use outwarden_rules::reunion::is_lasting;
use tokio::sync::Notify;

use crate::Error;
use crate::journal::{self, Journal, OpenError};
use crate::records::Records;

pub(crate) struct Embedded {
    scopes: Scopes,
    records: AtomicUsize,
    capacity: usize,
    pub(crate) journal: Journal,
    /// Shared among scopes, so a waiter may be woken for nothing, but never missed.
    bells: Box<[Notify]>,
}

// Keys are keyed hashes already, so nobody can choose ones that collide under a fast hasher.
type Scopes = DashMap<Key, Records, foldhash::fast::RandomState>;

impl Embedded {
    pub(crate) fn open(folder: PathBuf, capacity: usize, now: Time) -> Result<Self, OpenError> {
        let scopes = Scopes::default();
        let journal = Journal::open(folder, now, |scope, changes| {
            let mut records = scopes.entry(scope).or_default();
            changes.iter().for_each(|(key, entry)| records.set(*key, *entry));
        })?;
        let records = AtomicUsize::new(scopes.iter().map(|records| records.len()).sum());
        let bells = (0..1024).map(|_| Notify::new()).collect();
        Ok(Self { scopes, records, capacity, journal, bells })
    }

    pub(crate) fn transact<T>(
        &self,
        scope: Key,
        now: Time,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> Result<T, Error> {
        // Holding the entry makes the transaction atomic, and keeps the journal in order.
        let mut records = self.scopes.entry(scope).or_default();
        let mut ledger = Ledger::new(&*records, now);
        let decision = decide(&mut ledger);
        let changes = ledger.into_changes();
        if changes.is_empty() {
            return Ok(decision);
        }
        self.check_room(&records, &changes)?;
        self.write(scope, &mut records, changes);
        drop(records);
        self.bell(scope).notify_waiters();
        Ok(decision)
    }

    /// Makes those of `changes` that change something, and that `may` allows given what is held.
    pub(crate) fn set(
        &self,
        scope: Key,
        changes: impl IntoIterator<Item = Change>,
        may: impl Fn(Key, Option<Entry<&[u8]>>) -> bool,
    ) {
        let mut records = self.scopes.entry(scope).or_default();
        let is_due = |change: &Change| {
            let held = records.get(change.key);
            held != change.entry.as_ref().map(Entry::borrowed) && may(change.key, held)
        };
        let changes: Vec<_> = changes.into_iter().filter(is_due).collect();
        if !changes.is_empty() {
            self.write(scope, &mut records, changes);
            drop(records);
            self.journal.flush();
            self.bell(scope).notify_waiters();
        }
    }

    pub(crate) fn inspect<T>(&self, scope: Key, look: impl FnOnce(&dyn Stored) -> T) -> T {
        match self.scopes.get(&scope) {
            Some(records) => look(&*records),
            None => look(&Records::default()),
        }
    }

    pub(crate) fn get(&self, scope: Key, key: Key) -> Option<Entry> {
        self.inspect(scope, |records| records.get(key).map(Entry::owned))
    }

    pub(crate) fn has_room(&self, scope: Key, changes: &[Change]) -> Result<(), Error> {
        self.check_room(&self.scopes.entry(scope).or_default(), changes)
    }

    pub(crate) fn bell(&self, scope: Key) -> &Notify {
        &self.bells[stripe(scope, self.bells.len())]
    }

    pub(crate) fn ring_all(&self) {
        self.bells.iter().for_each(Notify::notify_waiters);
    }

    fn check_room(&self, records: &Records, changes: &[Change]) -> Result<(), Error> {
        // The operator's word takes few records, and is never turned away.
        let adds = |change: &Change| {
            change.entry.is_some() && records.get(change.key).is_none() && !is_lasting(change.key)
        };
        if (self.records() >= self.capacity || records.is_full()) && changes.iter().any(adds) {
            return Err(Error::Full);
        }
        Ok(())
    }

    fn write(&self, scope: Key, records: &mut Records, changes: Vec<Change>) {
        let written =
            changes.iter().map(|change| (change.key, change.entry.as_ref().map(Entry::borrowed)));
        self.journal.append(scope, written.clone());

        let before = records.len();
        written.for_each(|(key, entry)| records.set(key, entry));
        // Wraps round to a subtraction when the scope has shrunk.
        self.records.fetch_add(records.len().wrapping_sub(before), Relaxed);
    }

    pub(crate) fn find(&self, wanted: impl Fn(Key, Entry<&[u8]>) -> bool) -> Vec<(Key, Key)> {
        let mut found = Vec::new();
        for scope in &self.scopes {
            let records = scope.iter().filter(|(key, entry)| wanted(*key, *entry));
            found.extend(records.map(|(key, _)| (*scope.key(), key)));
        }
        found
    }

    pub(crate) fn sweep(&self, now: Time) {
        let mut live_bytes = 0;
        self.scopes.retain(|_, records| {
            let before = records.len();
            records.expire(now);
            self.records.fetch_sub(before - records.len(), Relaxed);
            live_bytes += journal::size_of_scope(records.len(), records.live_bytes());
            records.len() > 0
        });
        if self.journal.needs_compacting(live_bytes) {
            self.journal.compact(|| self.journal_everything());
        }
    }

    pub(crate) fn records(&self) -> usize {
        self.records.load(Relaxed)
    }

    /// Holds one scope at a time, so that traffic goes on.
    fn journal_everything(&self) {
        let scopes: Vec<Key> = self.scopes.iter().map(|scope| *scope.key()).collect();
        for scope in scopes.iter().filter_map(|scope| self.scopes.get(scope)) {
            let entries = scope.iter().map(|(key, entry)| (key, Some(entry)));
            self.journal.append(*scope.key(), entries);
        }
    }
}

pub(crate) fn stripe(scope: Key, stripes: usize) -> usize {
    usize::from(u16::from_le_bytes([scope.0[1], scope.0[2]])) % stripes
}
