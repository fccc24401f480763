//! Names and values as Redis holds them. `docs/hosts.md` describes them.

use outwarden_rules::Time;
use outwarden_rules::ledger::Key;

use crate::embedded::stripe;
use crate::row::{Index, Row};

/// Scopes fall into this many buckets. Each has a hash tag, and so one place in a Cluster.
pub(super) const BUCKETS: usize = 16;

pub(super) fn bucket(scope: Key) -> usize {
    stripe(scope) % BUCKETS
}

/// The 2 is the format's version.
pub(super) fn name(bucket: usize, rest: impl std::fmt::Display) -> String {
    format!("outwarden:2:{{{bucket:x}}}:{rest}")
}

pub(super) fn record(scope: Key, key: Key) -> String {
    name(bucket(scope), format_args!("r:{scope}:{key}"))
}

pub(super) fn index(bucket: usize, index: Index) -> String {
    name(bucket, ["threads", "claims", "unsettled"][index as usize])
}

/// From the end of a record's name.
pub(super) fn scope_and_key(name: &str) -> Option<(Key, Key)> {
    let parse = |hex| Some(Key(u128::from_str_radix(hex, 16).ok()?.to_be_bytes()));
    let mut parts = name.rsplit(':');
    let key = parse(parts.next()?)?;
    Some((parse(parts.next()?)?, key))
}

pub(super) fn value(row: Option<&Row>) -> Vec<u8> {
    let head = row.filter(|row| row.stamp != Row::FOREIGN);
    let head = head.map(|row| format!("{:016x}{:016x}", row.expires.0, row.stamp));
    [head.unwrap_or_default().as_bytes(), row.map_or(&[], |row| &row.value)].concat()
}

/// The inverse of [`value`], for any bytes.
pub(super) fn row(bytes: &[u8]) -> Option<Row> {
    let ours = || {
        let (expires, rest) = hex(bytes)?;
        let (stamp, value) = hex(rest).filter(|(stamp, _)| *stamp != Row::FOREIGN)?;
        Some((expires, stamp, value))
    };
    let (expires, stamp, value) = ours().unwrap_or((u64::MAX, Row::FOREIGN, bytes));
    (!bytes.is_empty()).then(|| Row {
        expires: Time(expires),
        stamp,
        is_own: false,
        value: value.into(),
    })
}

/// The number that 16 hex digits spell, and what follows them.
pub(super) fn hex(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let (digits, rest) = bytes.split_at_checked(16)?;
    let is_ours = digits.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    Some((u64::from_str_radix(str::from_utf8(digits).ok().filter(|_| is_ours)?, 16).ok()?, rest))
}
