//! One string of a message: what it says, how much of it the channel takes, and how to change it.

use std::ops::Range;
use std::sync::OnceLock;

use crate::markup::{Markup, Rendered};

/// One string of a message.
#[derive(Clone, Debug)]
pub struct Text {
    /// What a refusal calls this field, such as `caption` or `embed title`.
    pub field: &'static str,
    pub role: Role,
    /// The channel's limit on this field.
    pub limit: Option<Limit>,
    /// A limit on the sum of all texts that name the same pool, such as all embeds together.
    pub pool: Option<(&'static str, Limit)>,
    /// The limit on the follow-up messages, if it is split. `None` if it cannot be split.
    pub continues: Option<Limit>,
    /// Formatting that the request keeps outside the string.
    pub spans: Vec<Span>,
    raw: String,
    markup: Markup,
    rendered: OnceLock<Rendered>,
}

impl Text {
    /// Roughly the memory that one byte of text takes once rendered, fingerprinted and repaired.
    pub const MEMORY_PER_BYTE: usize = 16;

    /// A text with no limit. Adjacent runs of rich text are one `Text`, joined.
    pub fn new(field: &'static str, role: Role, raw: impl Into<String>, markup: Markup) -> Self {
        let raw = raw.into();
        Self {
            field,
            role,
            limit: None,
            pool: None,
            continues: None,
            spans: Vec::new(),
            raw,
            markup,
            rendered: OnceLock::new(),
        }
    }

    pub fn limited(self, max: usize, unit: Unit) -> Self {
        Self { limit: Some(Limit { max, unit }), ..self }
    }

    /// The string as it was sent, markup included.
    pub fn raw(&self) -> &str {
        &self.raw
    }

    pub fn markup(&self) -> Markup {
        self.markup
    }

    /// The string as a reader sees it.
    pub fn rendered(&self) -> &Rendered {
        self.rendered.get_or_init(|| self.markup.read(&self.raw))
    }

    /// Makes `splices`, which are in order and do not overlap. A span that ends within one takes in
    /// its new text, and a span that starts within one starts after it.
    pub fn edit(&mut self, splices: &[Splice]) {
        let (mut ends, mut written, mut copied) = (Vec::new(), 0, 0);
        for Splice { range, with } in splices {
            (written, copied) = (written + (range.start - copied) + with.len(), range.end);
            ends.push(written);
        }

        let moved = |at: usize| match splices.partition_point(|splice| splice.range.start < at) {
            0 => at,
            after => ends[after - 1] + at.saturating_sub(splices[after - 1].range.end),
        };
        self.spans
            .iter_mut()
            .for_each(|span| span.range = moved(span.range.start)..moved(span.range.end));
        (self.raw, self.rendered) = (Splice::apply(&self.raw, splices), OnceLock::new());
    }

    pub fn measure(&self, unit: Unit) -> usize {
        match unit {
            Unit::ShownChars if self.markup.is_rich() => self.rich_chars(),
            Unit::ShownChars => self.shown_chars(),
            Unit::Chars => self.raw.chars().count(),
            Unit::TrimmedChars => self.raw.trim().chars().count(),
            Unit::Utf16 => self.raw.encode_utf16().count(),
            Unit::Bytes => self.raw.len(),
        }
    }

    /// Telegram trims a text and drops some characters before it counts. It keeps leading white
    /// space that is formatted.
    fn shown_chars(&self) -> usize {
        const BLANK: [char; 4] = [' ', '\t', '\n', '\r'];
        let is_dropped =
            |c| matches!(c, '\r' | '\u{2028}'..='\u{202e}' | '\u{30a}' | '\u{333}' | '\u{33f}');
        let first_span = self.spans.iter().map(|span| span.range.start).min();
        let indent = self.raw.len() - self.raw.trim_start_matches(BLANK).len();
        let start = self.rendered().shown_range(0..indent.min(first_span.unwrap_or(indent))).end;
        let shown = self.rendered().text()[start..].trim_end_matches(BLANK);
        shown.chars().filter(|&c| !is_dropped(c)).count()
    }

    /// The least that a rich message can show. White space collapses, and the signs of lists,
    /// tables, formulas and media become layout.
    fn rich_chars(&self) -> usize {
        let is_markdown = self.markup == Markup::RichMarkdown;
        let is_sign = |word: &str| {
            let unnumbered = word.trim_start_matches(|c: char| c.is_ascii_digit());
            matches!(unnumbered, "." | ")" | "[x]")
                || word.chars().all(|c| "-+*:[]".contains(c))
                || word.contains("](")
        };
        let count = |line: &str| {
            let words =
                line.split_ascii_whitespace().filter(|word| !(is_markdown && is_sign(word)));
            words.map(|word| word.chars().count() + 1).sum::<usize>().saturating_sub(1)
        };
        let is_break = |c| c == '\n' || (is_markdown && matches!(c, '|' | '$'));
        self.rendered().text().split(is_break).map(count).sum()
    }
}

/// New text for a range of bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    pub with: String,
}

impl Splice {
    pub fn new(range: Range<usize>, with: impl Into<String>) -> Self {
        Self { range, with: with.into() }
    }

    /// `text` with `splices` made. They are in order, and do not overlap.
    pub(crate) fn apply(text: &str, splices: &[Self]) -> String {
        let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
        for splice in splices {
            edited.extend([&text[copied..splice.range.start], &splice.with]);
            copied = splice.range.end;
        }
        edited + &text[copied..]
    }
}

/// A Telegram entity, or one run of joined rich text. An edit can leave it empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// Which of the request's entities or runs it is.
    pub index: usize,
    /// In bytes of the raw string.
    pub range: Range<usize>,
    pub kind: SpanKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanKind {
    Style,
    Strike,
    Code,
    /// A link, a mention or a custom emoji, which a split must not cut.
    Whole,
}

/// What a text is to its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The message's main text.
    Body,
    /// The main text of a message that carries media.
    Caption,
    /// Any other visible string: a button, an embed, a block, a poll option.
    Detail,
    /// Visible outside the prose: a link's target, a file's name.
    Target,
    /// Never shown, but makes one button differ from another: callback data, a custom id.
    Data,
    /// The content of a text file. Its hash is among the media, so it is read for leaks only.
    Attachment,
    /// A string that no table lists. It is read for leaks only.
    Other,
}

impl Role {
    pub(crate) fn is_main(self) -> bool {
        matches!(self, Self::Body | Self::Caption)
    }

    pub(crate) fn is_prose(self) -> bool {
        self.is_main() || self == Self::Detail
    }
}

/// A channel's limit, in the channel's own unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub max: usize,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Code points once markup is parsed away, as Telegram counts them.
    ShownChars,
    /// Code points as sent.
    Chars,
    /// Code points as sent, less outer white space.
    TrimmedChars,
    Utf16,
    Bytes,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_follow_an_edit() {
        let mut text = Text::new("text", Role::Body, "ab 1234 cd", Markup::Plain);
        let ranges = [0..2, 0..5, 5..10, 3..7, 4..6, 8..10];
        let span = |(index, range)| Span { index, range, kind: SpanKind::Style };
        text.spans = ranges.into_iter().enumerate().map(span).collect();
        text.edit(&[Splice::new(3..7, "é")]);

        let spanned: Vec<_> =
            text.spans.iter().map(|span| &text.raw()[span.range.clone()]).collect();
        assert_eq!((text.raw(), spanned), ("ab é cd", vec!["ab", "ab é", " cd", "é", "", "cd"]));
    }
}
