//! Each case was also put to TDLib's `parseTextEntities`.

use crate::markup::Markup::{self, *};

#[track_caller]
fn judges(markup: Markup, accepted: &[&str], refused: &[&str]) {
    accepted.iter().for_each(|raw| assert!(markup.accepts(raw), "{raw:?} is refused"));
    refused.iter().for_each(|raw| assert!(!markup.accepts(raw), "{raw:?} is accepted"));
}

#[test]
fn html() {
    let accepted = [
        "a > b & c &nope; &am",
        "<B>a<i\n>b</></b >",
        "<a href=a.example x y = '>'z=\"\">a</a>",
        "<span class=TG-SPOILER>a</span>",
        "<blockquote expandable>a</blockquote>",
        "<tg-emoji emoji-id=\"5\">a</tg-emoji><tg-emoji></tg-emoji>",
        "<tg-time unix=\"1\" format=\"wDT\">a</tg-time>",
    ];
    let refused = [
        "a < b",
        "a<",
        "<b>a",
        "a</b>",
        "<b><i>a</b></i>",
        "a<br>b",
        "<b/>",
        "<b>a</b c>",
        "<a href=https://a.example>a</a>",
        "<a href=\"u>a</a>",
        "<span>a</span>",
        "<span CLASS=\"tg-spoiler\">a</span>",
        "<tg-emoji emoji-id=\"x\">a</tg-emoji>",
        "<tg-time unix=\"1\" format=\"Y\">a</tg-time>",
        "&#xD800;",
    ];
    judges(TelegramHtml, &accepted, &refused);
}

#[test]
fn markdown_v2() {
    let accepted = [
        r"a\. \é \",
        "**a** 2*3*4 ___b_\r__ [c]",
        "`a.b` ```c++\nx.y``` [a](u\\).)",
        ">a\n>*b\n>c*\nd",
        "**>a\n>b||\r\nc\n>d||",
        "*>a\n*",
        "![a](tg://emoji?id=5) ![b](tg://time?unix=1&format=r)",
    ];
    let refused = [
        "a.",
        "a>b",
        "a|b",
        "a]",
        "*a",
        "___a___",
        "*a _b* c_",
        "```\na`b```",
        "[a](u",
        "a||",
        "*a\n>b*",
        ">*a\nb*",
        ">a||\n>b",
        "![a](https://a.example)",
        "![a]",
    ];
    judges(TelegramMarkdownV2, &accepted, &refused);
}

#[test]
fn legacy_markdown() {
    let accepted = [r"a\_b. (c)!", "*a_b* [1] [a](u", "**a**", "```a`b```", r"*a\*"];
    judges(TelegramMarkdown, &accepted, &["a_b", "* a", "```a`", "[a", "[](a_b)", r"*a\*b*"]);
}
