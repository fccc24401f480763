//! Readers for values that several sections of the rule file have.

use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

/// Refuses a blank phrase, which would match every message or none.
pub(crate) fn phrases<'de, D: Deserializer<'de>, T: From<Vec<String>>>(
    input: D,
) -> Result<T, D::Error> {
    let phrases = Vec::<String>::deserialize(input)?;
    match phrases.iter().any(|phrase| phrase.trim().is_empty()) {
        true => Err(D::Error::custom("an entry is blank: give it a word, or remove it")),
        false => Ok(phrases.into()),
    }
}

pub(crate) fn share<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    let share = f64::deserialize(input).ok().filter(|share| *share > 0.0 && *share <= 1.0);
    share.ok_or_else(|| D::Error::custom("expected a share above 0 and up to 1, such as 0.7"))
}

/// Refuses an id with a typographic minus or an invisible character, which would match no chat.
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

/// The variants of an enum, or the fields of a struct that denies unknown ones. serde tells them
/// only to the error for a name that it does not know, so this offers it one.
pub(crate) fn keys_of<T: DeserializeOwned>() -> &'static [&'static str] {
    let unknown = MapDeserializer::new([("", ())].into_iter());
    T::deserialize(MapAccessDeserializer::new(unknown)).err().map_or(&[], |Expected(keys)| keys)
}

#[derive(Debug, thiserror::Error)]
#[error("expected one of {0:?}")]
struct Expected(&'static [&'static str]);

impl Error for Expected {
    fn custom<T>(_: T) -> Self {
        Self(&[])
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self(expected)
    }

    fn unknown_field(_: &str, expected: &'static [&'static str]) -> Self {
        Self(expected)
    }
}
