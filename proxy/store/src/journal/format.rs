//! The bytes of a segment.
//!
//! ```text
//! segment = "outwarden journal\n"  version:u32  record*
//! record  = length:u32  (length ^ 0x9e3779b9):u32  crc32(body):u32  body:[length]
//! body    = scope:[16]  change*
//! change  = key:[16]  expires:u64  length:u32  value:[length]
//! ```
//!
//! Numbers are little-endian, and `expires` is in milliseconds since the Unix epoch. A removal is
//! a change that expired at zero. A record's length is there twice so that a reader can tell a
//! record that was cut short from damage, and can find the next record after damage.

use std::io::{self, BufRead, Read};

use outwarden_rules::Time;
use outwarden_rules::ledger::{Entry, Key};

const MAGIC: &[u8] = b"outwarden journal\n";
const VERSION: u32 = 1;
const LENGTH_MASK: u32 = 0x9e37_79b9;
const FRAME: usize = 3 * size_of::<u32>();

pub(super) fn header() -> Vec<u8> {
    [MAGIC, &VERSION.to_le_bytes()].concat()
}

/// A write, or with no entry a removal.
pub(crate) type Change<'a> = (Key, Option<Entry<&'a [u8]>>);

/// Adds one record to `bytes`. Its changes load together or not at all.
pub(super) fn write<'a>(
    bytes: &mut Vec<u8>,
    scope: Key,
    changes: impl Iterator<Item = Change<'a>>,
) {
    let start = bytes.len();
    bytes.extend_from_slice(&[0; FRAME]);
    bytes.extend_from_slice(&scope.0);
    for (key, entry) in changes {
        let (expires, value) = entry.map_or((0, &[][..]), |it| (it.expires.0, it.value));
        bytes.extend_from_slice(&key.0);
        bytes.extend_from_slice(&expires.to_le_bytes());
        bytes.extend_from_slice(&(value.len() as u32).to_le_bytes());
        bytes.extend_from_slice(value);
    }
    let (frame, body) = bytes[start..].split_at_mut(FRAME);
    let length = body.len() as u32;
    let words = [length, length ^ LENGTH_MASK, crc32fast::hash(body)];
    frame.copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
}

/// At most what a scope's record takes, given what its entries take in memory.
pub(crate) fn size_of_scope(entries: usize, bytes: usize) -> u64 {
    let fixed_width = size_of::<u64>() + size_of::<u32>();
    (FRAME + size_of::<Key>() + bytes + entries * fixed_width) as u64
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("it is no Outwarden journal. Move it out of that folder")]
    Foreign,
    #[error(
        "it is in format {0}, and this Outwarden reads format {VERSION}. Run the newer Outwarden, \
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
    check_header(&mut segment)?;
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
        match decode(&body, now).filter(|_| crc32fast::hash(&body) == checksum) {
            Some((scope, changes)) => load(scope, &changes),
            None => damaged += FRAME + body.len(),
        }
        frame.clear();
        body.clear();
    }
    Ok(damaged)
}

fn check_header(segment: &mut impl Read) -> Result<(), Unreadable> {
    let (ours, mut found) = (header(), Vec::new());
    fill(&mut found, ours.len(), segment)?;
    if ours.starts_with(&found) {
        return Ok(());
    }
    let version = found.strip_prefix(MAGIC).and_then(|version| version.try_into().ok());
    Err(version.map(u32::from_le_bytes).map_or(Unreadable::Foreign, Unreadable::Version))
}

/// Reads until `buffer` holds `len` bytes. False if the input ends first.
fn fill(buffer: &mut Vec<u8>, len: usize, input: &mut impl Read) -> io::Result<bool> {
    input.take((len - buffer.len()) as u64).read_to_end(buffer)?;
    Ok(buffer.len() == len)
}

fn decode(mut body: &[u8], now: Time) -> Option<(Key, Vec<Change<'_>>)> {
    let (scope, mut changes) = (Key(next(&mut body)?), Vec::new());
    while !body.is_empty() {
        let key = Key(next(&mut body)?);
        let expires = Time(u64::from_le_bytes(next(&mut body)?));
        let length = u32::from_le_bytes(next(&mut body)?) as usize;
        let value = body.split_off(..length)?;
        changes.push((key, (expires > now).then_some(Entry { expires, value })));
    }
    Some((scope, changes))
}

fn next<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
