use proptest::prelude::*;
use proptest::sample::select;

use super::soup;
use crate::markup::Markup::{self, *};
use crate::markup::{Limit, Role, Text, Unit};

const MODES: [Markup; 3] = [TelegramHtml, TelegramMarkdownV2, TelegramMarkdown];

fn text(markup: Markup, raw: &str) -> Text {
    Text::new("text", Role::Body, raw, markup)
}

#[track_caller]
fn mends(markup: Markup, cases: &[(&str, &str)]) {
    for (raw, mended) in cases {
        assert!(!markup.accepts(raw), "{raw:?} needs no mending");
        assert_eq!(text(markup, raw).mended().raw(), *mended);
    }
}

#[test]
fn html_keeps_its_tags_and_shows_other_brackets() {
    mends(
        TelegramHtml,
        &[
            ("<b>If</b> a < b &amp; c&nbsp;<3", "<b>If</b> a &lt; b &amp; c\u{a0}&lt;3"),
            ("<b>a <i>b</b> c</i>", "<b>a <i>b</i></b><i> c</i>"),
            ("<b>So far <i>so", "<b>So far <i>so</i></b>"),
            ("Done</b>.", "Done."),
            (
                "Vec<U>, <ann@a.example>, a<b and c>d",
                "Vec&lt;U&gt;, &lt;ann@a.example&gt;, a&lt;b and c&gt;d",
            ),
            (
                "Put </b> or <b> in <name>x</name>, a <div>.",
                "Put &lt;/b&gt; or &lt;b&gt; in &lt;name&gt;x&lt;/name&gt;, a &lt;div&gt;.",
            ),
            ("<code><p>a<br></p></code>", "<code>&lt;p&gt;a&lt;br&gt;&lt;/p&gt;</code>"),
            (
                "<a href=https://a.example/?a&b>go</a>",
                "<a href=\"https://a.example/?a&amp;b\">go</a>",
            ),
            (
                "<span style='x'>a</span> <span class=\"tg-spoiler\">b</span>",
                "a <tg-spoiler>b</tg-spoiler>",
            ),
            ("<tg-emoji emoji-id=\"x\">a</tg-emoji>", "a"),
            ("<br>", "&lt;br&gt;"),
        ],
    );
}

#[test]
fn the_webs_layout_becomes_lines() {
    mends(
        TelegramHtml,
        &[
            ("one<br>two<BR/>m<sup>2</sup>", "one\ntwo\nm^2"),
            ("<h2>Plan</h2><p>a</p>\n<p>b</p>", "<b>Plan</b>\na\nb"),
            ("<ul><li>a<li><p>b</p></ul><ol><li>c</li><li>d</li></ol>", "• a\n• b\n1. c\n2. d\n"),
            (
                "<table><tr><th>a</th><th>b</th></tr><tr><td>1</td><td>2</td></tr></table>",
                "<b>a</b> | <b>b</b>\n1 | 2\n",
            ),
            ("<img src=\"https://a.example/m\" alt=\"Map\">", "Map https://a.example/m"),
        ],
    );
}

#[test]
fn markdown_v2_keeps_what_was_meant() {
    mends(
        TelegramMarkdownV2,
        &[
            ("It cost 4.50 (with tax)!", r"It cost 4\.50 \(with tax\)\!"),
            (r"*Done\.* _a_ __b c__ ~d~ ||e||.", r"*Done\.* _a_ __b c__ ~d~ ||e||\."),
            ("# Plan **A**\n**b**, *c*, ~~d~~.", "*Plan A*\n*b*, _c_, ~d~\\."),
            ("* a_b and c_d, 2*3*4, __init__", r"\* a\_b and c\_d, 2\*3\*4, \_\_init\_\_"),
            (r"C:\Users `a\d.` x[i](y)!", r"C:\\Users `a\\d.` x\[i\]\(y\)\!"),
            ("[v1.2](https://a.example/(b)).", r"[v1\.2](https://a.example/(b\))\."),
            (
                "![👍](tg://emoji?id=5) ![Map](https://a.example)",
                "![👍](tg://emoji?id=5) [Map](https://a.example)",
            ),
            ("> *a.\nb*\n>= 5", ">*a\\.*\n*b*\n\\>\\= 5"),
            ("**>a.\n>b||\nc", ">a\\.\n>b||\nc"),
            ("___a b___.", "__\r_a b_\r__\\."),
            ("See:\n```rust\nlet a = `b`;", "See:\n```rust\nlet a = \\`b\\`;\n```"),
        ],
    );
}

#[test]
fn legacy_markdown_keeps_what_was_meant() {
    mends(
        TelegramMarkdown,
        &[
            ("To buy:\n* lentils", "To buy:\n\\* lentils"),
            ("**Saved** as tax_return.pdf", r"*Saved* as tax\_return.pdf"),
            ("*a_b 2*3* ~~old~~ c_d", r"*a_b 2*\**3* ~~old~~ c\_d"),
            ("**Run `a_b` now** [", r"*Run *`a_b`* now* \["),
            ("[a_b](https://a.example/c_d) e_f", r"[a_b](https://a.example/c_d) e\_f"),
            ("[a [1]](https://a.example) _", r"a \[1] (https://a.example) \_"),
        ],
    );
}

#[test]
fn a_plain_text_shows_its_links_while_they_fit() {
    let linked = text(TelegramMarkdownV2, r"*See* [the log](https://a.example)\.");
    assert_eq!(linked.plain().unwrap().raw(), r"See the log \(https://a\.example\)\.");
    assert_eq!(linked.limited(20, Unit::ShownChars).plain().unwrap().raw(), r"See the log\.");
    assert!(text(TelegramHtml, "a &lt; b").plain().is_none());
    assert!(text(Slack, "*a*").plain().is_none());
}

/// Signs of every language in any order, between numbered words.
pub(super) fn model_text() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const SIGNS: &[&str] = &[
        " ", " ", " ", "\n", "\n\n", "\r\n", "*", "**", " **", "** ", "***", "_", " _", "_ ", "__",
        "~", "~~", "||", "|", "`", "```", "\n```\n", "```sh\n", "[", "![", "]", "](https://a.example/b_c)",
        "(", ")", ".", "\\", "\n# ", "\n## ", "\n> ", ">", " < ", "&", "&lt;", "<b>", "</b>", "<i>",
        "</i>", "<br>", "<p>", "</p>", "<li>", "<code>", "</code>", "<pre>", "</pre>", "</a>",
        "<a href=\"https://a.example\">", "<blockquote>", "</blockquote>", "é😀",
    ];
    prop::collection::vec(prop::option::weighted(0.65, select(SIGNS)), 1..40).prop_map(|parts| {
        let part =
            |(at, sign): (usize, Option<&str>)| sign.map_or(format!("W{at:02}"), String::from);
        parts.into_iter().enumerate().map(part).collect()
    })
}

pub(super) fn words(raw: &str) -> impl Iterator<Item = &str> {
    let words = raw.match_indices('W').filter_map(|(at, _)| raw.get(at..at + "W00".len()));
    words.filter(|word| word[1..].bytes().all(|byte| byte.is_ascii_digit()))
}

/// What a reader can see, a code block's label included.
fn seen(text: &Text) -> String {
    let values = text.rendered().values().map(|value| &*value.target);
    Vec::from_iter(values.chain([text.rendered().text()])).join("\n")
}

proptest! {
    #[test]
    fn a_mended_text_is_accepted_and_loses_no_word(raw in model_text()) {
        for markup in MODES {
            let mended = text(markup, &raw).mended();
            prop_assert!(markup.accepts(mended.raw()), "{:?}", mended.raw());
            let seen = seen(&mended);
            prop_assert!(words(&raw).all(|word| seen.contains(word)), "{:?}", mended.raw());
        }
    }

    #[test]
    fn any_string_can_be_mended_or_made_plain(raw in soup()) {
        for markup in MODES {
            let text = text(markup, &raw);
            prop_assert!(markup.accepts(text.mended().raw()));
            prop_assert!(markup.accepts(text.plain().unwrap_or(text).raw()));
        }
    }

    #[test]
    fn every_part_of_a_mended_text_is_accepted(raw in model_text(), max in 20..60usize) {
        let limit = Limit { max, unit: Unit::ShownChars };
        for markup in MODES {
            let parts = text(markup, &raw).mended().split(limit, limit, 100);
            for part in parts.unwrap_or_default() {
                prop_assert!(markup.accepts(part.raw()), "{:?}", part.raw());
            }
        }
    }
}
