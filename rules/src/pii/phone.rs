//! Phone numbers. A country code or a typical format is enough. Others need a word nearby.

use std::ops::Range;

use super::boundary::Boundary;
use super::calendar;
use super::chars::find_byte;
use super::words::{Label, Topic, Words};

pub(super) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        loop {
            let first_digit = find_byte(text, next, |c| c.is_ascii_digit())?;
            if let Some(len) = calendar::moment(&text[first_digit..]) {
                next = first_digit + len;
                continue;
            }
            let number = PhoneNumber::read(text, first_digit);
            next = number.range.end;
            if number.is_phone(text) {
                return Some(number.range);
            }
        }
    })
}

/// Groups of digits with what a phone number may have around and between them.
struct PhoneNumber<'a> {
    range: Range<usize>,
    /// Without the extension.
    written: &'a str,
    digits: usize,
}

impl<'a> PhoneNumber<'a> {
    fn read(text: &'a str, first_digit: usize) -> Self {
        let digits_at = |at: usize| text[at..].bytes().take_while(u8::is_ascii_digit).count();
        let mut digits = digits_at(first_digit);
        let mut end = first_digit + digits;
        let openings: &[&str] = if text[end..].starts_with(')') && digits <= 5 {
            &["(+", "+(", "(", "+"]
        } else {
            &["+"]
        };
        let opening = openings.iter().find(|&opening| text[..first_digit].ends_with(opening));
        let start = first_digit - opening.map_or(0, |opening| opening.len());

        let mut previous = "";
        while let Some(&separator) = SEPARATORS.iter().find(|&separator| {
            text[end..].starts_with(separator) && digits_at(end + separator.len()) > 0
        }) {
            let group = digits_at(end + separator.len());
            let group_end = end + separator.len() + group;
            let rest = &text[group_end..];
            // After a space may come something else: a time, a count, another number.
            let is_other = separator.starts_with(' ')
                && ((digits >= 10 && (previous != " " || group == 1))
                    || calendar::moment(&text[end + separator.len()..]).is_some()
                    || (rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == ':')
                        && extension(rest) == 0));
            if is_other || (separator.ends_with('(') && !rest.starts_with(')')) {
                break;
            }
            (end, digits, previous) = (group_end, digits + group, separator);
        }
        Self { range: start..end + extension(&text[end..]), written: &text[start..end], digits }
    }

    fn is_phone(&self, text: &str) -> bool {
        if !(7..=15).contains(&self.digits) {
            return false;
        }
        let groups: Vec<_> =
            self.written.split(|c: char| !c.is_ascii_digit()).filter(|g| !g.is_empty()).collect();
        let boundary = Boundary::around(text, self.range.clone());
        let international = self.written.contains('+');
        if boundary == Boundary::Embedded || (!international && self.is_other_notation(&groups)) {
            return false;
        }
        let words = Words::around(text, self.range.clone());
        match words.label(Topic::Phone) {
            label if international => label == Label::Kind || self.is_international(&groups),
            _ if boundary == Boundary::Tied => false,
            // Calls and contacts have ids too.
            Label::Kind => !words.lead_with(&[" id"]),
            Label::Thing | Label::Id => false,
            Label::None if groups.len() == 1 => self.digits >= 10 && words.name(Topic::Phone),
            Label::None => self.is_national(&groups) || words.name(Topic::Phone),
        }
    }

    /// Tells a country code from the plus sign of a positive number.
    fn is_international(&self, groups: &[&str]) -> bool {
        let is_decimal = groups.len() == 2 && self.written.contains('.') && groups[1].len() < 9;
        let fits = match groups[0].as_bytes()[0] {
            b'0' => false,
            b'1' | b'7' => self.digits == 11,
            _ => self.digits >= 10,
        };
        fits && !is_decimal
    }

    /// An area code in brackets, a trunk zero, or North America's three, three and four.
    fn is_national(&self, groups: &[&str]) -> bool {
        let north_american = match groups {
            [area, exchange, line] | ["1" | "001", area, exchange, line] => {
                [area.len(), exchange.len(), line.len()] == [3, 3, 4] && !self.written.contains(' ')
            }
            _ => false,
        };
        let bracketed = self.written.contains('(') && groups[0].len() <= 3 && self.digits >= 8;
        let trunk = matches!(groups[0].as_bytes(), [b'0', b'1'..=b'9', ..])
            && groups[0].len() <= 6
            && (10..=12).contains(&self.digits);
        north_american || bracketed || trunk
    }

    /// Whether it is a date, a time, a span of years, a decimal, an IP address, an SSN or a long id.
    fn is_other_notation(&self, groups: &[&str]) -> bool {
        let dotted = self.written.contains('.');
        match *groups {
            _ if groups.windows(3).any(calendar::is_date)
                || calendar::is_schedule(self.written) =>
            {
                true
            }
            [only] => self.digits > 13 || is_timestamp(only),
            [from, to] => dotted || (calendar::is_year(from) && calendar::is_year(to)),
            [a, b, c] => [a.len(), b.len(), c.len()] == [3, 2, 4] && !self.written.contains(' '),
            [_, _, _, _] => dotted && groups.iter().all(|group| group.parse::<u8>().is_ok()),
            _ => groups.iter().all(|group| group.len() == 1),
        }
    }
}

/// The length of the extension that `rest` starts with, or zero.
fn extension(rest: &str) -> usize {
    let length = |mark: &&str| {
        let digits = rest.strip_prefix(mark)?.bytes().take_while(u8::is_ascii_digit).count();
        (1..=6).contains(&digits).then_some(mark.len() + digits)
    };
    ["x", " x", " ext. ", " ext "].iter().find_map(length).unwrap_or(0)
}

/// Unix time in seconds or milliseconds, from 2014 to 2033.
fn is_timestamp(digits: &str) -> bool {
    matches!(digits.len(), 10 | 13) && ("14".."20").contains(&digits)
}

const SEPARATORS: &[&str] = &[" ", "-", ".", " (", "(", ") ", ")-", ")"];
