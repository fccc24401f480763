//! Pairs up the marks that a parser finds, and renders the result.

use std::ops::Range;

use super::Markup;
use super::rendered::{Kind, Link, Piece, Rendered};

/// Takes raw ranges from left to right. Text between them is literal, and so is an opening mark
/// until something closes it, so a parser never has to look ahead or backtrack.
#[derive(Default)]
pub(super) struct Builder<'a> {
    raw: &'a str,
    pieces: Vec<Piece>,
    /// The marks that wait for a partner, innermost last, each with its piece.
    waiting: Vec<(&'a str, usize)>,
    targets: Vec<(Pair, Range<usize>, String)>,
    attributes: Vec<Link>,
    hides_returns: bool,
}

/// The pieces of an opening mark and of its closing mark.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    open: usize,
    close: usize,
}

impl<'a> Builder<'a> {
    pub(super) fn new(raw: &'a str, hides_returns: bool) -> Self {
        Self { raw, hides_returns, ..Self::default() }
    }

    /// Adds a piece, after the literal text before it, and returns its index.
    pub(super) fn push(&mut self, kind: Kind, raw: Range<usize>) -> usize {
        self.literal_until(raw.start);
        self.append(kind, raw.end);
        self.pieces.len() - 1
    }

    pub(super) fn escape(&mut self, raw: Range<usize>, shown: char) {
        let hidden = shown == '\r' && self.hides_returns;
        self.push(if hidden { Kind::Hidden } else { Kind::Escape(shown) }, raw);
    }

    /// Adds a mark that stays literal unless a mark of the same name closes it.
    pub(super) fn open(&mut self, name: &'a str, raw: Range<usize>) {
        let piece = self.push(Kind::Literal, raw);
        self.waiting.push((name, piece));
    }

    /// Adds a mark that is hidden even if nothing closes it, as HTML's `<li>` is.
    pub(super) fn open_hidden(&mut self, name: &'a str, raw: Range<usize>) {
        let piece = self.push(Kind::Hidden, raw);
        self.waiting.push((name, piece));
    }

    /// Closes the innermost mark of this name, if one is open, and gives up on those inside it.
    pub(super) fn close(&mut self, name: &str, raw: Range<usize>) -> Option<Pair> {
        let depth = self.depth_of(name)?;
        let (_, open) = self.waiting[depth];
        self.waiting.truncate(depth);
        let close = self.push(Kind::Close, raw);
        self.pieces[open].kind = Kind::Open { close };
        Some(Pair { open, close })
    }

    /// Makes a pair of marks a link to `target`, which is written at `raw`.
    pub(super) fn link(&mut self, pair: Pair, raw: Range<usize>, target: String) {
        self.pieces[pair.open].kind = Kind::Link { close: pair.close };
        if let Ok(at) = self.attributes.binary_search_by_key(&raw.start, |it| it.raw_target.start) {
            self.attributes[at].target.clear();
        }
        self.targets.push((pair, raw, target));
    }

    /// Adds a value that stands within a mark, at `raw`, unless it turns out to be a link's target.
    pub(super) fn attribute(&mut self, raw: Range<usize>, value: String) {
        self.attributes.push(Link { label: 0..0, target: value, raw_target: raw });
    }

    /// Leaves the innermost mark of this name literal for good.
    pub(super) fn abandon(&mut self, name: &str) {
        if let Some(depth) = self.depth_of(name) {
            self.waiting.remove(depth);
        }
    }

    pub(super) fn abandon_all(&mut self) {
        self.waiting.clear();
    }

    /// The name of the innermost open mark.
    pub(super) fn innermost(&self) -> Option<&'a str> {
        self.waiting.last().map(|&(name, _)| name)
    }

    /// Where a pair's opening mark is in the raw string.
    pub(super) fn opening(&self, pair: Pair) -> Range<usize> {
        self.pieces[pair.open].raw.clone()
    }

    pub(super) fn finish(mut self, markup: Markup) -> Rendered {
        self.literal_until(self.raw.len());
        let Self { raw, mut pieces, targets, mut attributes, .. } = self;

        let shows =
            |piece: &Piece| matches!(piece.kind, Kind::Literal | Kind::Atom | Kind::Escape(_));
        let last_shown = pieces.iter().rposition(shows).unwrap_or(0);
        let mut text = String::with_capacity(raw.len());
        for index in 0..pieces.len() {
            // A gap stands before its tag, and is void if that stayed literal.
            let is_edge = index < last_shown && pieces[index + 1].kind != Kind::Literal;
            let (piece, start) = (&mut pieces[index], text.len());
            match piece.kind {
                Kind::Literal | Kind::Atom => text.push_str(&raw[piece.raw.clone()]),
                Kind::Escape(shown) => text.push(shown),
                Kind::Gap if is_edge && text.ends_with(|c: char| !c.is_whitespace()) => {
                    text.push('\n');
                }
                _ => {}
            }
            piece.shown = start..text.len();
        }

        let label = |pair: Pair| pieces[pair.open].shown.end..pieces[pair.close].shown.start;
        let link = |(pair, raw_target, target)| Link { label: label(pair), target, raw_target };
        let links = targets.into_iter().map(link).collect();
        attributes.retain(|attribute| !attribute.target.is_empty());
        Rendered { markup, text, links, attributes, pieces }
    }

    fn depth_of(&self, name: &str) -> Option<usize> {
        let mut depths = (0..self.waiting.len()).rev().take(MAX_UNPAIRED);
        depths.find(|&depth| self.waiting[depth].0.eq_ignore_ascii_case(name))
    }

    fn literal_until(&mut self, end: usize) {
        if self.hides_returns {
            let start = self.position();
            for offset in memchr::memchr_iter(b'\r', &self.raw.as_bytes()[start..end]) {
                self.append_literal(start + offset);
                self.append(Kind::Hidden, start + offset + 1);
            }
        }
        self.append_literal(end);
    }

    fn append_literal(&mut self, end: usize) {
        if self.position() < end {
            self.append(Kind::Literal, end);
        }
    }

    fn append(&mut self, kind: Kind, end: usize) {
        self.pieces.push(Piece { kind, raw: self.position()..end, shown: 0..0 });
    }

    fn position(&self) -> usize {
        self.pieces.last().map_or(0, |piece| piece.raw.end)
    }
}

/// How many unpaired marks a closing mark looks past for its partner. This keeps pairing linear,
/// and puts no limit on the depth of well-nested markup.
const MAX_UNPAIRED: usize = 32;
