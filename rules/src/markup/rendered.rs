//! What a reader sees, and where each part of it stands in the raw string.

use std::ops::Range;

use super::Markup;

/// A text with its markup parsed away.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rendered {
    pub(super) markup: Markup,
    pub(super) text: String,
    pub(super) links: Vec<Link>,
    pub(super) attributes: Vec<Link>,
    /// Covers both the raw string and `text`, in order. Marks nest and never cross.
    pub(super) pieces: Vec<Piece>,
}

impl Rendered {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// Every value in the markup that can reach a reader: the links, and as links with no label
    /// the other attributes, such as the text that a button copies. They do not overlap.
    pub fn values(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().chain(&self.attributes)
    }

    /// The shown range that a raw range became. An escape counts if any of it is in the range.
    pub fn shown_range(&self, raw: Range<usize>) -> Range<usize> {
        let end = self.shown_offset(raw.end, |piece| piece.shown.end);
        let start = self.shown_offset(raw.start, |piece| piece.shown.start);
        start..if raw.is_empty() { start } else { end }
    }

    /// `round` places an offset that falls inside a piece which is not shown as written.
    fn shown_offset(&self, raw: usize, round: fn(&Piece) -> usize) -> usize {
        match self.pieces.get(self.pieces.partition_point(|piece| piece.raw.end <= raw)) {
            None => self.text.len(),
            Some(piece) if piece.is_verbatim() || piece.raw.start == raw => {
                piece.shown.start + (raw - piece.raw.start)
            }
            Some(piece) => round(piece),
        }
    }
}

/// A link whose target stands in the markup.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    /// Where the label is in [`Rendered::text`].
    pub label: Range<usize>,
    pub target: String,
    /// Where the target is written in the raw string.
    pub raw_target: Range<usize>,
}

/// A stretch of the raw string, and the stretch of shown text that it becomes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub(super) kind: Kind,
    pub(super) raw: Range<usize>,
    pub(super) shown: Range<usize>,
}

impl Piece {
    pub(super) fn is_verbatim(&self) -> bool {
        matches!(self.kind, Kind::Literal | Kind::Atom)
    }

    /// Where an offset of the shown text is in the raw string, for a piece that is verbatim.
    pub(super) fn raw_offset(&self, shown: usize) -> usize {
        self.raw.start + (shown - self.shown.start)
    }

    /// The index of the piece that closes this one, if it is an opening mark.
    pub(super) fn partner(&self) -> Option<usize> {
        match self.kind {
            Kind::Open { close } | Kind::Link { close } => Some(close),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Shown as written.
    Literal,
    /// Shown as written, and meaningful only as a whole: a mention, a custom emoji, a timestamp.
    Atom,
    /// An escape or an entity that stands for this character.
    Escape(char),
    /// The edge of an element: a line break, wherever two words would otherwise touch.
    Gap,
    /// Shows nothing and has no partner, like a carriage return or an unclosed `<li>`.
    Hidden,
    /// The sign that makes its line a quote or a heading.
    LineSign,
    /// The `||` that ends an expandable quote in Telegram's `MarkdownV2`.
    QuoteEnd,
    /// An opening mark, with the index of the piece that closes it.
    Open { close: usize },
    /// The opening mark of a link.
    Link { close: usize },
    /// A closing mark.
    Close,
}
