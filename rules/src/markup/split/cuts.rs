//! The places where a text may be cut, and how good each is.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use crate::markup::rendered::Kind;
use crate::markup::text::{Limit, SpanKind, Text};
use crate::markup::{MarkKind, Markup, Ranges};

/// In bytes of the shown text. Only white space lies between `end` and `next`.
pub(super) struct Cut {
    pub(super) end: usize,
    pub(super) next: usize,
    pub(super) level: Level,
    /// It is inside a word or a code block that would fit whole in a part.
    pub(super) divides: bool,
    /// Text beside it could be taken for markup once it starts or ends a part.
    pub(super) makes_markup: bool,
}

/// What a cut falls between, weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Grapheme,
    Word,
    Sentence,
    Line,
    Paragraph,
    /// Nothing follows.
    End,
}

/// Where the first part starts, and every cut after that. `None` if the text is blank.
pub(super) fn find(text: &Text, limit: Limit) -> Option<(usize, Vec<Cut>)> {
    let shown = text.rendered().text();
    let (whole, code, blocks) = (indivisible(text), code(text), blocks_that_fit(text, limit));
    // Indentation means something in code.
    let resume = |end: usize, next: usize| match shown[end..next].rfind('\n') {
        Some(newline) if code.covers(next) => end + newline + 1,
        None if end == 0 && code.covers(next) => 0,
        _ => next,
    };

    let mut visible = shown.grapheme_indices(true).filter(|(_, it)| !it.trim().is_empty());
    let (start, first) = visible.next()?;
    let (mut cuts, mut end) = (Vec::new(), start + first.len());
    for (next, grapheme) in visible {
        if !whole.surrounds(end) {
            let level = level(&shown[..end], &shown[end..next], grapheme);
            let next = resume(end, next);
            let makes_markup = !code.covers(next) && makes_markup(text.markup(), shown, end..next);
            cuts.push(Cut { end, next, level, divides: blocks.surrounds(end), makes_markup });
        }
        end = next + grapheme.len();
    }
    cuts.push(Cut { end, next: end, level: Level::End, divides: false, makes_markup: false });

    let mut word_start = start;
    for word in cuts.split_inclusive_mut(|cut| cut.level > Level::Grapheme) {
        let (after, inside) = word.split_last_mut()?;
        if shown[word_start..after.end].chars().count() <= limit.max {
            inside.iter_mut().for_each(|cut| cut.divides = true);
        }
        word_start = after.next;
    }
    Some((resume(0, start), cuts))
}

fn level(before: &str, space: &str, after: &str) -> Level {
    let last = before.chars().rev().take(4).find(|&c| !CLOSERS.contains(c));
    let follows = |signs: &str| last.is_some_and(|c| signs.contains(c));
    let is_spaced = space.contains(|c| !NO_BREAK_SPACES.contains(c));
    let trails = || [CLOSERS, WIDE_STOPS, WIDE_COMMAS].iter().any(|signs| signs.contains(after));
    match space.matches('\n').count() {
        2.. => Level::Paragraph,
        1 => Level::Line,
        _ if is_spaced && follows(STOPS) || follows(WIDE_STOPS) && !trails() => Level::Sentence,
        _ if is_spaced || follows(WIDE_COMMAS) && !trails() => Level::Word,
        _ => Level::Grapheme,
    }
}

fn makes_markup(markup: Markup, shown: &str, cut: Range<usize>) -> bool {
    const MARKS: [char; 6] = ['*', '_', '~', '|', '`', '\\'];
    let Some(dialect) = markup.dialect() else { return false };
    let (before, after) = (&shown[..cut.start], &shown[cut.end..]);
    let starts_with = |signs: &[&str]| signs.iter().any(|sign| after.starts_with(sign));
    (markup.lacks_escapes() && starts_with(dialect.line_prefixes))
        || (starts_with(&["- ", "* "]) && !shown[cut.clone()].contains('\n'))
        || (cut.is_empty() && (before.ends_with(MARKS) || after.starts_with(MARKS)))
}

/// Links, addresses, mentions, and spans that must stay whole.
fn indivisible(text: &Text) -> Ranges {
    let rendered = text.rendered();
    let links = rendered.marks(text.raw()).filter(|mark| mark.kind == MarkKind::Link);
    let atoms = rendered.pieces.iter().filter(|piece| piece.kind == Kind::Atom);
    let spans = text.spans.iter().filter(|span| span.kind == SpanKind::Whole);
    let ranges = links
        .map(|link| link.shown)
        .chain(atoms.map(|atom| atom.shown.clone()))
        .chain(spans.map(|span| rendered.shown_range(span.range.clone())))
        .chain(ADDRESS.find_iter(rendered.text()).map(|address| address.range()));
    Ranges::new(ranges).trimmed(rendered.text())
}

fn code(text: &Text) -> Ranges {
    let marks = text.rendered().marks(text.raw()).filter(|mark| mark.kind.is_code());
    Ranges::new(marks.map(|mark| mark.shown).chain(code_spans(text).map(|(_, shown)| shown)))
}

fn blocks_that_fit(text: &Text, limit: Limit) -> Ranges {
    let marks = text.rendered().marks(text.raw()).filter(|mark| mark.kind == MarkKind::CodeBlock);
    let marks = marks.map(|mark| (mark.open.start..mark.close.end, mark.shown));
    let mut blocks: Vec<_> = marks.chain(code_spans(text)).collect();
    // Only the outermost are measured, so no byte is measured twice.
    blocks.sort_by_key(|(raw, _)| raw.start);
    blocks.dedup_by(|(next, _), (kept, _)| next.start < kept.end);
    let fitting = blocks.into_iter().filter(|(raw, _)| {
        let mut alone = Text::new(text.field, text.role, &text.raw()[raw.clone()], text.markup());
        alone.pool = text.pool;
        alone.fits(limit)
    });
    Ranges::new(fitting.map(|(_, shown)| shown)).trimmed(text.rendered().text())
}

/// The raw range and the shown range of each span of code.
fn code_spans(text: &Text) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let spans = text.spans.iter().filter(|span| span.kind == SpanKind::Code);
    spans.map(|span| (span.range.clone(), text.rendered().shown_range(span.range.clone())))
}

/// What a client turns into a link or a mention by itself.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        (?: [a-zA-Z]{1,16}:// | www\. | [a-zA-Z0-9.-]{1,64}\.[a-z]{2,12}/ )
        [^\s"<>\u3000-\u303F\uFF00-\uFF65]+
      | [a-zA-Z0-9._+-]{0,64} @ \w+ (?: [.-]\w+ )*"#;
    Regex::new(pattern).expect("the pattern is valid")
});

const STOPS: &str = ".!?…؟।";
/// These need no space after them.
const WIDE_STOPS: &str = "。！？｡";
const WIDE_COMMAS: &str = "，、；：";
const CLOSERS: &str = "\"')]»”’」』）】》";
const NO_BREAK_SPACES: &str = "\u{a0}\u{2007}\u{202f}";
