//! Copies what release 0.1.0 left in Redis, in format 1, to the keys of this format.
//!
//! The old keys stay as they are, so hosts can be upgraded one by one. A host that starts copies
//! them again if an old one has been alive since the last time.

use outwarden_rules::Time;
use outwarden_rules::conflict;
use outwarden_rules::ledger::{Entry, Key};
use redis::{Cmd, RedisResult};

use super::format;
use super::link::Link;
use crate::row::Row;

pub(super) struct Migration {
    /// The fingerprint key, which has the same form in both formats.
    pub(super) key: Vec<u8>,
    /// The old hosts' last heartbeats.
    heartbeats: String,
    cursor: Option<u64>,
}

impl Migration {
    /// `None` if there is nothing of format 1.
    pub(super) async fn find(link: &Link) -> RedisResult<Option<Self>> {
        if link.is_cluster() {
            return Ok(None);
        }
        let Some(key) = link.ask(&Cmd::get("outwarden:1:key")).await? else { return Ok(None) };
        let hosts: Vec<(u64, u64)> = link.ask(&Cmd::hgetall("outwarden:1:hosts")).await?;
        let heartbeats = hosts.iter().map(|(_, at)| at).max().unwrap_or(&0).to_string();
        let copied: Option<String> = link.ask(&Cmd::get(format::name(0, "migrated"))).await?;
        Ok(Some(Self {
            key,
            cursor: (copied.as_ref() != Some(&heartbeats)).then_some(0),
            heartbeats,
        }))
    }

    /// Some of the old records, until there are no more. All but orders yield to any newer version.
    pub(super) async fn next(&mut self, link: &Link) -> RedisResult<Option<Vec<(Key, Key, Row)>>> {
        let Some(cursor) = self.cursor else {
            link.ask::<()>(&Cmd::set(format::name(0, "migrated"), &self.heartbeats)).await?;
            return Ok(None);
        };
        let mut scan = redis::cmd("SCAN");
        scan.arg((cursor, "MATCH", "outwarden:1:r:*", "COUNT", 2000));
        let (cursor, names): (u64, Vec<String>) = link.ask(&scan).await?;
        self.cursor = (cursor != 0).then_some(cursor);
        if names.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let values: Vec<Option<Vec<u8>>> = link.ask(redis::cmd("MGET").arg(&names)).await?;
        let row = |(name, value): (&String, Option<Vec<u8>>)| {
            let ((scope, key), value) = (format::scope_and_key(name)?, value?);
            let entry = match format::hex(&value) {
                Some((expires, value)) => {
                    Entry { expires: Time(expires), value }.with_first_version()
                }
                None if conflict::is_order(key) => {
                    Entry { expires: Time(u64::MAX), value: Entry::UNREADABLE.into() }
                }
                None => return None,
            };
            Some((scope, key, Row::own(entry, 1)))
        };
        Ok(Some(names.iter().zip(values).filter_map(row).collect()))
    }
}
