//! Payment card numbers.

use std::ops::RangeInclusive;

use super::boundary::Boundary;
use super::chars::visible;
use super::number::{Candidate, Spacing, value};
use super::scheme::checksum;
use super::words::{Label, Topic, Words};

pub(super) fn matches(number: &Candidate<'_>) -> bool {
    let Some(prevalence) = Prevalence::of(number.digits) else { return false };
    let boundary = Boundary::of(number);
    if boundary == Boundary::Embedded || !passes_luhn(number.digits) || continues_iban(number) {
        return false;
    }

    let unbroken = number.spacing == Spacing::Unbroken;
    let as_printed = matches!(
        number.groups,
        [4, 4, 4, 1..=4] | [4, 4, 4, 4, 1..=3] | [4, 6, 4 | 5] | [4, 4, 4 | 5]
    );
    let looks_whole = match number.spacing {
        Spacing::Unbroken => !is_among_constants(number),
        Spacing::Loose => false,
        Spacing::Spaces | Spacing::Dashes | Spacing::Dots => {
            as_printed && !is_series(number) && !is_in_row(number)
        }
    };
    // Few numbers but cards are grouped like this. Those of parcels start with 9.
    let in_fours = matches!(number.groups, [4, 4, 4, 4] | [4, 4, 4, 4, 3])
        && (4..9).contains(&number.digits[0]);
    let needs_no_label = looks_whole && (prevalence == Prevalence::Common || in_fours);

    // Unusual groupings also fit UUIDs and decimals, so they need all other evidence.
    let usual = unbroken || as_printed;
    let odd = prevalence == Prevalence::Common
        && boundary == Boundary::Free
        && number.spacing != Spacing::Dots;
    if !usual && !odd {
        return false;
    }

    let words = Words::around(number.text, number.range.clone());
    match words.label(Topic::Card) {
        Label::Kind => true,
        _ if !usual || boundary == Boundary::Tied => false,
        // An expiry date or a CVC after the number outweighs a label such as "order".
        Label::Thing | Label::Id if needs_no_label && words.go_on_to(CARD_DETAILS) => true,
        Label::Thing if as_printed && needs_no_label && precedes_expiry(number) => true,
        Label::Thing => as_printed && needs_no_label && words.name(Topic::Card),
        Label::Id if as_printed && needs_no_label => true,
        // "Card for the order" and "card paid for order" differ in words that we may not know.
        Label::Id => words.are_foreign() && words.name_within(usize::MAX, Topic::Card),
        Label::None => {
            needs_no_label
                || words.name(Topic::Card)
                || (looks_whole && may_be_named(number, &words))
        }
    }
}

/// Whether a word that we do not know may be calling it a card. In a script that we can read, the
/// doubt extends only to the lengths that phone numbers, barcodes and most ids do not share.
fn may_be_named(number: &Candidate<'_>, words: &Words) -> bool {
    words.are_unreadable() || (matches!(number.digits.len(), 16 | 19) && words.are_foreign())
}

/// How common cards with a given prefix and length are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Prevalence {
    Common,
    /// Such a number is more often something else, unless a word says that it is a card.
    Rare,
}

impl Prevalence {
    fn of(digits: &[u8]) -> Option<Self> {
        if digits.len() < 12 {
            return None;
        }
        let prefix = value(&digits[..4]);
        let lists = |issuers: &[Issuer]| {
            issuers.iter().any(|(prefixes, lengths)| {
                prefixes.contains(&prefix) && lengths.contains(&digits.len())
            })
        };
        if lists(COMMON) { Some(Self::Common) } else { lists(RARE).then_some(Self::Rare) }
    }
}

pub(super) fn passes_luhn(digits: &[u8]) -> bool {
    checksum::passes_luhn(digits.iter().map(|&digit| u32::from(digit)))
}

/// Whether the groups are close but not all equal, as prices, years and ports are.
fn is_series(number: &Candidate<'_>) -> bool {
    let values = number.digits.chunks_exact(4).map(value);
    let (low, high) =
        values.fold((u32::MAX, 0), |(low, high), value| (low.min(value), high.max(value)));
    number.groups[1] == 4 && low < high && high - low <= high / 10
}

/// Whether spaced groups are only a stretch of a longer row, such as a tracking number.
fn is_in_row(number: &Candidate<'_>) -> bool {
    fn starts_with_group(mut chars: impl Iterator<Item = char>) -> bool {
        chars.next() == Some(' ')
            && chars.by_ref().take(4).filter(char::is_ascii_digit).count() == 4
            && !chars.next().is_some_and(|c| c.is_ascii_digit() || c == '-' || c == '/')
    }
    number.spacing == Spacing::Spaces
        && (starts_with_group(visible(number.before()).rev())
            || starts_with_group(visible(number.after())))
        && !adjoins_card(number)
}

/// Whether the groups on either side make a card too, so that the row is a list of cards.
fn adjoins_card(number: &Candidate<'_>) -> bool {
    fn stretches(chars: impl Iterator<Item = char>) -> Vec<Vec<u8>> {
        let row: String =
            chars.take(MAX_ROW_CHARS).take_while(|&c| c == ' ' || c.is_ascii_digit()).collect();
        let extend = |digits: &mut Vec<u8>, group: &str| {
            digits.extend(group.bytes().map(|digit| digit - b'0'));
            Some(digits.clone())
        };
        row.split_ascii_whitespace().scan(Vec::new(), extend).collect()
    }
    let mut before = stretches(visible(number.before()).rev());
    before.iter_mut().for_each(|digits| digits.reverse());
    let is_card = |digits: &Vec<u8>| {
        Prevalence::of(digits) == Some(Prevalence::Common) && passes_luhn(digits)
    };
    before.iter().any(is_card) || stretches(visible(number.after())).iter().any(is_card)
}

/// Whether it is in a list of three or more numbers, of which another is longer than any card.
fn is_among_constants(number: &Candidate<'_>) -> bool {
    let in_list = |c: &u8| c.is_ascii_digit() || b", -".contains(c);
    let before = number.before().bytes().rev().take(LIST_REACH).take_while(in_list).count();
    let after = number.after().bytes().take(LIST_REACH).take_while(in_list).count();
    let items = || number.text[number.range.start - before..number.range.end + after].split(", ");
    let is_longer = |item: &str| item.len() > 19 && !item.contains([' ', ',', '-']);
    items().count() >= 3 && items().any(is_longer)
}

/// Whether a month and a year come next, as in `12/27`, and not a whole date.
fn precedes_expiry(number: &Candidate<'_>) -> bool {
    let after: String = visible(number.after()).take(MAX_ROW_CHARS).collect();
    let after = after.trim_start_matches([' ', ',', '|', '(', '\n']);
    let date = after.split(|c: char| !c.is_ascii_digit() && c != '/').next().unwrap_or_default();
    matches!(
        date.as_bytes(),
        [b'0' | b'1', _, b'/', b'2' | b'3', _] | [b'0' | b'1', _, b'/', b'2', b'0', b'2' | b'3', _]
    )
}

/// Whether the groups of four before a number lead back to the head of an IBAN, such as `DE89`.
fn continues_iban(number: &Candidate<'_>) -> bool {
    let groups = number.before().as_bytes().rchunks_exact(5).take(MAX_IBAN_GROUPS);
    let is_plain = |byte: &u8| byte.is_ascii_digit() || byte.is_ascii_uppercase();
    number.spacing == Spacing::Spaces
        && groups
            .take_while(|group| group[4] == b' ' && group[..4].iter().all(is_plain))
            .any(|group| matches!(group, [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', _]))
}

const MAX_IBAN_GROUPS: usize = 8;
const LIST_REACH: usize = 64;

/// Four groups with their spaces, and one character to show where the last ends.
const MAX_ROW_CHARS: usize = 21;

#[rustfmt::skip]
const CARD_DETAILS: &[&str] = &[
    " exp ", " expiry ", " expires ", " expiration ", " valid thru ", " good thru ", " cvc ",
    " cvv ", " security code ",
];

/// A range of first four digits, and the lengths issued in it.
type Issuer = (RangeInclusive<u32>, RangeInclusive<usize>);

const COMMON: &[Issuer] = &[
    (2200..=2204, 16..=16), // Mir
    (2221..=2720, 16..=16), // Mastercard
    (3000..=3059, 14..=14), // Diners Club
    (3400..=3499, 15..=15), // American Express
    (3528..=3589, 16..=16), // JCB
    (3600..=3699, 14..=14), // Diners Club
    (3700..=3799, 15..=15), // American Express
    (3800..=3999, 14..=14), // Diners Club
    (4000..=4999, 16..=16), // Visa
    (5018..=5020, 16..=16), // Maestro, Dankort
    (5100..=5599, 16..=16), // Mastercard
    (6011..=6011, 16..=16), // Discover
    (6200..=6299, 16..=16), // UnionPay
    (6304..=6304, 16..=16), // Maestro
    (6440..=6599, 16..=16), // Discover, RuPay
    (6759..=6763, 16..=16), // Maestro
    (9792..=9792, 16..=16), // Troy
];

const RARE: &[Issuer] = &[
    (604..=604, 12..=19),   // Maestro
    (1000..=1999, 15..=15), // UATP, early JCB
    (2131..=2131, 15..=15), // early JCB
    (2200..=2204, 17..=19), // Mir
    (3000..=3099, 14..=19), // Diners Club
    (3500..=3599, 16..=19), // JCB
    (3600..=3699, 15..=19), // Diners Club
    (3800..=3999, 15..=19), // Diners Club
    (4000..=4999, 13..=13), // Visa
    (4000..=4999, 19..=19), // Visa
    (5000..=5099, 12..=19), // Maestro, Elo, Verve
    (5600..=6999, 12..=19), // Maestro, UnionPay, Discover, RuPay
    (8100..=8299, 16..=19), // UnionPay, RuPay
    (8600..=8600, 16..=16), // Uzcard
    (9000..=9999, 16..=16), // national schemes: Prostir, Humo, Napas, Belkart
];
