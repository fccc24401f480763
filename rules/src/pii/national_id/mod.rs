//! National id numbers. Many numbers fit some country's, so a word must say that one is meant.

mod groups;

use std::iter::successors;
use std::ops::Range;

use groups::{SHORTEST, capitals_before, group_around, has_enough_digits, is_in_row, next_group};

use super::boundary::Boundary;
use super::calendar;
use super::chars::find_byte;
use super::scheme::{Fit, SCHEMES, Written, fits_any};
use super::table::Headings;
use super::words::{Label, Topic, Words};

pub(super) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut search = Search { text, headings: Headings::default(), previous: None };
    let mut next = 0;
    std::iter::from_fn(move || {
        loop {
            let digit = find_byte(text, next, |c| c.is_ascii_digit())?;
            let (id, end) = search.at(digit);
            next = end;
            if id.is_some() {
                return id;
            }
        }
    })
}

/// Whether the words or the heading name an id that is longer than `range`, which may grow into it.
pub(super) fn is_named(text: &str, range: Range<usize>) -> bool {
    let len = text[range.clone()].chars().filter(|c| c.is_alphanumeric()).count();
    let heading = Headings::default().above(text, range.clone()).map(Words::of_heading);
    let words = Words::widely_around(text, range);
    heading.iter().chain([&words]).any(|words| {
        let mut longer = schemes_in(words).filter(|&scheme| SCHEMES[scheme].longest() > len);
        longer.any(|scheme| names(words, scheme, Fit::Typical, Boundary::Free))
    })
}

struct Search<'a> {
    text: &'a str,
    headings: Headings<'a>,
    /// Where the last id ended, and its scheme.
    previous: Option<(usize, usize)>,
}

impl Search<'_> {
    /// The id whose first digit is at `digit`, if any, and where to look next.
    fn at(&mut self, digit: usize) -> (Option<Range<usize>>, usize) {
        let text = self.text.as_bytes();
        let group = group_around(text, digit);
        if !has_enough_digits(text, &group) {
            return (None, group.end);
        }
        if let Some(len) = calendar::moment(&self.text[digit..]) {
            return (None, group.end.max(digit + len));
        }
        let starts = successors(Some(group.start), |&start| capitals_before(text, start));
        let id = starts.take(MOST_PREFIXES + 1).filter_map(|start| self.starting_at(start)).last();
        let end = id.as_ref().map_or(group.end, |id| id.end);
        (id, end)
    }

    /// The longest id that starts at `start`.
    fn starting_at(&mut self, start: usize) -> Option<Range<usize>> {
        let text = self.text.as_bytes();
        let groups =
            successors(Some(group_around(text, start)), |group| next_group(text, group.end));
        let values = groups.scan(Written::default(), |value, group| {
            *value = value.with_group(&text[group.clone()])?;
            // Hong Kong's check digit stands in brackets.
            let is_bracketed = group.start > start && text[group.start - 1] == b'(';
            let end = group.end + usize::from(is_bracketed && text.get(group.end) == Some(&b')'));
            Some((*value, start..end))
        });
        let values = values.filter(|(value, _)| value.chars().len() >= SHORTEST);
        let (range, scheme) = values
            .filter_map(|(value, range)| Some((range.clone(), self.scheme_of(&value, range)?)))
            .last()?;
        self.previous = Some((range.end, scheme));
        Some(range)
    }

    fn scheme_of(&mut self, value: &Written, range: Range<usize>) -> Option<usize> {
        let is_blank = value.chars().iter().all(|&c| c == value.chars()[0]);
        if is_blank || is_in_row(self.text, &range, value.is_grouped()) || !fits_any(value) {
            return None;
        }
        let boundary = Boundary::around(self.text, range.clone());
        if boundary == Boundary::Embedded {
            return None;
        }
        let named_by = |words: &Words| {
            schemes_in(words).find(|&scheme| {
                SCHEMES[scheme].fit(value).is_some_and(|fit| names(words, scheme, fit, boundary))
            })
        };
        // Other columns' headings are near the first rows too, so a value's own comes first.
        if let Some(heading) = self.headings.above(self.text, range.clone()).map(Words::of_heading)
        {
            match named_by(&heading) {
                None if !is_labelled_otherwise(&heading) => {}
                scheme => return scheme,
            }
        }
        let words = Words::widely_around(self.text, range.clone());
        named_by(&words).or_else(|| {
            // The next in a list needs no word of its own.
            let (end, scheme) = self.previous?;
            let is_next = range.start.checked_sub(end)? <= ", and ".len()
                && boundary == Boundary::Free
                && !is_labelled_otherwise(&words);
            (is_next && SCHEMES[scheme].fit(value) > Some(Fit::Regrouped)).then_some(scheme)
        })
    }
}

/// The schemes that the words may be about: those that they mention, or else all if they speak of a
/// national id.
fn schemes_in(words: &Words) -> impl Iterator<Item = usize> {
    let mentioned = || {
        words.topics().filter_map(|topic| match topic {
            Topic::Scheme(scheme) | Topic::Country(scheme) => Some(scheme),
            _ => None,
        })
    };
    let is_open = words.topics().any(|topic| topic == Topic::NationalId);
    mentioned().chain(0..if is_open { SCHEMES.len() } else { 0 })
}

/// Whether the words say that a value which fits a scheme is one. The weaker the fit, the nearer
/// the word must be.
fn names(words: &Words, scheme: usize, fit: Fit, boundary: Boundary) -> bool {
    if words.id_has_owner() == Some(true) {
        return false;
    }
    let in_country = words.name(Topic::Country(scheme));
    let is_elsewhere = || words.topics().any(|topic| matches!(topic, Topic::Country(_)));
    let says = |topic| {
        // A word for any country's id vouches for less, since there are many checks to pass.
        let fit = if topic == Topic::Scheme(scheme) || in_country { fit } else { Fit::Length };
        match fit {
            // Japan's id is called My Number, and so is anybody's phone.
            _ if words.label(topic) == Label::Kind => {
                words.name(topic) || words.label(Topic::Phone) != Label::Kind
            }
            Fit::Regrouped => false,
            _ if boundary == Boundary::Tied => false,
            // As in "the CPF on the invoice is".
            _ if is_labelled_otherwise(words) => {
                fit == Fit::Typical && words.name_within(NEAR, topic)
            }
            Fit::Length => words.is_introduced && words.name_within(NEAR, topic),
            Fit::Checked | Fit::Typical => words.name(topic),
        }
    };
    says(Topic::Scheme(scheme))
        || (in_country
            && (says(Topic::NationalId)
                || (!is_labelled_otherwise(words) && says(Topic::Document))))
        || (fit > Fit::Length && !is_elsewhere() && says(Topic::NationalId))
}

/// Whether it is called an order, a user's id, a phone number or the like.
fn is_labelled_otherwise(words: &Words) -> bool {
    words.label(Topic::Phone) != Label::None && words.id_has_owner() != Some(false)
}

/// `RSS MRA 85T10 A562S` has two groups before its first digit.
const MOST_PREFIXES: usize = 2;
/// How many words may part a name from a value that nothing else vouches for.
const NEAR: usize = 4;
