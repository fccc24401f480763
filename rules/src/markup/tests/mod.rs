mod convert;
mod edit;
mod mend;
mod split;
mod strict;
mod valid;

use proptest::prelude::*;

use super::Markup::{self, *};
use super::rendered::Kind;
use super::{Link, Splice};

const ALL: [Markup; 10] = [
    Plain,
    TelegramHtml,
    TelegramMarkdownV2,
    TelegramMarkdown,
    Html,
    Markdown,
    RichMarkdown,
    Discord,
    Slack,
    WhatsApp,
];
const LENIENT: [Markup; 5] = [Markdown, RichMarkdown, Discord, Slack, WhatsApp];

#[track_caller]
fn shows(markup: Markup, cases: &[(&str, &str)]) {
    for (raw, shown) in cases {
        assert_eq!(markup.read(raw).text(), *shown, "{markup:?}: {raw:?}");
    }
}

#[test]
fn telegram_html() {
    shows(
        TelegramHtml,
        &[
            ("<b>bold <I>both</i></B> <u>x</>", "bold both x"),
            ("&lt;b&gt; &amp;amp; &quot;&#52;&#x32;&#128512;", "<b> &amp; \"42😀"),
            ("&lt 1 &#52x", "< 1 4x"),
            ("&nbsp; &ltx; &#0; &#00000052; &#xD800;", "&nbsp; &ltx; &#0; &#00000052; &#xD800;"),
            ("<pre><code class=\"language-c\">a &lt; b</code></pre>", "a < b"),
            ("a<blockquote expandable>b</blockquote>", "ab"),
            ("<tg-emoji emoji-id=\"5368324170671202286\">👍</tg-emoji>", "👍"),
            ("a\r\nb&#13;", "a\nb"),
            ("a < b, <b>open, <p>x</p>", "a < b, <b>open, <p>x</p>"),
        ],
    );
}

#[test]
fn telegram_markdown_v2() {
    shows(
        TelegramMarkdownV2,
        &[
            (r"*Done\.* a@b\.com \\ \a \é", r"Done. a@b.com \ a \é"),
            ("*a _b ~c ||d||~ __e__ *f*_*", "a b c d e f"),
            ("___both_\r__", "both"),
            ("2*3*4", "234"),
            (r"`*a* \` b`", "*a* ` b"),
            ("```rust\r\nlet _a_;\n```", "let _a_;\n"),
            ("```word```", "word"),
            (">one\n>two\nthree", "one\ntwo\nthree"),
            ("**>one\n>two||\nthree", "one\ntwo\nthree"),
            (">a ||b||", "a b"),
            ("![👍](tg://emoji?id=5368324170671202286) [t\\.me]", "👍 t.me"),
            ("a > b *c [d](e", "a > b *c [d](e"),
        ],
    );
}

#[test]
fn telegram_legacy_markdown() {
    shows(
        TelegramMarkdown,
        &[
            ("*bold _not nested_* _it_ `*`", "bold _not nested_ it *"),
            (r"\_a\* \. *b\*", r"_a* \. b\"),
            ("```py\nx\r\n``` [1]", "x\n 1"),
            ("*a* snake_case", "a snake_case"),
        ],
    );
}

#[test]
fn html() {
    shows(
        Html,
        &[
            ("<h1>Title</h1><p>one<br>t<b>w</b>o</p>", "Title\none\ntwo"),
            ("<ul><li>a<li>b</ul>c<hr/>d", "a\nb\nc\nd"),
            ("<tr><td>1</td><td>2</td></tr>", "1\n2"),
            ("&copy;&nbsp;&amp;lt; AT&T &nope;", "©\u{a0}&lt; AT&T &nope;"),
            ("Vec<String> if a < b", "Vec<String> if a < b"),
        ],
    );
}

#[test]
fn rich_elements_are_separate_words_and_styles_are_not() {
    for markup in [Html, RichMarkdown] {
        shows(
            markup,
            &[
                ("<tg-button>1</tg-button><tg-button>2</tg-button>3", "1\n2\n3"),
                ("1<tg-new>2</tg-new>3<sup>4</sup> 5<img src=u>6", "1\n2\n3\n4 5\n6"),
                ("1 <tg-new>2</tg-new> 3", "1 2 3"),
                ("1<mark>2</mark><u>3<!-- note -->4</i>", "1234"),
                ("Vec<String>, a</nope>", "Vec<String>, a</nope>"),
            ],
        );
    }
    shows(
        RichMarkdown,
        &[
            ("1==2==||3|| <u>**4**</u> `<u>5</u>` a == b", "123 4 <u>5</u> a == b"),
            ("==https://a.example/?b==c==", "https://a.example/?b==c"),
            ("<details open>\n\n>a\n\n</details>", "\n\na\n\n"),
        ],
    );
}

#[test]
fn every_attribute_but_an_id_is_a_value() {
    let raw = r#"<tg-button data="id" text = 'a &amp; b' on new=c>x</tg-button>
        <a title="d"href="e">y</a> <tg-emoji emoji-id="1" data="f">z</tg-emoji> <a href="g">"#;
    for markup in [Html, RichMarkdown, TelegramHtml] {
        let rendered = markup.read(raw);
        let values = Vec::from_iter(rendered.values().map(|value| &*value.target));
        assert_eq!(values, ["e", "a & b", "c", "d", "f", "g"]);

        let new = "(it's \"<new>\")";
        let rewrite =
            |value: &Link| Splice::new(value.raw_target.clone(), markup.write_target(new));
        let mut splices = Vec::from_iter(rendered.values().map(rewrite));
        splices.sort_by_key(|splice| splice.range.start);
        let rewritten = markup.read(&Splice::apply(raw, &splices));
        assert_eq!(Vec::from_iter(rewritten.values().map(|value| &*value.target)), [new; 6]);
    }
    let fenced = TelegramMarkdownV2.read("```label\ncode```");
    assert_eq!(Vec::from_iter(fenced.values().map(|value| &*value.target)), ["label"]);
}

#[test]
fn markdown_and_discord() {
    for markup in [Markdown, RichMarkdown, Discord] {
        shows(
            markup,
            &[
                ("**a** *b* __c__ _d_ ~~e~~ un**tie**d", "a b c d e untied"),
                ("***a*** ***b** c* ***d* e** **f *g***", "a b c d e f g"),
                ("**COUNT(*)**", "COUNT(*)"),
                (r"\*a\* \\ C:\dir", r"*a* \ C:\dir"),
                ("`*a* &amp;` ``b`c``", "*a* &amp; b`c"),
                ("```c++\n# *a*\n```", "# *a*"),
                ("```word\n```", "word"),
                ("````md\n```\n````", "```"),
                ("## Title\n> quote\n- item\n#tag", "Title\nquote\n- item\n#tag"),
                ("<https://a.example/_b_> [1] ~a~", "https://a.example/_b_ [1] ~a~"),
            ],
        );
    }
    shows(Markdown, &[("*a\nb* *c\n\nd* &#52;", "a\nb *c\n\nd* 4")]);
    shows(Discord, &[("-# ||a\n\nb|| &amp;", "a\n\nb &amp;")]);
}

#[test]
fn slack_and_whatsapp() {
    for markup in [Slack, WhatsApp] {
        shows(
            markup,
            &[
                ("*a* _b_ ~c~ `d` *_e_*", "a b c d e"),
                ("```first\nsecond```", "first\nsecond"),
                ("*a\nb* `c\nd`", "*a\nb* `c\nd`"),
                (r"[a](b) \. # c", r"[a](b) \. # c"),
                ("_see https://a.example/_b_/c_.", "see https://a.example/_b_/c."),
            ],
        );
    }
    shows(Slack, &[("&gt; `a &lt; b` &amp;lt; &quot;", "a < b &lt; &quot;")]);
}

#[test]
fn unpaired_marks_stay_literal() {
    let texts = [
        "2 * 3 * 4",
        "2*3*4",
        "snake_case_name",
        "a < b > c",
        "*.rs or *.md",
        "**a",
        "a || b || c",
        "~5 to ~6",
        "```a",
        "[a](",
        "**** 4242",
    ];
    for markup in LENIENT {
        shows(markup, &texts.map(|text| (text, text)));
    }
}

#[test]
fn atoms_stay_as_written() {
    let cases = [
        (Discord, "<@123>"),
        (Discord, "<@&123>"),
        (Discord, "<:_x_:1>"),
        (Discord, "<a:x:1>"),
        (Discord, "<t:1:R>"),
        (Discord, "</go now:1>"),
        (Slack, "<#C1|name>"),
        (Slack, "<!here>"),
        (Markdown, "<@U1>"),
    ];
    for (markup, atom) in cases {
        let rendered = markup.read(&format!("*{atom}*"));
        assert_eq!((rendered.text(), &rendered.pieces[1].kind), (atom, &Kind::Atom));
    }
}

#[test]
fn links_keep_their_label_and_give_their_target() {
    let cases = [
        (TelegramHtml, "é <a id='href=x' HREF = \"u?a&amp;b>\"><b>go</b></a>", "go", "u?a&b>"),
        (TelegramMarkdownV2, r"é [*go*](u/\(a\))", "go", "u/(a)"),
        (TelegramMarkdown, "é [go](u_v)", "go", "u_v"),
        (Html, "é <img src=u>", "", "u"),
        (Markdown, "é [go [1]](u/(a))", "go [1]", "u/(a)"),
        (Discord, "é [**go**](<https://u>)", "go", "https://u"),
        (Slack, "é <https://u?a&amp;b|go &amp; see>", "go & see", "https://u?a&b"),
    ];
    for (markup, raw, label, target) in cases {
        let rendered = markup.read(raw);
        let [link] = rendered.links() else { panic!("{markup:?} found {:?}", rendered.links()) };
        assert_eq!(rendered.text(), format!("é {label}"));
        assert_eq!((&rendered.text()[link.label.clone()], &*link.target), (label, target));
    }
}

#[test]
fn nesting_has_no_limit() {
    let raw = format!("{}deep{}", "<b>".repeat(50_000), "</b>".repeat(50_000));
    assert_eq!(TelegramHtml.read(&raw).text(), "deep");
}

fn soup() -> impl Strategy<Value = String> {
    let markup = r#"[*_~|`\\\[\]()<>&!#"'=/;: \r\n]|\*\*|```|\]\(|</?(b|a|p|br|img|q)>|==|<!--|-->|<a href=|&(amp|lt|#52);?|<@1>|<?a://|> "#;
    prop::collection::vec(prop_oneof![4 => markup, 1 => "[a1é😀]", 1 => "(?s)."], 0..40)
        .prop_map(|parts| parts.concat())
}

proptest! {
    #[test]
    fn plain_text_reads_as_itself(text in r"[\p{L}\p{N} \n.,?'-]*") {
        for markup in ALL {
            let rendered = markup.read(&text);
            prop_assert_eq!(rendered.text(), &text);
        }
    }

    #[test]
    fn pieces_tile_both_strings_and_marks_nest(raw in soup()) {
        for markup in ALL {
            let rendered = markup.read(&raw);
            let (mut written, mut shown, mut closers) = (String::new(), String::new(), Vec::new());
            for (index, piece) in rendered.pieces.iter().enumerate() {
                written += &raw[piece.raw.clone()];
                shown += &rendered.text[piece.shown.clone()];
                match piece.kind {
                    Kind::Open { close } | Kind::Link { close, .. } => closers.push(close),
                    Kind::Close => prop_assert_eq!(closers.pop(), Some(index)),
                    _ => {}
                }
            }
            prop_assert_eq!((&written, &shown, closers.len()), (&raw, &rendered.text, 0));
            let mut values = Vec::from_iter(rendered.values().map(|value| &value.raw_target));
            values.sort_by_key(|value| value.start);
            prop_assert!(values.is_sorted_by(|a, b| a.end <= b.start));
            prop_assert!(rendered.links().iter().all(|link| shown.get(link.label.clone()).is_some()));
        }
    }
}
