use proptest::prelude::*;
use proptest::sample::Index;

use super::{ALL, soup, valid};
use crate::markup::MarkKind;
use crate::markup::Markup::{self, *};
use crate::markup::text::{Role, Splice, Text};

fn edited(markup: Markup, raw: &str, edits: &[Splice]) -> Text {
    let mut text = Text::new("text", Role::Body, raw, markup);
    text.edit(&text.rendered().splices(raw, edits));
    text
}

#[test]
fn edits_leave_valid_markup() {
    let cases = [
        (TelegramHtml, "<b>a 1</b>2<i>3</i><u>4 b</u>", "1234", "‹›", "<b>a ‹›</b><u> b</u>"),
        (TelegramHtml, "a <a href='u'>b</a>&lt;", "b<", "", "a "),
        (TelegramMarkdownV2, r"to a@b\.com\.", "a@b.com", "‹›", r"to ‹›\."),
        (TelegramMarkdownV2, "_a_ __b__", " ", "", "_a_\r__b__"),
        (TelegramMarkdownV2, "a\n>b||", "\n", "", "ab"),
        (TelegramMarkdownV2, "``` a b```", " ", "", "```\na b```"),
        (Discord, "**a x**", "a", "", " **x**"),
        (Discord, "**a** **b**", " ", "", "**ab**"),
        (Discord, "a # b", "a ", "", r"\# b"),
        (Discord, "> a1\n> 2b", "1\n2", "‹›", "> a‹›b"),
        (Discord, "**a** 2*3*", "2", "‹›", r"a ‹›\*3\*"),
        (Slack, "```a```\n```b```", "\n", "", "```ab```"),
        (Slack, "`*a*` _x://c_  ~b~", "  ", "", "`*a*` x://cb"),
        (Slack, "*a* b", " ", "", "ab"),
        (Slack, "<https://a.example>", "https://a.example", "‹›", "‹›"),
        (Html, "<img src=u>a b", "a", "", "<img src=u> b"),
    ];
    for (markup, raw, old, new, wanted) in cases {
        let at = markup.read(raw).text().find(old).unwrap();
        assert_eq!(edited(markup, raw, &[Splice::new(at..at + old.len(), new)]).raw(), wanted);
    }
}

#[test]
fn marks_come_by_opening_position() {
    let raw = "<b><code>a</code></b><pre><code>b</code></pre><a href=u>c</a>";
    let rendered = TelegramHtml.read(raw);
    let marks: Vec<_> = rendered.marks(raw).map(|mark| (mark.kind, mark.shown.start)).collect();
    let block = (MarkKind::CodeBlock, 1);
    assert_eq!(
        marks,
        [(MarkKind::Style, 0), (MarkKind::Code, 0), block, block, (MarkKind::Link, 2)]
    );
}

#[test]
fn raw_ranges_become_shown_ranges() {
    let rendered = TelegramHtml.read("<b>ab&lt;</b>c");
    let shown = [0..14, 1..4, 4..7, 6..6, 9..13].map(|raw| rendered.shown_range(raw));
    assert_eq!(shown, [0..4, 0..1, 1..3, 2..2, 3..3]);
}

#[test]
fn written_targets_read_back() {
    let cases = [
        (TelegramHtml, "<a href='u'>a</a>", "x://'\"&amp;> "),
        (TelegramMarkdownV2, "[a](u)", r"x://(\)"),
        (Markdown, "[a](u)", "x://)&amp;"),
        (Slack, "<x://u|a>", "x://&lt;>"),
    ];
    for (markup, raw, target) in cases {
        let mut raw = raw.to_owned();
        let place = markup.read(&raw).links()[0].raw_target.clone();
        raw.replace_range(place, &markup.write_target(target));
        assert_eq!(markup.read(&raw).links()[0].target, target);
    }
}

fn places() -> impl Strategy<Value = Vec<(Index, bool)>> {
    prop::collection::vec(any::<(Index, bool)>(), 2..7)
}

fn edits(shown: &str, places: &[(Index, bool)]) -> Vec<Splice> {
    let bounds: Vec<_> = (0..=shown.len()).filter(|&at| shown.is_char_boundary(at)).collect();
    let mut places: Vec<_> = places.iter().map(|(at, masks)| (*at.get(&bounds), *masks)).collect();
    places.sort_unstable();
    let edit = |&[(start, masks), (end, _)]: &[(usize, bool); 2]| {
        Splice::new(start..end, if masks { "‹redacted›" } else { "" })
    };
    places.as_chunks().0.iter().map(edit).collect()
}

proptest! {
    #[test]
    fn a_text_reads_as_edited((markup, raw) in valid::document(), places in places()) {
        let shown = markup.read(&raw).text().to_owned();
        let edits = edits(&shown, &places);
        let (text, wanted) = (edited(markup, &raw, &edits), edited(Plain, &shown, &edits));
        prop_assert!(markup.accepts(text.raw()), "{:?}", text.raw());

        // HTML's blocks break lines of their own, and with no escapes stray signs can pair up.
        let ignored = |c| match markup {
            Html => c == '\n',
            Slack | WhatsApp => "*_".contains(c),
            _ => false,
        };
        let (read, wanted) = (text.rendered().text(), wanted.raw());
        prop_assert_eq!(read.replace(ignored, ""), wanted.replace(ignored, ""), "{:?}", text.raw());
    }

    #[test]
    fn an_edit_of_nothing_changes_nothing((markup, raw) in valid::document()) {
        let text = edited(markup, &raw, &[Splice::new(0..0, "")]);
        prop_assert_eq!(text.raw(), raw);
    }

    #[test]
    fn any_string_can_be_edited(raw in soup(), places in places()) {
        for markup in ALL {
            edited(markup, &raw, &edits(markup.read(&raw).text(), &places));
        }
    }
}
