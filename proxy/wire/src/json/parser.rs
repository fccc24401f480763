//! A pull parser: its caller looks at the next byte, and asks for the value that starts there.

use std::borrow::Cow;
use std::mem;

use memchr::memchr2;

use crate::unreadable::{Result, Unreadable};

/// What is accepted beyond the standard.
///
/// A lone surrogate always is, and reads as U+FFFD. JavaScript leaves one when it cuts an emoji.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Grammar {
    Standard,
    /// Unescaped control characters in strings, as in JSON that a shell script wrote.
    RawControls,
    /// Those, and any spelling of a float, such as Python's `NaN` and `Infinity`.
    Lenient,
}

pub(crate) struct Parser<'a> {
    text: &'a str,
    grammar: Grammar,
    at: usize,
    /// An array or object has just been opened, so no comma is due.
    is_first: bool,
}

impl<'a> Parser<'a> {
    /// What `read` makes of `text`, which it must read to the end.
    pub(crate) fn whole<T>(
        text: &'a str,
        grammar: Grammar,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut parser = Self { text, grammar, at: 0, is_first: false };
        let value = read(&mut parser)?;
        parser.peek().map_or(Ok(value), |_| Err(Unreadable::Json))
    }

    /// The byte offset of what is read next.
    pub(crate) fn position(&self) -> usize {
        self.at
    }

    /// All that has been read from `start` on.
    pub(crate) fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    /// Skips white space, and gives the byte after it.
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                other => return other.copied(),
            }
        }
    }

    /// What `read` makes of each member of an object, given its key.
    pub(crate) fn members<T>(
        &mut self,
        mut read: impl FnMut(&mut Self, Cow<'a, str>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.elements(*b"{}", |json| json.key().and_then(|key| read(json, key)))
    }

    /// What `read` makes of each element between `brackets`. In an object it starts at the key.
    pub(crate) fn elements<T>(
        &mut self,
        brackets: [u8; 2],
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut elements = Vec::new();
        self.open(brackets[0])?;
        while self.has_next(brackets[1])? {
            elements.push(read(self)?);
        }
        Ok(elements)
    }

    /// A member's key. Its value comes next.
    pub(crate) fn key(&mut self) -> Result<Cow<'a, str>> {
        let key = self.string()?;
        self.expect(b':').map(|()| key)
    }

    pub(crate) fn string(&mut self) -> Result<Cow<'a, str>> {
        let mut unescaped = String::new();
        let plain = self.string_with(|piece| unescaped.push_str(piece))?;
        Ok(plain.map_or(unescaped.into(), Cow::Borrowed))
    }

    /// A string, if it has no escapes. Otherwise `write` gets its content, piece by piece.
    pub(crate) fn string_with(&mut self, mut write: impl FnMut(&str)) -> Result<Option<&'a str>> {
        self.expect(b'"')?;
        let mut is_plain = true;
        loop {
            let rest = &self.text[self.at..];
            let run = &rest[..memchr2(b'"', b'\\', rest.as_bytes()).ok_or(Unreadable::Json)?];
            if self.grammar == Grammar::Standard && run.bytes().any(|byte| byte < b' ') {
                return Err(Unreadable::Json);
            }
            self.at += run.len() + 1;
            let is_last = rest.as_bytes()[run.len()] == b'"';
            if is_last && is_plain {
                return Ok(Some(run));
            }
            write(run);
            if is_last {
                return Ok(None);
            }
            write(self.escape().ok_or(Unreadable::Json)?.encode_utf8(&mut [0; 4]));
            is_plain = false;
        }
    }

    /// A number, a boolean or `null`, as it is spelt.
    pub(crate) fn literal(&mut self) -> Result<&'a str> {
        let rest = &self.text[self.at..];
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let word = &rest[..rest.bytes().take_while(is_part).count()];
        self.at += word.len();
        let is_valid = match word.as_bytes() {
            b"null" | b"true" | b"false" => true,
            [b'1'..=b'9', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => true,
            _ if self.grammar == Grammar::Lenient => word.parse::<f64>().is_ok(),
            _ => word.parse::<serde_json::Number>().is_ok(),
        };
        is_valid.then_some(word).ok_or(Unreadable::Json)
    }

    /// Checks a value and gives its text. There is no recursion, so it may be of any depth.
    pub(crate) fn skip(&mut self) -> Result<&'a str> {
        self.peek();
        let (start, mut closers) = (self.at, Vec::new());
        loop {
            match self.peek() {
                Some(b'{') => closers.push(self.open(b'{').map(|()| b'}')?),
                Some(b'[') => closers.push(self.open(b'[').map(|()| b']')?),
                Some(b'"') => _ = self.string_with(|_| {})?,
                _ => _ = self.literal()?,
            }
            while let Some(&closer) = closers.last()
                && !self.has_next(closer)?
            {
                closers.pop();
            }
            match closers.last() {
                None => return Ok(self.since(start)),
                Some(b'}') => _ = self.key()?,
                Some(_) => {}
            }
        }
    }

    fn open(&mut self, bracket: u8) -> Result<()> {
        self.is_first = true;
        self.expect(bracket)
    }

    /// Moves to the next item or member, or else past the closing `bracket`.
    fn has_next(&mut self, bracket: u8) -> Result<bool> {
        let is_first = mem::take(&mut self.is_first);
        if self.peek() == Some(bracket) {
            self.at += 1;
            return Ok(false);
        } else if !is_first {
            self.expect(b',')?;
            self.peek();
        }
        Ok(true)
    }

    /// What follows a backslash.
    fn escape(&mut self) -> Option<char> {
        let (letter, rest) = self.text.as_bytes()[self.at..].split_first()?;
        self.at += 1;
        Some(match letter {
            b'"' | b'\\' | b'/' => char::from(*letter),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => {
                let unit = code_unit(rest)?;
                let next = rest[4..].strip_prefix(br"\u").and_then(code_unit);
                let decoded = char::decode_utf16([unit].into_iter().chain(next)).next()?;
                let decoded = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
                self.at += if decoded.len_utf16() == 2 { r"d83d\ude80" } else { "00e9" }.len();
                decoded
            }
            _ => return None,
        })
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        (self.peek() == Some(byte)).then(|| self.at += 1).ok_or(Unreadable::Json)
    }
}

fn code_unit(hex: &[u8]) -> Option<u16> {
    let mut digits = hex.get(..4)?.iter().map(|&digit| char::from(digit).to_digit(16));
    digits.try_fold(0, |unit, digit| Some(unit << 4 | digit? as u16))
}
