//! Whether a position is at the start of a sentence, or inside code.

use crate::markup::Ranges;
use crate::{Markup, SpanKind, Text};

/// Whether what follows `before` starts a line or a sentence.
pub(super) fn is_sentence_start(before: &str) -> bool {
    let end = before.trim_end_matches([' ', '\t']).trim_end_matches(['"', '”']);
    let in_list = end.strip_suffix('.').is_some_and(|number| {
        let rest = number.trim_end_matches(|c: char| c.is_ascii_digit());
        rest.len() < number.len() && (rest.is_empty() || rest.ends_with('\n'))
    });
    let opens_quote = before.ends_with('"');
    let abbreviated = ["e.g.", "i.e."].iter().any(|short| end.ends_with(short));
    let ends_sentence = |c: char| {
        "\n.!?。！？".contains(c)
            || c >= '\u{2600}' && !c.is_alphanumeric() && !('\u{3000}'..='\u{ffef}').contains(&c)
            || c == '\u{fe0f}'
    };
    end.chars().next_back().is_none_or(ends_sentence) && !abbreviated && !in_list && !opens_quote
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
