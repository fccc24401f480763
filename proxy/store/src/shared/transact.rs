//! A transaction: decide on the copy, and commit if Redis holds all that the decision read.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use outwarden_rules::ledger::{Change, Entry, Key, Ledger, Stored};

use super::Shared;
use crate::Error;

struct Attempt<T> {
    decision: T,
    reads: Vec<Change>,
    writes: Vec<Change>,
    /// What the copy held for each key that was read or written.
    copied: Vec<Change>,
}

impl Shared {
    pub(crate) async fn transact<T>(
        &self,
        scope: Key,
        may_refuse: bool,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> Result<T, Error> {
        let (timing, refuses) = (self.settings.timing, may_refuse && self.settings.refuses);
        let give_up = Instant::now() + timing.contention;
        let (mut turn, mut fetched, mut misses) = (None, Vec::new(), 0);
        loop {
            let deciding = self.deciding.read().await;
            let Some(link) = self.link() else {
                if refuses {
                    return Err(Error::Lost);
                } else if turn.is_some() {
                    return self.decide_apart(scope, &decide);
                }
                drop(deciding);
                turn = Some(self.turn(scope).lock().await);
                continue;
            };
            let attempt = self.attempt(scope, &fetched, &decide);
            if !attempt.writes.is_empty() && turn.is_none() {
                turn = self.turn(scope).try_lock().ok();
                if turn.is_none() {
                    drop(deciding);
                    turn = Some(self.turn(scope).lock().await);
                    fetched.clear();
                    continue;
                }
            }
            self.copy.has_room(scope, &attempt.writes)?;

            let Attempt { decision, reads, writes, copied } = attempt;
            // Where news has changed the copy meanwhile, the news has the last word.
            let is_as_it_was = |key, held: Option<Entry<&[u8]>>| find(&copied, key) == Some(held);
            match link.commit(scope, (&reads, &writes), self.clock.now() + timing.answer).await {
                Ok(None) => {
                    self.copy.set(scope, writes, is_as_it_was);
                    return Ok(decision);
                }
                Ok(Some(actual)) => {
                    fetched.retain(|known: &Change| find(&actual, known.key).is_none());
                    fetched.extend(actual.iter().cloned());
                    self.copy.set(scope, actual, is_as_it_was);
                }
                Err(cause) => {
                    self.lose(&link, &cause);
                    if !writes.is_empty() {
                        return self
                            .leave_in_doubt(scope, writes, copied, refuses)
                            .map(|()| decision);
                    }
                }
            }

            drop(deciding);
            misses += 1;
            if Instant::now() > give_up && self.link().is_some() {
                return Err(Error::Contended);
            } else if misses > EAGER_TRIES {
                let longest = 1 << (misses - EAGER_TRIES).min(5);
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..longest))).await;
                fetched.clear();
            }
        }
    }

    fn attempt<T>(
        &self,
        scope: Key,
        fetched: &[Change],
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> Attempt<T> {
        self.copy.inspect(scope, |copy| {
            let view = View { copy, fetched, reads: RefCell::default() };
            let mut ledger = Ledger::new(&view, self.clock.now());
            let decision = decide(&mut ledger);
            let (mut writes, reads) = (ledger.into_changes(), view.reads.into_inner());
            writes.retain(|write| !reads.contains(write));
            let keys = reads.iter().chain(&writes).map(|change| change.key);
            let copied =
                keys.map(|key| Change { key, entry: copy.get(key).map(Entry::owned) }).collect();
            Attempt { decision, reads, writes, copied }
        })
    }

    fn decide_apart<T>(
        &self,
        scope: Key,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> Result<T, Error> {
        let mut unshared = self.unshared.lock();
        let Attempt { decision, writes, copied, .. } = self.attempt(scope, &[], decide);
        self.copy.has_room(scope, &writes)?;
        for Change { key, .. } in &writes {
            let base = || Vec::from_iter(find(&copied, *key).flatten().map(Entry::owned));
            unshared.entry((scope, *key)).or_insert_with(base);
            self.keep_unshared(*key, &unshared);
        }
        self.copy.set(scope, writes, |_, _| true);
        Ok(decision)
    }

    /// A commit that got no answer may have been applied, so it is not decided a second time. It
    /// stands, or is undone if this host refuses, and rejoining brings Redis into line either way.
    fn leave_in_doubt(
        &self,
        scope: Key,
        writes: Vec<Change>,
        mut copied: Vec<Change>,
        refuses: bool,
    ) -> Result<(), Error> {
        copied.retain(|before| find(&writes, before.key).is_some());
        let mut unshared = self.unshared.lock();
        for Change { key, entry } in copied.iter().chain(&writes) {
            unshared.entry((scope, *key)).or_default().extend(entry.clone());
            self.keep_unshared(*key, &unshared);
        }
        self.copy.set(scope, if refuses { copied } else { writes }, |_, _| true);
        if refuses { Err(Error::Lost) } else { Ok(()) }
    }

    fn turn(&self, scope: Key) -> &tokio::sync::Mutex<()> {
        &self.turns[crate::embedded::stripe(scope, self.turns.len())]
    }
}

/// The copy, under what Redis has just said. It notes what is read.
struct View<'a> {
    copy: &'a dyn Stored,
    fetched: &'a [Change],
    reads: RefCell<Vec<Change>>,
}

impl Stored for View<'_> {
    fn get(&self, key: Key) -> Option<Entry<&[u8]>> {
        let entry = find(self.fetched, key).unwrap_or_else(|| self.copy.get(key));
        let mut reads = self.reads.borrow_mut();
        if find(&reads, key).is_none() {
            reads.push(Change { key, entry: entry.map(Entry::owned) });
        }
        entry
    }
}

fn find(changes: &[Change], key: Key) -> Option<Option<Entry<&[u8]>>> {
    changes
        .iter()
        .find(|change| change.key == key)
        .map(|change| change.entry.as_ref().map(Entry::borrowed))
}

/// Misses that are tried again at once. Past these, other hosts want the same records.
const EAGER_TRIES: u32 = 3;
