//! The operator's own regular expressions.

use std::ops::Range;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;

/// What counts as [`Kind::Custom`](super::Kind::Custom).
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Patterns(Vec<Pattern>);

impl Patterns {
    /// Each search may read to the end of the text, so the number of matches is capped. The last
    /// match then covers the rest of the text, which may hold more.
    pub(super) fn find(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().flat_map(move |Pattern(regex)| {
            (0..=MAX_MATCHES).zip(regex.find_iter(text)).map(move |(earlier, found)| {
                found.start()..if earlier < MAX_MATCHES { found.end() } else { text.len() }
            })
        })
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        let syntax = regex_syntax::parse(&pattern).map_err(|error| {
            // The lines before the last one draw the pattern.
            let error = error.to_string();
            let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("{pattern:?} is not a regular expression: {reason}")
        })?;
        if syntax.properties().minimum_len() == Some(0) {
            return Err(format!("{pattern:?} can match an empty text"));
        }
        let regex = RegexBuilder::new(&pattern).size_limit(MAX_COMPILED_BYTES).build();
        regex.map(Self).map_err(|_| {
            format!("{pattern:?} is too large: repeat less, or write [A-Za-z0-9_] for \\w")
        })
    }
}

pub(super) const MAX_MATCHES: usize = 256;
const MAX_COMPILED_BYTES: usize = 2 << 20;
