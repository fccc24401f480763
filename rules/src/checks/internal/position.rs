//! Where in a text something stands.

use std::ops::Range;

use crate::markup::MarkKind;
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

/// Where the shown text is code, to the channel or by backticks that it shows as they are.
pub(super) struct Code(Vec<Range<usize>>);

impl Code {
    pub(super) fn of(text: &Text) -> Self {
        let shown = text.rendered().text();
        let is_code = |kind| matches!(kind, MarkKind::Code | MarkKind::CodeBlock);
        let literal = Markup::Markdown.read(shown);
        let mut ranges: Vec<_> = text
            .rendered()
            .marks(text.raw())
            .filter(|mark| is_code(mark.kind))
            .map(|mark| mark.shown)
            .collect();
        ranges.extend(
            literal
                .marks(shown)
                .filter(|mark| is_code(mark.kind))
                .map(|mark| mark.open.start..mark.close.end),
        );
        ranges.extend(
            text.spans
                .iter()
                .filter(|span| span.kind == SpanKind::Code)
                .map(|span| span.range.clone()),
        );
        let tildes: Vec<usize> = shown.match_indices("~~~").map(|(at, _)| at).collect();
        ranges.extend(tildes.chunks_exact(2).map(|fence| fence[0]..fence[1]));
        ranges.sort_by_key(|range| range.start);
        // Each end is made the furthest so far, so that one look-up sees through nesting.
        (1..ranges.len())
            .for_each(|index| ranges[index].end = ranges[index].end.max(ranges[index - 1].end));
        Self(ranges)
    }

    pub(super) fn holds(&self, at: usize) -> bool {
        self.0[..self.0.partition_point(|range| range.start <= at)]
            .last()
            .is_some_and(|range| at < range.end)
    }
}
