//! Writes that really fail. The limit on file size is the process's, so this test runs alone.

#[path = "store/support.rs"]
mod support;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use self::support::*;

/// Limits the size of files until it is dropped.
struct Room(Rlimit);

impl Room {
    fn of(bytes: u64) -> Self {
        let before = getrlimit(Resource::Fsize);
        setrlimit(Resource::Fsize, Rlimit { current: Some(bytes), ..before }).unwrap();
        Self(before)
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        setrlimit(Resource::Fsize, self.0).unwrap();
    }
}

#[tokio::test]
async fn the_store_goes_on_from_memory_and_heals_when_it_can_write() {
    let _caught = signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).unwrap();
    let dir = tempfile::tempdir().unwrap();
    let store = open(dir.path());

    let room = Room::of(200);
    for number in 0..10 {
        assert!(take(&store, number).await.unwrap());
    }
    free(&store, 0).await;
    assert!(!take(&store, 9).await.unwrap());
    (0..3).for_each(|_| store.sweep(NOW));
    assert!(store.journal_is_failing());
    assert_eq!(std::fs::read_dir(&dir).unwrap().count(), 1, "failed attempts leave nothing");

    drop(room);
    store.sweep(NOW);
    assert!(!store.journal_is_failing());
    drop(store);

    let room = Room::of(0);
    let store = open(dir.path());
    assert!(store.journal_is_failing());
    assert!(take(&store, 10).await.unwrap());
    drop(room);
    store.sweep(NOW);
    drop(store);
    assert_eq!(held(&open(dir.path()), 11), (1..=10).collect::<Vec<_>>());
}
