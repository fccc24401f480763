//! Names and values as Redis holds them. `docs/hosts.md` describes them.

use outwarden_rules::Time;
use outwarden_rules::ledger::{Change, Entry, Key};

/// The number is the format's version.
pub(super) const PREFIX: &str = "outwarden:1:";

pub(super) fn name(scope: Key, key: Key) -> String {
    let [scope, key] = [scope, key].map(|key| u128::from_be_bytes(key.0));
    format!("{PREFIX}r:{scope:032x}:{key:032x}")
}

pub(super) fn scope_and_key(name: &[u8]) -> Option<(Key, Key)> {
    let name = str::from_utf8(name).ok()?.strip_prefix(PREFIX)?.strip_prefix("r:")?;
    let parse = |hex| Some(Key(u128::from_str_radix(hex, 16).ok()?.to_be_bytes()));
    let (scope, key) = name.split_once(':')?;
    Some((parse(scope)?, parse(key)?))
}

pub(super) fn value(entry: Option<&Entry>) -> Vec<u8> {
    let encode =
        |entry: &Entry| [format!("{:016x}", entry.expires.0).as_bytes(), &entry.value[..]].concat();
    entry.map(encode).unwrap_or_default()
}

pub(super) fn entry(value: &[u8]) -> Option<Entry> {
    let (expires, value) = value.split_at_checked(16)?;
    let expires = Time(u64::from_str_radix(str::from_utf8(expires).ok()?, 16).ok()?);
    Some(Entry { expires, value: value.into() })
}

/// What the other hosts are told of a commit.
pub(super) fn news(scope: Key, changes: &[Change]) -> Vec<u8> {
    postcard::to_stdvec(&(scope, changes)).expect("changes are plain data")
}

pub(super) fn read_news(news: &[u8]) -> Option<(Key, Vec<Change>)> {
    postcard::from_bytes(news).ok()
}
