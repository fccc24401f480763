//! What only a store in Redis promises.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use outwarden_rules::Time;
use outwarden_rules::claim::Claimant;
use outwarden_rules::halt::Halts;
use outwarden_rules::ledger::{Keyer, Ledger};
use outwarden_store::{Address, Index, Purpose, Sharing, Store, Timing};
use tempfile::{TempDir, tempdir};

use crate::redis_server::Redis;
use crate::support::*;

pub(crate) async fn share(store: Store, redis: &Redis) -> Store {
    let (second, address) = (Duration::from_secs(1), Address::parse(&redis.url(), None).unwrap());
    let timing = Timing {
        answer: 3 * second,
        outage: TTL,
        heartbeat: second / 10,
        gone: TTL,
        contention: TTL,
    };
    let sharing = Sharing { address, refuses: false, timing };
    let store = store.share(sharing, &Keyer::new([0; 32]), NOW).await.unwrap();
    assert_eq!(store.shared().unwrap().loss(), None);
    store
}

/// The deadline only keeps a broken test from hanging.
pub(crate) async fn eventually(mut condition: impl FnMut() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), wait).await.unwrap();
}

async fn host(redis: &Redis) -> (Store, TempDir) {
    let dir = tempdir().unwrap();
    (share(open(dir.path()), redis).await, dir)
}

fn records(redis: &Redis) -> usize {
    redis.ask::<Vec<String>>("KEYS outwarden:2:*:r:*").len()
}

fn is_lost(store: &Store) -> bool {
    store.shared().unwrap().loss().is_some()
}

/// Not idempotent: the number of halts is the number of times that it was applied.
async fn count_up(store: &Store) -> usize {
    let add = |ledger: &mut Ledger<'_>| {
        Halts::halt(Some(&Halts::read(ledger).in_force.len().to_string()), ledger).in_force.len()
    };
    store.transact((Halts::SCOPE, Purpose::Decision), NOW, add).await.unwrap()
}

#[tokio::test]
async fn hosts_that_fight_over_one_record_all_get_through_and_each_change_applies_once() {
    let redis = Redis::start().await;
    let hosts = join_all([(); 3].map(|()| host(&redis))).await;
    let mut counts = join_all((0..300).map(|n| count_up(&hosts[n % 3].0))).await;
    counts.sort();
    assert_eq!(counts, Vec::from_iter(1..=300));
}

#[tokio::test]
async fn a_commit_that_gets_no_answer_applies_once() {
    let redis = Redis::start().await;
    let (store, _dir) = host(&redis).await;
    count_up(&store).await;
    redis.stall(true);
    let recover = async {
        eventually(|| is_lost(&store)).await;
        redis.stall(false);
    };
    assert_eq!(tokio::join!(count_up(&store), recover).0, 2);
    assert_eq!(count_up(&host(&redis).await.0).await, 3);
}

#[tokio::test]
async fn a_host_holds_only_what_it_has_needed_and_lists_what_any_has_written() {
    let redis = Redis::start().await;
    let (busy, idle) = (host(&redis).await, host(&redis).await);
    for number in 0..100 {
        take(&busy.0, number).await.unwrap();
    }
    free(&busy.0, 0).await;
    assert!(!take(&idle.0, 7).await.unwrap());
    assert_eq!(held(&idle.0, 100), [7]);
    assert_eq!(held(&host(&redis).await.0, 100), [0; 0]);
    assert_eq!(idle.0.list(Index::Claims, 200).await.len(), 99);
}

#[tokio::test]
async fn a_record_that_cannot_be_read_is_an_error_and_a_halt_that_cannot_halts_all() {
    let redis = Redis::start().await;
    let (store, _dir) = host(&redis).await;
    take(&store, 0).await.unwrap();
    count_up(&store).await;
    for name in redis.ask::<Vec<String>>("KEYS outwarden:2:*:r:*") {
        redis.ask::<()>(&format!("SET {name} garbage"));
    }
    assert!(matches!(take(&store, 0).await, Err(outwarden_store::Error::Unreadable(..))));
    for store in [&host(&redis).await.0, &store] {
        eventually(|| store.read_local(Halts::SCOPE, NOW, Halts::read).cover("anyone")).await;
    }
    let resume = |ledger: &mut Ledger<'_>| Halts::resume(None, ledger);
    store.transact((Halts::SCOPE, Purpose::Order), NOW, resume).await.unwrap();
    assert!(!host(&redis).await.0.read_local(Halts::SCOPE, NOW, Halts::read).cover("anyone"));
}

#[tokio::test]
async fn the_time_is_redis_s_and_records_expire_there() {
    let redis = Redis::start().await;
    let (store, _dir) = host(&redis).await;
    let now = store
        .transact((Halts::SCOPE, Purpose::Decision), NOW, |ledger| ledger.now())
        .await
        .unwrap();
    let real = Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap();
    assert!(now.0.abs_diff(real.0) < 60_000, "this host said {NOW:?}");

    take(&store, 0).await.unwrap();
    let (brief, claimant) = (topic(1), Claimant { token: 2, ..CLAIMANT });
    let claim = |ledger: &mut Ledger<'_>| brief.claim(ledger, claimant, TTL / 600, false);
    store.transact((brief.scope(), Purpose::Decision), NOW, claim).await.unwrap();
    eventually(|| records(&redis) == 1).await;
}

#[tokio::test]
async fn a_redis_that_is_flushed_or_goes_back_to_a_snapshot_is_refilled() {
    let mut redis = Redis::start().await;
    let (store, _dir) = host(&redis).await;
    take(&store, 0).await.unwrap();
    count_up(&store).await;
    redis.ask::<()>("FLUSHALL");
    assert!(!take(&store, 0).await.unwrap());
    eventually(|| records(&redis) == 2 && !is_lost(&store)).await;

    redis.ask::<()>("SAVE");
    take(&store, 1).await.unwrap();
    count_up(&store).await;
    redis.restart().await;
    eventually(|| records(&redis) == 3 && !is_lost(&store)).await;
    assert_eq!(count_up(&host(&redis).await.0).await, 3);
}

#[tokio::test]
async fn what_one_host_released_is_not_put_back_by_another() {
    let mut redis = Redis::start().await;
    let (one, other) = (host(&redis).await, host(&redis).await);
    take(&one.0, 0).await.unwrap();
    free(&other.0, 0).await;
    // Nor does a shorter claim that has since run out bring it back.
    let (topic, brief) = (topic(0), Duration::from_millis(1));
    let claim = |ledger: &mut Ledger<'_>| topic.claim(ledger, CLAIMANT, brief, false);
    other.0.transact((topic.scope(), Purpose::Decision), NOW, claim).await.unwrap();
    redis.kill();
    eventually(|| is_lost(&one.0) && is_lost(&other.0)).await;
    redis.restart().await;
    eventually(|| !is_lost(&one.0) && !is_lost(&other.0)).await;
    assert!(take(&one.0, 0).await.unwrap());
}
