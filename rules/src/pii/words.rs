//! What the words around a number say that it is.

use std::ops::Range;

use super::chars::{fold, visible};

/// The words that indicate one kind of value, in lower case.
pub(super) struct Vocabulary {
    /// Words and phrases that name the kind from anywhere nearby.
    pub(super) names: &'static [&'static str],
    /// Those with other meanings too, which name it only as the number's label.
    pub(super) labels: &'static [&'static str],
}

/// What a number is called, by the word next to it: `order` in "your order number is 12".
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Label {
    /// The kind in question.
    Kind,
    /// Something that is never personal: an order, a parcel, a part, a quantity.
    Thing,
    /// An id of someone or something, which may be personal.
    Id,
    None,
}

/// The words on either side of a number.
pub(super) struct Words {
    before: String,
    after: String,
    vocabulary: &'static Vocabulary,
}

impl Words {
    pub(super) fn around(
        text: &str,
        number: Range<usize>,
        vocabulary: &'static Vocabulary,
    ) -> Self {
        let before = &text[..number.start];
        let reach =
            before.char_indices().rev().filter(|&(_, c)| fold(c).is_some()).nth(REACH_BEFORE);
        Self {
            before: spell(visible(&before[reach.map_or(0, |(at, _)| at)..])),
            after: spell(visible(&text[number.end..]).take(REACH_AFTER)),
            vocabulary,
        }
    }

    pub(super) fn label(&self) -> Label {
        match self.vocabulary.label_before(&self.before) {
            Label::None => self.vocabulary.label_after(&self.after),
            label => label,
        }
    }

    /// Whether the words just before the number are one of `phrases`, which start with a space.
    pub(super) fn lead_with(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.before.trim_end().ends_with(phrase))
    }

    /// Whether one of `phrases`, which have a space on either side, soon follows the number.
    pub(super) fn go_on_to(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.after.contains(phrase))
    }

    /// Whether the kind is named anywhere nearby.
    pub(super) fn name_the_kind(&self) -> bool {
        self.vocabulary.is_named_in(&self.before) || self.vocabulary.is_named_in(&self.after)
    }
}

impl Vocabulary {
    fn label_before(&self, before: &str) -> Label {
        let mut words =
            before.split_ascii_whitespace().rev().filter(|word| !FILLERS.contains(word));
        let Some(word) = words.next() else { return Label::None };
        match (words.next(), self.label(word)) {
            (Some(first), _) if self.has_phrase(first, word) => Label::Kind,
            (Some(first), Label::Id) if self.label(first) == Label::Kind => Label::Kind,
            (Some("for"), _) if word == "reference" => Label::None,
            (_, label) => label,
        }
    }

    /// Reads a unit, or a label such as "is your order number".
    fn label_after(&self, after: &str) -> Label {
        let mut words = after.split_ascii_whitespace();
        match words.next() {
            Some("is") => words
                .find(|word| !FILLERS.contains(word))
                .map_or(Label::None, |word| self.label(word)),
            Some(word) if UNITS.contains(&word) => Label::Thing,
            _ => Label::None,
        }
    }

    fn label(&self, word: &str) -> Label {
        let singular = word.strip_suffix('s').unwrap_or(word);
        let among = |words: &[&str]| words.iter().any(|&known| known == word || known == singular);
        if among(self.names) || among(self.labels) {
            Label::Kind
        } else if among(THINGS) {
            Label::Thing
        } else if among(IDS) {
            Label::Id
        } else {
            Label::None
        }
    }

    fn has_phrase(&self, first: &str, second: &str) -> bool {
        let mut endings =
            self.names.iter().chain(self.labels).filter_map(|phrase| phrase.strip_prefix(first));
        endings.any(|ending| ending.strip_prefix(' ') == Some(second))
    }

    fn is_named_in(&self, words: &str) -> bool {
        let all_ascii = words.is_ascii();
        let possible = self.names.iter().filter(|name| !all_ascii || name.is_ascii());
        possible.filter(|&name| words.contains(name)).any(|name| {
            // Other languages inflect their words, or put no spaces between them.
            !name.is_ascii()
                || words.match_indices(name).any(|(at, _)| {
                    let rest = &words[at + name.len()..];
                    words[..at].ends_with(' ') && (rest.starts_with(' ') || rest.starts_with("s "))
                })
        })
    }
}

/// Spells text as lower-case words with a space on either side, and a comma where a clause ends.
/// `orderId` and `order_id` are two words each.
fn spell(chars: impl Iterator<Item = char>) -> String {
    let mut words = String::with_capacity(2 * REACH_BEFORE);
    words.push(' ');
    let mut previous = ' ';
    for c in chars {
        if !same_word(previous, c) && !words.ends_with(' ') {
            words.push(' ');
        }
        match c {
            _ if c.is_ascii_alphanumeric() => words.push(c.to_ascii_lowercase()),
            _ if c.is_alphanumeric() => words.extend(c.to_lowercase()),
            '.' if ABBREVIATIONS.iter().any(|word| words.ends_with(word)) => {}
            '☎' | '📞' | '📱' | '📲' => words.push_str("phone "),
            '\n' if previous == ':' => {}
            '.' | ',' | ';' | '!' | '?' | '\n' => words.push_str(", "),
            _ => {}
        }
        previous = c;
    }
    words + " "
}

fn same_word(previous: char, c: char) -> bool {
    c.is_alphanumeric()
        && c.is_ascii_digit() == previous.is_ascii_digit()
        && (c <= LAST_LATIN) == (previous <= LAST_LATIN)
        && !(c.is_uppercase() && previous.is_lowercase())
}

/// How many characters before and after a number are searched for words.
const REACH_BEFORE: usize = 56;
const REACH_AFTER: usize = 28;

const LAST_LATIN: char = '\u{24F}';

const ABBREVIATIONS: &[&str] = &[" no ", " nr ", " num ", " ref "];

/// What may stand between a label and its number.
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "are", "code", "her", "his", "is", "my", "no", "nr", "num", "number", "numbers", "our", "the",
    "their", "was", "your",
];

#[rustfmt::skip]
const THINGS: &[&str] = &[
    "article", "awb", "barcode", "batch", "booking", "build", "catalog", "checksum", "commit",
    "confirmation", "coupon", "dhl", "ean", "epoch", "fedex", "gtin", "hash", "iccid", "imei",
    "invoice", "isbn", "item", "lot", "model", "mpn", "nonce", "order", "package", "parcel", "part",
    "pn", "po", "product", "receipt", "ref", "reference", "reservation", "rma", "seed", "serial",
    "shipment", "sku", "snowflake", "ticket", "timestamp", "tracking", "ts", "upc", "ups", "usps",
    "version", "voucher", "waybill",
];

#[rustfmt::skip]
const IDS: &[&str] = &[
    "account", "case", "channel", "chat", "fax", "guild", "id", "job", "licence", "license",
    "message", "passport", "phone", "policy", "request", "routing", "run", "session", "span", "tel",
    "thread", "trace", "transaction", "tx", "txn", "uid", "user", "zip",
];

#[rustfmt::skip]
const UNITS: &[&str] = &[
    "bits", "bytes", "gwei", "lamports", "microseconds", "milliseconds", "nanoseconds", "ns",
    "rows", "sats", "seconds", "shares", "tokens", "wei",
];
