use proptest::prelude::*;
use proptest::sample::{Index, select};
use unicode_segmentation::UnicodeSegmentation;

use super::{ALL, soup, valid};
use crate::markup::Markup::{self, *};
use crate::markup::rendered::Kind;
use crate::markup::text::{Limit, Role, Span, SpanKind, Text, Unit};
use crate::markup::{MarkKind, Unsplittable};

fn split(
    markup: Markup,
    raw: &str,
    max: usize,
    max_parts: usize,
) -> Result<Vec<String>, Unsplittable> {
    let limit = Limit { max, unit: Unit::Chars };
    let parts = Text::new("text", Role::Body, raw, markup).split(limit, limit, max_parts)?;
    Ok(parts.iter().map(|part| part.raw().to_owned()).collect())
}

#[track_caller]
fn splits(markup: Markup, raw: &str, max: usize, parts: &[&str]) {
    assert_eq!(split(markup, raw, max, 9).unwrap(), parts);
}

#[test]
fn cuts_at_the_strongest_break_that_leaves_a_part_half_full() {
    splits(Plain, "one two\n\na\nb c d e", 14, &["one two", "a\nb c d e"]);
    splits(Plain, "one two\nA. b c d e", 14, &["one two", "A. b c d e"]);
    splits(Plain, "One two. A b c d e", 14, &["One two.", "A b c d e"]);
    splits(Plain, "a\n\none two three", 14, &["a\n\none two", "three"]);
    splits(Plain, "「你好世界。」今天天气很好", 9, &["「你好世界。」", "今天天气很好"]);
    splits(Plain, "a lengthy", 8, &["a", "lengthy"]);
    splits(Plain, "🇫🇷🇩🇪🇮🇹", 5, &["🇫🇷🇩🇪", "🇮🇹"]);
}

#[test]
fn an_unclosed_fence_is_carried_only_where_it_shows_as_code() {
    let raw = "```py\none = 1\ntwo = 2\nsix = 6";
    splits(Markdown, raw, 26, &["```py\none = 1\ntwo = 2\n```", "```py\nsix = 6\n```"]);
    splits(Discord, raw, 26, &["```py\none = 1\ntwo = 2", "six = 6"]);
    splits(Markdown, "type ``` and then code", 14, &["type ``` and", "then code"]);
}

#[test]
fn marks_are_closed_and_reopened() {
    splits(Discord, "**one two**", 9, &["**one**", "**two**"]);
    splits(Discord, "```c\none\n  two\n```", 15, &["```c\none\n```", "```c\n  two\n```"]);
    splits(Discord, ">>> one\ntwo", 9, &[">>> one", ">>> two"]);
    splits(Slack, "> one two", 7, &["> one", "> two"]);
    splits(
        TelegramHtml,
        "<span a>one two</span>",
        20,
        &["<span a>one</span>", "<span a>two</span>"],
    );
    splits(TelegramMarkdownV2, "**>one\n>two||", 9, &["**>one||", ">two||"]);
    splits(TelegramMarkdownV2, "*a\n>one two\nb*", 10, &["*a\n>one\n*", "*>two\nb*"]);
    splits(TelegramMarkdownV2, ">||_one\r_ two||", 10, &[">||_one_||", ">||\rtwo||"]);
    splits(Html, "one <img src=u> two", 15, &["one", "<img src=u>two"]);
}

#[test]
fn a_code_block_moves_whole_to_the_next_part() {
    splits(Discord, "see\n```\none\ntwo\n```", 16, &["see", "```\none\ntwo\n```"]);
}

#[test]
fn text_does_not_become_markup_by_starting_a_part() {
    splits(WhatsApp, "one two > a", 8, &["one", "two > a"]);
    splits(Discord, "seven # a", 5, &["seven", r"\# a"]);
}

#[test]
fn parts_get_fuller_before_there_are_too_many() {
    let raw = "aa bb\n\ncc dd ee ff";
    assert_eq!(split(Plain, raw, 9, 3).unwrap(), ["aa bb", "cc dd ee", "ff"]);
    assert_eq!(split(Plain, raw, 9, 2).unwrap(), ["aa bb\n\ncc", "dd ee ff"]);
    assert_eq!(split(Plain, raw, 9, 1), Err(Unsplittable::TooManyParts));
}

#[test]
fn what_is_indivisible_must_fit() {
    for raw in ["a https://a.example/b", "[one two](u)", "<@1234567890>", "@a_long_handle"] {
        assert_eq!(split(Discord, raw, 10, 9), Err(Unsplittable::NoPlaceToCut), "{raw}");
    }
}

#[test]
fn every_part_is_within_the_pool_and_telegrams_raw_size() {
    let limit = Limit { max: 4096, unit: Unit::ShownChars };
    let mut pooled = Text::new("text", Role::Body, "one two", Plain);
    pooled.pool = Some(("all", Limit { max: 5, unit: Unit::Chars }));
    let heavy =
        Text::new("text", Role::Body, "<tg-spoiler>a</tg-spoiler> ".repeat(1500), TelegramHtml);
    for text in [pooled, heavy] {
        assert_eq!(text.split(limit, limit, 9).unwrap().len(), 2);
    }
}

/// Each character that is not white space, with the marks, targets, signs and spans that are on it.
fn looks(text: &Text) -> Vec<(char, Vec<String>)> {
    let (raw, rendered) = (text.raw(), text.rendered());
    let shown = rendered.text();
    let mut layers: Vec<_> =
        rendered.marks(raw).map(|mark| (mark.shown, raw[mark.open].to_owned())).collect();
    layers.extend(rendered.links().iter().map(|link| (link.label.clone(), link.target.clone())));
    layers.extend(
        text.spans
            .iter()
            .map(|span| (rendered.shown_range(span.range.clone()), span.index.to_string())),
    );
    for sign in rendered.pieces.iter().filter(|piece| piece.kind == Kind::LineSign) {
        let start = sign.shown.start;
        let end = shown[start..].find('\n').map_or(shown.len(), |len| start + len);
        layers.push((start..end, raw[sign.raw.clone()].to_owned()));
    }
    let on = |at| {
        layers
            .iter()
            .filter(|(range, _)| range.contains(&at))
            .map(|(_, name)| name.clone())
            .collect()
    };
    shown.char_indices().filter(|(_, c)| !c.is_whitespace()).map(|(at, c)| (c, on(at))).collect()
}

/// The things of which a cut would make two.
fn indivisibles(text: &Text) -> [usize; 4] {
    let (rendered, shown) = (text.rendered(), text.rendered().text());
    let is_visible =
        |span: &&Span| !shown[rendered.shown_range(span.range.clone())].trim().is_empty();
    [
        shown.graphemes(true).filter(|grapheme| !grapheme.trim().is_empty()).count(),
        shown.matches("https://a.example/b").chain(shown.matches("@name")).count(),
        rendered.marks(text.raw()).filter(|mark| mark.kind == MarkKind::Link).count(),
        text.spans.iter().filter(|span| span.kind == SpanKind::Whole).filter(is_visible).count(),
    ]
}

fn limit(max: std::ops::Range<usize>) -> impl Strategy<Value = Limit> {
    const UNITS: &[Unit] =
        &[Unit::ShownChars, Unit::Chars, Unit::TrimmedChars, Unit::Utf16, Unit::Bytes];
    (max, select(UNITS)).prop_map(|(max, unit)| Limit { max, unit })
}

fn spanned(markup: Markup, raw: &str, spans: &[(Index, usize)]) -> Text {
    let mut text = Text::new("text", Role::Body, raw, markup);
    let bounds: Vec<_> = (0..=raw.len()).filter(|&at| raw.is_char_boundary(at)).collect();
    let kinds = [(SpanKind::Whole, 8), (SpanKind::Style, 200), (SpanKind::Code, 60)];
    for (index, ((start, len), (kind, max_len))) in spans.iter().zip(kinds).enumerate() {
        let start = start.index(bounds.len());
        let end = (start + len % max_len).min(bounds.len() - 1);
        text.spans.push(Span { index, range: bounds[start]..bounds[end], kind });
    }
    text
}

fn spans() -> impl Strategy<Value = Vec<(Index, usize)>> {
    prop::collection::vec(any::<(Index, usize)>(), 0..4)
}

proptest! {
    #[test]
    fn parts_fit_are_valid_and_read_as_the_whole(
        (markup, raw) in valid::document(),
        spans in spans(),
        first in limit(20..160),
        rest in limit(20..160),
    ) {
        prop_assert!(markup.accepts(&raw));
        let text = spanned(markup, &raw, &spans);
        let Ok(parts) = text.split(first, rest, usize::MAX) else {
            prop_assert!(first.max.min(rest.max) < 130, "there was room");
            return Ok(());
        };
        let raws: Vec<_> = parts.iter().map(Text::raw).collect();
        for (index, part) in parts.iter().enumerate() {
            let limit = if index == 0 { first } else { rest };
            prop_assert!(part.measure(limit.unit) <= limit.max, "{raws:?}");
            prop_assert!(markup.accepts(part.raw()), "{raws:?}");
            prop_assert!(!part.rendered().text().trim().is_empty(), "{raws:?}");
        }
        prop_assert!(parts.iter().flat_map(looks).eq(looks(&text)), "{raws:?}");
        let total = |kind: usize| parts.iter().map(|part| indivisibles(part)[kind]).sum::<usize>();
        prop_assert_eq!([0, 1, 2, 3].map(total), indivisibles(&text), "{:?}", raws);
    }

    #[test]
    fn any_string_fits_or_is_refused(raw in soup(), spans in spans(), limit in limit(0..40)) {
        for markup in ALL {
            let parts = spanned(markup, &raw, &spans).split(limit, limit, 20).unwrap_or_default();
            prop_assert!(parts.len() <= 20);
            prop_assert!(parts.iter().all(|part| part.measure(limit.unit) <= limit.max));
        }
    }
}
