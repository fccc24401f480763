//! One connection to Redis, and what is said over it. Nothing is ever sent twice.

use std::sync::LazyLock;
use std::time::Duration;

use outwarden_rules::Time;
use outwarden_rules::ledger::{Change, Entry, Key};
use redis::aio::{MultiplexedConnection, PubSubStream};
use redis::{AsyncConnectionConfig, RedisResult, Script};

use super::address::Address;
use super::format::{self, PREFIX};
use super::{Host, late};

macro_rules! script {
    ($file:literal) => {
        LazyLock::new(|| Script::new(concat!(include_str!("prelude.lua"), include_str!($file))))
    };
}
static COMMIT: LazyLock<Script> = script!("commit.lua");
static RESTORE: LazyLock<Script> = script!("restore.lua");
static BEAT: LazyLock<Script> = script!("beat.lua");

pub(super) struct Link {
    connection: MultiplexedConnection,
    host: Host,
    channel: String,
}

pub(super) struct Beat {
    pub(super) now: Time,
    /// This host's last beat, as Redis remembers it.
    pub(super) before: Time,
    pub(super) was_empty: bool,
    /// The fingerprint key, with the time that it was made in place of an expiry.
    pub(super) key: Option<Entry>,
    pub(super) hosts: Vec<(Host, Time)>,
}

impl Link {
    /// The stream has the news of every commit from now on.
    pub(super) async fn open(
        address: &Address,
        host: Host,
        patience: Duration,
    ) -> RedisResult<(Self, PubSubStream)> {
        // Channels are common to all of a server's databases.
        let channel = format!("{PREFIX}news:{}", address.database());
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(Some(patience));
        let connect = async {
            let connection =
                address.0.get_multiplexed_async_connection_with_config(&config).await?;
            let link = Self { connection, host, channel };
            // A subscription does not report that it needs a password.
            redis::cmd("PING").exec_async(&mut link.connection.clone()).await?;
            let mut news = address.0.get_async_pubsub().await?;
            news.subscribe(&link.channel).await?;
            Ok((link, news.into_on_message()))
        };
        tokio::time::timeout(2 * patience, connect).await.map_err(|_| late())?
    }

    /// `None` if it is done, or else what Redis holds in place of `reads`.
    pub(super) async fn commit(
        &self,
        scope: Key,
        (reads, writes): (&[Change], &[Change]),
        deadline: Time,
    ) -> RedisResult<Option<Vec<Change>>> {
        let mut call = COMMIT.key(format!("{PREFIX}hosts"));
        call.arg(self.host.0);
        for Change { key, entry } in reads.iter().chain(writes) {
            call.key(format::name(scope, *key)).arg(format::value(entry.as_ref()));
        }
        call.arg(deadline.0).arg(reads.len()).arg(&self.channel).arg(format::news(scope, writes));
        let found: Vec<Vec<u8>> = call.invoke_async(&mut self.connection.clone()).await?;
        let pairs = reads.iter().zip(&found);
        let actual =
            pairs.map(|(read, value)| Change { key: read.key, entry: format::entry(value) });
        Ok((!found.is_empty()).then(|| actual.collect()))
    }

    /// Makes `change` where Redis holds nothing or one of `bases`, and returns what it then holds.
    pub(super) async fn restore(
        &self,
        scope: Key,
        change: &Change,
        bases: &[Entry],
    ) -> RedisResult<Option<Entry>> {
        let mut call = RESTORE.key(format::name(scope, change.key));
        call.arg(&self.channel).arg(format::news(scope, std::slice::from_ref(change)));
        for entry in [change.entry.as_ref()].into_iter().chain(bases.iter().map(Some)) {
            call.arg(format::value(entry));
        }
        let held: Vec<u8> = call.invoke_async(&mut self.connection.clone()).await?;
        Ok(format::entry(&held))
    }

    /// `made` is `None` for a key that Redis has never seen.
    pub(super) async fn beat(&self, made: Option<Time>, secret: &[u8]) -> RedisResult<Beat> {
        let mut call = BEAT.key(format!("{PREFIX}hosts"));
        call.key(format!("{PREFIX}key")).arg(self.host.0).arg(&self.channel);
        call.arg(made.map(|made| format!("{:016x}", made.0)).unwrap_or_default()).arg(secret);
        let (now, before, was_empty, key, hosts): (u64, u64, bool, Vec<u8>, Vec<(u32, u64)>) =
            call.invoke_async(&mut self.connection.clone()).await?;
        let hosts = hosts.into_iter().map(|(host, at)| (Host(host), Time(at))).collect();
        Ok(Beat {
            now: Time(now),
            before: Time(before),
            was_empty,
            key: format::entry(&key),
            hosts,
        })
    }

    /// Some of the records. `cursor` starts at zero, and is zero again after the last.
    pub(super) async fn page(&self, cursor: &mut u64) -> RedisResult<Vec<(Key, Change)>> {
        let mut connection = self.connection.clone();
        let mut scan = redis::cmd("SCAN");
        scan.arg(*cursor).arg("MATCH").arg(format!("{PREFIX}r:*")).arg("COUNT").arg(super::BATCH);
        let names: Vec<Vec<u8>>;
        (*cursor, names) = scan.query_async(&mut connection).await?;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let values: Vec<Option<Vec<u8>>> =
            redis::cmd("MGET").arg(&names).query_async(&mut connection).await?;
        let records = names.iter().zip(values).filter_map(|(name, value)| {
            let (scope, key) = format::scope_and_key(name)?;
            Some((scope, Change { key, entry: format::entry(&value?) }))
        });
        Ok(records.collect())
    }
}
