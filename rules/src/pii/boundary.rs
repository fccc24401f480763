//! Whether a number stands on its own, or is a part of something longer.

use std::iter::once;
use std::ops::Range;

use super::chars::visible;
use super::number::{Candidate, Spacing};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Boundary {
    Free,
    /// Tied to its neighbour by a sign. Usually an id or a file name, but `SSN-123-45-6789` is not.
    Tied,
    /// Inside a hash, a path, a mention, an amount or an address.
    Embedded,
}

impl Boundary {
    pub(super) fn of(number: &Candidate<'_>) -> Self {
        if in_atom(number) {
            return Self::Embedded;
        }
        Self::between(number.before(), number.after(), number.spacing == Spacing::Unbroken)
    }

    /// The boundary of a value that cannot be a decimal or a signed number.
    pub(super) fn around(text: &str, value: Range<usize>) -> Self {
        Self::between(&text[..value.start], &text[value.end..], false)
    }

    fn between(before: &str, after: &str, unbroken: bool) -> Self {
        let start = match nearest(visible(before).rev()) {
            ['/', ..] if ends_with_list(visible(before).rev().skip(1)) => Self::Free,
            before => left(before, unbroken),
        };
        let end = match nearest(visible(after)) {
            ['.', ..] if starts_sentence(visible(after).skip(1)) => Self::Free,
            after => right(after, unbroken),
        };
        start.max(end)
    }
}

/// Whether a slash follows only long numbers, and so separates a list rather than a path.
fn ends_with_list(mut before: impl Iterator<Item = char>) -> bool {
    let (mut items, mut digits) = (0, 0);
    for _ in 0..LIST_REACH {
        let is_long = digits >= FEWEST_ITEM_DIGITS;
        match before.next() {
            Some('0'..='9') => digits += 1,
            Some('/') if is_long => (items, digits) = (items + 1, 0),
            None | Some(' ') if is_long => return true,
            Some('A'..='Z' | ' ' | '-' | '.' | '+' | '(' | ')') => {}
            Some(c) if is_long => {
                return left(nearest(once(c).chain(before)), false) == Boundary::Free;
            }
            _ => return false,
        }
    }
    items > 0
}

/// Whether the word after a dot starts a sentence, rather than being a file's extension.
fn starts_sentence(after: impl Iterator<Item = char>) -> bool {
    let after: String = after.take(WORD_REACH).collect();
    let rest = after.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let word = &after[..after.len() - rest.len()];
    let is_capitalized = match word.as_bytes() {
        [] => return false,
        [only] => matches!(only, b'A' | b'I'),
        [first, second, ..] => first.is_ascii_uppercase() && second.is_ascii_lowercase(),
    };
    let is_among = |words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    let is_prose = is_capitalized || word.len() > 4 || is_among(SHORT_OPENERS);
    is_prose && !is_among(EXTENSIONS) && right(nearest(rest.chars()), true) == Boundary::Free
}

/// Judges the characters before a number, nearest first.
fn left(before: [char; 3], unbroken: bool) -> Boundary {
    match before {
        // An escape that was never undone, in a URL or in dumped JSON.
        [low, high, '%'] if low.is_ascii_hexdigit() && high.is_ascii_hexdigit() => Boundary::Free,
        ['n' | 'r' | 't', '\\', _] => Boundary::Free,
        [c, ..] if c.is_ascii_alphanumeric() => Boundary::Embedded,
        ['/' | '\\' | '@' | '$' | '€' | '£' | '¥', ..] => Boundary::Embedded,
        ['#', '<', _] | ['!' | '&', '@', '<'] => Boundary::Embedded,
        ['.', c, _] if c.is_ascii_digit() => Boundary::Embedded,
        // A sentence with no space after its full stop. File names seldom end in grouped digits.
        ['.', c, _] if !unbroken && c.is_ascii_alphabetic() => Boundary::Free,
        ['-' | '_' | '.', c, _] if c.is_ascii_alphanumeric() => Boundary::Tied,
        // A decimal comma, a negative number, a phone number. After a letter of another script, a
        // dash joins a preposition on, as in Hebrew.
        [',', c, ' '] if unbroken && c.is_ascii_digit() => Boundary::Tied,
        ['-' | '+', c, _] if unbroken && !c.is_alphanumeric() => Boundary::Tied,
        _ => Boundary::Free,
    }
}

fn right(after: [char; 3], unbroken: bool) -> Boundary {
    match after {
        [c, ..] if c.is_ascii_alphanumeric() => Boundary::Embedded,
        ['@', c, _] if c.is_ascii_alphanumeric() => Boundary::Embedded,
        ['.', c, _] if c.is_ascii_digit() => Boundary::Embedded,
        ['-' | '_' | '.', c, _] if c.is_ascii_alphanumeric() => Boundary::Tied,
        ['/', c, _] if unbroken && c.is_ascii_alphabetic() => Boundary::Tied,
        _ => Boundary::Free,
    }
}

/// Whether a number ends a Discord emoji or timestamp, as in `<:name:123>` and `<t:123:R>`.
fn in_atom(number: &Candidate<'_>) -> bool {
    let Some(before) = number.before().strip_suffix(':') else { return false };
    let name_start = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    ["<", "<:", "<a:", "</"].iter().any(|opening| name_start.ends_with(opening))
}

/// The first three characters. The edge of the text counts as a space.
fn nearest(mut chars: impl Iterator<Item = char>) -> [char; 3] {
    std::array::from_fn(|_| chars.next().unwrap_or(' '))
}

/// How many characters are looked at, which keeps the scan linear.
const LIST_REACH: usize = 96;
const WORD_REACH: usize = 20;

/// One more than the eight digits of a folder that is named after a date.
const FEWEST_ITEM_DIGITS: usize = 9;

/// Short words that start sentences. Other lower-case words this short count as extensions.
#[rustfmt::skip]
const SHORT_OPENERS: &[&str] = &[
    "also", "and", "but", "call", "can", "cvc", "cvv", "exp", "i", "is", "it", "let", "my", "ok",
    "pls", "that", "the", "then", "this", "thx", "we", "you",
];

/// Extensions that would otherwise count as words, being long or often capitalised.
#[rustfmt::skip]
const EXTENSIONS: &[&str] = &[
    "arrow", "backup", "cache", "class", "config", "csv", "docx", "feather", "geojson", "gif",
    "ipynb", "jpeg", "jpg", "json", "jsonl", "ndjson", "parquet", "partial", "patch", "pdf",
    "pickle", "plist", "png", "proto", "rdata", "rmd", "safetensors", "snapshot", "sqlite",
    "torrent", "trace", "txt", "xhtml", "xlsx", "zip",
];
