//! The ledger in this process's memory, with a journal behind it.
//!
//! Beside a shared store, it holds only the records that this host has read or written.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dashmap::DashMap;
use foldhash::HashMap;
use outwarden_rules::Time;
use outwarden_rules::conflict::is_order;
use outwarden_rules::ledger::{self, Key, Ledger};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::error::Error;
use crate::journal::{self, Journal, OpenError};
use crate::records::Records;
use crate::row::{Change, Index, Row};

pub(crate) struct Embedded {
    // Keys are keyed hashes already, so nobody can choose ones that collide under a fast hasher.
    scopes: DashMap<Key, Records, foldhash::fast::RandomState>,
    records: AtomicUsize,
    capacity: usize,
    pub(crate) journal: Journal,
    /// For [`Index::Threads`] and [`Index::Claims`].
    indexes: [Mutex<Listed>; 2],
    /// Shared among scopes, so a waiter may be woken for nothing, but never missed.
    notifiers: Box<[Notify]>,
}

impl Embedded {
    pub(crate) fn open(folder: PathBuf, capacity: usize, now: Time) -> Result<Self, OpenError> {
        let (scopes, indexes) = (DashMap::<Key, Records, _>::default(), Default::default());
        let journal = Journal::open(folder, now, |scope, changes| {
            let mut records = scopes.entry(scope).or_default();
            changes.iter().for_each(|change| apply(scope, *change, &mut records, &indexes));
        })?;
        let records = AtomicUsize::new(scopes.iter().map(|records| records.len()).sum());
        let notifiers = (0..STRIPES).map(|_| Notify::new()).collect();
        Ok(Self { scopes, records, capacity, journal, indexes, notifiers })
    }

    pub(crate) fn transact<T>(
        &self,
        scope: Key,
        now: Time,
        decide: impl FnOnce(&mut Ledger<'_>) -> T,
    ) -> Result<T, Error> {
        self.lock(scope, |records| {
            let mut ledger = Ledger::new(records.held, now);
            let decision = decide(&mut ledger);
            let changes = records.check(ledger.into_changes())?;
            records.write(changes.iter().map(|change| {
                (change.key, change.entry.as_ref().map(|entry| Row::own(entry.borrowed(), 0)))
            }));
            Ok(decision)
        })
    }

    /// Nothing else changes the scope meanwhile, which also keeps the journal in order.
    pub(crate) fn lock<T>(&self, scope: Key, work: impl FnOnce(&mut Locked<'_>) -> T) -> T {
        work(&mut Locked { store: self, scope, held: &mut self.scopes.entry(scope).or_default() })
    }

    pub(crate) fn read<T>(&self, scope: Key, now: Time, read: impl FnOnce(&Ledger<'_>) -> T) -> T {
        match self.scopes.get(&scope) {
            Some(records) => read(&Ledger::new(&*records, now)),
            None => read(&Ledger::new(&Records::default(), now)),
        }
    }

    pub(crate) fn row(&self, scope: Key, key: Key) -> Option<Row> {
        self.scopes.get(&scope)?.row(key).map(Row::owned)
    }

    pub(crate) fn notifier(&self, scope: Key) -> &Notify {
        &self.notifiers[stripe(scope)]
    }

    /// The scope and the key of each, for the `most` that expire last.
    pub(crate) fn list(&self, index: Index, most: usize) -> Vec<(Key, Key)> {
        let listed = self.indexes.get(index as usize).map(|listed| listed.lock().last(most));
        listed.into_iter().flatten().map(|(record, _)| record).collect()
    }

    pub(crate) fn find(&self, wanted: impl Fn(Key, Key, Row<&[u8]>) -> bool) -> Vec<(Key, Key)> {
        let mut found = Vec::new();
        for scope in &self.scopes {
            let records = scope.iter().filter(|(key, row)| wanted(*scope.key(), *key, *row));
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
            live_bytes += journal::size_of_scope(records.live_bytes());
            records.len() > 0
        });
        if self.journal.needs_compacting(live_bytes) {
            // One scope is held at a time, so that traffic goes on.
            let scopes = || self.scopes.iter().map(|scope| *scope.key()).collect();
            self.journal.compact(scopes, |scope| {
                if let Some(records) = self.scopes.get(&scope) {
                    self.journal.append(scope, records.iter().map(|(key, row)| (key, Some(row))));
                }
            });
        }
    }

    pub(crate) fn records(&self) -> usize {
        self.records.load(Relaxed)
    }
}

/// One scope, for as long as it is locked.
pub(crate) struct Locked<'a> {
    store: &'a Embedded,
    scope: Key,
    pub(crate) held: &'a mut Records,
}

impl Locked<'_> {
    /// Passes a decision's changes, unless it met a record that it cannot read or there is no room.
    pub(crate) fn check(
        &self,
        changes: Result<Vec<ledger::Change>, Key>,
    ) -> Result<Vec<ledger::Change>, Error> {
        let changes = changes.map_err(|key| Error::Unreadable(self.scope, key))?;
        let is_full = self.store.records() >= self.store.capacity || self.held.is_full();
        // The operator's orders take few records, and are never turned away.
        let adds = |it: &ledger::Change| {
            it.entry.is_some() && self.held.row(it.key).is_none() && !is_order(it.key)
        };
        if is_full && changes.iter().any(adds) { Err(Error::Full) } else { Ok(changes) }
    }

    pub(crate) fn write<'c>(&mut self, changes: impl Iterator<Item = Change<'c>> + Clone) {
        let (Self { store, scope, held }, Some(_)) = (self, changes.clone().next()) else { return };
        store.journal.append(*scope, changes.clone());
        let before = held.len();
        changes.for_each(|change| apply(*scope, change, held, &store.indexes));
        // Wraps round to a subtraction when the scope has shrunk.
        store.records.fetch_add(held.len().wrapping_sub(before), Relaxed);
        store.notifier(*scope).notify_waiters();
    }
}

fn apply(scope: Key, (key, row): Change<'_>, records: &mut Records, indexes: &[Mutex<Listed>; 2]) {
    records.set(key, row);
    if let Some(index) = Index::by_key(key) {
        indexes[index as usize].lock().set((scope, key), row.map(|row| row.expires));
    }
}

/// When each record of one index expires, by its scope and key.
#[derive(Default)]
struct Listed(HashMap<(Key, Key), Time>);

impl Listed {
    fn set(&mut self, record: (Key, Key), expires: Option<Time>) {
        match expires {
            Some(expires) => self.0.insert(record, expires),
            None => self.0.remove(&record),
        };
        if self.0.len() > 3 * Index::LONGEST {
            let kept = self.last(Index::LONGEST);
            self.0.clear();
            self.0.extend(kept);
        }
    }

    fn last(&self, most: usize) -> Vec<((Key, Key), Time)> {
        let mut all: Vec<_> = self.0.iter().map(|(record, expires)| (*record, *expires)).collect();
        if all.len() > most {
            all.select_nth_unstable_by_key(most, |(_, expires)| Reverse(*expires));
            all.truncate(most);
        }
        all
    }
}

/// Scopes share a lock or a notifier by this number.
pub(crate) fn stripe(scope: Key) -> usize {
    usize::from(u16::from_le_bytes([scope.0[1], scope.0[2]])) % STRIPES
}

pub(crate) const STRIPES: usize = 1024;
