//! JSON, parsed straight into the tree.

use std::borrow::Cow;
use std::ops::Range;

use super::{Entry, Kind, Layout, Params, ROOT};
use crate::json::{Grammar, MAX_DEPTH, Parser, without_bom};
use crate::limits::MAX_EMBEDDINGS;
use crate::unreadable::{Result, Unreadable};

/// Adds the members of the object in `body` to the top-level parameters.
pub(super) fn parse(params: &mut Params, body: &[u8]) -> Result<()> {
    let source = str::from_utf8(without_bom(body)).map_err(|_| Unreadable::Encoding)?;
    let base = params.store(source).start;
    let mut builder = Builder { params, base, offset: body.len() - source.len() };
    Parser::whole(source, Grammar::RawControls, |json| match builder.params.layout {
        Layout::Value => builder.value(json, ROOT, 0..0, Level::default()),
        _ => builder.members(json, ROOT, Level::default()),
    })
}

/// If the newest entry, a string, holds an array or an object as JSON, adds that as its child.
pub(super) fn embed(params: &mut Params, string: usize, level: Level) {
    let range = params.entries[string].text.clone();
    let opens =
        matches!(params.strings.as_bytes()[range.clone()].trim_ascii_start(), [b'{' | b'[', ..]);
    if level.embeddings == MAX_EMBEDDINGS || !opens {
        return;
    }
    let source = params.strings[range.clone()].to_owned();
    let stored = params.strings.len();
    let level = Level { embeddings: level.embeddings + 1, ..level };
    let mut builder = Builder { params, base: range.start, offset: 0 };
    let read = |json: &mut Parser<'_>| builder.value(json, string, 0..0, level);
    if Parser::whole(&source, Grammar::RawControls, read).is_err() {
        // Prose may start with a bracket too. Where JSON was due, the lookup will object.
        params.entries.truncate(string + 1);
        params.strings.truncate(stored);
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Level {
    depth: usize,
    embeddings: usize,
}

struct Builder<'a> {
    params: &'a mut Params,
    /// Where `params.strings` has a copy of the JSON, for values without escapes to point into.
    base: usize,
    /// Where the JSON starts in its body, which is after any byte order mark.
    offset: usize,
}

impl Builder<'_> {
    fn value(
        &mut self,
        json: &mut Parser<'_>,
        parent: usize,
        key: Range<usize>,
        level: Level,
    ) -> Result<()> {
        if level.depth == MAX_DEPTH {
            return Err(Unreadable::TooDeep);
        }
        let inner = Level { depth: level.depth + 1, ..level };
        let kind = match json.peek() {
            Some(b'"') => Kind::String,
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'n') => Kind::Null,
            _ => Kind::Literal,
        };
        let start = json.position();
        let index = self.params.push(Entry::new(parent, key, kind))?;
        match kind {
            Kind::String => {
                let strings = &mut self.params.strings;
                let stored = strings.len();
                self.params.entries[index].text = match json.string_with(|it| *strings += it)? {
                    Some(plain) => self.within_quotes(start, plain),
                    None => stored..strings.len(),
                };
                embed(self.params, index, inner);
            }
            Kind::Object => self.members(json, index, inner)?,
            Kind::Array => {
                _ = json.elements(*b"[]", |json| self.value(json, index, 0..0, inner))?
            }
            _ => _ = json.literal()?,
        }
        let (entry, end) = (&mut self.params.entries[index], json.position());
        (entry.start, entry.span) = (self.offset + start, self.offset + start..self.offset + end);
        if kind != Kind::String {
            entry.text = self.base + start..self.base + end;
        }
        self.params.close(index);
        Ok(())
    }

    fn members(&mut self, json: &mut Parser<'_>, object: usize, level: Level) -> Result<()> {
        let member = |json: &mut Parser<'_>| {
            let (start, index) = (json.position(), self.params.entries.len());
            let key = match json.key()? {
                Cow::Borrowed(plain) => self.within_quotes(start, plain),
                Cow::Owned(unescaped) => self.params.store(&unescaped),
            };
            self.value(json, object, key, level)?;
            self.params.entries[index].start = self.offset + start;
            Ok(())
        };
        json.elements(*b"{}", member).map(drop)
    }

    /// Where `params.strings` has a string without escapes, whose opening quote is at `quote`.
    fn within_quotes(&self, quote: usize, content: &str) -> Range<usize> {
        let start = self.base + quote + 1;
        start..start + content.len()
    }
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
