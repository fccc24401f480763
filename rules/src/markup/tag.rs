//! One HTML tag and its attributes.

use std::ops::Range;

pub(super) struct Tag<'a> {
    pub(super) name: &'a str,
    pub(super) closing: bool,
    pub(super) self_closing: bool,
    pub(super) raw: Range<usize>,
    /// What stands between the name and the `>`.
    pub(super) rest: &'a str,
}

impl<'a> Tag<'a> {
    pub(super) fn parse(raw: &'a str, at: usize) -> Option<Self> {
        let rest = raw[at..].strip_prefix('<')?;
        let closing = rest.starts_with('/');
        let rest = &rest[usize::from(closing)..];
        let (name, rest) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '-')?);
        let named =
            name.starts_with(|c: char| c.is_ascii_alphabetic()) || (closing && name.is_empty());
        if !named || !rest.starts_with(|c: char| c.is_ascii_whitespace() || c == '/' || c == '>') {
            return None;
        }

        // Giving up at an unquoted `<` keeps this linear: attempts that overlap are each in a
        // different state of quoting, and there are only three.
        let mut quote = None;
        for (offset, byte) in rest.bytes().enumerate() {
            match (quote, byte) {
                (None, b'<') => break,
                (None, b'>') => {
                    let end = raw.len() - rest.len() + offset + 1;
                    let (rest, raw) = (&rest[..offset], at..end);
                    return Some(Self {
                        name,
                        closing,
                        self_closing: rest.ends_with('/'),
                        raw,
                        rest,
                    });
                }
                (None, b'"' | b'\'') => quote = Some(byte),
                _ if quote == Some(byte) => quote = None,
                _ => {}
            }
        }
        None
    }

    pub(super) fn is_among(&self, names: &[&str]) -> bool {
        is_among(self.name, names)
    }

    /// Each attribute's name, and where its value is in the raw string if it has one.
    pub(super) fn attributes(&self) -> impl Iterator<Item = (&'a str, Option<Range<usize>>)> {
        let (mut rest, end) = (self.rest, self.raw.end - ">".len());
        std::iter::from_fn(move || {
            rest = rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '/');
            let len = rest.find(|c: char| c.is_ascii_whitespace() || c == '=' || c == '/');
            let (name, after) = rest.split_at(len.unwrap_or(rest.len()));
            let Some(value) = after.trim_ascii_start().strip_prefix('=') else {
                rest = after;
                return (!name.is_empty()).then_some((name, None));
            };
            let (value, delimiters) = match value.trim_ascii_start() {
                quoted if quoted.starts_with('"') => (&quoted[1..], &['"'][..]),
                quoted if quoted.starts_with('\'') => (&quoted[1..], &['\''][..]),
                bare => (bare, &[' ', '\t', '\r', '\n'][..]),
            };
            let (start, len) = (end - value.len(), value.find(delimiters).unwrap_or(value.len()));
            rest = value.get(len + 1..).unwrap_or_default();
            Some((name, Some(start..start + len)))
        })
    }

    /// Where the value of the first attribute with one of these names is.
    pub(super) fn value(&self, names: &[&str]) -> Option<Range<usize>> {
        self.attributes().find(|(name, _)| is_among(name, names))?.1
    }
}

pub(super) fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}
