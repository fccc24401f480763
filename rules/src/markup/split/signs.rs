//! How far each quote and heading reaches, so that a part which starts in one can repeat its sign.

use std::ops::Range;

use crate::markup::rendered::{Kind, Piece};
use crate::markup::text::Text;
use crate::markup::{MarkKind, Markup};

pub(super) struct Signs<'a> {
    /// In order.
    lines: Vec<Line<'a>>,
    /// Where Discord's `>>> ` starts to quote all the rest of the shown text.
    quoted_from: Option<usize>,
}

/// A line that starts with signs.
pub(super) struct Line<'a> {
    /// In the raw string.
    pub(super) signs: Range<usize>,
    shown: Range<usize>,
    /// How many marks stand around its whole quote. Only Telegram has such marks.
    pub(super) depth: usize,
    /// The piece that ends its quote, if that is expandable.
    pub(super) quote_end: Option<&'a Piece>,
    /// Whether it belongs to the same Telegram quote as the line above.
    continues: bool,
}

impl<'a> Signs<'a> {
    pub(super) fn new(text: &'a Text) -> Self {
        let (raw, rendered) = (text.raw(), text.rendered());
        let is_telegram = text.markup() == Markup::TelegramMarkdownV2;
        let (mut lines, mut quoted_from) = (Vec::<Line>::new(), None);
        // For each open mark, whether it is code or stands in code.
        let mut open: Vec<bool> = Vec::new();
        for piece in &rendered.pieces {
            let (written, at) = (&raw[piece.raw.clone()], piece.shown.start);
            let in_code = open.last() == Some(&true);
            let above = lines.last().filter(|line| line.shown.end.checked_add(1) == Some(at));
            let above =
                above.filter(|line| is_telegram && line.quote_end.is_none()).map(|line| line.depth);
            match (piece.kind, lines.last_mut().filter(|line| line.shown.end == UNENDED)) {
                (Kind::Open { .. } | Kind::Link { .. }, _) => {
                    open.push(in_code || MarkKind::of(piece.kind, written).is_code());
                }
                (Kind::Close, _) => drop(open.pop()),
                (Kind::LineSign, _) if written == RUN_ON_QUOTE => {
                    quoted_from = quoted_from.or(Some(at));
                }
                (Kind::LineSign, Some(line)) => line.signs.end = piece.raw.end,
                (Kind::LineSign, None) => {
                    let above = above.filter(|_| raw[..piece.raw.start].ends_with('\n'));
                    lines.push(Line {
                        signs: piece.raw.clone(),
                        shown: at..UNENDED,
                        depth: above.unwrap_or(if is_telegram { open.len() } else { 0 }),
                        quote_end: None,
                        continues: above.is_some(),
                    });
                }
                (Kind::QuoteEnd, Some(line)) => line.quote_end = Some(piece),
                (Kind::Literal, Some(line)) if !in_code => {
                    line.shown.end = written.find('\n').map_or(UNENDED, |len| at + len);
                }
                _ => {}
            }
        }
        for quote in lines.chunk_by_mut(|_, below| below.continues) {
            let quote_end = quote.last().and_then(|line| line.quote_end);
            quote.iter_mut().for_each(|line| line.quote_end = quote_end);
        }
        Self { lines, quoted_from }
    }

    /// The line with signs that holds this byte of the shown text.
    pub(super) fn line_at(&self, at: usize) -> Option<&Line<'a>> {
        let line = self.lines.get(self.lines.partition_point(|line| line.shown.end <= at))?;
        line.shown.contains(&at).then_some(line)
    }

    pub(super) fn run_on_quote_at(&self, at: usize) -> Option<&'static str> {
        (self.quoted_from? <= at).then_some(RUN_ON_QUOTE)
    }
}

const RUN_ON_QUOTE: &str = ">>> ";
const UNENDED: usize = usize::MAX;
