//! Drives a store with claims, the simplest of the decisions that are public.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use outwarden_rules::Time;
use outwarden_rules::claim::{ClaimStatus, Claimant, Topic};
use outwarden_rules::ledger::Keyer;
use outwarden_store::{Error, Purpose, Store};

pub(crate) const NOW: Time = Time(1_000);
pub(crate) const TTL: Duration = Duration::from_secs(60);
pub(crate) const CLAIMANT: Claimant = Claimant { agent: "scout", token: 1 };

pub(crate) fn open(folder: &Path) -> Store {
    Store::open(folder.into(), usize::MAX, NOW).unwrap()
}

pub(crate) fn topic(number: usize) -> Topic {
    Topic::new(&Keyer::new([0; 32]), &number.to_string())
}

/// Whether the topic was free.
pub(crate) async fn take(store: &Store, number: usize) -> Result<bool, Error> {
    let topic = topic(number);
    let answer = store.transact((topic.scope(), Purpose::Decision), NOW, |ledger| {
        topic.claim(ledger, CLAIMANT, TTL, false)
    });
    Ok(matches!(answer.await?, ClaimStatus::Granted { .. }))
}

pub(crate) async fn free(store: &Store, number: usize) {
    let topic = topic(number);
    let freed = store.transact((topic.scope(), Purpose::Decision), NOW, |ledger| {
        topic.release(ledger, "scout", None, None)
    });
    freed.await.unwrap().unwrap();
}

/// Which of the topics below `end` have a record.
pub(crate) fn held(store: &Store, end: usize) -> Vec<usize> {
    let scopes: HashSet<_> = store.find(|_, _| true).into_iter().map(|(scope, _)| scope).collect();
    (0..end).filter(|&n| scopes.contains(&topic(n).scope())).collect()
}
