//! The bytes of a segment.
//!
//! ```text
//! segment = "outwarden journal\n"  version:u32  record*
//! record  = length:u32  (length ^ 0x9e3779b9):u32  crc32(body):u32  body:[length]
//! body    = scope:[16]  change*
//! change  = key:[16]  expires:varint  stamp:varint  is_own:u8  length:varint  value:[length]
//! ```
//!
//! Numbers are little-endian, and `expires` is in milliseconds since the Unix epoch. A removal is
//! a change that expired at zero. A record's length is there twice so that a reader can tell a
//! record that was cut short from damage, and can find the next record after damage.
//!
//! In version 1 a change was `key:[16] expires:u64 length:u32 value:[length]`, and a value did not
//! begin with its own version.

use std::io::{self, BufRead, Read};

use outwarden_rules::Time;
use outwarden_rules::conflict::is_order;
use outwarden_rules::ledger::{Entry, Key};

use crate::row::{Change, Row};

const MAGIC: &[u8] = b"outwarden journal\n";
const VERSION: u32 = 2;
/// The scope of what a host notes about itself.
pub(crate) const PRIVATE: Key = Key([0xff; 16]);
const LENGTH_MASK: u32 = 0x9e37_79b9;
const FRAME: usize = 3 * size_of::<u32>();

pub(super) fn header() -> Vec<u8> {
    [MAGIC, &VERSION.to_le_bytes()].concat()
}

/// Adds one record to `bytes`. Its changes load together or not at all.
pub(super) fn write<'a>(
    bytes: &mut Vec<u8>,
    scope: Key,
    changes: impl Iterator<Item = Change<'a>>,
) {
    let start = bytes.len();
    bytes.extend_from_slice(&[0; FRAME]);
    bytes.extend_from_slice(&scope.0);
    for (key, row) in changes {
        let row = row.unwrap_or(Row::own(Entry { expires: Time(0), value: &[] }, 0));
        bytes.extend_from_slice(&key.0);
        bytes.extend_from_slice(row.head(&mut [0; 32]));
        bytes.extend_from_slice(row.value);
    }
    let (frame, body) = bytes[start..].split_at_mut(FRAME);
    let length = body.len() as u32;
    let words = [length, length ^ LENGTH_MASK, crc32fast::hash(body)];
    frame.copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
}

/// What a scope's record takes, given what its rows take in memory.
pub(crate) fn size_of_scope(bytes: usize) -> u64 {
    (FRAME + size_of::<Key>() + bytes) as u64
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("it is no Outwarden journal. Move it out of that folder")]
    Foreign,
    #[error(
        "it is in format {0}, and this Outwarden reads up to format {VERSION}. Run the newer Outwarden, \
         or move the folder away to start with no locks"
    )]
    Version(u32),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Hands each whole record to `load`, with what has expired by `now` as removals. Returns how
/// many bytes were damaged. An end that was cut short is no damage, as any kill can leave one.
pub(super) fn read(
    mut segment: impl BufRead,
    now: Time,
    mut load: impl FnMut(Key, &[Change<'_>]),
) -> Result<usize, Unreadable> {
    let version = read_header(&mut segment)?;
    let (mut frame, mut body, mut damaged) = (Vec::new(), Vec::new(), 0);
    while fill(&mut frame, FRAME, &mut segment)? {
        let [length, masked, checksum] =
            std::array::from_fn(|word| u32::from_le_bytes(frame.as_chunks().0[word]));
        if length ^ LENGTH_MASK != masked {
            frame.remove(0);
            damaged += 1;
            continue;
        }
        if !fill(&mut body, length as usize, &mut segment)? {
            break;
        }
        let is_whole = crc32fast::hash(&body) == checksum;
        if version == 1 {
            body = upgrade(&body).unwrap_or_default();
        }
        match decode(&body, now) {
            Some((scope, changes)) if is_whole => load(scope, &changes),
            decoded => {
                damaged += FRAME + length as usize;
                // The rules take an order that they cannot read for a stop.
                let unreadable = Entry { expires: Time(u64::MAX), value: Entry::UNREADABLE };
                let (scope, changes) = decoded.unwrap_or((PRIVATE, Vec::new()));
                for (key, _) in changes.into_iter().filter(|(key, _)| is_order(*key)) {
                    load(scope, &[(key, Some(Row::own(unreadable, 0)))]);
                }
            }
        }
        frame.clear();
        body.clear();
    }
    Ok(damaged)
}

fn read_header(segment: &mut impl Read) -> Result<u32, Unreadable> {
    let mut found = Vec::new();
    fill(&mut found, MAGIC.len() + size_of::<u32>(), segment)?;
    match found.strip_prefix(MAGIC).map(|version| version.try_into().map(u32::from_le_bytes)) {
        Some(Ok(version @ 1..=VERSION)) => Ok(version),
        Some(Ok(version)) => Err(Unreadable::Version(version)),
        None if !MAGIC.starts_with(&found) => Err(Unreadable::Foreign),
        // It was cut short, and nothing follows.
        _ => Ok(VERSION),
    }
}

/// Reads until `buffer` holds `len` bytes. False if the input ends first.
fn fill(buffer: &mut Vec<u8>, len: usize, input: &mut impl Read) -> io::Result<bool> {
    input.take((len - buffer.len()) as u64).read_to_end(buffer)?;
    Ok(buffer.len() == len)
}

fn decode(mut body: &[u8], now: Time) -> Option<(Key, Vec<Change<'_>>)> {
    let (scope, mut changes) = (Key(next(&mut body)?), Vec::new());
    while !body.is_empty() {
        let ((key, row), rest): ((Key, Row<&[u8]>), _) = postcard::take_from_bytes(body).ok()?;
        changes.push((key, (row.expires > now).then_some(row)));
        body = rest;
    }
    Some((scope, changes))
}

/// A body of version 1, as this version writes it.
fn upgrade(mut body: &[u8]) -> Option<Vec<u8>> {
    let (scope, mut changes) = (Key(next(&mut body)?), Vec::new());
    while !body.is_empty() {
        let key = Key(next(&mut body)?);
        let expires = Time(u64::from_le_bytes(next(&mut body)?));
        let length = u32::from_le_bytes(next(&mut body)?) as usize;
        let entry = Entry { expires, value: body.split_off(..length)? };
        changes
            .push((key, if scope == PRIVATE { entry.owned() } else { entry.with_first_version() }));
    }
    let mut record = Vec::new();
    write(
        &mut record,
        scope,
        changes.iter().map(|(key, it)| (*key, Some(Row::own(it.borrowed(), 0)))),
    );
    Some(record.split_off(FRAME))
}

fn next<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
