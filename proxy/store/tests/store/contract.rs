//! What every store promises, whatever keeps its records.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use outwarden_rules::ledger::Ledger;
use outwarden_store::{Error, Purpose, Store};
use tempfile::tempdir;

use crate::redis_server::Redis;
use crate::shared::{eventually, share};
use crate::support::*;

macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[tokio::test(flavor = "multi_thread", worker_threads = 8)]
            async fn embedded() {
                $test(Keeping(None)).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 8)]
            async fn redis() {
                $test(Keeping(Some(Redis::start().await))).await;
            }
        }
    )*};
}

on_both_stores!(
    of_many_threads_exactly_one_wins_each_race,
    a_record_lasts_until_it_expires,
    a_full_store_refuses_only_what_would_add_to_it,
    a_change_wakes_those_who_wait_and_a_read_does_not,
    writes_and_removals_are_there_after_reopening,
);

struct Keeping(Option<Redis>);

impl Keeping {
    async fn open(&self, folder: &Path) -> Store {
        match &self.0 {
            Some(redis) => share(open(folder), redis).await,
            None => open(folder),
        }
    }
}

async fn of_many_threads_exactly_one_wins_each_race(keeping: Keeping) {
    let dir = tempdir().unwrap();
    let store = Arc::new(keeping.open(dir.path()).await);
    let own = store.records();
    let racers = (0..8).map(|_| store.clone()).map(|store| {
        tokio::spawn(async move {
            let mut wins = 0;
            for number in 0..1000 {
                wins += usize::from(take(&store, number).await.unwrap());
            }
            wins
        })
    });
    assert_eq!(join_all(racers).await.into_iter().map(Result::unwrap).sum::<usize>(), 1000);
    assert_eq!(store.records(), own + 1000);
}

async fn a_record_lasts_until_it_expires(keeping: Keeping) {
    let dir = tempdir().unwrap();
    let store = keeping.open(dir.path()).await;
    take(&store, 0).await.unwrap();
    let (topic, brief) = (topic(1), Duration::from_millis(50));
    let claim = |ledger: &mut Ledger<'_>| topic.claim(ledger, CLAIMANT, brief, false);
    store.transact((topic.scope(), Purpose::Decision), NOW, claim).await.unwrap();
    eventually(|| {
        store.sweep(NOW + brief);
        held(&store, 2) == [0]
    })
    .await;
    assert!(take(&store, 1).await.unwrap());
}

async fn a_full_store_refuses_only_what_would_add_to_it(keeping: Keeping) {
    let (dir, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
    // Counted on another Redis, since a host that finds a peer keeps one more record.
    let alike = Keeping(if keeping.0.is_some() { Some(Redis::start().await) } else { None });
    let own = alike.open(elsewhere.path()).await.records();
    let mut store = Store::open(dir.path().into(), own + 1, NOW).unwrap();
    if let Some(redis) = &keeping.0 {
        store = share(store, redis).await;
    }
    assert!(take(&store, 0).await.unwrap());
    assert!(matches!(take(&store, 1).await, Err(Error::Full)));
    assert!(!take(&store, 0).await.unwrap());
    free(&store, 0).await;
    if keeping.0.is_some() {
        // There a removal leaves a tombstone, which takes room until it expires.
        return assert!(take(&store, 0).await.unwrap());
    }
    assert!(take(&store, 2).await.unwrap());
    drop(store);
    assert_eq!(held(&keeping.open(dir.path()).await, 3), [2]);
}

async fn a_change_wakes_those_who_wait_and_a_read_does_not(keeping: Keeping) {
    let dir = tempdir().unwrap();
    let store = keeping.open(dir.path()).await;
    let changed = store.changed(topic(0).scope());
    take(&store, 0).await.unwrap();
    tokio::time::timeout(Duration::from_secs(30), changed).await.unwrap();

    let changed = store.changed(topic(1).scope());
    store
        .transact((topic(1).scope(), Purpose::Decision), NOW, |ledger| topic(1).abandon(ledger, 1))
        .await
        .unwrap();
    assert!(changed.now_or_never().is_none());
}

async fn writes_and_removals_are_there_after_reopening(keeping: Keeping) {
    let dir = tempdir().unwrap();
    for number in 0..3 {
        take(&keeping.open(dir.path()).await, number).await.unwrap();
    }
    free(&keeping.open(dir.path()).await, 1).await;
    assert_eq!(held(&keeping.open(dir.path()).await, 3), [0, 2]);
    assert!(!take(&keeping.open(dir.path()).await, 0).await.unwrap());
}

#[tokio::test]
async fn what_has_expired_is_not_there_after_reopening() {
    let dir = tempdir().unwrap();
    take(&open(dir.path()), 0).await.unwrap();
    assert_eq!(Store::open(dir.path().into(), 9, NOW + TTL).unwrap().records(), 0);
}
