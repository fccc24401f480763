//! A text with percent escapes decoded and look-alikes folded, and a map back to the source.

use std::borrow::Cow;
use std::ops::Range;

use super::chars::{find_folding, fold};

pub(super) struct Decoded<'a> {
    text: Cow<'a, str>,
    changes: Vec<Change>,
}

/// A character that was replaced or dropped.
struct Change {
    /// Where its replacement ends in the decoded text.
    decoded_end: usize,
    source_end: usize,
    dropped: bool,
}

impl<'a> Decoded<'a> {
    /// Borrows `source` if nothing needs decoding, which is usual.
    pub(super) fn of(source: &'a str) -> Self {
        let mut changes = Vec::new();
        let mut text = String::new();
        let (mut copied, mut next) = (0, 0);
        while let Some(at) = find_folding(source, next, |byte| byte == b'%')
            && let Some(c) = source[at..].chars().next()
        {
            let (meant, len) = unescape(&source[at..]).unwrap_or((c, c.len_utf8()));
            next = at + len;
            let seen = if meant.is_ascii() { Some(meant) } else { fold(meant) };
            if seen == Some(c) && len == c.len_utf8() {
                continue;
            }
            text.reserve(source.len() - copied);
            text.push_str(&source[copied..at]);
            text.extend(seen);
            copied = next;
            let dropped = seen.is_none();
            changes.push(Change { decoded_end: text.len(), source_end: copied, dropped });
        }
        let text = if copied == 0 { source.into() } else { (text + &source[copied..]).into() };
        Self { text, changes }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn differs(&self) -> bool {
        !self.changes.is_empty()
    }

    /// The stretch of the source that spells `range`, less invisible characters at its edges.
    pub(super) fn source(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        let locate = |at: usize, passed: usize| match self.changes[..passed].last() {
            Some(change) => change.source_end + (at - change.decoded_end),
            None => at,
        };
        let before_start = self.changes.partition_point(|change| change.decoded_end <= start);
        let before_end = self
            .changes
            .partition_point(|change| (change.decoded_end, change.dropped) < (end, true));
        locate(start, before_start)..locate(end, before_end)
    }
}

/// The character that the percent escapes at the start of `rest` spell, and their length.
fn unescape(rest: &str) -> Option<(char, usize)> {
    let hex = |digit: u8| char::from(digit).to_digit(16);
    let mut bytes = [0; 4];
    for (index, escape) in rest.as_bytes().chunks(3).take(bytes.len()).enumerate() {
        let &[b'%', high, low] = escape else { return None };
        bytes[index] = (hex(high)? * 16 + hex(low)?) as u8;
        if let Ok(spelt) = str::from_utf8(&bytes[..=index]) {
            return Some((spelt.chars().next()?, 3 * (index + 1)));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::{Decoded, fold};

    #[test]
    fn no_character_that_folds_is_skipped() {
        for c in ('\u{80}'..=char::MAX).filter(|&c| fold(c) != Some(c)) {
            let (source, folded) = (c.to_string(), String::from_iter(fold(c)));
            for around in ["§", "备份已经完成了吗§备份已经完成了吗"] {
                let text = around.replace('§', &source);
                assert_eq!(Decoded::of(&text).text(), around.replace('§', &folded));
            }
        }
    }
}
