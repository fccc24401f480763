//! Dates and times, whose digits are no part of any other number.

use std::ops::RangeInclusive;

/// The length of what `rest` starts with, if that can only be a date or a time: `2017-05-16`,
/// `16/5/2017` or `13:53:08.250`.
pub(super) fn moment(rest: &str) -> Option<usize> {
    let rest = rest.as_bytes();
    let digits_at =
        |at: usize| rest[at..].iter().take(10).take_while(|c| c.is_ascii_digit()).count();
    let separator = *rest.get(digits_at(0)).filter(|c| b"-./:".contains(c))?;
    let (mut groups, mut count, mut end) = ([&rest[..0]; 3], 0, 0);
    while count < groups.len() {
        let start = end + usize::from(count > 0);
        if (count > 0 && rest.get(end) != Some(&separator)) || digits_at(start) == 0 {
            break;
        }
        end = start + digits_at(start);
        groups[count] = &rest[start..end];
        count += 1;
    }
    match (separator, &groups[..count]) {
        (b':', time) if is_time(time) => match rest[end..] {
            [b'.' | b',', b'0'..=b'9', ..] => Some(end + 1 + digits_at(end + 1)),
            _ => Some(end),
        },
        (b'-' | b'.' | b'/', date) => is_date(date).then_some(end),
        _ => None,
    }
}

/// Whether groups of digits are a date with its century, in any order.
pub(super) fn is_date(groups: &[impl AsRef<[u8]>]) -> bool {
    match groups {
        [first, middle, last] if is_year(first) => is_day_and_month(middle, last),
        [first, middle, last] if is_year(last) => is_day_and_month(first, middle),
        _ => false,
    }
}

/// Whether `written` is nothing but dates and times of the kinds that a part of a phone number can
/// look like: `16.05.17 08.30`, `08.30-17.00` or `20170516 0830`.
pub(super) fn is_schedule(written: &str) -> bool {
    let is_moment = |part: &str| {
        let groups: Vec<_> = part.split(['.', '-']).map(str::as_bytes).collect();
        match groups[..] {
            [digits] if digits.len() == 8 => is_date(&[&digits[..4], &digits[4..6], &digits[6..]]),
            // Beside a date, a time needs no separators.
            [digits] => {
                [4, 6].contains(&digits.len()) && is_time(&Vec::from_iter(digits.chunks(2)))
            }
            [a, b] => is_time(&groups) || is_day_and_month(a, b),
            [a, b, c] => {
                is_time(&groups)
                    || (c.len() == 2 && is_day_and_month(a, b))
                    || (a.len() == 2 && is_day_and_month(b, c))
            }
            _ => false,
        }
    };
    // A dash stands inside a part, unless dots do or nothing else parts them.
    let parting: &[char] =
        if written.contains('.') || !written.contains(' ') { &[' ', '-'] } else { &[' '] };
    let parts: Vec<_> = written.split(parting).collect();
    parts.iter().all(|part| is_moment(part))
        && parts.iter().any(|part| part.len() == 8 || part.contains(['.', '-']))
}

fn is_time(groups: &[&[u8]]) -> bool {
    let is_sixtieth = |group: &&[u8]| group.len() == 2 && is_within(group, 0..=60);
    matches!(groups, [hour, rest @ ..] if hour.len() <= 2
        && is_within(hour, 0..=24)
        && !rest.is_empty()
        && rest.iter().all(is_sixtieth))
}

fn is_day_and_month(a: impl AsRef<[u8]>, b: impl AsRef<[u8]>) -> bool {
    let up_to = |group: &[u8], highest| group.len() <= 2 && is_within(group, 1..=highest);
    let (a, b) = (a.as_ref(), b.as_ref());
    (up_to(a, 31) && up_to(b, 12)) || (up_to(a, 12) && up_to(b, 31))
}

pub(super) fn is_year(group: impl AsRef<[u8]>) -> bool {
    matches!(group.as_ref(), [b'1', b'9', _, _] | [b'2', b'0', _, _])
}

fn is_within(digits: &[u8], range: RangeInclusive<u32>) -> bool {
    str::from_utf8(digits).is_ok_and(|digits| digits.parse().is_ok_and(|n| range.contains(&n)))
}
