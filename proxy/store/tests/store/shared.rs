//! What only a store in Redis promises.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use outwarden_rules::Time;
use outwarden_rules::claim::Claimant;
use outwarden_rules::halt::Halts;
use outwarden_rules::ledger::Ledger;
use outwarden_store::{Address, Sharing, Store, Timing};
use redis::FromRedisValue;
use tempfile::{TempDir, tempdir};

use crate::redis_server::Redis;
use crate::support::*;

pub(crate) async fn share(store: Store, redis: &Redis) -> Store {
    let (second, address) = (Duration::from_secs(1), Address::parse(&redis.url(), None).unwrap());
    let timing = Timing { answer: 3 * second, beat: second / 10, gone: TTL, contention: TTL };
    let store = store.share(Sharing { address, refuses: false, timing }, NOW).await.unwrap();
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

fn ask<T: FromRedisValue>(redis: &Redis, words: &[&str]) -> T {
    let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    redis::cmd(words[0]).arg(&words[1..]).query(&mut connection).unwrap()
}

fn records(redis: &Redis) -> usize {
    ask::<Vec<String>>(redis, &["KEYS", "outwarden:1:r:*"]).len()
}

fn is_lost(store: &Store) -> bool {
    store.shared().unwrap().loss().is_some()
}

/// Not idempotent: the number of halts is the number of times that it was applied.
async fn count_up(store: &Store) -> usize {
    let add = |ledger: &mut Ledger<'_>| {
        Halts::halt(Some(&Halts::read(ledger).0.len().to_string()), ledger).0.len()
    };
    store.transact(Halts::SCOPE, NOW, add).await.unwrap()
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
    assert_eq!((count_up(&store).await, is_lost(&store)), (2, true));
    redis.stall(false);
    eventually(|| !is_lost(&store)).await;
    assert_eq!(count_up(&host(&redis).await.0).await, 3);
}

#[tokio::test]
async fn a_change_wakes_a_waiter_on_another_host() {
    let redis = Redis::start().await;
    let (one, other) = (host(&redis).await, host(&redis).await);
    let changed = other.0.changed(topic(0).scope());
    take(&one.0, 0).await.unwrap();
    tokio::time::timeout(Duration::from_secs(30), changed).await.unwrap();
    assert_eq!(held(&other.0, 1), [0]);
}

#[tokio::test]
async fn the_time_is_redis_s_and_records_expire_there() {
    let redis = Redis::start().await;
    let (store, _dir) = host(&redis).await;
    let now = store.transact(Halts::SCOPE, NOW, |ledger| ledger.now()).await.unwrap();
    let real = Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap();
    assert!(now.0.abs_diff(real.0) < 60_000, "this host said {NOW:?}");

    take(&store, 0).await.unwrap();
    let (brief, claimant) = (topic(1), Claimant { token: 2, ..CLAIMANT });
    let claim = |ledger: &mut Ledger<'_>| brief.claim(ledger, claimant, TTL / 600, false);
    store.transact(brief.scope(), NOW, claim).await.unwrap();
    eventually(|| records(&redis) == 1).await;
}

#[tokio::test]
async fn a_redis_that_is_flushed_or_goes_back_to_a_snapshot_is_refilled() {
    let mut redis = Redis::start().await;
    let (store, _dir) = host(&redis).await;
    take(&store, 0).await.unwrap();
    count_up(&store).await;
    ask::<()>(&redis, &["FLUSHALL"]);
    assert!(!take(&store, 0).await.unwrap());
    eventually(|| records(&redis) == 2 && !is_lost(&store)).await;

    ask::<()>(&redis, &["SAVE"]);
    take(&store, 1).await.unwrap();
    count_up(&store).await;
    // The second beat from now shows that the first was answered.
    for _ in 0..2 {
        let beats = || ask::<Vec<String>>(&redis, &["HVALS", "outwarden:1:hosts"]);
        let before = beats();
        eventually(|| beats() != before).await;
    }
    redis.restart().await;
    eventually(|| records(&redis) == 3 && !is_lost(&store)).await;
    assert_eq!(count_up(&host(&redis).await.0).await, 3);
}

#[tokio::test]
async fn what_was_released_during_a_loss_is_not_put_back_by_another_host() {
    let mut redis = Redis::start().await;
    let (one, other) = (host(&redis).await, host(&redis).await);
    take(&one.0, 0).await.unwrap();
    eventually(|| held(&other.0, 1) == [0]).await;
    redis.kill();
    free(&one.0, 0).await;
    eventually(|| is_lost(&other.0)).await;
    redis.restart().await;
    eventually(|| !is_lost(&one.0) && !is_lost(&other.0)).await;
    assert!(take(&other.0, 0).await.unwrap());
}
