//! JSON, parsed straight into the tree.
//!
//! It is strict, with two exceptions that keep real messages from being lost. A lone surrogate,
//! which is what a JavaScript runtime leaves when it cuts an emoji in half, reads as U+FFFD. And a
//! control character may stand unescaped in a string, as it does in JSON that a shell script wrote.

use std::ops::Range;

use memchr::memchr2;

use super::{Entry, Kind, Params, ROOT, without_bom};
use crate::limits::{MAX_DEPTH, MAX_EMBEDDINGS};
use crate::unreadable::{Result, Unreadable};

/// Adds the members of the object in `body` to the top-level parameters.
pub(super) fn parse(params: &mut Params, body: &[u8]) -> Result<()> {
    let source = str::from_utf8(body).map_err(|_| Unreadable::Encoding)?;
    let base = params.store(source).start;
    let at = body.len() - without_bom(body).len();
    let mut parser = Parser { params, source, base, at };
    parser.expect(b'{')?;
    parser.members(ROOT, Nesting::default())?;
    parser.end()
}

/// Gives the newest entry, a string, the array or object that it holds as its child, if it has one.
pub(super) fn embed(params: &mut Params, string: usize, nesting: Nesting) {
    let range = params.entries[string].text.clone();
    let opens =
        matches!(params.strings.as_bytes()[range.clone()].trim_ascii_start(), [b'{' | b'[', ..]);
    if nesting.embeddings == MAX_EMBEDDINGS || !opens {
        return;
    }
    let source = params.strings[range.clone()].to_owned();
    let stored = params.strings.len();
    let nesting = Nesting { embeddings: nesting.embeddings + 1, ..nesting };
    let mut parser = Parser { params, source: &source, base: range.start, at: 0 };
    if parser.value(string, 0..0, nesting).and_then(|()| parser.end()).is_err() {
        // Prose may start with a bracket too. Where JSON was due, the lookup will object.
        params.entries.truncate(string + 1);
        params.strings.truncate(stored);
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Nesting {
    depth: usize,
    embeddings: usize,
}

struct Parser<'a> {
    params: &'a mut Params,
    source: &'a str,
    /// Where `params.strings` has a copy of `source`, for values without escapes to point into.
    base: usize,
    at: usize,
}

impl Parser<'_> {
    fn value(&mut self, parent: usize, key: Range<usize>, nesting: Nesting) -> Result<()> {
        if nesting.depth == MAX_DEPTH {
            return Err(Unreadable::TooDeep);
        }
        let inner = Nesting { depth: nesting.depth + 1, ..nesting };
        let kind = match self.peek() {
            Some(b'"') => Kind::String,
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'n') => Kind::Null,
            _ => Kind::Literal,
        };
        let start = self.at;
        let index = self.params.push(Entry::new(parent, key, kind))?;
        match kind {
            Kind::String => {
                self.params.entries[index].text = self.string()?;
                embed(self.params, index, inner);
            }
            Kind::Object => self.expect(b'{').and_then(|()| self.members(index, inner))?,
            Kind::Array => self.expect(b'[').and_then(|()| self.items(index, inner))?,
            _ => self.literal()?,
        }
        let entry = &mut self.params.entries[index];
        (entry.start, entry.span) = (start, start..self.at);
        if kind != Kind::String {
            entry.text = self.base + start..self.base + self.at;
        }
        self.params.close(index);
        Ok(())
    }

    fn members(&mut self, object: usize, nesting: Nesting) -> Result<()> {
        self.list(b'}', |parser| {
            parser.skip_space();
            let (start, index) = (parser.at, parser.params.entries.len());
            let key = parser.string()?;
            parser.expect(b':')?;
            parser.value(object, key, nesting)?;
            parser.params.entries[index].start = start;
            Ok(())
        })
    }

    fn items(&mut self, array: usize, nesting: Nesting) -> Result<()> {
        self.list(b']', |parser| parser.value(array, 0..0, nesting))
    }

    fn list(&mut self, closer: u8, element: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(closer) {
            return Ok(());
        }
        loop {
            element(self)?;
            if !self.eat(b',') {
                return self.expect(closer);
            }
        }
    }

    fn literal(&mut self) -> Result<()> {
        let rest = &self.source[self.at..];
        let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let word = &rest[..rest.bytes().take_while(is_part).count()];
        self.at += word.len();
        let is_plain = matches!(word.as_bytes(), [b'1'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit));
        let is_valid = is_plain
            || matches!(word, "null" | "true" | "false")
            || word.parse::<serde_json::Number>().is_ok();
        is_valid.then_some(()).ok_or(Unreadable::Json)
    }

    /// Reads a string, and tells where `params.strings` has its content.
    fn string(&mut self) -> Result<Range<usize>> {
        self.expect(b'"')?;
        let (mut run, mut is_last) = self.run()?;
        if is_last {
            return Ok(self.base + run.start..self.base + run.end);
        }
        let start = self.params.strings.len();
        loop {
            self.params.strings.push_str(&self.source[run]);
            if is_last {
                return Ok(start..self.params.strings.len());
            }
            let escaped = self.escape()?;
            self.params.strings.push(escaped);
            (run, is_last) = self.run()?;
        }
    }

    /// Reads through the next backslash or quote, and tells whether it was the quote.
    fn run(&mut self) -> Result<(Range<usize>, bool)> {
        let start = self.at;
        let length = memchr2(b'"', b'\\', self.rest()).ok_or(Unreadable::Json)?;
        let is_last = self.rest()[length] == b'"';
        self.at += length + 1;
        Ok((start..start + length, is_last))
    }

    fn escape(&mut self) -> Result<char> {
        let letter = *self.rest().first().ok_or(Unreadable::Json)?;
        self.at += 1;
        Ok(match letter {
            b'"' | b'\\' | b'/' => letter.into(),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => self.code_point()?,
            _ => return Err(Unreadable::Json),
        })
    }

    fn code_point(&mut self) -> Result<char> {
        let unit = code_unit(self.rest()).ok_or(Unreadable::Json)?;
        self.at += "0000".len();
        let next = self.rest().strip_prefix(br"\u").and_then(code_unit);
        let Some(Ok(decoded)) = char::decode_utf16([unit].into_iter().chain(next)).next() else {
            return Ok(char::REPLACEMENT_CHARACTER);
        };
        if decoded.len_utf16() == 2 {
            self.at += r"\u0000".len();
        }
        Ok(decoded)
    }

    fn end(&mut self) -> Result<()> {
        self.peek().is_none().then_some(()).ok_or(Unreadable::Json)
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        self.eat(byte).then_some(()).ok_or(Unreadable::Json)
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Skips white space, and gives the byte after it.
    fn peek(&mut self) -> Option<u8> {
        self.skip_space();
        self.source.as_bytes().get(self.at).copied()
    }

    fn skip_space(&mut self) {
        while self.source.as_bytes().get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += 1;
        }
    }

    fn rest(&self) -> &[u8] {
        &self.source.as_bytes()[self.at..]
    }
}

fn code_unit(hex: &[u8]) -> Option<u16> {
    let mut digits = hex.get(..4)?.iter().map(|&digit| char::from(digit).to_digit(16));
    digits.try_fold(0, |unit, digit| Some(unit << 4 | digit? as u16))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn text_of(value: &str) -> Option<String> {
        let params = Params::of_answer(format!(r#"{{"key":{value}}}"#).as_bytes())?;
        Some(params.root().get("key").ok()??.text().ok()?.to_owned())
    }

    #[test]
    fn values_read_as_text() {
        for (json, text) in [
            (r#""\ud83d\ude80""#, "🚀"),
            (r#""a\ud83d""#, "a\u{fffd}"),
            (r#""\ude80\u0041""#, "\u{fffd}A"),
            (r#""\ud83d\ud83d\ude80""#, "\u{fffd}🚀"),
            ("\"two\nlines\"", "two\nlines"),
            (r#""[not JSON""#, "[not JSON"),
            ("1767225600.000100", "1767225600.000100"),
            ("[1, {}]", "[1, {}]"),
        ] {
            assert_eq!(text_of(json).as_deref(), Some(text), "{json}");
        }
    }

    #[test]
    fn malformed_values_are_rejected() {
        for json in ["", "01", "nul", "[1,]", "{1:2}", r#""\x""#, r#""\é""#, r#""\u12""#, "1}{"] {
            assert_eq!(text_of(json), None, "{json}");
        }
    }

    proptest! {
        #[test]
        fn any_string_survives_encoding(characters: Vec<char>) {
            let text = String::from_iter(characters);
            prop_assert_eq!(text_of(&serde_json::to_string(&text)?), Some(text));
        }
    }
}
