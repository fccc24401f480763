//! The formats of well-known keys. `data/keys.toml` lists and explains them.

use std::sync::LazyLock;

use serde::Deserialize;

pub(super) static FORMATS: LazyLock<Vec<Format>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        format: Vec<Format>,
    }
    let file = toml::from_str::<File>(include_str!("../../../data/keys.toml"));
    file.expect("the file is tested").format
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Format {
    pub(super) prefixes: Vec<String>,
    #[serde(default)]
    pub(super) place: Place,
    pub(super) alphabet: Alphabet,
    pub(super) shortest: usize,
    pub(super) longest: Option<usize>,
}

impl Format {
    pub(super) fn fits(&self, body: &str) -> bool {
        (self.shortest..=self.longest.unwrap_or(usize::MAX)).contains(&body.len())
    }
}

/// Where a prefix stands in its key.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Place {
    #[default]
    Start,
    Inside,
    Before,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Alphabet {
    Hex,
    Upper,
    Alphanumeric,
    Base64,
    Base64Url,
    /// Parts in `Base64Url`, with dots between.
    Dotted,
    /// The end of a URL.
    Path,
}

impl Alphabet {
    /// How many of the first bytes are in the alphabet.
    pub(super) fn span(self, bytes: &[u8]) -> usize {
        bytes.iter().take_while(|&&c| self.contains(c)).count()
    }

    pub(super) fn contains(self, c: u8) -> bool {
        match self {
            Self::Hex => c.is_ascii_hexdigit(),
            Self::Upper => c.is_ascii_uppercase() || c.is_ascii_digit(),
            _ if c.is_ascii_alphanumeric() => true,
            Self::Alphanumeric => false,
            Self::Base64 => matches!(c, b'+' | b'/'),
            Self::Base64Url => matches!(c, b'-' | b'_'),
            Self::Dotted => matches!(c, b'-' | b'_' | b'.' | b'~'),
            Self::Path => matches!(c, b'-' | b'_' | b'/' | b'@'),
        }
    }
}

/// The start of `key` that only names its kind, such as `xoxb-`. Empty if that is not known.
pub fn key_prefix(key: &str) -> &str {
    let known = FORMATS.iter().filter(|format| format.place == Place::Start).flat_map(|format| {
        format.prefixes.iter().filter(move |prefix| {
            // A password may begin with the same few letters by chance.
            key.strip_prefix(*prefix).is_some_and(|body| {
                prefix.ends_with(['-', '_', '.']) && format.longest.is_none()
                    || format.fits(body) && format.alphabet.span(body.as_bytes()) == body.len()
            })
        })
    });
    known.max_by_key(|prefix| prefix.len()).map_or("", |prefix| prefix)
}
