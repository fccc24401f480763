//! Reads a value, in quotes or bare, and says what it looks like.

use std::ops::Range;

use super::placeholder::is_placeholder_password;
use super::random::{is_random, is_word};

pub(super) struct Value<'a> {
    pub(super) text: &'a str,
    pub(super) range: Range<usize>,
    pub(super) is_quoted: bool,
    /// The text that follows it.
    pub(super) after: &'a str,
}

impl<'a> Value<'a> {
    /// `stops` end a bare value. Other signs do only where the next setting follows.
    pub(super) fn at(text: &'a str, start: usize, stops: &[char]) -> Self {
        let rest = &text[start..];
        let quote = QUOTES.iter().find(|(open, _)| rest.starts_with(open));
        let start = start + quote.map_or(0, |(open, _)| open.len());
        let rest = &text[start..];
        let quoted = quote.and_then(|(_, close)| quoted_len(rest, close));
        let end = start + quoted.unwrap_or_else(|| bare_len(rest, stops));
        // Backticks are around code as often as around a string.
        let is_quoted = quoted.is_some() && !text[..start].ends_with('`');
        Self { text: &text[start..end], range: start..end, is_quoted, after: &text[end..] }
    }

    /// Whether it only stands for a secret, or says where one is.
    pub(super) fn is_reference(&self) -> bool {
        let is_pattern = self.text.starts_with("^[") || self.text.starts_with("^(");
        let is_option = self.text.starts_with("--") && self.is_slug();
        let is_stressed = self.text.strip_prefix('*').and_then(|it| it.strip_suffix('*'));
        is_placeholder_password(self.text)
            || is_pattern
            || is_option
            || is_stressed.is_some_and(is_word)
            || self.is_address()
            || !self.is_quoted && self.is_code()
    }

    pub(super) fn is_random(&self) -> bool {
        let in_keys = |c: u8| c.is_ascii_alphanumeric() || b"-_.+/=~:|%!*".contains(&c);
        self.text.bytes().all(in_keys) && is_random(self.text)
    }

    /// Whether it has what password rules ask for, and words in a sentence lack.
    pub(super) fn has_digit_or_sign(&self) -> bool {
        let letters = self.text.chars().filter(|c| c.is_alphabetic()).count();
        letters >= 3 && (self.has_sign() || self.text.contains(|c: char| c.is_ascii_digit()))
    }

    pub(super) fn has_sign(&self) -> bool {
        let inside = self.text.trim_end_matches(['!', '?']);
        inside.contains(['!', '@', '#', '$', '%', '^', '&', '*', '+', '?', '~'])
            || inside.len() < self.text.len() && inside.contains(|c: char| c.is_ascii_digit())
    }

    /// Whether it is like `db-creds-v2` or `auth_info`.
    pub(super) fn is_slug(&self) -> bool {
        let in_slug = |c: u8| c.is_ascii_lowercase() || c.is_ascii_digit() || b"-_.:/".contains(&c);
        self.text.contains(['-', '_', '.', ':', '/']) && self.text.bytes().all(in_slug)
    }

    pub(super) fn ends_line(&self) -> bool {
        self.after.is_empty() || self.after.starts_with(['\r', '\n'])
    }

    /// A URL, a path, a file or a mailbox.
    fn is_address(&self) -> bool {
        let text = self.text;
        let is_small_word = |part: &&str| {
            part.len() >= 3 && is_word(part) && !part.contains(|c: char| c.is_ascii_uppercase())
        };
        let ending = text.rsplit_once('.').map_or("", |(_, ending)| ending);
        let has_ending =
            (2..=4).contains(&ending.len()) && ending.bytes().all(|c| c.is_ascii_lowercase());
        text.contains("://")
            || text.starts_with("arn:")
            || has_ending
            || text.contains('/')
                && text.split(['/', '-', '_', '.']).filter(is_small_word).count() >= 2
            || ["/", "./", "../", "~/"].iter().any(|it| text.starts_with(it)) && !self.is_random()
            || text.get(1..3) == Some(":\\")
    }

    fn is_code(&self) -> bool {
        let text = self.text.trim_start_matches(['&', '*', '!', '(']);
        let in_path = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | ':' | '$');
        let (path, rest) = text.split_at(text.find(|c| !in_path(c)).unwrap_or(text.len()));
        let starts_name = |it: &str| it.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let first = path.split(['.', ':']).next().unwrap_or_default();
        let is_member = starts_name(first)
            && !is_random(first)
            && (path.contains("::") || path.contains('.') && path.split('.').all(starts_name));
        let is_call = rest.starts_with(['(', '[', '<'])
            && (path.contains('_')
                || path.len() > 3 && path.starts_with(char::is_lowercase)
                || !self.has_sign());
        let is_macro = (rest.starts_with("!(") || rest.starts_with("!["))
            && path.starts_with(char::is_lowercase);
        let is_generic = matches!(self.after.as_bytes(), [b'<', b'A'..=b'[' | b'&' | b'\'', ..]);
        // A member's own name may look random, as `X25519PrivateKey` does.
        let owner = path.rsplit_once('.').map_or("", |(owner, _)| owner);
        let is_in_module = owner.contains(['.', '_']) && owner.split(['.', '_']).all(is_word);
        is_member && is_in_module
            || (is_member || is_call || is_macro || is_generic) && !is_random(path)
            || text.strip_prefix("0x").is_some_and(|it| u32::from_str_radix(it, 16).is_ok())
            || text.starts_with([')', '}', ']'])
            || ["&&", "||", "?.", "=>", "->", "==="].iter().any(|it| text.contains(it))
    }
}

fn quoted_len(rest: &str, close: &str) -> Option<usize> {
    let near = &rest[..rest.floor_char_boundary(LONGEST_QUOTED)];
    let mut closes = near.match_indices(close).map(|(at, _)| at);
    closes.find(|&at| !near[..at].ends_with('\\')).filter(|&at| !near[..at].contains('\n'))
}

fn bare_len(rest: &str, stops: &[char]) -> usize {
    let ends = |&(at, c): &(usize, char)| {
        let next = &rest[at + c.len_utf8()..];
        match c {
            _ if stops.contains(&c) => true,
            '&' | ';' | ',' => starts_setting(next),
            '\\' => next.starts_with(['n', 'r', '"', '\'']),
            '<' => next.starts_with('/') || next.starts_with("br"),
            '\'' => !next.starts_with(char::is_alphanumeric),
            '"' | '`' => true,
            // Scripts with no spaces start the next word right after it.
            _ => !(c.is_ascii_graphic() || c.is_alphabetic() && c < '\u{530}' || c == '…'),
        }
    };
    let value = &rest[..rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at)];
    if value.contains("...") {
        return value.len();
    }
    let value = value.trim_end_matches(['.', ',', ';', ':', ')', ']', '}']);
    value.strip_suffix("**").filter(|it| !it.ends_with('*')).unwrap_or(value).len()
}

/// Whether it starts like `ssl=` or `User Id=`.
pub(super) fn starts_setting(rest: &str) -> bool {
    let mut bytes = rest.bytes().take(32);
    bytes.find(|c| !c.is_ascii_alphanumeric() && !b"_-;. ".contains(c)) == Some(b'=')
        && bytes.next() != Some(b'=')
}

#[rustfmt::skip]
const QUOTES: &[(&str, &str)] = &[
    ("\"", "\""), ("'", "'"), ("\\\"", "\\\""), ("``", "``"), ("`", "`"), ("**", "**"), ("“", "”"),
    ("«", "»"), ("b'", "'"), ("b\"", "\""), ("「", "」"),
];
const LONGEST_QUOTED: usize = 8 << 10;
