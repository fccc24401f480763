//! Normalises a text, so that all ways of writing the same visible message compare equal.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use crate::checks::preview::without_cursor;
use crate::markup::{self, Ranges, Rendered};
use crate::{SpanKind, Text};

#[derive(Default)]
pub(super) struct Normalized {
    /// What is shown, with no marks and single spaces.
    pub(super) words: String,
    /// Where its links lead.
    pub(super) targets: Vec<String>,
    /// The formatting that changes its meaning, which most texts have none of.
    pub(super) formatting: Vec<String>,
    /// Whether it ends in a streaming cursor, which `words` leaves out.
    pub(super) has_cursor: bool,
}

impl Normalized {
    pub(super) fn of(text: &Text) -> Self {
        let mut shown = Cow::Borrowed(text.rendered().text());
        let mut targets = Vec::from_iter(hidden_targets(text.rendered()));
        let mut formatting = Formatting::of(text);
        // Strip the Markdown that a runtime's plain-text fallback leaves in. Do it twice, for marks
        // inside code, since a text that was sent as markup has been parsed once more.
        for _ in 0..2 {
            let Some(unmarked) = markup::without_marks(&shown) else { break };
            targets.extend(hidden_targets(&unmarked));
            formatting.follow(&unmarked, &shown);
            shown = Cow::Owned(unmarked.text().to_owned());
        }

        let body = without_banners(&shown);
        let formatting = formatting.describe(&shown, shown.len() - body.len());
        let finished = without_cursor(body);
        let words = normalized(finished.unwrap_or(body));
        Self { words, targets, formatting, has_cursor: finished.is_some() }
    }
}

/// The ranges of a text whose formatting changes its meaning.
#[derive(Default)]
struct Formatting(Vec<(Range<usize>, Meaning)>);

enum Meaning {
    /// Exactly as it is written.
    Code(String),
    Strike,
    Element(String),
}

impl Formatting {
    fn of(text: &Text) -> Self {
        let (rendered, mut formatting) = (text.rendered(), Self::default());
        let spans = |kind| {
            let spans = text.spans.iter().filter(move |span| span.kind == kind);
            spans.map(|span| rendered.shown_range(span.range.clone()))
        };
        formatting.add(rendered, text.raw(), spans(SpanKind::Code).collect());
        formatting.0.extend(spans(SpanKind::Strike).map(|range| (range, Meaning::Strike)));
        formatting
    }

    /// Maps the ranges from `raw` to its `rendered` form, and adds that form's formatting.
    fn follow(&mut self, rendered: &Rendered, raw: &str) {
        self.0.iter_mut().for_each(|(range, _)| *range = rendered.shown_range(range.clone()));
        self.add(rendered, raw, Vec::new());
    }

    fn add(&mut self, rendered: &Rendered, raw: &str, mut code: Vec<Range<usize>>) {
        for mark in rendered.marks(raw) {
            if mark.kind.is_code() {
                code.push(mark.shown);
            } else if mark.strikes_through(raw) {
                self.0.push((mark.shown, Meaning::Strike));
            }
        }
        let element = |(at, tag): (usize, &str)| (at..at, Meaning::Element(collapsed(tag)));
        self.0.extend(rendered.elements(raw).map(element));

        // Code within code is taken once, which also keeps this linear.
        for range in Ranges::new(code).0 {
            let written = rendered.text().get(range.clone()).unwrap_or_default();
            let written = written.trim_matches(['\r', '\n']).replace("\r\n", "\n");
            self.0.push((range, Meaning::Code(written)));
        }
    }

    /// Describes each piece of formatting and its position. Positions count from `start` and skip
    /// white space, so that they are the same however the text was written.
    fn describe(self, shown: &str, start: usize) -> Vec<String> {
        let mut edges = Vec::new();
        for (range, meaning) in self.0 {
            match meaning {
                Meaning::Code(code)
                    if shown.get(range.clone()).map(normalized).as_ref() == Some(&code) => {}
                Meaning::Code(code) => edges.push((range.start, format!("`{code}"))),
                Meaning::Strike => {
                    edges.extend([range.start, range.end].map(|at| (at, "~".into())))
                }
                Meaning::Element(tag) => edges.push((range.start, tag)),
            }
        }
        edges.sort();
        let (mut counted, mut place) = (start, 0);
        let placed = |(at, what): (usize, String)| {
            let skipped = shown.get(counted..at).unwrap_or_default();
            place += skipped.chars().filter(|c| !c.is_whitespace() && !is_invisible(*c)).count();
            counted = counted.max(at);
            format!("{place} {what}")
        };
        edges.into_iter().map(placed).collect()
    }
}

fn normalized(text: &str) -> String {
    if text.is_ascii()
        || is_nfc_quick(text.chars()) == IsNormalized::Yes && !text.contains(is_invisible)
    {
        return collapsed(text);
    }
    collapsed(&text.chars().filter(|c| !is_invisible(*c)).nfc().collect::<String>())
}

/// The targets of links, except for those whose label is the target itself.
fn hidden_targets(rendered: &Rendered) -> impl Iterator<Item = String> {
    fn bare(url: &str) -> &str {
        let schemes = ["https://", "http://", "mailto:", "tel:"];
        let rest = schemes.iter().find_map(|scheme| url.strip_prefix(scheme));
        rest.unwrap_or(url).trim_end_matches('/')
    }
    let links = rendered.links().iter();
    let hidden =
        links.filter(|link| bare(&link.target) != bare(&rendered.text()[link.label.clone()]));
    hidden.map(|link| link.target.clone())
}

/// Removes the banners that runtimes put in front of a message that they send again.
fn without_banners(mut text: &str) -> &str {
    for _ in 0..2 {
        let start = text.trim_start();
        let recovered =
            start.strip_prefix('♻').map(|rest| rest.trim_start_matches(['\u{fe0f}', ' ']));
        let rest = match recovered.and_then(|rest| rest.strip_prefix("Recovered reply")) {
            Some(rest) => match rest.split_once('\n') {
                Some((line, body)) if line.trim_end().ends_with(':') && !line.starts_with(':') => {
                    body
                }
                _ => rest.trim_start_matches([':', ' ', '—', '-']),
            },
            None => {
                start.strip_prefix("(Response formatting failed, plain text:)").unwrap_or(start)
            }
        };
        if !rest.trim().is_empty() {
            text = rest;
        }
    }
    text
}

/// Joiners are left in, since they change how emoji and some scripts look.
fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{ad}'
            | '\u{200b}'
            | '\u{200e}'
            | '\u{200f}'
            | '\u{2060}'
            | '\u{fe0e}'
            | '\u{fe0f}'
            | '\u{feff}'
    )
}

fn collapsed(text: &str) -> String {
    // Fast path, free of branches, for ASCII text with single spaces.
    let bytes = text.as_bytes();
    let is_odd = |(a, b): (&u8, &u8)| !(b' '..=b'~').contains(a) | (*a == b' ') & (*b == b' ');
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    if !pairs.fold(false, |odd, pair| odd | is_odd(pair)) {
        return text.trim().to_owned();
    }
    let mut collapsed = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        collapsed.extend([word, " "]);
    }
    collapsed.pop();
    collapsed
}
