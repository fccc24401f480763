//! The ledger in this process's memory, with a journal behind it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dashmap::DashMap;
use outwarden_rules::Time;
use outwarden_rules::ledger::{Change, Entry, Key, Ledger};

use crate::Error;
use crate::journal::{Journal, OpenError, Record};

pub(crate) struct Embedded {
    scopes: Scopes,
    records: AtomicUsize,
    capacity: usize,
    pub(crate) journal: Journal,
}

// Keys are keyed hashes already, so nobody can choose ones that collide under a fast hasher.
type Scopes = DashMap<Key, Records, foldhash::fast::RandomState>;
type Records = foldhash::HashMap<Key, Entry>;

impl Embedded {
    pub(crate) fn open(folder: PathBuf, capacity: usize, now: Time) -> Result<Self, OpenError> {
        let scopes = Scopes::default();
        let journal = Journal::open(folder, now, |scope, changes| {
            apply(&mut scopes.entry(scope).or_default(), changes);
        })?;
        let records = AtomicUsize::new(scopes.iter().map(|records| records.len()).sum());
        Ok(Self { scopes, records, capacity, journal })
    }

    /// Also says whether anything changed.
    pub(crate) fn transact<T>(
        &self,
        scope: Key,
        now: Time,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> Result<(T, bool), Error> {
        // Holding the entry makes the transaction atomic, and keeps the journal in order.
        let mut records = self.scopes.entry(scope).or_default();
        let mut ledger = Ledger::new(&*records, now);
        let decision = decide(&mut ledger);
        let changes = ledger.into_changes();
        if changes.is_empty() {
            return Ok((decision, false));
        }

        let adds = |change: &Change| change.entry.is_some() && !records.contains_key(&change.key);
        if self.records() >= self.capacity && changes.iter().any(adds) {
            return Err(Error::Full);
        }
        let written = changes.iter().map(|change| (change.key, change.entry.as_ref()));
        self.journal.append(&Record::new(scope, written));

        let before = records.len();
        apply(&mut records, changes);
        // Wraps round to a subtraction when the scope has shrunk.
        self.records.fetch_add(records.len().wrapping_sub(before), Relaxed);
        Ok((decision, true))
    }

    pub(crate) fn find(&self, wanted: impl Fn(Key, &Entry) -> bool) -> Vec<(Key, Key)> {
        let mut found = Vec::new();
        for scope in &self.scopes {
            let records = scope.iter().filter(|(key, entry)| wanted(**key, entry));
            found.extend(records.map(|(key, _)| (*scope.key(), *key)));
        }
        found
    }

    pub(crate) fn sweep(&self, now: Time) {
        let mut live_bytes = 0;
        self.scopes.retain(|_, records| {
            let before = records.len();
            records.retain(|_, entry| entry.expires > now);
            self.records.fetch_sub(before - records.len(), Relaxed);
            records.shrink_to(records.len() * 2);
            live_bytes += Record::size(records.values());
            !records.is_empty()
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
            let entries = scope.iter().map(|(key, entry)| (*key, Some(entry)));
            self.journal.append(&Record::new(*scope.key(), entries));
        }
    }
}

fn apply(records: &mut Records, changes: Vec<Change>) {
    for Change { key, entry } in changes {
        match entry {
            Some(entry) => records.insert(key, entry),
            None => records.remove(&key),
        };
    }
}
