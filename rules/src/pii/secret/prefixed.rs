//! Finds keys that have a known prefix and a body that looks random.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

use super::formats::{Alphabet, FORMATS, Format, Place};
use super::placeholder::{is_example, is_placeholder_key};
use super::random::{is_mixed_case, is_random, is_word};

/// `run` is a stretch of the characters that keys are made of.
pub(super) fn find(text: &str, run: Range<usize>, found: &mut impl FnMut(Range<usize>)) {
    let mut next = run.start;
    while let Some((prefix, format)) = next_prefix(text, next..run.end) {
        next = prefix.start + 1;
        let Some(start) = key_start(text, prefix.clone(), format.place) else { continue };
        let body = body(&text[prefix.end..], format);
        if !format.fits(body) {
            continue;
        }
        // Going on after the body, key or not, keeps the search linear.
        next = prefix.end + body.len();
        if is_key(text, start, prefix, body, format.place) {
            if format.place != Place::Before && next < run.end {
                next += further_parts(&text[next..run.end]);
            }
            found(start..next);
        }
        if next >= run.end {
            break;
        }
    }
}

/// Where the body starts, if `word` ends in the start of a key.
pub(in crate::pii) fn begun_key(word: &str) -> Option<usize> {
    let mut next = word.floor_char_boundary(word.len().saturating_sub(LONGEST_BEGUN));
    while let Some((prefix, format)) = next_prefix(word, next..word.len()) {
        next = prefix.start + 1;
        let body = &word[prefix.end..];
        if (SHORTEST_BEGUN..format.longest.unwrap_or(usize::MAX)).contains(&body.len())
            && format.alphabet.span(body.as_bytes()) == body.len()
            && !is_example(body)
            && !is_name(body)
            && key_start(word, prefix.clone(), format.place).is_some()
        {
            return Some(prefix.end);
        }
    }
    None
}

/// Whether it is like `hynix-q3-2026`, as far as a few characters can tell.
fn is_name(body: &str) -> bool {
    let is_plain = |part: &str| part.len() <= 3 || is_word(part) || part.parse::<u64>().is_ok();
    !is_random(body) && body.split(['-', '_', '.', '/']).all(is_plain)
}

fn next_prefix(text: &str, within: Range<usize>) -> Option<(Range<usize>, &'static Format)> {
    static PREFIXES: LazyLock<(AhoCorasick, Vec<&Format>)> = LazyLock::new(|| {
        let (prefixes, formats): (Vec<&String>, _) = FORMATS
            .iter()
            .flat_map(|format| format.prefixes.iter().map(move |prefix| (prefix, format)))
            .unzip();
        let automaton = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .match_kind(MatchKind::LeftmostLongest)
            .build(prefixes);
        (automaton.expect("the prefixes are few"), formats)
    });
    let (prefixes, formats) = &*PREFIXES;
    let prefix = prefixes.find(Input::new(text).range(within))?;
    Some((prefix.range(), formats[prefix.pattern().as_usize()]))
}

fn key_start(text: &str, prefix: Range<usize>, place: Place) -> Option<usize> {
    let before = &text.as_bytes()[..prefix.start];
    match (place, before) {
        (Place::Before, _) => Some(prefix.end),
        (Place::Start, [.., b'\\', b'n' | b'r' | b't'] | []) => Some(prefix.start),
        (Place::Start, [.., last]) => (!last.is_ascii_alphanumeric()).then_some(prefix.start),
        (Place::Inside, _) => {
            let head = before.iter().rev().take(LONGEST_HEAD);
            let start = prefix.start - head.take_while(|c| c.is_ascii_alphanumeric()).count();
            // Publishable keys, and Stripe's checkout sessions.
            (!matches!(&text[start..prefix.start], "pk" | "pub" | "public" | "cs")).then_some(start)
        }
    }
}

/// Empty if the alphabet ends in the middle of a word.
fn body<'a>(rest: &'a str, format: &Format) -> &'a str {
    let reach = format.longest.map_or(rest.len(), |longest| rest.len().min(longest + 1));
    let (body, after) = rest.split_at(format.alphabet.span(&rest.as_bytes()[..reach]));
    let is_cut = format.longest.is_some() && after.starts_with(|c: char| c.is_ascii_alphanumeric());
    let body = if is_cut { "" } else { body.trim_end_matches('.') };
    // A word after a full stop starts the next sentence.
    let ends_in_word = body.rsplit_once('.').filter(|(_, last)| is_word(last));
    ends_in_word.map(|(key, _)| key).filter(|key| format.fits(key)).unwrap_or(body)
}

fn is_key(text: &str, start: usize, prefix: Range<usize>, body: &str, place: Place) -> bool {
    let (before, after) = (&text[..prefix.start], &text[prefix.end + body.len()..]);
    let is_file = place == Place::Inside
        && after.strip_prefix('.').is_some_and(|it| it.starts_with(char::is_lowercase));
    // Meta's prefix is common in hashes and in Base64.
    let is_hash = text[start..].starts_with("EAA")
        && (before.ends_with(['+', '/'])
            || after.starts_with(['+', '/'])
            || (body.len() <= 125 && Alphabet::Hex.span(body.as_bytes()) == body.len()));
    let by_chance = prefix.len() <= LONGEST_BY_CHANCE && ends_in_base64(before);
    !is_file && !is_hash && !by_chance && !names_signer(before) && !is_placeholder_key(body)
}

/// Whether a signed link's key id comes next, which is public by design.
fn names_signer(before: &str) -> bool {
    let end = before[before.floor_char_boundary(before.len().saturating_sub(24))..].to_lowercase();
    let parameter = end.rsplit_once(['?', '&']).map_or("", |(_, parameter)| parameter);
    ["-credential=", "accesskeyid=", "q-ak="].iter().any(|name| parameter.ends_with(name))
}

fn ends_in_base64(text: &str) -> bool {
    let end = text.len().checked_sub(24).and_then(|start| text.get(start..));
    let is_base64 = |c| Alphabet::Base64.contains(c) || Alphabet::Base64Url.contains(c);
    end.is_some_and(|end| end.bytes().all(is_base64) && is_mixed_case(end) && is_random(end))
}

/// The length of what is joined to a key's body, less the words that follow it.
fn further_parts(rest: &str) -> usize {
    let (mut end, mut at, mut words) = (0, 0, 0);
    for part in rest.split(|c: char| !c.is_ascii_alphanumeric()) {
        at += part.len();
        if is_word(part) {
            words += 1;
        } else if !part.is_empty() {
            (end, words) = (at, 0);
        }
        at += 1;
        if words > 1 {
            break;
        }
    }
    end + rest[end..].bytes().take(2).take_while(|&c| c == b'=').count()
}

const LONGEST_HEAD: usize = 64;
/// A prefix of this length turns up by chance in a file in Base64.
const LONGEST_BY_CHANCE: usize = 5;
const SHORTEST_BEGUN: usize = 4;
const LONGEST_BEGUN: usize = 512;
