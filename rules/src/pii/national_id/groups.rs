//! The groups of letters and digits that an id is written in.

use std::iter::successors;
use std::ops::Range;

use crate::pii::calendar;

/// The letters and digits around `at`.
pub(super) fn group_around(text: &[u8], at: usize) -> Range<usize> {
    let is_part = |c: &&u8| c.is_ascii_alphanumeric();
    at - text[..at].iter().rev().take_while(is_part).count()
        ..at + text[at..].iter().take_while(is_part).count()
}

/// The group after the separator at `at`, unless it is a word of the sentence.
pub(super) fn next_group(text: &[u8], at: usize) -> Option<Range<usize>> {
    let separator = match text[at..] {
        [b' ', b'-' | b'/', b' ', ..] => 3,
        [b' ', b'(', ..] => 2,
        [b' ' | b'-' | b'.' | b'/' | b'(' | b'+', ..] => 1,
        _ => return None,
    };
    let group = group_around(text, at + separator);
    let is_word = text[at] != b'-' && text.get(group.start).is_some_and(u8::is_ascii_lowercase);
    (!group.is_empty() && !is_word).then_some(group)
}

/// The start of the few capitals that a separator parts from `at`, as in `AB 12 34 56 C`.
pub(super) fn capitals_before(text: &[u8], at: usize) -> Option<usize> {
    let [before @ .., b' ' | b'-'] = &text[..at] else { return None };
    let capitals = before.iter().rev().take(7).take_while(|c| c.is_ascii_uppercase()).count();
    let start = before.len() - capitals;
    (capitals > 0 && !before[..start].last().is_some_and(u8::is_ascii_alphanumeric))
        .then_some(start)
}

/// A cheap test that rules out the numbers of ordinary chat. Only an id that is mostly letters has
/// fewer than six digits.
pub(super) fn has_enough_digits(text: &[u8], group: &Range<usize>) -> bool {
    let digits = |range: Range<usize>| text[range].iter().filter(|c| c.is_ascii_digit()).count();
    if group.len() >= SHORTEST {
        return digits(group.clone()) >= 3;
    }
    let groups = successors(Some(group.clone()), |group| next_group(text, group.end));
    groups.take(4).map(digits).sum::<usize>() >= 6
}

/// Whether it is only a stretch of a longer row of groups, or follows a country code's plus.
pub(super) fn is_in_row(text: &str, range: &Range<usize>, is_grouped: bool) -> bool {
    let (before, after) = (&text.as_bytes()[..range.start], &text[range.end..]);
    let is_spaced = is_grouped && text[range.clone()].contains(' ');
    match (before, after.as_bytes()) {
        ([.., b'+'], _) => true,
        ([.., b'0'..=b'9', b'-' | b'('], _) | (_, [b'-', b'0'..=b'9', ..]) => is_grouped,
        ([.., b'0'..=b'9', b' '], _) if is_spaced => true,
        (_, [b' ', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', ..]) => {
            is_spaced && calendar::moment(&after[1..]).is_none()
        }
        _ => false,
    }
}

/// The fewest letters and digits in any id.
pub(super) const SHORTEST: usize = 7;
