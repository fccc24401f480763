//! The formatting that a writer meant, where a model wrote Markdown for a channel that has marks
//! of its own. Signs that may be code, a glob or arithmetic are not formatting.

use std::borrow::Cow;
use std::ops::Range;

use super::builder::Builder;
use super::dialect::Dialect;
use super::rendered::Kind;
use super::{Mark, MarkKind, Markup, lenient};

/// One piece of formatting. Its ranges are in the raw string.
pub(super) struct Formatting<'a> {
    pub(super) open: Range<usize>,
    /// Empty for most headings, and for a code block that the text ends in.
    pub(super) close: Range<usize>,
    pub(super) style: Style<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style<'a> {
    /// A pair of these signs.
    Signs(&'a str),
    Heading,
    Code,
    CodeBlock {
        language: &'a str,
    },
    /// `open` includes an image's `!`.
    Link {
        target: &'a str,
    },
}

impl Formatting<'_> {
    pub(super) fn content(&self) -> Range<usize> {
        self.open.end..self.close.start
    }
}

/// All the formatting in `raw`, by opening position.
pub(super) fn find<'a>(raw: &'a str, dialect: &Dialect) -> Vec<Formatting<'a>> {
    let closed = with_fence_closed(raw);
    let mut out = Builder::new(&closed, false);
    lenient::read(&closed, dialect, &mut out);
    let rendered = out.finish(Markup::Markdown);

    let signs = rendered.pieces.iter().filter(|piece| piece.kind == Kind::LineSign);
    let mut found = Vec::from_iter(signs.filter_map(|sign| heading(raw, sign.raw.clone())));
    let mut around: Vec<usize> = Vec::new();
    for mark in rendered.marks(&closed) {
        while around.pop_if(|end| *end <= mark.open.start).is_some() {}
        around.push(mark.close.end);
        if around.len() <= MAX_DEPTH {
            found.extend(meant(raw, mark));
        }
    }
    found.sort_by_key(|formatting| formatting.open.start);
    found
}

/// A single star is italic in Markdown and bold in chats. Double ones tell which was meant.
pub(super) fn has_double_stars(found: &[Formatting<'_>]) -> bool {
    found.iter().any(|formatting| formatting.style == Style::Signs("**"))
}

/// A text that was cut off, or is still being written, can end inside a code block.
fn with_fence_closed(raw: &str) -> Cow<'_, str> {
    match raw.match_indices("```").enumerate().last() {
        Some((before, (at, _))) if before % 2 == 0 && starts_line(raw, at) => {
            format!("{raw}\n```").into()
        }
        _ => raw.into(),
    }
}

fn starts_line(raw: &str, at: usize) -> bool {
    at == 0 || raw[..at].ends_with('\n')
}

fn heading(raw: &str, sign: Range<usize>) -> Option<Formatting<'_>> {
    let line = starts_line(raw, sign.start).then(|| raw[sign.end..].lines().next())??.trim_end();
    let unclosed = line.trim_end_matches('#');
    let title = if unclosed.ends_with(' ') { unclosed.trim() } else { line.trim_start() };
    let is_comment = sign.len() == "# ".len() && is_comment(raw, sign.start, title);
    if is_comment || title.is_empty() || title.contains("```") {
        return None;
    }
    let (start, end) = (sign.end + line.len() - line.trim_start().len(), sign.end + line.len());
    Some(Formatting {
        open: sign.start..start,
        close: start + title.len()..end,
        style: Style::Heading,
    })
}

/// One `#` also starts a comment in code that has no fence, and `# of items`. A heading reads like
/// a title, and stands above prose.
fn is_comment(raw: &str, start: usize, title: &str) -> bool {
    let above = raw[..start].lines().next_back().unwrap_or_default();
    let below = raw[start..].lines().nth(1).unwrap_or_default();
    let is_title = title.contains(char::is_alphanumeric)
        && title.chars().count() <= MAX_TITLE_CHARS
        && !title.starts_with(char::is_lowercase)
        && !title.ends_with(['.', ',', ';', '-', '=', '─']);
    let is_code = |line: &str| line.starts_with('#') && !line.starts_with("##");
    !is_title
        || is_code(above)
        || is_code(below)
        || below.starts_with(|c: char| c.is_ascii_lowercase() || " \t$@_./".contains(c))
        || below.split(' ').take(2).any(|word| word.contains('='))
}

fn meant(raw: &str, Mark { mut open, close, kind, .. }: Mark) -> Option<Formatting<'_>> {
    let close = close.start.min(raw.len())..close.end.min(raw.len());
    let (mark, content) = (raw.get(open.clone())?, &raw[open.end..close.start]);
    let (before, after) = (&raw[..open.start], &raw[close.end..]);
    let style = match kind {
        MarkKind::Code => Style::Code,
        MarkKind::CodeBlock => Style::CodeBlock { language: mark.trim_start_matches('`').trim() },
        MarkKind::Style if is_emphasis(before, mark, content, after) => Style::Signs(mark),
        // A link cannot hold another, or reach across lines.
        MarkKind::Link if mark == "[" && !content.contains("](") && !content.contains('\n') => {
            let target = raw[close.clone()].strip_prefix("](")?.strip_suffix(')')?;
            let bare = target.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
            let target = Some(bare.unwrap_or(target)).filter(|it| lenient::is_address(it))?;
            let is_image = before.strip_suffix('!').is_some_and(|before| {
                !before.ends_with(|c: char| c.is_alphanumeric() || c == '\\')
                    || target.starts_with("tg://emoji")
            });
            open.start -= usize::from(is_image);
            Style::Link { target }
        }
        _ => return None,
    };
    Some(Formatting { open, close, style })
}

fn is_emphasis(before: &str, signs: &str, content: &str, after: &str) -> bool {
    // `2**3 + 4**2`, `(a+b)**2 + c**2`
    let is_operator = before.ends_with(|c: char| c.is_ascii_alphanumeric())
        || (before.ends_with([')', ']']) && after.starts_with(char::is_alphanumeric));
    // `**/*.py or src/**`, `*.rs,*.md`
    let is_glob = (before.ends_with('/') || content.starts_with(['/', '.']))
        && (content.ends_with(['/', ',', '.']) || after.starts_with('/'));
    // `***-**-1234`, `张**、李**`
    let is_mask = content.chars().all(|c| c.is_ascii_punctuation() || c == ' ')
        || content.starts_with(['，', '、', '。', '）']);
    // `'**' or '**'`
    let is_quoted =
        ['\'', '"'].into_iter().any(|it| before.ends_with(it) && content.starts_with(it));
    let is_name = signs == "__" && is_name(before, content, after);
    !(is_operator || is_glob || is_mask || is_quoted || is_name)
}

/// As in `__init__`, `__takeCount__`, `__FILE__` and `shop.__total__`.
fn is_name(before: &str, word: &str, after: &str) -> bool {
    let is_lowercase = |c: char| c.is_ascii_lowercase();
    let is_identifier = word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_spelt_as_one = match word.chars().all(is_lowercase) {
        true => DUNDER_NAMES.split_whitespace().any(|name| name == word),
        false => word.len() > 1 && (word.starts_with(is_lowercase) || !word.contains(is_lowercase)),
    };
    let is_used_as_one = before.ends_with(['/', '"', '\''])
        || after.starts_with(['/', '['])
        || after.trim_start_matches(' ').starts_with('=')
        || after.strip_prefix('.').is_some_and(|member| member.starts_with(is_lowercase));
    before.ends_with('.')
        || after.starts_with('(')
        || is_identifier && (is_spelt_as_one || is_used_as_one)
}

pub(super) const DUNDER_NAMES: &str = include_str!("../../data/dunder-names.txt");

/// A longer line is a sentence.
const MAX_TITLE_CHARS: usize = 80;

/// Each pair of marks looks at all that it holds, so this keeps the search linear.
const MAX_DEPTH: usize = 8;
