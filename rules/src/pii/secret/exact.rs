//! Secrets whose values are known.

use std::fmt;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::memmem;

use crate::Credential;

/// In bytes. Shorter values and credentials are ignored, as they turn up by chance.
pub const SHORTEST_SECRET: usize = 8;

/// The operator's exact values, which `Debug` does not show.
#[derive(Clone, Default)]
pub struct Secrets {
    spellings: Vec<String>,
    automaton: Option<AhoCorasick>,
}

impl Secrets {
    /// # Panics
    ///
    /// If the values add up to gigabytes.
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut spellings = Vec::new();
        for value in values.into_iter().filter(|value| value.len() >= SHORTEST_SECRET) {
            // A query string spells a space as a plus.
            spellings.extend(value.contains(' ').then(|| value.replace(' ', "+")));
            spellings.push(value);
        }
        let automaton = (!spellings.is_empty()).then(|| {
            // A DFA would take hundreds of bytes for each byte of a secret.
            let kind = Some(AhoCorasickKind::ContiguousNFA);
            AhoCorasick::builder()
                .kind(kind)
                .build(&spellings)
                .expect("secrets fit in an automaton")
        });
        Self { spellings, automaton }
    }

    pub(crate) fn are_in(&self, text: &str) -> bool {
        self.automaton.as_ref().is_some_and(|values| values.is_match(text))
    }

    /// Where the rest of `text` is the start of a value, and long enough to tell.
    pub(in crate::pii) fn begun(&self, text: &str) -> Option<usize> {
        let starts = self.spellings.iter().filter_map(|value| {
            let mut lengths = (SHORTEST_SECRET..value.len().min(text.len() + 1)).rev();
            lengths.find(|&len| text.as_bytes().ends_with(&value.as_bytes()[..len]))
        });
        starts.max().map(|len| text.len() - len)
    }

    pub(in crate::pii) fn find(&self, text: &str, found: &mut impl FnMut(Range<usize>)) {
        if let Some(values) = &self.automaton {
            values.find_overlapping_iter(text).for_each(|value| found(value.range()));
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets(..)")
    }
}

pub(in crate::pii) fn find_credentials(
    text: &str,
    credentials: &[Credential],
    found: &mut impl FnMut(Range<usize>),
) {
    for Credential(value) in credentials {
        // Preparing a search costs more than scanning a message, so look for the start first.
        let start = &value[..value.floor_char_boundary(SHORTEST_SECRET)];
        if (SHORTEST_SECRET..=text.len()).contains(&value.len()) && text.contains(start) {
            memmem::find_iter(text.as_bytes(), value).for_each(|at| found(at..at + value.len()));
        }
    }
}
