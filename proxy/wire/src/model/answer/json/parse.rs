//! Parses JSON as leniently as clients do, since whatever they can read must be judged.
//!
//! `NaN`, infinities, control characters and half a surrogate pair are all accepted.

use std::collections::HashSet;

use super::Json;

const MAX_DEPTH: usize = 128;

impl Json {
    /// Refuses an object that repeats a key, because clients differ on which value counts.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        Parser::document(text, false)
    }

    /// Keeps repeated keys. [`Self::to_value`] then takes the last, as Python and JavaScript do.
    pub(crate) fn parse_with_repeats(text: &str) -> Option<Self> {
        Parser::document(text, true)
    }
}

struct Parser<'a> {
    text: &'a str,
    /// The end of `text` that is still to be read.
    rest: &'a [u8],
    allows_repeats: bool,
}

impl<'a> Parser<'a> {
    fn document(text: &'a str, allows_repeats: bool) -> Option<Json> {
        let mut parser = Self { text, rest: text.as_bytes(), allows_repeats };
        let value = parser.value(0)?;
        parser.peek().is_none().then_some(value)
    }

    fn value(&mut self, depth: usize) -> Option<Json> {
        match self.peek()? {
            b'"' => self.string().map(Json::String),
            b'{' if depth < MAX_DEPTH => self.object(depth + 1),
            b'[' if depth < MAX_DEPTH => self.array(depth + 1),
            _ => self.word(),
        }
    }

    fn object(&mut self, depth: usize) -> Option<Json> {
        self.expect(b'{')?;
        let mut members = Vec::new();
        while !self.eat(b'}') {
            if !members.is_empty() {
                self.expect(b',')?;
            }
            let key = self.string()?;
            self.expect(b':')?;
            members.push((key, self.value(depth)?));
        }
        (self.allows_repeats || !repeats_a_key(&members)).then_some(Json::Object(members))
    }

    fn array(&mut self, depth: usize) -> Option<Json> {
        self.expect(b'[')?;
        let mut items = Vec::new();
        while !self.eat(b']') {
            if !items.is_empty() {
                self.expect(b',')?;
            }
            items.push(self.value(depth)?);
        }
        Some(Json::Array(items))
    }

    fn word(&mut self) -> Option<Json> {
        let mut rest = self.rest;
        while let [b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'+' | b'-' | b'.', tail @ ..] = rest {
            rest = tail;
        }
        match self.advance_to(rest)? {
            "null" => Some(Json::Null),
            "true" => Some(Json::Bool(true)),
            "false" => Some(Json::Bool(false)),
            number => number.parse::<f64>().is_ok().then(|| Json::Number(number.to_owned())),
        }
    }

    fn string(&mut self) -> Option<String> {
        self.expect(b'"')?;
        let mut text = self.unescaped_run()?.to_owned();
        while !self.eat(b'"') {
            self.escape(&mut text)?;
            text.push_str(self.unescaped_run()?);
        }
        Some(text)
    }

    fn unescaped_run(&mut self) -> Option<&'a str> {
        let mut rest = self.rest;
        while let [byte, tail @ ..] = rest
            && !matches!(byte, b'"' | b'\\')
        {
            rest = tail;
        }
        self.advance_to(rest)
    }

    fn escape(&mut self, text: &mut String) -> Option<()> {
        let [b'\\', letter, tail @ ..] = self.rest else { return None };
        text.push(match letter {
            b'"' | b'\\' | b'/' => char::from(*letter),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => return self.code_units(text),
            _ => return None,
        });
        self.rest = tail;
        Some(())
    }

    /// Reads a whole run of `\u` escapes, so that surrogates find their partners.
    fn code_units(&mut self, text: &mut String) -> Option<()> {
        let mut units = Vec::new();
        while let [b'\\', b'u', tail @ ..] = self.rest {
            let (digits, tail) = tail.split_at_checked(4)?;
            units.push(u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?);
            self.rest = tail;
        }
        text.push_str(&String::from_utf16_lossy(&units));
        Some(())
    }

    /// Moves on to `rest`, and returns the text on the way.
    fn advance_to(&mut self, rest: &'a [u8]) -> Option<&'a str> {
        let passed = self.text.len() - self.rest.len()..self.text.len() - rest.len();
        self.rest = rest;
        self.text.get(passed)
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest {
                [b' ' | b'\t' | b'\n' | b'\r', tail @ ..] => self.rest = tail,
                [byte, ..] => return Some(*byte),
                [] => return None,
            }
        }
    }

    fn eat(&mut self, wanted: u8) -> bool {
        self.peek();
        let [byte, tail @ ..] = self.rest else { return false };
        if *byte == wanted {
            self.rest = tail;
        }
        *byte == wanted
    }

    fn expect(&mut self, wanted: u8) -> Option<()> {
        if self.eat(wanted) { Some(()) } else { None }
    }
}

fn repeats_a_key(mut members: &[(String, Json)]) -> bool {
    // Nearly every object is small enough that comparing all pairs beats hashing.
    if members.len() > 32 {
        let mut seen = HashSet::new();
        return !members.iter().all(|(key, _)| seen.insert(key));
    }
    while let [(key, _), later @ ..] = members {
        if later.iter().any(|(other, _)| other.len() == key.len() && other == key) {
            return true;
        }
        members = later;
    }
    false
}
