//! One scope's records, packed into one buffer. A map of boxes would take half as much again.

use hashbrown::HashTable;
use outwarden_rules::Time;
use outwarden_rules::ledger::{Entry, Key, Stored};

use crate::row::Row;

#[derive(Default)]
pub(crate) struct Records {
    /// Each is its key, and then its row in postcard.
    bytes: Vec<u8>,
    /// Where each starts.
    index: HashTable<u32>,
    /// How many of `bytes` no record uses any more.
    holes: usize,
    /// No record expires before this.
    fresh_until: Time,
}

impl Records {
    pub(crate) fn len(&self) -> usize {
        self.index.len()
    }

    pub(crate) fn live_bytes(&self) -> usize {
        self.bytes.len() - self.holes
    }

    /// Well before a start would no longer fit the index.
    pub(crate) fn is_full(&self) -> bool {
        self.live_bytes() > 1 << 31
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Key, Row<&[u8]>)> + Clone {
        self.index.iter().map(|&at| (key_at(&self.bytes, at), row_at(&self.bytes, at).0))
    }

    pub(crate) fn row(&self, key: Key) -> Option<Row<&[u8]>> {
        let at = self.index.find(hash(key), |&at| key_at(&self.bytes, at) == key)?;
        Some(row_at(&self.bytes, *at).0)
    }

    /// With no row, removes it.
    pub(crate) fn set(&mut self, key: Key, row: Option<Row<&[u8]>>) {
        let held = self.index.find_entry(hash(key), |&at| key_at(&self.bytes, at) == key);
        let (old_at, old_size) = held.map_or((0, 0), |held| {
            let (at, _) = held.remove();
            (at as usize, row_at(&self.bytes, at).1)
        });
        self.holes += old_size;
        let Some(row @ Row { expires, value, .. }) = row else { return };

        let mut head = [0; 32];
        let head = row.head(&mut head);
        let (parts, size) = ([&key.0, head, value], size_of::<Key>() + head.len() + value.len());
        let at = if size <= old_size {
            self.holes -= size;
            old_at
        } else {
            self.grow(size)
        };
        parts.iter().fold(at, |at, part| {
            self.bytes[at..at + part.len()].copy_from_slice(part);
            at + part.len()
        });
        self.index.insert_unique(hash(key), at as u32, |&at| hash(key_at(&self.bytes, at)));
        self.fresh_until = self.fresh_until.min(expires);
    }

    pub(crate) fn expire(&mut self, now: Time) {
        if now < self.fresh_until {
            return;
        }
        self.fresh_until = Time(u64::MAX);
        self.index.retain(|&mut at| {
            let (Row { expires, .. }, size) = row_at(&self.bytes, at);
            match expires > now {
                true => self.fresh_until = self.fresh_until.min(expires),
                false => self.holes += size,
            }
            expires > now
        });
        if self.holes > self.live_bytes() {
            self.index.shrink_to_fit(|&at| hash(key_at(&self.bytes, at)));
            self.repack(0);
        }
    }

    /// Returns where the new room starts.
    fn grow(&mut self, size: usize) -> usize {
        if self.bytes.capacity() - self.bytes.len() < size {
            self.repack(size + self.live_bytes() / 8 + SPARE_BYTES);
        }
        self.bytes.resize(self.bytes.len() + size, 0);
        self.bytes.len() - size
    }

    fn repack(&mut self, spare: usize) {
        let mut packed = Vec::with_capacity(self.live_bytes() + spare);
        for at in &mut self.index {
            let record = &self.bytes[*at as usize..][..row_at(&self.bytes, *at).1];
            *at = packed.len() as u32;
            packed.extend_from_slice(record);
        }
        (self.bytes, self.holes) = (packed, 0);
    }
}

impl Stored for Records {
    fn get(&self, key: Key) -> Option<Entry<&[u8]>> {
        self.row(key)?.entry()
    }
}

fn key_at(bytes: &[u8], at: u32) -> Key {
    Key(*bytes[at as usize..].first_chunk().expect("a record starts with its key"))
}

/// Also gives the size of the whole record.
fn row_at(bytes: &[u8], at: u32) -> (Row<&[u8]>, usize) {
    let record = &bytes[at as usize..];
    let (row, rest) = postcard::take_from_bytes(&record[size_of::<Key>()..]).expect("our own");
    (row, record.len() - rest.len())
}

/// Most keys are keyed hashes already, and nobody can choose the others.
fn hash(Key(key): Key) -> u64 {
    let key = u128::from_be_bytes(key);
    ((key >> 64) as u64 ^ key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Room for a send or two, so that a small scope is not packed again at each.
const SPARE_BYTES: usize = 256;

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_holds_what_a_map_would() {
        let (mut random, mut records, mut map) =
            (fastrand::Rng::with_seed(1), Records::default(), HashMap::new());
        for now in 0..20_000 {
            let key = Key([random.u8(..64); 16]);
            let value = vec![random.u8(..); random.usize(1..300)].into_boxed_slice();
            let expires = Time(now + random.u64(1..200));
            let entry = (random.u8(..4) > 0).then_some(Entry { expires, value });
            records.set(key, entry.as_ref().map(|it| Row::own(it.borrowed(), now)));
            map.remove(&key);
            map.extend(entry.map(|entry| (key, entry)));
            if now % 150 == 0 {
                records.expire(Time(now));
                map.retain(|_, entry| entry.expires > Time(now));
            }
            assert_eq!(records.len(), map.len());
            assert_eq!(records.get(key), Stored::get(&map, key));
        }
        assert_eq!(
            HashMap::from_iter(records.iter().map(|(key, it)| (key, it.entry().unwrap().owned()))),
            map
        );
        records.expire(Time(u64::MAX));
        assert_eq!(records.bytes.capacity(), 0);
    }
}
