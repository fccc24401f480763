//! One connection to Redis, and what is said over it.
//!
//! In each bucket, Redis keeps a mark for each host: the time of its last commit there. A mark that
//! is missing or has gone back shows that Redis has lost writes, and from when.

use std::cmp::Reverse;
use std::io;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::try_join_all;
use outwarden_rules::Time;
use outwarden_rules::ledger::Key;
use redis::{
    Cmd, ErrorKind, FromRedisValue, InfoDict, RedisError, RedisResult, Script, ScriptInvocation,
    ServerErrorKind, Value,
};

use super::Host;
use super::address::{Address, Connection, JoinError};
use super::format::{self, BUCKETS, bucket, name};
use crate::embedded::stripe;
use crate::row::{Index, Row};

pub(super) struct Link {
    connection: Connection,
    host: Host,
    patience: Duration,
    /// The last mark that Redis gave this host in each bucket.
    marks: [AtomicU64; BUCKETS],
}

/// A compare-and-set of some records of one scope.
#[derive(Clone)]
pub(super) struct Commit {
    pub(super) scope: Key,
    pub(super) swaps: Vec<Swap>,
    /// By this, Redis knows a commit that is sent again. Zero for one that may be repeated.
    pub(super) number: u64,
    pub(super) deadline: Time,
}

impl Commit {
    /// One that may be repeated, and may be made at any time.
    pub(super) fn of(scope: Key, swap: Swap) -> Self {
        Self { scope, swaps: vec![swap], number: 0, deadline: NEVER }
    }
}

/// A record that is only read has the same row twice.
#[derive(Clone)]
pub(super) struct Swap {
    pub(super) key: Key,
    pub(super) old: Option<Row>,
    pub(super) new: Option<Row>,
}

pub(super) enum Reply {
    Done,
    /// What Redis holds for each swap.
    Conflict(Vec<Option<Row>>),
    TooLate,
}

pub(super) struct Heartbeat {
    pub(super) now: Time,
    pub(super) key: Vec<u8>,
    pub(super) peers: Vec<Peer>,
}

#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub(super) host: Host,
    pub(super) alive: Time,
    /// As of this time, Redis had all that it wrote, and it had all the halts.
    pub(super) synced: Time,
}

impl Link {
    /// Connects, and checks that this Redis can be relied on.
    pub(super) async fn open(
        address: &Address,
        host: Host,
        patience: Duration,
    ) -> Result<Self, JoinError> {
        let connection = within(2 * patience, address.connect(patience)).await?;
        let mut link = Self { connection, host, patience, marks: Default::default() };
        if !link.is_cluster() && link.info("cluster", "cluster_enabled").await? == ["1"] {
            link.connection = within(2 * patience, address.connect_to_cluster(patience)).await?;
        }
        let policies = link.info("memory", "maxmemory_policy").await?;
        if let Some(policy) = policies.into_iter().find(|policy| policy != "noeviction") {
            return Err(JoinError::Evicts(policy));
        }
        // Loaded even if Redis has it, since that takes a permission too.
        link.ask::<()>(redis::cmd("SCRIPT").arg("LOAD").arg("return")).await?;
        link.run::<()>(&PROBE.key(&["a", "b", "c"].map(|it| format!("outwarden:{{probe}}:{it}"))))
            .await?;
        Ok(link)
    }

    /// Returns the mark that Redis has in `bucket` for this host, or else for its `previous` run.
    pub(super) async fn join(&self, bucket: usize, previous: Option<Host>) -> RedisResult<u64> {
        let runs = [self.host, previous.unwrap_or(self.host)];
        self.run(&JOIN.key(&runs.map(|host| host_name(bucket, host)))).await
    }

    pub(super) async fn commit(&self, commit: &Commit) -> RedisResult<Reply> {
        let Commit { scope, swaps, number, deadline } = commit;
        let (mut call, mark) = (self.call(&COMMIT, bucket(*scope)), &self.marks[bucket(*scope)]);
        call.arg(mark.load(Relaxed)).arg(deadline.0).arg(stripe(*scope)).arg(number);
        for Swap { key, old, new } in swaps {
            call.key(format::record(*scope, *key)).arg(format::value(old.as_ref()));
            if old == new {
                call.arg("=").arg(0);
            } else {
                let index = place(*key, new.as_ref()).or_else(|| Some(-place(*key, old.as_ref())?));
                call.arg(format::value(new.as_ref())).arg(index.unwrap_or(0));
            }
        }
        Ok(match self.run::<(i64, Vec<Vec<u8>>)>(&call).await? {
            (-1, found) => Reply::Conflict(found.iter().map(|value| format::row(value)).collect()),
            (..0, _) => Reply::TooLate,
            (new, _) => {
                mark.fetch_max(new as u64, Relaxed);
                Reply::Done
            }
        })
    }

    /// Moves this host's marks on to now, and renews them. Fails if Redis has lost any of its writes.
    pub(super) async fn advance_marks(&self, number: u64) -> RedisResult<()> {
        let one = async |(bucket, mark): (_, &AtomicU64)| {
            let mut call = self.call(&COMMIT, bucket);
            call.arg((mark.load(Relaxed), NEVER.0, "joined", number));
            self.run(&call).await.map(|(new, _): (u64, Value)| mark.fetch_max(new, Relaxed))
        };
        try_join_all(self.marks.iter().enumerate().map(one)).await.map(drop)
    }

    /// Writes records of any scopes, but none over a later version.
    pub(super) async fn restore(&self, rows: &[(Key, Key, Row)]) -> RedisResult<()> {
        let one = async |wanted| {
            let mut call = self.call(&RESTORE, wanted);
            for (scope, key, row) in rows.iter().filter(|(scope, ..)| bucket(*scope) == wanted) {
                call.key(format::record(*scope, *key)).arg(format::value(Some(row)));
                call.arg(place(*key, Some(row)).unwrap_or(0));
            }
            self.run::<()>(&call).await
        };
        try_join_all((0..BUCKETS).map(one)).await.map(drop)
    }

    /// Fails if Redis has lost anything that this host wrote.
    pub(super) async fn check_marks(&self) -> RedisResult<()> {
        let one = async |bucket: usize| {
            let known = self.marks[bucket].load(Relaxed);
            match self.ask::<Option<u64>>(&Cmd::hget(host_name(bucket, self.host), "mark")).await? {
                Some(mark) if mark >= known => Ok(()),
                _ => Err(io::Error::other("it has forgotten what this host wrote").into()),
            }
        };
        try_join_all((0..BUCKETS).map(one)).await.map(drop)
    }

    /// `key` is the shared key as this host last saw it, or else just its own secret.
    pub(super) async fn heartbeat(&self, synced: Time, key: &[u8]) -> RedisResult<Heartbeat> {
        let mut call = HEARTBEAT.key(&["hosts", "key"].map(|it| name(0, it)));
        let (now, key, hosts): (u64, _, Vec<(u32, u64, u64)>) =
            self.run(call.arg(self.host.0).arg(synced.0).arg(key)).await?;
        let peers = hosts.into_iter().filter(|(host, ..)| *host != self.host.0);
        let peer = |(host, alive, synced)| Peer {
            host: Host(host),
            alive: Time(alive),
            synced: Time(synced),
        };
        Ok(Heartbeat { now: Time(now), key, peers: peers.map(peer).collect() })
    }

    pub(super) async fn list(
        &self,
        index: Index,
        most: usize,
        now: Time,
    ) -> RedisResult<Vec<(Key, Key)>> {
        let one = async |bucket| {
            let mut range = redis::cmd("ZRANGE");
            range.arg((format::index(bucket, index), "+inf", now.0, "BYSCORE", "REV"));
            self.ask::<Vec<(String, f64)>>(range.arg(("LIMIT", 0, most, "WITHSCORES"))).await
        };
        let mut all = try_join_all((0..BUCKETS).map(one)).await?.concat();
        all.sort_by_key(|(_, expires)| Reverse(*expires as u64));
        Ok(all.iter().take(most).filter_map(|(name, _)| format::scope_and_key(name)).collect())
    }

    pub(super) fn is_cluster(&self) -> bool {
        matches!(self.connection, Connection::Cluster(_))
    }

    pub(super) async fn ask<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        within(self.patience, command.query_async(&mut self.connection.clone())).await
    }

    async fn run<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> RedisResult<T> {
        within(self.patience, call.invoke_async(&mut self.connection.clone())).await
    }

    /// With the keys that every script that writes records begins with.
    fn call<'a>(&self, script: &'a Script, bucket: usize) -> ScriptInvocation<'a> {
        let mut call = script.key(host_name(bucket, self.host));
        call.key(
            &[Index::Threads, Index::Claims, Index::Unsettled].map(|it| format::index(bucket, it)),
        );
        call
    }

    /// One field of `INFO`, from each primary.
    async fn info(&self, section: &str, field: &str) -> RedisResult<Vec<String>> {
        let answers = match self.ask(redis::cmd("INFO").arg(section)).await? {
            Value::Map(nodes) => nodes.into_iter().map(|(_, answer)| answer).collect(),
            answer => vec![answer],
        };
        let read = |answer| InfoDict::from_redis_value(answer).ok()?.get(field);
        Ok(answers.into_iter().filter_map(read).collect())
    }
}

/// Whether a Cluster turns a command away only because its slot is being moved.
pub(super) fn is_resharding(error: &RedisError) -> bool {
    use ServerErrorKind::{Ask, Moved, TryAgain};
    matches!(error.kind(), ErrorKind::Server(TryAgain | Ask | Moved))
}

fn host_name(bucket: usize, host: Host) -> String {
    name(bucket, format_args!("host:{}", host.0))
}

/// Which of a script's keys is the index that lists this record.
fn place(key: Key, row: Option<&Row>) -> Option<i8> {
    Index::of(key, row).map(|index| index as i8 + 2)
}

async fn within<T>(limit: Duration, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, "it does not answer");
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// The largest number that Lua holds exactly.
const NEVER: Time = Time(1 << 53);

macro_rules! scripts {
    ($($name:ident = $file:literal),*) => {$(
        static $name: LazyLock<Script> = LazyLock::new(|| {
            Script::new(concat!(include_str!("scripts/prelude.lua"), include_str!(concat!("scripts/", $file))))
        });
    )*};
}
scripts!(COMMIT = "commit.lua", RESTORE = "restore.lua", JOIN = "join.lua");
scripts!(HEARTBEAT = "heartbeat.lua", PROBE = "probe.lua");
