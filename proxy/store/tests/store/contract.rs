//! What every store promises, whatever keeps its records.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use outwarden_store::{Error, Store};
use tempfile::tempdir;

use crate::support::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 8)]
async fn of_many_threads_exactly_one_wins_each_race() {
    let dir = tempdir().unwrap();
    let store = Arc::new(open(dir.path()));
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
    assert_eq!(store.records(), 1000);
}

#[tokio::test]
async fn a_record_lasts_until_it_expires() {
    let dir = tempdir().unwrap();
    let store = open(dir.path());
    take(&store, 0).await.unwrap();
    store.sweep(NOW + TTL / 2);
    assert_eq!(held(&store, 1), [0]);
    store.sweep(NOW + TTL);
    assert_eq!(store.records(), 0);
}

#[tokio::test]
async fn a_full_store_refuses_only_what_would_add_to_it() {
    let dir = tempdir().unwrap();
    let store = Store::open(dir.path().into(), 1, NOW).unwrap();
    assert!(take(&store, 0).await.unwrap());
    assert!(matches!(take(&store, 1).await, Err(Error::Full)));
    assert!(!take(&store, 0).await.unwrap());
    free(&store, 0).await;
    assert!(take(&store, 2).await.unwrap());
    drop(store);
    assert_eq!(held(&open(dir.path()), 3), [2]);
}

#[tokio::test]
async fn a_change_wakes_those_who_wait_and_a_read_does_not() {
    let dir = tempdir().unwrap();
    let store = open(dir.path());
    for changes in [true, false] {
        let changed = store.changed(topic(0).scope());
        take(&store, 0).await.unwrap();
        assert_eq!(changed.now_or_never().is_some(), changes);
    }
}

#[tokio::test]
async fn writes_and_removals_are_there_after_reopening_until_they_expire() {
    let dir = tempdir().unwrap();
    for number in 0..3 {
        take(&open(dir.path()), number).await.unwrap();
    }
    free(&open(dir.path()), 1).await;
    assert_eq!(held(&open(dir.path()), 3), [0, 2]);
    assert!(!take(&open(dir.path()), 0).await.unwrap());
    assert_eq!(Store::open(dir.path().into(), 9, NOW + TTL).unwrap().records(), 0);
}
