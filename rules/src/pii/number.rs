//! Numbers as people write them: groups of digits, with separators between.

use std::ops::Range;

use super::chars;

/// Consecutive groups of digits, as many as could belong to one value.
#[derive(Default)]
pub(super) struct Number<'a> {
    text: &'a str,
    start: usize,
    digits: [u8; MAX_DIGITS],
    sizes: [u8; MAX_GROUPS],
    ends: [GroupEnd; MAX_GROUPS],
    groups: usize,
    first_group_end: usize,
}

/// What a number amounts to if it stops after some group.
#[derive(Clone, Copy, Default)]
struct GroupEnd {
    at: usize,
    digits: usize,
    spacing: Spacing,
}

/// What stands between a number's groups.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Spacing {
    #[default]
    Unbroken,
    Spaces,
    Dashes,
    Dots,
    /// Mixed or wide separators, or line breaks.
    Loose,
}

/// The first few groups of a [`Number`], to be judged as one value.
pub(super) struct Candidate<'a> {
    /// From 0 to 9 each.
    pub(super) digits: &'a [u8],
    /// How many digits each group has.
    pub(super) groups: &'a [u8],
    pub(super) spacing: Spacing,
    pub(super) range: Range<usize>,
    pub(super) text: &'a str,
}

impl<'a> Number<'a> {
    /// Reads the first number at or after `from` that could start a value.
    pub(super) fn find(text: &'a str, from: usize) -> Option<Self> {
        let mut start = chars::find_digit(text, from)?;
        while let Some(len) = false_start(text, start) {
            start = chars::find_digit(text, start + len)?;
        }
        let mut number = Self { text, start, first_group_end: start, ..Self::default() };
        number.read_groups();
        Some(number)
    }

    /// Where to look next if no value starts here.
    pub(super) fn first_group_end(&self) -> usize {
        self.first_group_end
    }

    /// Every way to stop after a group, longest first, since a date or a code may follow a value.
    pub(super) fn prefixes(&self) -> impl Iterator<Item = Candidate<'_>> {
        let ends = self.ends[..self.groups].iter().enumerate().rev();
        ends.take_while(|(_, end)| end.digits >= MIN_DIGITS).map(|(index, end)| Candidate {
            digits: &self.digits[..end.digits],
            groups: &self.sizes[..=index],
            spacing: end.spacing,
            range: self.start..end.at,
            text: self.text,
        })
    }

    fn read_groups(&mut self) {
        let mut end = GroupEnd { at: self.start, ..GroupEnd::default() };
        while self.groups < MAX_GROUPS {
            let digits_before = end.digits;
            self.read_digits(&mut end);
            if self.groups == 0 {
                self.first_group_end = end.at;
            }
            if end.digits == digits_before || end.digits > MAX_DIGITS {
                return;
            }
            self.sizes[self.groups] = (end.digits - digits_before) as u8;
            self.ends[self.groups] = end;
            self.groups += 1;

            let Some((spacing, len)) = separator(&self.text[end.at..]) else { return };
            end.at += len;
            end.spacing =
                if self.groups == 1 || end.spacing == spacing { spacing } else { Spacing::Loose };
        }
    }

    /// Moves `end` past the digits that follow it, counting those that there is no room for too.
    fn read_digits(&mut self, end: &mut GroupEnd) {
        let start = end.at;
        for (offset, c) in self.text[start..].char_indices() {
            if let Some(value) = chars::digit(c) {
                if let Some(slot) = self.digits.get_mut(end.digits) {
                    *slot = value;
                }
                end.digits += 1;
                end.at = start + offset + c.len_utf8();
            } else if chars::fold(c).is_some() {
                return;
            }
        }
    }
}

impl Candidate<'_> {
    pub(super) fn before(&self) -> &str {
        &self.text[..self.range.start]
    }

    pub(super) fn after(&self) -> &str {
        &self.text[self.range.end..]
    }
}

/// The number that some digits spell.
pub(super) fn value(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |value, &digit| value * 10 + u32::from(digit))
}

/// How many digits to pass over, if it is plain at a glance that no value starts at `at`.
fn false_start(text: &str, at: usize) -> Option<usize> {
    let (before, rest) = text.as_bytes().split_at(at);
    // In a URL's `%204242` or `%224242`, the first two digits spell a space or a quote.
    if before.ends_with(b"%") && matches!(rest, [b'2', b'0'..=b'9', ..]) {
        return Some(2);
    }
    let digits = rest.iter().take_while(|c| c.is_ascii_digit()).count();
    match rest[digits..] {
        [b'a'..=b'z' | b'A'..=b'Z', ..] => Some(digits),
        [] | [b',' | b':' | b'/', ..] | [b' ' | b'.' | b'-', b'A'..=b'z', ..] => {
            (digits < MIN_DIGITS).then_some(digits)
        }
        _ => None,
    }
}

/// The separator that `rest` starts with, and its length, if a digit follows it.
fn separator(rest: &str) -> Option<(Spacing, usize)> {
    if rest.starts_with("%20") {
        return Some((Spacing::Spaces, 3));
    }
    let mut seen = ['\0'; 3];
    let visible = rest.char_indices().filter_map(|(offset, c)| Some((offset, chars::fold(c)?)));
    for (count, (offset, c)) in visible.enumerate() {
        if c.is_ascii_digit() {
            let spacing = match seen[..count] {
                // A query string spells a space as a plus.
                [' ' | '+'] => Spacing::Spaces,
                ['-' | '—' | '―'] => Spacing::Dashes,
                ['.'] => Spacing::Dots,
                ['\n'] | ['\r', '\n'] | [' ', ' '] | [' ', '-', ' '] => Spacing::Loose,
                _ => return None,
            };
            return Some((spacing, offset));
        }
        *seen.get_mut(count).filter(|_| !c.is_ascii_alphabetic())? = c;
    }
    None
}

/// The lengths of an SSN and of the longest card number.
const MIN_DIGITS: usize = 9;
const MAX_DIGITS: usize = 19;

/// Enough for an SSN that is spelt out digit by digit.
const MAX_GROUPS: usize = 9;
