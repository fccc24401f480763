//! The pairs of marks in a text, and what each pair does.

use std::ops::Range;

use super::rendered::{Kind, Rendered};
use super::{Markup, html};

/// An opening mark and its closing mark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// In the raw string. A fence includes its language and the line break next to the code.
    pub open: Range<usize>,
    /// In the raw string.
    pub close: Range<usize>,
    /// What lies between them, in [`Rendered::text`].
    pub shown: Range<usize>,
    pub kind: MarkKind,
}

impl Mark {
    /// `raw` is the string that was read.
    pub(crate) fn strikes_through(&self, raw: &str) -> bool {
        let mark = &raw[self.open.clone()];
        mark.starts_with('~') || html::opens(mark, &["s", "strike", "del"])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    Code,
    /// A fence, a `<pre>`, or a `<code>` inside one.
    CodeBlock,
    /// Also an address in angle brackets, and Telegram's custom emoji and times.
    Link,
    Style,
}

impl MarkKind {
    /// What an opening mark does, wherever it stands.
    pub(super) fn of(kind: Kind, mark: &str) -> Self {
        match mark {
            _ if matches!(kind, Kind::Link { .. }) => Self::Link,
            "[" | "![" | "<" => Self::Link,
            _ if html::opens(mark, &["a", "tg-emoji", "tg-time"]) => Self::Link,
            _ if mark.starts_with("```") || html::opens(mark, &["pre"]) => Self::CodeBlock,
            _ if mark.starts_with('`') || html::opens(mark, &["code"]) => Self::Code,
            _ => Self::Style,
        }
    }

    pub(crate) fn is_code(self) -> bool {
        matches!(self, Self::Code | Self::CodeBlock)
    }
}

impl Rendered {
    /// Every pair of marks, by opening position. `raw` is the string that was read.
    pub fn marks(&self, raw: &str) -> impl Iterator<Item = Mark> {
        let mut block_end = 0;
        self.pieces.iter().filter_map(move |open| {
            let close = &self.pieces[open.partner()?];
            let kind = match MarkKind::of(open.kind, &raw[open.raw.clone()]) {
                MarkKind::Code if open.raw.start < block_end => MarkKind::CodeBlock,
                kind => kind,
            };
            if kind == MarkKind::CodeBlock {
                block_end = block_end.max(close.raw.start);
            }
            let shown = open.shown.end..close.shown.start;
            Some(Mark { open: open.raw.clone(), close: close.raw.clone(), shown, kind })
        })
    }

    /// The markup that shows more than its text does, such as a button, a map or a custom emoji,
    /// each with its place in the text.
    pub(crate) fn elements<'r>(&self, raw: &'r str) -> impl Iterator<Item = (usize, &'r str)> {
        self.pieces.iter().filter_map(|piece| {
            let element = match (piece.kind, &raw[piece.raw.clone()]) {
                (Kind::Open { close }, "![") => &raw[self.pieces[close].raw.clone()],
                (Kind::Open { .. } | Kind::Link { .. } | Kind::Hidden, tag)
                    if (self.markup.is_rich() || self.markup == Markup::TelegramHtml)
                        && html::has_meaning(tag) =>
                {
                    tag
                }
                _ => return None,
            };
            Some((piece.shown.start, element))
        })
    }
}
