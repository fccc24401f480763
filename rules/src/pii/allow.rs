//! Values that the operator has declared harmless.

use std::fmt;

use serde::Deserialize;
use wildmatch::WildMatchPattern;

use super::decoded::Decoded;

/// Values that are never hits, whatever their separators, case or digit width. `*` is a wildcard.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct AllowList(Vec<Entry>);

impl AllowList {
    pub(super) fn contains(&self, value: &str) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let value = lower_case(value);
        // Punctuation tells addresses apart: `ex-ample.com` is somebody else's domain.
        if value.contains('@') {
            return self.0.iter().any(|entry| entry.punctuated.matches(&value));
        }
        let value = without_separators(&value);
        self.0.iter().any(|entry| entry.bare.matches(&value))
    }
}

impl fmt::Debug for AllowList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AllowList({} values)", self.0.len())
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "Written")]
struct Entry {
    punctuated: Glob,
    bare: Glob,
}

/// `?` is an ordinary character.
type Glob = WildMatchPattern<'*', '\0'>;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a whole number")]
enum Written {
    Text(String),
    Number(u64),
}

impl TryFrom<Written> for Entry {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let value = match written {
            Written::Text(text) => lower_case(text.trim()),
            Written::Number(number) => number.to_string(),
        };
        if !value.contains(char::is_alphanumeric) {
            return Err("an allowed value needs at least one letter or digit");
        }
        Ok(Self { punctuated: Glob::new(&value), bare: Glob::new(&without_separators(&value)) })
    }
}

fn lower_case(value: &str) -> String {
    Decoded::of(value).text().to_lowercase()
}

fn without_separators(value: &str) -> String {
    value.chars().filter(|&c| c.is_alphanumeric() || matches!(c, '*' | '@')).collect()
}
