//! Finds the markers in a text: tags, control tokens, directives and the headers of blocks.

use std::iter::successors;
use std::ops::Range;

use serde::Deserialize;

use super::forms::{kind_of, next_irregular, plain_name};

pub(super) struct Marker {
    pub(super) range: Range<usize>,
    /// The same for a marker and the one that closes it.
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) side: Side,
    /// Whether it is known only as an XML tag, which any document might use.
    pub(super) is_tag: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Reasoning,
    ToolCall,
    Context,
    Answer,
    Turn,
    Token,
    Directive,
    /// A tag that is not internal.
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Opening,
    Closing,
    /// As in `<think/>`.
    Both,
}

impl Marker {
    /// In order, and none inside another. An irregular form wins over a shape.
    pub(super) fn all_in(text: &str) -> Vec<Self> {
        let irregular =
            successors(next_irregular(text, 0), |last| next_irregular(text, last.range.end));
        let shaped = memchr::memchr_iter(b'<', text.as_bytes()).filter_map(|at| Self::at(text, at));
        let mut markers: Vec<_> = irregular.take(MAX_IRREGULAR).chain(shaped).collect();
        markers.sort_by_key(|marker| marker.range.start);
        markers
            .dedup_by(|next, kept| next.range.start < kept.range.end || kept.takes_in(next, text));
        markers
    }

    pub(super) fn is(&self, side: Side, kind: Kind) -> bool {
        (self.side, self.kind) == (side, kind)
    }

    pub(super) fn closes(&self, opening: &Self) -> bool {
        self.side == Side::Closing && opening.side == Side::Opening && self.name == opening.name
    }

    /// Whether it has no content to take with it.
    pub(super) fn stands_alone(&self) -> bool {
        match self.kind {
            Kind::Token | Kind::Directive => true,
            Kind::Answer => !self.is_tag,
            Kind::ToolCall | Kind::Context => self.side != Side::Opening,
            Kind::Reasoning | Kind::Turn | Kind::Other => false,
        }
    }

    /// Reasoning that is opened several times in a row is opened once.
    fn takes_in(&mut self, next: &Self, text: &str) -> bool {
        let is_repeat = self.name == next.name
            && [&*self, next].iter().all(|it| it.is(Side::Opening, Kind::Reasoning))
            && text[self.range.end..next.range.start].trim().is_empty();
        if is_repeat {
            self.range.end = next.range.end;
        }
        is_repeat
    }

    fn at(text: &str, at: usize) -> Option<Self> {
        let rest = &text[at + 1..];
        let end = rest.bytes().take(MAX_BYTES).position(|byte| matches!(byte, b'<' | b'>'))?;
        let (inside, range) = (rest[..=end].strip_suffix('>')?, at..at + end + 2);
        let (side, named) = match inside.trim().strip_prefix(['/', '\\']) {
            Some(named) => (Side::Closing, named.trim_start()),
            None if inside.ends_with('/') => (Side::Both, inside),
            None => (Side::Opening, inside),
        };
        // DeepSeek's calls are XML, with a token for the namespace.
        if let Some(element) = named.trim_start_matches(is_bar_or_space).strip_prefix("DSML") {
            let name = tag_name(element.trim_start_matches(is_bar_or_space));
            return Some(Self { range, name, kind: Kind::ToolCall, side, is_tag: false });
        }
        if named.trim().starts_with(BARS) || named.ends_with(BARS) {
            return Self::token(named.trim(), side, range);
        }
        let name = tag_name(named.trim_start());
        let kind = kind_of(&name).unwrap_or(Kind::Other);
        // "a < reasoning step > b" is a comparison, not a tag.
        let is_tag = named.trim_start().starts_with(|c: char| c.is_ascii_alphabetic())
            && (side == Side::Closing || kind == Kind::Answer || !inside.starts_with(' '));
        is_tag.then_some(Self { range, name, kind, side, is_tag })
    }

    /// Reads `<|name|>`, or Gemma's pair of `<|name>` and `<name|>`.
    fn token(barred: &str, side: Side, range: Range<usize>) -> Option<Self> {
        let written = barred.trim_matches(is_bar_or_space);
        let (name, said) = split_side(&plain_name(written));
        let said = said.or(written.starts_with('/').then_some(Side::Closing));
        let side = said.unwrap_or(if barred.starts_with(BARS) { side } else { Side::Closing });
        let is_whole = barred.starts_with(BARS) && barred.ends_with(BARS);
        let kind = match kind_of(&name) {
            // Without a word for its side, `<|think|>` is a switch, and opens nothing.
            Some(Kind::Reasoning) if is_whole && said.is_none() => Kind::Token,
            Some(kind) => kind,
            None if name.starts_with("tool") && said.is_some() => Kind::ToolCall,
            None if is_whole || name == "turn" => Kind::Token,
            None => return None,
        };
        // `f <| x |> g` is a pipe, and `<|x|>` an average.
        let is_spaced = barred.contains(' ') && barred.is_ascii() && said.is_none();
        let is_name = written.len() >= 3
            && written.chars().all(|c| c.is_ascii_alphanumeric() || "_▁:/- ".contains(c));
        (is_name && !is_spaced).then_some(Self { range, name, kind, side, is_tag: false })
    }
}

/// Without its namespace and attributes.
fn tag_name(named: &str) -> String {
    let written = named.split(|c: char| c.is_whitespace() || "=/".contains(c)).next();
    plain_name(written.and_then(|written| written.rsplit(':').next()).unwrap_or_default())
}

/// Takes from a token's name the word that says which side of a block it is.
fn split_side(name: &str) -> (String, Option<Side>) {
    let words = [("begin", Side::Opening), ("start", Side::Opening), ("end", Side::Closing)];
    let split = words.into_iter().find_map(|(word, side)| {
        let leading = name.strip_prefix(word).map(|rest| rest.trim_start_matches("of"));
        Some((leading.or(name.strip_suffix(word))?.to_owned(), Some(side)))
    });
    split.unwrap_or_else(|| (name.to_owned(), None))
}

fn is_bar_or_space(c: char) -> bool {
    c == ' ' || BARS.contains(&c)
}

const BARS: [char; 2] = ['|', '｜'];
const MAX_BYTES: usize = 200;
/// Each search can read on to the end of the text, so this cap keeps the work linear.
const MAX_IRREGULAR: usize = 512;
