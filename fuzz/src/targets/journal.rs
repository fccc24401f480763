//! A journal's segment, after its header.

#[allow(dead_code, reason = "only the reader is fuzzed")]
#[path = "../../../proxy/store/src/journal/format.rs"]
mod format;

use std::io::BufReader;

use outwarden_rules::Time;
use outwarden_rules::ledger::Key;

use crate::chance::{self, Trickle};

pub(crate) fn check(input: &[u8]) {
    _ = format::read(input, Time(1), |_, _| {});
    let first_version = [&b"outwarden journal\n\x01\0\0\0"[..], &record(input)].concat();
    format::read(&first_version[..], Time(1), |_, _| {}).unwrap();
    let (all, damaged) = load(input);
    assert!(damaged <= input.len());

    // A kill leaves the start of a segment, which holds the first of its records.
    let start = &input[..chance::of(input).usize(..=input.len())];
    assert!(all.starts_with(&load(start).0));

    // Whatever a record holds, it costs neither of its neighbours.
    let good = record(&[7; 16]);
    let (loaded, _) = load(&[&good[..], &record(input), &good].concat());
    let neighbour = (Key([7; 16]), 0);
    assert!(loaded.len() >= 2 && loaded[0] == neighbour && loaded.last() == Some(&neighbour));
}

/// `body` in its frame, as the format's description has it.
pub(crate) fn record(body: &[u8]) -> Vec<u8> {
    let length = body.len() as u32;
    let frame = [length, length ^ 0x9e37_79b9, crc32fast::hash(body)].map(u32::to_le_bytes);
    [frame.as_flattened(), body].concat()
}

/// Each record's scope and number of changes, and how many bytes were damaged.
fn load(records: &[u8]) -> (Vec<(Key, usize)>, usize) {
    let (segment, mut loaded) = ([&format::header()[..], records].concat(), Vec::new());
    let segment = BufReader::new(Trickle::of(&segment));
    let read = format::read(segment, Time(1), |scope, changes| loaded.push((scope, changes.len())));
    (loaded, read.unwrap())
}
