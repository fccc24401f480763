//! A transaction: decide on what this host holds, and commit if Redis holds the same.
//!
//! If it does not, it answers with what it holds, and the decision is made again on that.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use outwarden_rules::conflict;
use outwarden_rules::ledger::{self, Entry, Key, Ledger, Stored};
use redis::RedisResult;

use super::link::{Commit, Link, Reply, Swap, is_resharding};
use super::{Shared, State};
use crate::embedded::{Locked, stripe};
use crate::error::Error;
use crate::records::Records;
use crate::row::{Index, Row};

/// What a transaction is for, which says what it may wait for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Whether something may happen. It waits for the disk, or through a short outage of Redis.
    /// After that `on_store_loss` applies.
    Decision,
    /// Notes what has happened. It waits likewise, but is never refused.
    Outcome,
    /// The same, for a caller that goes on to await [`Store::saved`](crate::Store::saved).
    Settlement,
    /// The same, but it does not wait for the disk.
    Observation,
    /// The operator's halt or stop. It holds on this host at once, whatever has failed.
    Order,
}

impl Shared {
    pub(crate) async fn transact<T>(
        &self,
        scope: Key,
        purpose: Purpose,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> Result<T, Error> {
        let is_alone = |state: &State| match state {
            State::Joined(_) => false,
            State::Lost(_) => purpose == Purpose::Order,
            State::GivenUp(_) => true,
        };
        let (secret, timing) = (self.keyer.secret(), self.settings.timing);
        let deadline = tokio::time::Instant::now() + timing.outage + 6 * timing.gone;
        loop {
            let (mut state, mut unanswered) = (self.state.subscribe(), None);
            let is_overdue = tokio::select! {
                biased;
                _ = async { state.wait_for(is_alone).await.is_ok() } => false,
                decided = self.commit((scope, secret), &decide, &mut unanswered) => return decided,
                () = tokio::time::sleep_until(deadline) => true,
            };
            // An order is merged, and so does no harm if it is given twice.
            self.abandoned.lock().extend(unanswered.filter(|_| purpose != Purpose::Order));
            if is_overdue || purpose == Purpose::Decision && self.settings.refuses {
                return Err(Error::Lost);
            }
            let _deciding = self.deciding.read().await;
            if !self.is_joined() {
                return self.local.lock(scope, |records| {
                    let (decision, swaps) = self.decide(records, false, &decide);
                    keep(records, &swaps);
                    decision
                });
            }
        }
    }

    /// A commit that gets no answer may have been made. It is left in `unanswered`, and sent again
    /// until Redis says which.
    async fn commit<T>(
        &self,
        (scope, secret): (Key, [u8; 32]),
        decide: impl Fn(&mut Ledger<'_>) -> T,
        unanswered: &mut Option<Commit>,
    ) -> Result<T, Error> {
        let _in_turn = self.stripes[stripe(scope)].lock().await;
        let timing = self.settings.timing;
        let (mut decision, mut give_up, mut conflicts, mut failures) =
            (Err(Error::Lost), None, 0, 0);
        let mut fresh: Vec<Swap> = Vec::new();
        loop {
            let deciding = self.deciding.read().await;
            let Some(link) = self.link() else {
                drop(deciding);
                fresh.clear();
                let _ = self.state.subscribe().wait_for(|it| matches!(it, State::Joined(_))).await;
                continue;
            };
            let commit = match unanswered {
                Some(commit) => commit,
                // The scope was named by a key that the hosts have since given up.
                None if secret != self.keyer.secret() => return Err(Error::Lost),
                None => {
                    let (decided, swaps) =
                        self.local.lock(scope, |it| self.decide(it, true, &decide));
                    // What Redis has only just said needs no confirming.
                    let is_fresh =
                        |it: &Swap| it.old == it.new && fresh.iter().any(|told| told.key == it.key);
                    if swaps.iter().all(is_fresh) {
                        return decided;
                    }
                    decision = decided;
                    unanswered.insert(self.numbered(scope, swaps))
                }
            };
            let found = match link.commit(commit).await {
                Ok(Reply::Done) => {
                    self.local.lock(scope, |records| keep(records, &commit.swaps));
                    return decision;
                }
                Ok(Reply::Conflict(found)) => found,
                Ok(Reply::TooLate) => Vec::new(),
                Err(cause) if is_resharding(&cause) => {
                    tokio::time::sleep(timing.heartbeat / 5).await;
                    continue;
                }
                Err(cause) => {
                    self.lose(&link, &cause);
                    (give_up, failures) = (None, failures + 1);
                    if failures < MOST_FAILURES {
                        continue;
                    }
                    self.abandoned.lock().extend(unanswered.take());
                    return Err(Error::Lost);
                }
            };
            let stale = unanswered.take().into_iter().flat_map(|commit| commit.swaps).zip(found);
            fresh = stale.map(|(swap, new)| Swap { new, ..swap }).collect();
            self.local.lock(scope, |records| keep(records, &fresh));
            drop(deciding);

            conflicts += 1;
            if Instant::now() > *give_up.get_or_insert_with(|| Instant::now() + timing.contention) {
                return Err(Error::Contended);
            } else if conflicts > EAGER_TRIES && conflicts % 2 == 0 {
                // Every other try, so that the next one is made on records that are fresh.
                fresh.clear();
                let longest = 1 << (conflicts / 2).min(5);
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..longest))).await;
            }
        }
    }

    /// Returns a swap for each record that the decision read or wrote. An error has its swaps too,
    /// since it may rest on records that Redis no longer holds.
    fn decide<T>(
        &self,
        records: &Locked<'_>,
        is_authoritative: bool,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> (Result<T, Error>, Vec<Swap>) {
        let view = View { records: records.held, is_authoritative, read: RefCell::default() };
        let mut ledger = Ledger::new(&view, self.clock.now());
        let (now, decision) = (ledger.now(), decide(&mut ledger));
        let changes = ledger.into_changes();
        changes.iter().flatten().for_each(|change| _ = view.get(change.key));

        let unchanged = |key| {
            let old = records.held.row(key).map(Row::owned);
            Swap { key, new: old.clone(), old }
        };
        let mut swaps: Vec<_> = view.read.into_inner().into_iter().map(unchanged).collect();
        let changes = match records.check(changes) {
            Ok(changes) => changes,
            Err(error) => return (Err(error), swaps),
        };
        for ledger::Change { key, entry } in changes {
            let Some(Swap { old, new, .. }) = swaps.iter_mut().find(|swap| swap.key == key) else {
                continue;
            };
            if old.as_ref().and_then(|old| old.borrowed().entry())
                != entry.as_ref().map(Entry::borrowed)
            {
                let tombstone =
                    || Some(Entry { expires: old.as_ref()?.expires, value: Box::default() });
                let stamp = Self::stamp(old.as_ref().map(|old| old.stamp), now);
                *new = entry.or_else(tombstone).map(|entry| Row::own(entry, stamp));
                // Or else another host could restore the longer claim that this one replaces.
                if let (Some(Index::Claims), Some(old), Some(new)) = (Index::by_key(key), old, new)
                {
                    new.expires = new.expires.max(old.expires);
                }
            }
        }
        (Ok(decision), swaps)
    }

    fn numbered(&self, scope: Key, swaps: Vec<Swap>) -> Commit {
        let writes = swaps.iter().any(|swap| swap.old != swap.new);
        let number = if writes { self.next_number() } else { 0 };
        Commit { scope, swaps, number, deadline: self.clock.now() + self.settings.timing.answer }
    }

    pub(super) fn next_number(&self) -> u64 {
        self.commits.fetch_add(1, Relaxed) + 1
    }

    /// Merges `ours` with the version that Redis holds, and keeps the result in both places. So no
    /// version, old or new, takes away an order that it never knew of.
    pub(super) async fn merge(
        &self,
        link: &Link,
        (scope, key): (Key, Key),
        ours: Option<Row>,
    ) -> RedisResult<()> {
        let mut swap = Swap { key, old: ours.clone(), new: ours.clone() };
        loop {
            let mut commit = Commit::of(scope, swap);
            let Reply::Conflict(mut found) = link.commit(&commit).await? else {
                commit.swaps[0].old = ours;
                self.local.lock(scope, |records| keep(records, &commit.swaps));
                return Ok(());
            };
            let theirs = found.pop().flatten();
            let mut both = [theirs.as_ref(), ours.as_ref()];
            both.sort_by_key(|row| row.map(|row| (row.stamp, &row.value)));
            let [older, newer] = both.map(|row| row.and_then(|row| row.borrowed().entry()));
            let merged =
                newer.zip(older).and_then(|(newer, older)| conflict::merge(key, newer, older));
            let stamp = Self::stamp(both[1].map(|row| row.stamp), self.clock.now());
            let new = merged.map(|entry| Row::own(entry, stamp)).or_else(|| both[1].cloned());
            swap = Swap { key, old: theirs, new };
        }
    }
}

/// Writes the new rows on this host, but for any that something else has changed meanwhile.
fn keep(records: &mut Locked<'_>, swaps: &[Swap]) {
    let is_due = |Swap { key, old, new }: &&Swap| {
        let is_as_it_was =
            records.held.row(*key).is_none_or(|held| Some(held) == old.as_ref().map(Row::borrowed));
        // A row that comes back from Redis as it went there is still this host's own.
        let [old, new] =
            [old, new].map(|row| row.as_ref().map(|it| (it.stamp, it.expires, &it.value)));
        is_as_it_was && old != new
    };
    let due: Vec<_> = swaps.iter().filter(is_due).collect();
    records.write(due.iter().map(|swap| (swap.key, swap.new.as_ref().map(Row::borrowed))));
}

/// This host's records, which notes the keys that are read.
struct View<'a> {
    records: &'a Records,
    is_authoritative: bool,
    read: RefCell<Vec<Key>>,
}

impl Stored for View<'_> {
    fn get(&self, key: Key) -> Option<Entry<&[u8]>> {
        let mut read = self.read.borrow_mut();
        if !read.contains(&key) {
            read.push(key);
        }
        self.records.get(key)
    }

    fn is_authoritative(&self) -> bool {
        self.is_authoritative
    }
}

/// Conflicts that are tried again at once. Past these, other hosts want the same records.
const EAGER_TRIES: u32 = 4;
/// A commit that breaks the connection this often will never be made.
const MOST_FAILURES: u32 = 5;
