//! Mends Telegram's two Markdown modes: finds the formatting that was meant, and escapes the rest.

use std::ops::Range;

use super::writer::Writer;
use crate::markup::formatting::{self, Formatting, Style};
use crate::markup::{Markup, dialect};

pub(super) fn mend(raw: &str, markup: Markup) -> String {
    let found = formatting::find(raw, &dialect::FOR_TELEGRAM);
    let (is_v2, is_markdown) =
        (markup == Markup::TelegramMarkdownV2, formatting::has_double_stars(&found));
    let mut steps = Vec::new();
    for formatting in &found {
        let Formatting { open, close, style } = formatting;
        let content = &raw[formatting.content()];
        let mark = match *style {
            Style::Signs("*") if is_markdown => "_",
            Style::Signs("__") if is_v2 && !is_markdown => "__",
            Style::Signs("*" | "**" | "__") | Style::Heading => "*",
            Style::Signs("_") => "_",
            Style::Signs("~" | "~~") if is_v2 => "~",
            Style::Signs("||") if is_v2 => "||",
            // The legacy mode has no such style, so its signs have to tell the reader.
            Style::Signs(_) => continue,
            Style::Code => {
                steps.push((open.start..close.end, Step::Code(content)));
                continue;
            }
            Style::CodeBlock { language } => {
                steps.push((open.start..close.end, Step::CodeBlock(language, content)));
                continue;
            }
            Style::Link { target } => {
                let is_image = raw[open.clone()].starts_with('!');
                steps.push((open.clone(), Step::Link { label: content, target, is_image }));
                steps.push((close.clone(), Step::LinkEnd));
                continue;
            }
        };
        steps.extend([(open.clone(), Step::On(mark)), (close.clone(), Step::Off(mark))]);
    }
    steps.sort_by_key(|(range, _)| (range.start, range.end));

    let mut mender = Mender { raw, is_v2, out: Writer::new(markup) };
    let mut done = 0;
    for (range, step) in steps {
        mender.prose(done..range.start.max(done));
        mender.step(step);
        done = done.max(range.end);
    }
    mender.prose(done..raw.len());
    mender.out.finish()
}

/// What a stretch of marks stands for.
enum Step<'a> {
    On(&'static str),
    Off(&'static str),
    Code(&'a str),
    CodeBlock(&'a str, &'a str),
    Link { label: &'a str, target: &'a str, is_image: bool },
    LinkEnd,
}

struct Mender<'a> {
    raw: &'a str,
    is_v2: bool,
    out: Writer,
}

impl Mender<'_> {
    fn step(&mut self, step: Step<'_>) {
        // In code, any other backslash is more likely the code's own.
        let is_v2 = self.is_v2;
        let code = |code| unescaped(code, |c| is_v2 && matches!(c, '`' | '\\'));
        match step {
            Step::On(mark) => self.out.start(mark),
            Step::Off(mark) => self.out.end(mark),
            Step::Code(content) => self.out.code(&code(content)),
            Step::CodeBlock(language, content) => self.out.code_block(language, &code(content)),
            Step::Link { label, target, is_image } => {
                let target = unescaped(target, |c| c.is_ascii_punctuation());
                self.out.start_link(label, target, is_image);
            }
            Step::LinkEnd => self.out.end_link(),
        }
    }

    /// Writes what stands between marks, line by line.
    fn prose(&mut self, range: Range<usize>) {
        let (mut at, is_v2) = (range.start, self.is_v2);
        let is_escaped =
            |c: char| if is_v2 { c.is_ascii_punctuation() } else { "_*`[".contains(c) };
        for whole in self.raw[range].split_inclusive('\n') {
            let (before, after) = (&self.raw[..at], &self.raw[at + whole.len()..]);
            let mut line = whole.trim_end_matches(['\r', '\n']);
            if let Some(quote) =
                quoted(line).filter(|_| is_v2 && (at == 0 || before.ends_with('\n')))
            {
                self.out.quote();
                line = quote;
            }
            let ends_quote = after.is_empty() || (whole.ends_with('\n') && !after.starts_with('>'));
            let folded = line.strip_suffix("||").filter(|_| ends_quote && self.out.is_quoting());
            self.out.text(&unescaped(folded.unwrap_or(line), is_escaped));
            if folded.is_some() {
                self.out.fold_quote();
            }
            if whole.ends_with('\n') {
                self.out.line_break();
            }
            at += whole.len();
        }
    }
}

/// A quote's line without its sign. `>5`, `>=` and a prompt's `>>>` are no quotes.
fn quoted(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("**").unwrap_or(line).strip_prefix('>')?;
    let is_sign = !rest.starts_with(|c: char| c.is_ascii_digit() || c == '=' || c == '>');
    is_sign.then(|| rest.strip_prefix(' ').unwrap_or(rest))
}

fn unescaped(text: &str, is_escaped: impl Fn(char) -> bool) -> String {
    let (mut chars, mut shown) = (text.chars().peekable(), String::with_capacity(text.len()));
    while let Some(c) = chars.next() {
        shown.push(chars.next_if(|&next| c == '\\' && is_escaped(next)).unwrap_or(c));
    }
    shown
}
