//! Finds keys of the well-known formats.

use std::ops::Range;

use super::formats::Alphabet;
use super::placeholder::is_placeholder_key;
use super::prefixed;

pub(super) fn find(text: &str, found: &mut impl FnMut(Range<usize>)) {
    for run in long_runs(text.as_bytes()) {
        prefixed::find(text, run.clone(), found);
        find_dotted(text, run.clone(), found);
        if let Some(key) = telegram_token(text, run.start).or_else(|| mailchimp_key(text, run)) {
            found(key);
        }
    }
}

/// The stretches that are long enough to hold a key. Prose has few, and most of its bytes are
/// never read: a space at the far end of a window rules out the whole window.
fn long_runs(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let ends_run = |&c: &u8| !IN_KEYS[usize::from(c)];
    let mut next = 0;
    std::iter::from_fn(move || {
        while let Some(gap) = bytes.get(next..next + SHORTEST_KEY)?.iter().rposition(ends_run) {
            next += gap + 1;
        }
        let start = next;
        next = bytes[start..].iter().position(ends_run).map_or(bytes.len(), |len| start + len);
        Some(start..next)
    })
}

/// Finds JWTs and Discord's tokens, which are three parts with dots between.
fn find_dotted(text: &str, run: Range<usize>, found: &mut impl FnMut(Range<usize>)) {
    let bytes = text.as_bytes();
    let part_at = |at: usize| &text[at..at + Alphabet::Base64Url.span(&bytes[at..])];
    for dot in memchr::memchr_iter(b'.', &bytes[run.clone()]).map(|dot| run.start + dot) {
        let middle = part_at(dot + 1);
        let second_dot = dot + 1 + middle.len();
        if bytes.get(second_dot) != Some(&b'.') {
            continue;
        }
        let last = part_at(second_dot + 1);
        let first =
            text[run.start..dot].rsplit(['.', '/', '+', '=', '~']).next().unwrap_or_default();
        let first = match (middle.len(), last.len()) {
            (6..=7, 27..) => discord_id(first),
            (_, 16..) if middle.starts_with("ey") => first.find("eyJ").map(|at| &first[at..]),
            _ => None,
        };
        if let Some(first) = first.filter(|_| !is_placeholder_key(last)) {
            found(dot - first.len()..second_dot + 1 + last.len());
        }
    }
}

/// The end of `part`, if it could be a snowflake in Base64.
fn discord_id(part: &str) -> Option<&str> {
    let ending = |len| Some(&part[part.len().checked_sub(len)?..]);
    (23..=28).rev().filter_map(ending).find(|id| id.starts_with(['M', 'N', 'O']))
}

/// The bot's id and its secret, if that starts at `start`.
fn telegram_token(text: &str, start: usize) -> Option<Range<usize>> {
    let before = text[..start].strip_suffix(':')?;
    let id = before.bytes().rev().take_while(u8::is_ascii_digit).count();
    let secret = &text[start..start + Alphabet::Base64Url.span(&text.as_bytes()[start..])];
    // Other lengths are also those of UUIDs, hashes and wallet addresses.
    let fits =
        secret.len() == 35 || (secret.starts_with("AA") && (32..=48).contains(&secret.len()));
    ((5..=16).contains(&id) && fits && !is_placeholder_key(secret))
        .then_some(before.len() - id..start + secret.len())
}

/// 32 hex digits and a data centre, such as `-us14`, if the run ends in them.
fn mailchimp_key(text: &str, run: Range<usize>) -> Option<Range<usize>> {
    let written = text[run.clone()].trim_end_matches('.');
    let head = written.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix("-us")?;
    let body = head.rsplit(|c: char| !c.is_ascii_hexdigit()).next()?;
    (body.len() == 32 && !written.ends_with('s') && !is_placeholder_key(body))
        .then(|| run.start + head.len() - body.len()..run.start + written.len())
}

/// The bytes of all the alphabets. A table spares the branches, which prose would mispredict.
const IN_KEYS: [bool; 256] = {
    let mut table = [false; 256];
    let mut c = 0u8;
    while c.is_ascii() {
        table[c as usize] =
            c.is_ascii_alphanumeric() || matches!(c, b'+' | b'-'..=b'/' | b'_' | b'=' | b'~');
        c += 1;
    }
    table
};

/// The length of an AWS key id.
const SHORTEST_KEY: usize = 20;
