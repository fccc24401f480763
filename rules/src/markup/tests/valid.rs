//! Generates valid markup of every language.

use proptest::prelude::*;
use proptest::sample::select;

use super::ALL;
use crate::markup::Markup::{self, *};

#[derive(Clone, Debug)]
enum Inline {
    Word(&'static str),
    Code(Vec<&'static str>),
    Link(&'static str),
    Styled(usize, Vec<Self>),
}

#[derive(Clone, Debug)]
enum Block {
    Line(Vec<Inline>),
    Quote { lines: Vec<Vec<Inline>>, expandable: bool },
    Code(Vec<&'static str>),
}

pub(super) fn document() -> impl Strategy<Value = (Markup, String)> {
    let blocks = prop::collection::vec((block(), select(&["\n", "\n\n"][..])), 1..6);
    (select(&ALL[..]), blocks).prop_map(|(markup, blocks)| {
        let written = blocks.iter().map(|(block, gap)| write_block(markup, block) + gap);
        (markup, written.collect::<String>().trim_end().to_owned())
    })
}

fn block() -> impl Strategy<Value = Block> {
    const CODE: &[&str] = &["let x = 1;", "    *y* = z", "if a_b {", "\tgo()", "# note"];
    let line = || prop::collection::vec(inline(), 1..6);
    prop_oneof![
        4 => line().prop_map(Block::Line),
        1 => (prop::collection::vec(line(), 1..4), any::<bool>())
            .prop_map(|(lines, expandable)| Block::Quote { lines, expandable }),
        1 => prop::collection::vec(select(CODE), 1..8).prop_map(Block::Code),
    ]
}

fn inline() -> impl Strategy<Value = Inline> {
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "a", "word", "Done.", "e\u{301}té", "👩‍👩‍👧", "🇫🇷🇩🇪", "你好。世界", "a<b&c", "(x+1)!", "@name",
        "https://a.example/b", "pneumonoultramicroscopicsilicovolcanoconiosis",
    ];
    let leaf = prop_oneof![
        8 => select(WORDS).prop_map(Inline::Word),
        1 => prop::collection::vec(select(&["x", "*p", "a_b"][..]), 1..5).prop_map(Inline::Code),
        1 => select(&["go", "see this"][..]).prop_map(Inline::Link),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        (0..5usize, prop::collection::vec(inner, 1..4))
            .prop_map(|(style, inlines)| Inline::Styled(style, inlines))
    })
}

fn write_block(markup: Markup, block: &Block) -> String {
    let line = |inlines: &Vec<Inline>| write_inlines(markup, inlines, &[]);
    match block {
        Block::Line(inlines) if markup == Html => format!("<p>{}</p>", line(inlines)),
        Block::Line(inlines) => line(inlines),
        Block::Quote { lines, expandable } => {
            let signed = |sign| {
                lines.iter().map(|it| format!("{sign}{}", line(it))).collect::<Vec<_>>().join("\n")
            };
            match markup {
                Plain | TelegramMarkdown => signed(""),
                TelegramHtml | Html => format!("<blockquote>{}</blockquote>", signed("")),
                TelegramMarkdownV2 if *expandable => format!("**{}||\n", signed(">")),
                TelegramMarkdownV2 => signed(">"),
                Markdown | RichMarkdown | Discord | Slack | WhatsApp => signed("> "),
            }
        }
        Block::Code(lines) => {
            let code = lines.join("\n");
            match markup {
                Plain => code,
                TelegramHtml | Html => {
                    format!("<pre><code class=\"language-c\">{code}</code></pre>")
                }
                Slack | WhatsApp => format!("```\n{code}\n```"),
                _ => format!("```c\n{code}\n```"),
            }
        }
    }
}

/// `around` holds the styles that are open, since none nests in itself.
fn write_inlines(markup: Markup, inlines: &[Inline], around: &[&str]) -> String {
    let is_html = matches!(markup, TelegramHtml | Html);
    let styles: &[&str] = match markup {
        Plain => &[""],
        TelegramHtml | Html => &["b", "i", "u", "s", "tg-spoiler"],
        TelegramMarkdownV2 => &["*", "_", "__", "~", "||"],
        TelegramMarkdown => &["*", "_"],
        Markdown => &["**", "_", "~~"],
        RichMarkdown => &["**", "_", "~~", "||", "=="],
        Discord => &["**", "_", "~~", "||"],
        Slack | WhatsApp => &["*", "_", "~"],
    };
    let is_flat = markup == Plain || (markup == TelegramMarkdown && !around.is_empty());
    let write = |inline: &Inline| match inline {
        Inline::Word(word) => markup.write_text(word),
        Inline::Code(_) | Inline::Link(_) if is_flat => "flat".to_owned(),
        Inline::Code(words) if is_html => format!("<code>{}</code>", words.join(" ")),
        Inline::Code(words) => format!("`{}`", words.join(" ")),
        Inline::Link(label) => match markup {
            TelegramHtml | Html => format!("<a href=\"tg://u\">{label}</a>"),
            Slack => format!("<tg://u|{label}>"),
            WhatsApp => (*label).to_owned(),
            _ => format!("[{label}](tg://u)"),
        },
        Inline::Styled(style, inlines) => {
            let style = styles[style % styles.len()];
            if is_flat || around.contains(&style) {
                return write_inlines(markup, inlines, around);
            }
            let inner = write_inlines(markup, inlines, &[around, &[style]].concat());
            match (markup, style) {
                (TelegramHtml | Html, _) => format!("<{style}>{inner}</{style}>"),
                (TelegramMarkdownV2, "_" | "__") => format!("{style}\r{inner}\r{style}"),
                _ => format!("{style}{inner}{style}"),
            }
        }
    };
    inlines.iter().map(write).collect::<Vec<_>>().join(" ")
}
