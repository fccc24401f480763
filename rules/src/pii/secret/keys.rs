//! Finds keys of the well-known formats.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::formats::{Alphabet, Format, NAMED, PREFIXED};
use super::placeholder::is_placeholder_key;

pub(in crate::pii) fn find(text: &str, found: &mut impl FnMut(Range<usize>)) {
    for run in long_runs(text.as_bytes()) {
        find_prefixed(text, run.clone(), found);
        find_dotted(text, run.clone(), found);
        if let Some(key) = telegram_token(text, run.start).or_else(|| named(text, run.start)) {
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

fn find_prefixed(text: &str, run: Range<usize>, found: &mut impl FnMut(Range<usize>)) {
    static PREFIXES: LazyLock<(AhoCorasick, Vec<&Format>)> = LazyLock::new(|| {
        let (prefixes, formats): (Vec<&str>, _) = PREFIXED
            .iter()
            .flat_map(|format| format.0.iter().map(move |&prefix| (prefix, format)))
            .unzip();
        let automaton =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(prefixes);
        (automaton.expect("the prefixes are few"), formats)
    });
    let (prefixes, formats) = &*PREFIXES;

    let mut next = run.start;
    while let Some(prefix) = prefixes.find(aho_corasick::Input::new(text).range(next..run.end)) {
        let (_, alphabet, lengths) = formats[prefix.pattern().as_usize()];
        next = prefix.end();
        let is_path = *alphabet == Alphabet::Path;
        if !is_path && !starts_word(&text[..prefix.start()]) {
            continue;
        }
        // Going on after the body, key or not, keeps the search linear.
        next += alphabet.span(&text.as_bytes()[next..]);
        let body = text[prefix.end()..next].trim_end_matches('.');
        let is_whole = !text[next..].starts_with(|c: char| c.is_ascii_alphanumeric());
        if is_whole && lengths.contains(&body.len()) && !is_lookalike(text, prefix.range(), body) {
            found(if is_path { prefix.end() } else { prefix.start() }..prefix.end() + body.len());
        }
    }
}

fn starts_word(before: &str) -> bool {
    match before.as_bytes() {
        [.., b'\\', b'n' | b'r' | b't'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// Whether it is a placeholder, or Meta's short prefix by chance in a hash or a Base64 file.
fn is_lookalike(text: &str, prefix: Range<usize>, body: &str) -> bool {
    let by_chance = &text[prefix.clone()] == "EAA"
        && (text[..prefix.start].ends_with(['+', '/'])
            || text[prefix.end + body.len()..].starts_with(['+', '/'])
            || (body.len() <= 125 && Alphabet::Hex.span(body.as_bytes()) == body.len()));
    by_chance || is_placeholder_key(body)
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
        let first = text[run.start..dot].rsplit(['.', '/', '+']).next().unwrap_or_default();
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

/// The key that starts at `start`, if its name comes just before it.
fn named(text: &str, start: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let key = &text[start..start + Alphabet::Base64.span(&bytes[start..])];
    let (names, ..) = NAMED.iter().find(|(_, alphabet, lengths)| {
        lengths.contains(&key.len()) && alphabet.span(key.as_bytes()) == key.len()
    })?;
    let before = bytes[start.saturating_sub(NAME_REACH)..start].iter();
    let letters: Vec<u8> =
        before.filter(|c| c.is_ascii_alphabetic()).map(u8::to_ascii_lowercase).collect();
    let label = letters.strip_suffix(b"is").unwrap_or(&letters);
    (names.iter().any(|name| label.ends_with(name.as_bytes())) && !is_placeholder_key(key))
        .then_some(start..start + key.len())
}

/// The bytes of all the alphabets. A table spares the branches, which prose would mispredict.
const IN_KEYS: [bool; 256] = {
    let mut table = [false; 256];
    let mut c = 0u8;
    while c.is_ascii() {
        table[c as usize] = c.is_ascii_alphanumeric() || matches!(c, b'+' | b'-'..=b'/' | b'_');
        c += 1;
    }
    table
};

/// The length of an AWS key id.
const SHORTEST_KEY: usize = 20;
const NAME_REACH: usize = 48;
