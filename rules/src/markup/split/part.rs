//! Writes one stretch of a text as a text of its own.

use std::ops::Range;
use std::str::SplitWhitespace;

use super::cuts::Cut;
use super::signs::Signs;
use crate::markup::draft::Draft;
use crate::markup::rendered::{Kind, Piece};
use crate::markup::text::{Limit, Span, Text};

/// The text that is being split.
pub(super) struct Source<'a> {
    text: &'a Text,
    pieces: &'a [Piece],
    signs: Signs<'a>,
}

/// Where a part starts.
pub(super) struct Start {
    pub(super) shown: usize,
    /// The first piece that the part before did not use up.
    piece: usize,
    /// The marks that are open there, innermost last.
    open: Vec<usize>,
}

impl Start {
    pub(super) fn new(shown: usize) -> Self {
        Self { shown, piece: 0, open: Vec::new() }
    }
}

impl<'a> Source<'a> {
    pub(super) fn new(text: &'a Text) -> Self {
        Self { text, pieces: &text.rendered().pieces, signs: Signs::new(text) }
    }

    /// The part from `start` to `end` of the shown text.
    pub(super) fn draft(&self, start: &Start, end: usize) -> Draft<'a> {
        let mut draft = Draft::new(self.text.rendered(), self.text.raw());
        let pieces = &self.pieces[start.piece..];
        let (before, pieces) =
            pieces.split_at(pieces.partition_point(|piece| piece.shown.end <= start.shown));
        let (inside, after) =
            pieces.split_at(pieces.partition_point(|piece| piece.shown.start < end));

        start.open.iter().for_each(|&mark| draft.copy(&self.pieces[mark]));
        copy_unseen(before, &mut draft);
        if let Some(line) = self.signs.line_at(start.shown) {
            draft.prefix(&self.text.raw()[line.signs.clone()], line.depth);
        }
        if let Some(sign) = self.signs.run_on_quote_at(start.shown) {
            draft.prefix(sign, 0);
        }

        inside.iter().for_each(|piece| draft.copy_shown(piece, start.shown..end));

        if let Some(line) = self.signs.line_at(end - 1) {
            draft.close_to(line.depth);
            line.quote_end.inspect(|piece| draft.copy(piece));
            if line.depth > 0 {
                // The quote has to end before the marks around it can.
                draft.insert("\n");
            }
        } else if self.text.rendered().text()[end..].trim_start().is_empty() {
            copy_unseen(after, &mut draft);
        }
        draft.close_to(0);
        draft.repair();
        draft
    }

    /// Moves `start` to the part after `cut`.
    pub(super) fn advance(&self, start: &mut Start, cut: &Cut) {
        while let Some(piece) = self.pieces.get(start.piece)
            && piece.shown.start < cut.end
            && piece.shown.end <= cut.end
        {
            if piece.partner().is_some() {
                start.open.push(start.piece);
            } else if piece.kind == Kind::Close {
                start.open.pop();
            }
            start.piece += 1;
        }
        start.shown = cut.next;
    }

    pub(super) fn words(&self, shown: Range<usize>) -> SplitWhitespace<'a> {
        self.text.rendered().text()[shown].split_whitespace()
    }

    /// A draft as a text like the source, but without spans.
    pub(super) fn text(&self, draft: &Draft, limit: Limit) -> Text {
        let Text { field, role, pool, continues, .. } = *self.text;
        let mut part = Text::new(field, role, draft.write(), self.text.markup());
        (part.limit, part.pool, part.continues) = (Some(limit), pool, continues);
        part
    }

    /// The source's spans, clipped to what a draft shows and moved to where it does.
    pub(super) fn spans(&self, draft: &Draft) -> Vec<Span> {
        let (mut copies, mut written) = (Vec::new(), 0);
        for token in &draft.tokens {
            if let Some(origin) = token.origin.filter(|_| token.shows()) {
                copies.push((origin..origin + token.text.len(), written));
            }
            written += token.text.len();
        }
        let moved = |at: usize, (from, to): &(Range<usize>, usize)| {
            to + (at.clamp(from.start, from.end) - from.start)
        };
        let share = |span: &Span| {
            let Range { start, end } = span.range;
            let copies = &copies[copies.partition_point(|(from, _)| from.end <= start)..];
            let copies = &copies[..copies.partition_point(|(from, _)| from.start < end)];
            let range = moved(start, copies.first()?)..moved(end, copies.last()?);
            (!range.is_empty()).then_some(Span { range, ..*span })
        };
        self.text.spans.iter().filter_map(share).collect()
    }
}

/// Copies the marks and images that stand in the white space at a cut.
fn copy_unseen(pieces: &[Piece], draft: &mut Draft) {
    let is_sign = |piece: &Piece| matches!(piece.kind, Kind::LineSign | Kind::QuoteEnd);
    for piece in pieces.iter().filter(|piece| piece.shown.is_empty() && !is_sign(piece)) {
        draft.copy(piece);
    }
}
