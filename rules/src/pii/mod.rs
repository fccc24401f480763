//! Finds personal data and secrets in text.
//!
//! A checksum alone is weak evidence: one long number in ten passes Luhn's. So a value is judged
//! by its digits, by how they are grouped, by what touches it and by the words around it.

mod allow;
mod boundary;
mod calendar;
mod card;
mod chars;
mod decoded;
mod email;
mod iban;
mod national_id;
mod number;
mod patterns;
mod phone;
mod scheme;
mod secret;
mod ssn;
mod table;
mod unfinished;
mod words;

use std::ops::Range;
use std::sync::LazyLock;

pub use allow::AllowList;
use decoded::Decoded;
use number::Number;
pub use patterns::Patterns;
pub use secret::{SHORTEST_SECRET, Secrets, key_prefix};
pub(crate) use secret::{Sort, named_values};
pub use unfinished::Growth;

use crate::Credential;

/// From the least severe to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Phone,
    Email,
    Iban,
    /// A US Social Security number.
    Ssn,
    /// The like of it in another country.
    NationalId,
    CreditCard,
    /// A match of one of the operator's patterns.
    Custom,
    /// A key of a known format, a private key, or an exact value.
    Secret,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    pub kind: Kind,
    /// In bytes of the text that was scanned.
    pub range: Range<usize>,
}

/// What to look for. It only borrows, so making one for each message costs nothing.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub wanted: &'a dyn Fn(Kind) -> bool,
    pub secrets: &'a Secrets,
    /// Those of the request that carries the text.
    pub credentials: &'a [Credential],
    pub patterns: &'a Patterns,
    pub allow: &'a AllowList,
}

impl<'a> Scanner<'a> {
    /// With none of the operator's own values or patterns.
    pub(crate) fn new(wanted: &'a dyn Fn(Kind) -> bool) -> Self {
        static NONE: LazyLock<(Secrets, Patterns, AllowList)> = LazyLock::new(Default::default);
        let (secrets, patterns, allow) = &*NONE;
        Self { wanted, secrets, credentials: &[], patterns, allow }
    }

    /// Finds the wanted kinds in a shown text or a link's target, in linear time.
    ///
    /// The hits are in order. Values that overlap make one hit, of the graver kind.
    pub fn scan(&self, text: &str) -> Vec<Hit> {
        let decoded = Decoded::of(text);
        let mut hits = Vec::new();
        self.find_numbers(text, &mut hits);
        self.find_in_decoded(&decoded, &mut hits);
        self.find_ibans(&decoded, &mut hits);
        if decoded.differs() {
            self.find_literal(text, &mut |kind, range| hits.push(Hit { kind, range }));
        }
        hits.retain(|hit| {
            let value = &text[hit.range.clone()];
            !is_mask(value) && !self.allow.contains(value)
        });
        merge(&mut hits);
        hits
    }

    fn find_numbers(&self, text: &str, hits: &mut Vec<Hit>) {
        let (cards, ssns) = ((self.wanted)(Kind::CreditCard), (self.wanted)(Kind::Ssn));
        if !cards && !ssns {
            return;
        }
        let mut next = 0;
        while let Some(number) = Number::find(text, next) {
            let hit = number.prefixes().find_map(|candidate| {
                let kind = if cards && card::matches(&candidate) {
                    Kind::CreditCard
                } else if ssns && ssn::matches(&candidate) {
                    Kind::Ssn
                } else {
                    return None;
                };
                Some(Hit { kind, range: candidate.range })
            });
            next = hit.as_ref().map_or(number.first_group_end(), |hit| hit.range.end);
            hits.extend(hit);
        }
    }

    fn find_in_decoded(&self, decoded: &Decoded<'_>, hits: &mut Vec<Hit>) {
        let text = decoded.text();
        let mut found = |kind, range| hits.push(Hit { kind, range: decoded.source(range) });
        if (self.wanted)(Kind::NationalId) {
            national_id::find(text).for_each(|range| found(Kind::NationalId, range));
        }
        if (self.wanted)(Kind::Email) {
            email::find(text).for_each(|range| found(Kind::Email, range));
        }
        if (self.wanted)(Kind::Phone) {
            phone::find(text).for_each(|range| found(Kind::Phone, range));
        }
        if (self.wanted)(Kind::Secret) {
            secret::find_keys(text, &mut |range| found(Kind::Secret, range));
        }
        self.find_literal(text, &mut found);
    }

    /// Finds values that may hold any character. Decoding can hide these, so both forms are
    /// scanned.
    fn find_literal(&self, text: &str, found: &mut impl FnMut(Kind, Range<usize>)) {
        if (self.wanted)(Kind::Secret) {
            let mut found = |range| found(Kind::Secret, range);
            self.secrets.find(text, &mut found);
            secret::find_credentials(text, self.credentials, &mut found);
            secret::find_by_place(text, &mut found);
        }
        if (self.wanted)(Kind::Custom) {
            self.patterns.find(text).for_each(|range| found(Kind::Custom, range));
        }
    }

    /// Adds the IBANs if they are wanted. Either way, their digits are no card, id or phone number.
    fn find_ibans(&self, decoded: &Decoded<'_>, hits: &mut Vec<Hit>) {
        let wanted = (self.wanted)(Kind::Iban);
        if !wanted && hits.is_empty() {
            return;
        }
        let ibans: Vec<_> = iban::find(decoded.text()).map(|range| decoded.source(range)).collect();
        hits.retain(|Hit { kind, range }| {
            let nearest = ibans.get(ibans.partition_point(|iban| iban.end < range.end));
            !matches!(kind, Kind::CreditCard | Kind::NationalId | Kind::Phone)
                || nearest.is_none_or(|iban| range.start < iban.start)
        });
        if wanted {
            hits.extend(ibans.into_iter().map(|range| Hit { kind: Kind::Iban, range }));
        }
    }
}

/// Whether a value is what redaction leaves behind, which a broad pattern could match again.
fn is_mask(value: &str) -> bool {
    matches!(value.trim_matches(['‹', '›']), "redacted" | "REDACTED")
        || value.bytes().all(|byte| byte == b'X')
}

fn merge(hits: &mut Vec<Hit>) {
    hits.sort_by_key(|hit| hit.range.start);
    hits.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            kept.kind = kept.kind.max(next.kind);
        }
        overlaps
    });
}

#[cfg(test)]
mod tests;

/// Masks each byte of a sensitive value with `*`, so that offsets into the text stay valid.
pub(crate) fn masked_in_place(text: &str) -> String {
    let scanner = Scanner::new(&|kind| kind != Kind::Phone);
    let mut masked_in_place = text.to_owned();
    for Hit { range, .. } in scanner.scan(text) {
        let stars = text[range.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { '*' });
        masked_in_place.replace_range(range, &stars.collect::<String>());
    }
    masked_in_place
}
