//! Readers for values that several sections of the rule file have.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// A phrase with no word in it would match every message, or none.
pub(crate) fn phrases<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let phrases = Vec::<String>::deserialize(input)?;
    match phrases.iter().any(|phrase| phrase.trim().is_empty()) {
        true => Err(D::Error::custom("an entry is blank: give it a word, or remove it")),
        false => Ok(phrases),
    }
}

pub(crate) fn share<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    let share = f64::deserialize(input).ok().filter(|share| *share > 0.0 && *share <= 1.0);
    share.ok_or_else(|| D::Error::custom("expected a share above 0 and up to 1, such as 0.7"))
}

/// An id with a typographic minus or an invisible mark in it would silently match no chat.
pub(crate) fn plain_id(id: &str) -> Result<String, &'static str> {
    match id.trim() {
        "" => Err(r#"expected an id, such as "-100500", and this is blank"#),
        id if !id.is_ascii()
            && id.contains(|c: char| c.is_numeric())
            && !id.contains(char::is_alphabetic) =>
        {
            Err("expected an id in plain digits and signs, and this holds a look-alike or an \
                 invisible character: type it anew")
        }
        id => Ok(id.to_owned()),
    }
}
