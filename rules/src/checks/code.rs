//! Where a text shows code or a quotation. What stands there is quoted, and not said.

use crate::markup::Ranges;
use crate::{Markup, SpanKind, Text};

/// The code and the block quotes in the shown text.
pub(super) fn quoted_in(text: &Text) -> Ranges {
    let (raw, rendered, mut end) = (text.raw(), text.rendered(), 0);
    let lines = raw.split_inclusive('\n').filter_map(|line| {
        end += line.len();
        let is_quote = line.starts_with('>') || line.starts_with("&gt;");
        is_quote.then(|| rendered.shown_range(end - line.len()..end))
    });
    let blocks = rendered.marks(raw).filter(|it| raw[it.open.clone()].starts_with("<blockquote"));
    Ranges::new(lines.chain(blocks.map(|block| block.shown)).chain(code_in(text).0))
}

/// The code in the shown text: what the channel renders as code, and what is in literal backticks.
pub(super) fn code_in(text: &Text) -> Ranges {
    let shown = text.rendered().text();
    let literal = Markup::Markdown.read(shown);
    let marked = text.rendered().marks(text.raw()).filter(|mark| mark.kind.is_code());
    let in_backticks = literal.marks(shown).filter(|mark| mark.kind.is_code());
    let spans = text.spans.iter().filter(|span| span.kind == SpanKind::Code);
    let tildes: Vec<usize> = shown.match_indices("~~~").map(|(at, _)| at).collect();
    let ranges = marked
        .map(|mark| mark.shown)
        .chain(in_backticks.map(|mark| mark.open.start..mark.close.end))
        .chain(spans.map(|span| span.range.clone()))
        .chain(tildes.chunks_exact(2).map(|fence| fence[0]..fence[1]));
    Ranges::new(ranges)
}
