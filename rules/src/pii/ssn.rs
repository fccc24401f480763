//! US Social Security numbers. They have no check digit, so all but the dashed form need a label.

use super::boundary::Boundary;
use super::number::{Candidate, Spacing, value};
use super::words::{Label, Topic, Words};

pub(super) fn matches(number: &Candidate<'_>) -> bool {
    if !is_grouped_plausibly(number) || is_filler(number.digits) {
        return false;
    }
    let boundary = Boundary::of(number);
    if boundary == Boundary::Embedded {
        return false;
    }
    let usual = matches!(number.groups, [9] | [3, 2, 4]);
    let dashed = usual && number.spacing == Spacing::Dashes;
    let words = Words::around(number.text, number.range.clone());
    match words.label(Topic::Ssn) {
        Label::Kind => true,
        _ if boundary == Boundary::Tied || !could_be_issued(number.digits) => false,
        _ if dashed => !words.lead_with(PART_NUMBER) || words.name(Topic::Ssn),
        Label::Thing | Label::Id => false,
        Label::None => usual && words.name(Topic::Ssn),
    }
}

/// Whether each part repeats one digit, as in `000-00-0000` and `111-22-3333`.
fn is_filler(digits: &[u8]) -> bool {
    [&digits[..3], &digits[3..5], &digits[5..]].iter().all(|it| it.iter().all(|c| *c == it[0]))
}

/// Whether it is valid as an SSN, or as a taxpayer number (ITIN).
fn could_be_issued(digits: &[u8]) -> bool {
    let (area, group, serial) = (value(&digits[..3]), value(&digits[3..5]), value(&digits[5..]));
    !matches!((area, group, serial), (0 | 666, ..) | (900.., ..50, _) | (_, 0, _) | (.., 0))
}

fn is_grouped_plausibly(number: &Candidate<'_>) -> bool {
    match number.groups {
        [9] | [3, 2, 4] => true,
        // With dots, these are decimals and thousands.
        [3, 6] | [5, 4] | [3, 3, 3] => number.spacing != Spacing::Dots,
        // Single digits with separators, unless they are the end of a longer row.
        [1, 1, 1, 1, 1, 1, 1, 1, 1] => {
            number.spacing != Spacing::Dots
                && !matches!(number.before().as_bytes(), [.., b'0'..=b'9', b' ' | b'-'])
        }
        _ => false,
    }
}

/// The only label under which the dashed form is not an SSN.
const PART_NUMBER: &[&str] = &[" part no", " part number"];
