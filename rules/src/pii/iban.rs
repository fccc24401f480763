//! International bank account numbers.

use std::iter::successors;
use std::ops::Range;

use super::boundary::Boundary;
use super::chars::find_byte;

pub(super) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    // Digits are rarer than letters, so the search is for the check digits.
    let number_after = move |&at: &usize| {
        let end = at + bytes[at..].iter().take_while(|c| c.is_ascii_digit()).count();
        find_byte(text, end, |c| c.is_ascii_digit())
    };
    successors(number_after(&0), number_after).filter_map(move |at| match bytes[..at] {
        [.., b'A'..=b'z', b'A'..=b'z'] => read(text, at - 2),
        [.., b'A'..=b'Z', b'A'..=b'Z', b' ' | b'-'] => read(text, at - 3),
        _ => None,
    })
}

fn read(text: &str, start: usize) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    let (length, account) =
        format([bytes[start], bytes[start + 1]].map(|c| c.to_ascii_uppercase()))?;
    let mut iban = [0; LONGEST];
    let iban = &mut iban[..length];
    let mut end = start;
    for slot in iban.iter_mut() {
        end += match bytes[end..] {
            [b' ', b' ', ..] | [b'\r', b'\n', ..] => 2,
            [b' ' | b'-' | b'.' | b'+' | b'\t' | b'\n', ..] => 1,
            _ => 0,
        };
        *slot = bytes.get(end).filter(|c| c.is_ascii_alphanumeric())?.to_ascii_uppercase();
        end += 1;
    }

    let digits = iban.iter().filter(|c| c.is_ascii_digit()).count();
    let well_formed = match account {
        Account::Digits => digits == length - 2,
        Account::Mixed => digits >= FEWEST_DIGITS && iban[3].is_ascii_digit(),
    };
    // Hashes and UUIDs are in lower case.
    let loosest = if bytes[start].is_ascii_uppercase() { Boundary::Tied } else { Boundary::Free };
    (well_formed && passes_mod_97(iban) && Boundary::around(text, start..end) <= loosest)
        .then_some(start..end)
}

fn passes_mod_97(iban: &[u8]) -> bool {
    let (head, account) = iban.split_at(4);
    let append = |remainder: u32, &c: &u8| match c {
        b'0'..=b'9' => (remainder * 10 + u32::from(c - b'0')) % 97,
        _ => (remainder * 100 + u32::from(c - b'A') + 10) % 97,
    };
    account.iter().chain(head).fold(0, append) == 1
}

/// What follows the check digits.
enum Account {
    Digits,
    Mixed,
}

/// The length of a country's IBANs, and what they are made of.
#[rustfmt::skip]
fn format(country: [u8; 2]) -> Option<(usize, Account)> {
    use Account::{Digits, Mixed};
    Some(match &country {
        b"NO" => (15, Digits),
        b"BE" => (16, Digits),
        b"DK" | b"FI" | b"FO" | b"GL" | b"SD" => (18, Digits),
        b"FK" | b"NL" => (18, Mixed),
        b"SI" => (19, Digits),
        b"MK" => (19, Mixed),
        b"AT" | b"BA" | b"EE" | b"LT" | b"MN" | b"XK" => (20, Digits),
        b"KZ" | b"LU" => (20, Mixed),
        b"HR" => (21, Digits),
        b"CH" | b"LI" | b"LV" => (21, Mixed),
        b"CR" | b"DE" | b"ME" | b"RS" | b"VA" => (22, Digits),
        b"BG" | b"BH" | b"GB" | b"GE" | b"IE" => (22, Mixed),
        b"AE" | b"IL" | b"SO" | b"TL" => (23, Digits),
        b"GI" | b"IQ" | b"OM" => (23, Mixed),
        b"CZ" | b"ES" | b"SE" | b"SK" | b"TN" => (24, Digits),
        b"AD" | b"MD" | b"PK" | b"RO" | b"SA" | b"VG" => (24, Mixed),
        b"LY" | b"PT" | b"ST" => (25, Digits),
        b"IS" => (26, Digits),
        b"TR" => (26, Mixed),
        b"BI" | b"DJ" | b"MR" => (27, Digits),
        b"FR" | b"GR" | b"IT" | b"MC" | b"SM" => (27, Mixed),
        b"HU" | b"PL" => (28, Digits),
        b"AL" | b"AZ" | b"BY" | b"CY" | b"DO" | b"GT" | b"HN" | b"LB" | b"NI" | b"SV" => (28, Mixed),
        b"EG" => (29, Digits),
        b"BR" | b"PS" | b"QA" | b"UA" => (29, Mixed),
        b"JO" | b"KW" | b"MU" | b"YE" => (30, Mixed),
        b"MT" | b"SC" => (31, Mixed),
        b"LC" => (32, Mixed),
        b"RU" => (LONGEST, Mixed),
        _ => return None,
    })
}

const LONGEST: usize = 33;

/// With fewer digits, it is probably a sentence that passes the checksum by chance.
const FEWEST_DIGITS: usize = 10;
