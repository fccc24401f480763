use super::*;
use crate::Markup::{self, *};

fn strip(markup: Markup, raw: &str) -> Option<String> {
    let tokens = ["NO_REPLY", "HEARTBEAT_OK", "[SILENT]"].map(String::from);
    stripped(&Text::new("text", Role::Body, raw, markup), &tokens).map(|text| text.raw().to_owned())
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
