mod forms;
mod kinds;

use super::*;
use crate::Markup::{self, *};

fn strip(markup: Markup, raw: &str) -> Option<String> {
    let tokens = ["NO_REPLY", "HEARTBEAT_OK", "[SILENT]"].map(String::from);
    stripped(&Text::new("text", Role::Body, raw, markup), &tokens, false)
        .map(|text| text.raw().to_owned())
}

#[test]
fn leaks_are_removed() {
    for (markup, raw, left) in [
        (Plain, " NO_REPLY.\n", ""),
        (Plain, "**HEARTBEAT_OK**", ""),
        (Plain, "<b>no_reply</b>", ""),
        (Plain, "[SILENT]", ""),
        (Plain, "NO_REPLY\u{200b}", ""),
        (Plain, "All good NO_REPLY", "All good"),
        (Plain, "Nothing new, HEARTBEAT_OK", "Nothing new"),
        (Plain, "Checked inbox (0 new) HEARTBEAT_OK", "Checked inbox (0 new)"),
        (Plain, "It said \"done.\" NO_REPLY", "It said \"done.\""),
        (Plain, "Done.\n[NO_REPLY]", "Done."),
        (Plain, "<think> they want a time.</think>Six.", "Six."),
        (Plain, "<think>...they want x</think>Six", "Six"),
        (Plain, "Here: <thinking>Be brief</thinking> Six.", "Here: Six."),
        (Plain, "They want the time.\n</think>Six.", "Six."),
        (TelegramMarkdown, "<tool_call>{\"name\":\"x\"}</tool_call>", ""),
        (Discord, "```\nNO_REPLY\n```", ""),
        (TelegramMarkdownV2, r"_NO\_REPLY_", ""),
        (TelegramHtml, "<code>NO_REPLY</code>", ""),
        (Plain, "Disks are fine.\n\nNO_REPLY", "Disks are fine."),
        (Plain, "All good ✅ HEARTBEAT_OK\nNO_REPLY", "All good ✅"),
        (Discord, "**Fine.** **HEARTBEAT_OK**", "**Fine.**"),
        (Plain, "<think>Keep it short.</think>Six.", "Six."),
        (Plain, "<THINKING>\nhm\n</THINKING>\n\nSix.", "Six."),
        (Plain, "<think>\n\n</think>\n\nSix.", "Six."),
        (Plain, "One. <think>And?</think> Two.", "One. Two."),
        (Plain, "<think>Still going", ""),
        (Plain, "They ask the time.\n</think>\n\nSix.", "Six."),
        (Plain, "<think>Nothing new.</think>NO_REPLY", ""),
        (TelegramHtml, "&lt;think&gt;A <i>b</i>&lt;/think&gt;<b>Six</b>", "<b>Six</b>"),
        (Plain, "<tool_call>\n{\"name\": \"x\"}\n</tool_call>", ""),
        (Plain, "Checking: <tool_call>{\"name\":\"x\"}</tool_call>", "Checking:"),
        (
            Plain,
            "On it.\n<function_calls><invoke name=\"x\"></invoke></function_calls>\nDone.",
            "On it.\nDone.",
        ),
        (Plain, "<function=x><parameter=a>1</parameter></function>", ""),
        (Plain, "[TOOL_CALLS][{\"name\":\"x\"}]", ""),
    ] {
        assert_eq!(strip(markup, raw).as_deref(), Some(left), "{raw}");
    }
}

#[test]
fn the_answer_survives_however_its_reasoning_ends() {
    for (raw, left) in [
        ("<think>They want it.<final>Six.</final>", "Six."),
        ("<think>They want it.</think>\n<final>Six.</final>", "Six."),
        ("They want it</think><final>Six.</final>", "Six."),
        ("<final>Six.</final>", "Six."),
        ("<THINKING>\nHm\n<Final id=\"1\">\nSix.\n</FINAL >\n", "Six."),
        ("<reasoning>Hm <answer>six</answer>", "six"),
        ("<think>Hm<final_answer>👍</final_answer>", "👍"),
        ("<think>1. Add them<final> six in all</final>", "six in all"),
        ("<think>Hm<final>...and six.</final>", "...and six."),
        ("<think>Hm<verdict>Six.</verdict>", "<verdict>Six.</verdict>"),
        ("<think>Hm<|channel|>final<|message|>Six.<|return|>", "Six."),
        ("<think>If a < b <final>Six.</final>", "Six."),
        ("<think>Hm\n```\nx\n<final>Six.</final>", "Six."),
        ("<think>Hm<final>Six.", "Six."),
        ("<think>Hm<final>.env is missing</final>\nBye", ".env is missing\nBye"),
        ("<think>Hm<final>.gitignore is updated", ".gitignore is updated"),
        ("<think>Hm <final>:) sure", ":) sure"),
        ("<think>Hm <final> six in all", "six in all"),
        ("<think>Hm<final>Six.</final> Anything else?", "Six. Anything else?"),
        ("<think>Hm<final>Six.</final></think>", "Six."),
        ("<think>Hm<final>Six.</think>", "Six."),
        ("<think>A<final>One.</final>\n<think>B</think><final>Two.</final>", "One.\nTwo."),
        ("<think>Hm</thinking>Six.", "Six."),
        ("<think>Hm</ think >Six.", "Six."),
        ("<think><thought>A</thought> B</think>Six.", "Six."),
        ("<think />Six.", "Six."),
        ("<tool_call>{\"name\":\"x\"}\nSix.", "Six."),
        ("<tool_call>{\"name\":\n<final>Six.</final>", "Six."),
        ("<think>Hm<final>NO_REPLY</final>", ""),
        // The reasoning, or the answer, talks of the tags.
        ("<think>It goes in <final> tags.<final>Six.</final>", "Six."),
        ("<think>Use `<final>` or <final>…</final>. <final>Six.</final>", "Six."),
        ("<think>It goes in <final> tags.</think>Six.", "Six."),
        ("<think>Say <final>Five</final>? No.</think><final>Six.</final>", "Six."),
        ("<think>Hm<final>End it with </think> always.</final>", "End it with </think> always."),
        ("<think>Hm<final>Use <final> and </final> so.</final>", "Use <final> and </final> so."),
        ("<think>Hm<final>Start so.\n<think>Like this</final>", "Start so.\n<think>Like this"),
        // Previews.
        ("<think>It goes in <final> tags, so", ""),
        ("<think>Hm<fin", ""),
        ("<think>Hm<final>", ""),
        ("<think>Hm<final>Si ▌", "Si ▌"),
        ("<think>Hm<final>Six.</fi", "Six."),
    ] {
        let html = raw.replace('<', "&lt;").replace('>', "&gt;");
        let v2: String = raw.chars().flat_map(escaped).collect();
        for (markup, raw) in [(Plain, raw), (TelegramHtml, &html), (TelegramMarkdownV2, &v2)] {
            let stripped = strip(markup, raw).unwrap_or_else(|| panic!("{raw} is left as it is"));
            assert_eq!(markup.read(&stripped).text(), left, "{raw}");
        }
    }
}

fn escaped(c: char) -> impl Iterator<Item = char> {
    c.is_ascii_punctuation().then_some('\\').into_iter().chain([c])
}

#[test]
fn no_number_of_tags_in_the_reasoning_hides_the_answer() {
    let raw = format!("<think>{}<final>Six.</final>", "Hm <thought> ".repeat(1000));
    assert_eq!(strip(Plain, &raw).as_deref(), Some("Six."));
}

#[test]
fn any_row_of_tags_keeps_a_final_answer() {
    let pieces = [
        "<think>",
        "</think>",
        "<thought>",
        "</thinking>",
        "<tool_call>",
        "<b>",
        "Hm. ",
        "é",
        "\n",
        "`",
        "<",
        "</final>",
    ];
    for row in 0..pieces.len().pow(4) {
        let piece = |position| pieces[row / pieces.len().pow(position) % pieces.len()];
        let raw = format!("{}<final>Six.</final>", (0..4).map(piece).collect::<String>());
        assert!(strip(Plain, &raw).is_none_or(|left| left.contains("Six.")), "{raw}");
    }
}

#[test]
fn talk_of_them_passes() {
    for (markup, raw) in [
        (Discord, "To keep it quiet, have it answer `NO_REPLY` and nothing else."),
        (Discord, "Use this.\n```\nNO_REPLY\n```"),
        (Plain, "Use this.\n`NO_REPLY`"),
        (Plain, "The token is called NO_REPLY."),
        (Plain, "The token is:\nNO_REPLY"),
        (Plain, "NO_REPLY means silence."),
        (Plain, "NO_REPLY?"),
        (Plain, "Have it answer with NO_REPLY"),
        (Plain, "Set MY_NO_REPLY"),
        (Plain, "Statuses:\n1. OK\n2. NO_REPLY"),
        (Plain, "The two are:\nHEARTBEAT_OK\nNO_REPLY"),
        (Plain, "Two tags matter:\n<think>: reasoning\n<answer>: the reply"),
        (Plain, "<think>-tags are common. Strip them."),
        (Plain, "<think> 标签用于包裹推理过程。"),
        (Plain, "<think> and </think> mark it."),
        (Plain, "Like so.\n~~~\n<think>Hm</think>\n~~~"),
        (Plain, "Gemini wraps it in a <final> tag, and you see </think> if the template is wrong."),
        (Plain, "<final> holds the answer."),
        (Plain, "<think> blocks end with `</thinking>`, or should."),
        (Plain, "<think> and <final> are the two tags."),
        (Plain, "<think>...</think><final>...</final> is the form."),
        (Plain, "<response><id>7</id></response>"),
        (Plain, "No reply."),
        (Plain, "Silent."),
        (Plain, "Write to noreply"),
        (Plain, "Models put reasoning between <think> and </think>."),
        (Plain, "<think> tags hold reasoning."),
        (Plain, "<think>...</think> is the form."),
        (Plain, "It emits <tool_call>{\"name\": \"x\"}</tool_call> when it needs one."),
        (Plain, "Like so.\n```\n<think>Hm</think>\n```"),
        (TelegramHtml, "<pre>&lt;tool_call&gt;{\"name\":1}&lt;/tool_call&gt;</pre>"),
        (Plain, "a < b and <thinker>Rodin</thinker>"),
    ] {
        assert_eq!(strip(markup, raw), None, "{raw}");
    }
}

/// The same shown text in each markup.
fn encodings(shown: &str) -> [(Markup, String); 4] {
    let html = shown.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let markdown: String = shown.chars().flat_map(escaped).collect();
    [
        (Plain, shown.into()),
        (TelegramHtml, html),
        (TelegramMarkdownV2, markdown.clone()),
        (Discord, markdown),
    ]
}

fn assert_left<'a>(cases: impl IntoIterator<Item = (impl AsRef<str>, &'a str)>) {
    let wrong = cases.into_iter().filter_map(|(shown, wanted)| {
        encodings(shown.as_ref()).into_iter().find_map(|(markup, raw)| {
            let left = strip(markup, &raw).map(|left| markup.read(&left).text().to_owned());
            (left.as_deref() != Some(wanted)).then(|| format!("{markup:?} {raw:?} left {left:?}"))
        })
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn assert_kept(cases: impl IntoIterator<Item = impl AsRef<str>>) {
    let all = cases.into_iter().flat_map(|shown| encodings(shown.as_ref()).into_iter().take(3));
    let wrong =
        all.filter_map(|(markup, raw)| Some(format!("{raw:?} left {:?}", strip(markup, &raw)?)));
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
