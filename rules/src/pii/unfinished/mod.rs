//! The start of a value at the very end of a text that is still being written.
//!
//! The text is completed in each way that could make a value, and scanned. So labels, boundaries
//! and formats count just as they will when the rest arrives.

use std::ops::Range;

use super::{Kind, Scanner, card, chars, national_id, secret};

/// How likely it is that more text will follow. The less likely, the more evidence is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
    Unlikely,
    Possible,
    Expected,
}

impl Scanner<'_> {
    /// The end of `text`, less filler, if more characters could make a wanted value of it.
    pub fn unfinished(&self, text: &str, growth: Growth) -> Option<Range<usize>> {
        let from = text.ceil_char_boundary(text.len().saturating_sub(REACH));
        let end = without_filler(&text[from..]);
        let groups = without_separator(end);
        let starts = [
            self.unfinished_number(groups, growth),
            self.unfinished_id(groups),
            self.unfinished_secret(end, growth),
        ];
        Some(from + starts.into_iter().flatten().min()?..from + end.len())
    }

    fn unfinished_number(&self, text: &str, growth: Growth) -> Option<usize> {
        let starts = group_starts(text, |c| c.is_ascii_digit(), &[' ', '-', '.']);
        starts.into_iter().rev().find(|&start| {
            let number = Begun::new(text, start);
            self.begins_card(&number, growth) || self.begins_ssn(&number, growth)
        })
    }

    fn begins_card(&self, number: &Begun<'_>, growth: Growth) -> bool {
        // Nearly any number can be the start of a card's, so a final text needs more than that.
        let is_telling = || match number.digits.len() {
            0..=6 => false,
            9.. if number.separator.is_some() => true,
            12.. => true,
            _ => self.is_hit(Kind::CreditCard, number.before, RARE_CARD),
        };
        let is_expected = growth == Growth::Expected;
        let layouts = if is_expected { &CARD_LAYOUTS[..] } else { &CARD_LAYOUTS[1..] };
        (self.wanted)(Kind::CreditCard)
            && !number.continues_row()
            && (is_expected || is_telling())
            && layouts
                .iter()
                .filter_map(|layout| number.completed(layout))
                .any(|card| self.is_hit(Kind::CreditCard, number.before, &with_check_digit(card)))
    }

    fn begins_ssn(&self, number: &Begun<'_>, growth: Growth) -> bool {
        let is_telling = || {
            number.separator == Some('-') && number.digits.len() > 5
                || self.is_hit(Kind::Ssn, number.before, UNBROKEN_SSN)
        };
        (self.wanted)(Kind::Ssn)
            && number.completed(&[3, 2, 4]).is_some_and(|ssn| {
                (growth == Growth::Expected || is_telling())
                    && self.is_hit(Kind::Ssn, number.before, &ssn)
            })
    }

    /// Checksums differ by country, so it is enough that a word names the id.
    fn unfinished_id(&self, text: &str) -> Option<usize> {
        let is_part = |c: char| c.is_ascii_digit() || c.is_ascii_uppercase();
        let starts = group_starts(text, is_part, &[' ', '-', '.', '/']);
        starts.into_iter().rev().find(|&start| {
            (self.wanted)(Kind::NationalId)
                && chars::find_digit(text, start).is_some()
                && national_id::is_named(text, start..text.len())
        })
    }

    fn unfinished_secret(&self, text: &str, growth: Growth) -> Option<usize> {
        if !(self.wanted)(Kind::Secret) {
            return None;
        }
        let at = text.len() - text.bytes().rev().take_while(u8::is_ascii_graphic).count();
        let (before, word) = text.split_at(at);
        let in_word = || {
            let by_prefix = secret::begun_key(word).map(|start| at + start);
            by_prefix.or_else(|| self.in_padded(before, word).filter(|_| growth > Growth::Unlikely))
        };
        self.secrets.begun(text).or_else(|| is_token(word).then(in_word)?)
    }

    /// Finds the secrets that are known by their name or their parts.
    fn in_padded(&self, before: &str, word: &str) -> Option<usize> {
        let (short, long) = (&PADDING[..16], PADDING);
        // After `host:8080`, an `@` would make a password of the port.
        let has_port = word.rsplit(':').next().is_some_and(|it| it.parse::<u16>().is_ok());
        let login = if has_port { "" } else { "@db" };
        let endings =
            [&[long][..], &[short], &[short, "\""], &[short, login], &[".eyJ", long, ".", long]];
        let end = before.len() + word.len();
        endings.into_iter().find_map(|ending| {
            let value =
                self.hit_across(Kind::Secret, &[before, word, &ending.concat()].concat(), end)?;
            (end - value > SHOWN).then_some(value)
        })
    }

    fn is_hit(&self, kind: Kind, before: &str, value: &str) -> bool {
        self.hit_across(kind, &[before, value].concat(), before.len() + 1).is_some()
    }

    /// The start of the value that has characters on both sides of `at`.
    fn hit_across(&self, kind: Kind, text: &str, at: usize) -> Option<usize> {
        let hits = Scanner { wanted: &|it| it == kind, ..*self }.scan(text).into_iter();
        hits.map(|hit| hit.range).find(|hit| hit.start < at && at < hit.end).map(|hit| hit.start)
    }
}

/// Removes what runtimes put after a preview: an ellipsis, a cursor, or marks that close its markup.
fn without_filler(text: &str) -> &str {
    let is_filler =
        |c: char| c.is_whitespace() || matches!(c, '*' | '_' | '~' | '`' | '|' | '…' | '▀'..='◿');
    text.trim_end_matches(is_filler).trim_end_matches("...").trim_end_matches(is_filler)
}

/// Removes a separator that waits for the next group. A word's only dot ends a sentence.
fn without_separator(text: &str) -> &str {
    let is_dotted = |rest: &&str| rest.trim_end_matches(char::is_numeric).ends_with('.');
    text.strip_suffix(['-', '/']).or(text.strip_suffix('.').filter(is_dotted)).unwrap_or(text)
}

/// Where each of the groups that end `text` starts, last first, once they are too much to show.
fn group_starts(text: &str, is_part: impl Fn(char) -> bool, separators: &[char]) -> Vec<usize> {
    let visible = text.char_indices().rev().filter_map(|(at, c)| Some((at, chars::fold(c)?)));
    let (mut visible, mut starts) = (visible.peekable(), Vec::new());
    for count in 1..LONGEST_NUMBER {
        let Some((at, _)) = visible.next_if(|&(_, c)| is_part(c)) else { break };
        if visible.peek().is_none_or(|(_, c)| !c.is_ascii_alphanumeric()) {
            starts.extend((count > SHOWN).then_some(at));
            visible.next_if(|(_, c)| separators.contains(c));
        }
    }
    starts
}

/// Whether it is unlike a word of prose and a number.
fn is_token(word: &str) -> bool {
    word.len() > SHOWN
        && word.bytes().any(|c| c.is_ascii_alphabetic())
        && word.bytes().skip(1).any(|c| c.is_ascii_digit() || c.is_ascii_uppercase() || c == b'=')
}

/// The digits that end a text.
struct Begun<'a> {
    before: &'a str,
    /// With its separators, in ASCII.
    written: String,
    digits: String,
    separator: Option<char>,
}

impl<'a> Begun<'a> {
    fn new(text: &'a str, start: usize) -> Self {
        let written: String = chars::visible(&text[start..]).collect();
        Self {
            before: &text[..start],
            digits: written.matches(|c: char| c.is_ascii_digit()).collect(),
            separator: written.chars().find(|c| !c.is_ascii_digit()),
            written,
        }
    }

    /// Whether a group of four stands before it, and so is where a card would have started.
    fn continues_row(&self) -> bool {
        let row = self.before.strip_suffix([' ', '-', '.']).unwrap_or_default();
        chars::visible(row).rev().take(4).filter(char::is_ascii_digit).count() == 4
    }

    /// With made-up digits added, in groups of these sizes. `None` if it is no start of that.
    fn completed(&self, layout: &[usize]) -> Option<String> {
        let mut digits = self.digits.chars().chain("7391".chars().cycle());
        let groups = layout.iter().map(|&size| digits.by_ref().take(size).collect::<String>());
        let whole = Vec::from_iter(groups).join(&String::from_iter(self.separator));
        (whole.len() > self.written.len() && whole.starts_with(&self.written)).then_some(whole)
    }
}

/// With the last digit that passes Luhn's check.
fn with_check_digit(mut number: String) -> String {
    number.pop();
    let digits = Vec::from_iter(number.chars().filter_map(chars::digit));
    let check = (0..10).find(|&last| card::passes_luhn(&[&digits[..], &[last]].concat()));
    number.extend(check.map(|digit| char::from(b'0' + digit)));
    number
}

/// How many of a value's first characters may show. They tell little, and most numbers are no longer.
const SHOWN: usize = 4;
/// In bytes. It takes in a long key and the words before it.
const REACH: usize = 512;
const LONGEST_NUMBER: usize = 19;

/// The first is rare, and a number of 16 digits that fails its check is more likely finished.
const CARD_LAYOUTS: [&[usize]; 4] = [&[4, 4, 4, 4, 3], &[4, 4, 4, 4], &[4, 6, 5], &[4, 6, 4]];

/// These two are values only where a word says so.
const RARE_CARD: &str = "4222222222222";
const UNBROKEN_SSN: &str = "219099999";

const PADDING: &str = "q7Lm2Vx9Rb4Tz8Kc3Wn6Hd5Jf1Gp0Ys7";

#[cfg(test)]
mod tests;
