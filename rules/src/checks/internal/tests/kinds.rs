//! Each kind of internal text, and its near misses.

use super::*;

#[test]
fn control_tokens_go_by_their_shape() {
    assert_left([
        ("Six.<|im_end|>", "Six."),
        ("See you at six <|eot_id|>", "See you at six"),
        ("six<|never_seen_before|>\n<|endoftext|>", "six"),
        ("六点。<｜end▁of▁sentence｜>", "六点。"),
        ("六点<｜end of sentence｜>", "六点"),
        ("<｜begin▁of▁sentence｜>六点", "六点"),
        ("Six.<| end_of_sentence |>", "Six."),
        ("Six.<turn|>", "Six."),
        ("Six.<|im_end|>Or seven.", "Six. Or seven."),
        ("Six. <|im_end|>\nOr seven.", "Six.\nOr seven."),
        ("It is <|begin_of_box|>6<|end_of_box|>.", "It is 6."),
        ("Six 👍<|im_end|>", "Six 👍"),
        ("Run `date`<|im_end|>", "Run `date`"),
        ("She said \"six\"<|im_end|>", "She said \"six\""),
        ("Here is the template.<|im_end|>", "Here is the template."),
        ("Six.<|user|>", "Six."),
        (
            "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nWhen?<|im_end|>\n<|im_start|>assistant\nSix.",
            "Six.",
        ),
        ("<|im_end|>", ""),
    ]);
    assert_left([(format!("Six.{}", "<|endoftext|>\n".repeat(2000)), "Six.")]);
    assert_kept([
        "Add `<|im_end|>` to the stop list. In F#, `f <| x |> g` pipes both ways.",
        "ChatML ends a turn with <|im_end|>",
        "ChatML ends a turn with <|im_end|>.",
        "<|im_end|> ends a turn, and <|im_start|>user opens one.",
        "The stop token should read <|eot_id|>",
        "Set stop=[\"<|im_end|>\"] there.",
        "stop = \"<|im_end|>\"",
        "eos_token=<|im_end|>",
        "Stop on these:\n<|im_end|>\n<|endoftext|>",
        "- <|im_end|>\n- <|endoftext|>",
        "ChatML looks like this:\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n\nThat is all.",
        "Here is Gemma's template.\n<start_of_turn>user\nHi<end_of_turn>\nThat is all.",
        "模型会输出<|im_end|>作为结束。",
        "Das Ende markiert <|im_end|> im Text.",
        "printfn \"%d\" <| add 1 |> ignore",
        "f <|x|>",
        "Animal <|-- Duck",
        "p <|> q",
        "text = f\"[INST] {message} [/INST]\"\nreturn text",
        "A request starts after [INST]\nThe answer follows it.",
        "Phi has three.\n<|system|>\n<|user|>\n<|assistant|>\nEach opens a turn.",
        "It was <s>five</s>",
        "Llama wraps a request in [INST] and [/INST].",
        "[INST] opens a request, and [/INST] closes it.",
    ]);
}

#[test]
fn tool_markup_goes_whether_or_not_it_is_closed() {
    assert_left([
        (
            "<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"t\">\n<｜DSML｜parameter name=\"c\">df</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
            "",
        ),
        (
            "Let me look <｜｜DSML｜｜function_calls>\n<｜｜DSML｜｜invoke name=\"t\">\n<｜｜DSML｜｜parameter name=\"c\">df -",
            "Let me look",
        ),
        ("<|DSML|invoke name=\"t\"></|DSML|invoke>\nSix.", "Six."),
        (
            "Six.<|tool_calls_section_begin|><|tool_call_begin|>functions.t:0<|tool_call_argument_begin|>{}<|tool_call_end|><|tool_calls_section_end|>",
            "Six.",
        ),
        (
            "<|tool_calls_section_begin|><|tool_call_begin|>functions.t:0<|tool_call_argument_begin|>{\"a\":\n\nSix.",
            "Six.",
        ),
        (
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>t\n```json\n{}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>Six.",
            "Six.",
        ),
        ("<|tool_call>call:t{a:<|\"|>b<|\"|>}<tool_call|>Six.", "Six."),
        ("<|tool_call_start|>[t(a=1)]<|tool_call_end|>Six.", "Six."),
        ("<|tool_call|>[{\"name\":\"t\"}]\nSix.", "Six."),
        ("<tool_call>t\n<arg_key>a</arg_key>\n<arg_value>b</arg_value>\nSix.", "Six."),
        ("<minimax:tool_call>\n<invoke name=\"t\">\n</invoke>\n</minimax:tool_call>\nSix.", "Six."),
        (
            "<tool_call>\n<function=t>\n<parameter=a>\nOne\n\nTwo\n</parameter>\n</function>\n\nSix.",
            "Six.",
        ),
        ("<tool_call>{'name': 't'} Six.", "Six."),
        ("<function_call name=\"t\">{}</function_call>Six.", "Six."),
        ("<tool_call>{\"name\": \"t\"\nSix.", "Six."),
        ("<tool_call>{\"a\":1}\nSix.\n<tool_call>{\"a\":2}</tool_call>", "Six."),
        ("<tool_call>\nIt is six.", "It is six."),
        ("Let me check:\n<tool_call>{\"name\":\"t\"}</tool_call>", "Let me check:"),
        ("Let me check it <tool_call>{\"name\":\"t\"}</tool_call>", "Let me check it"),
        ("Six.\n</parameter>\n</function>\n</tool_call>", "Six."),
    ]);
    assert_kept([
        "DeepSeek writes its calls in DSML, and the manual marks each name with a <function> element.",
        "<function>strlen</function> returns the length.",
        "<suite>\n<parameter name=\"browser\">lynx</parameter>\n</suite>",
        "The format is <tool_call>{\"name\": \"t\"}</tool_call>",
        "For example:\n<tool_call>{\"name\": \"t\"}</tool_call>",
        "[TOOL_CALLS] is how Mistral starts one.",
        "Usage: run [OPTIONS] [ARGS]",
        "async run(): Promise<ToolResult> {\n  return x;\n}",
        "type Calls = Vec<ToolCall>\nThat is all.",
        "<function main at 0x7f00>",
        "<tool_call> (Qwen) and <invoke> (Claude) differ.",
    ]);
}

#[test]
fn unclosed_reasoning_leaves_what_may_be_the_answer() {
    assert_left([
        ("<think>They want a time.\n\nSix.\n\nOr seven.", "Six.\n\nOr seven."),
        ("<think>\nThey want a time.\nSix.", "Six."),
        ("<think>A time.\n\nWait, the user said UTC.\n\nSix.", "Six."),
        ("<think>They want a time. It is six.", "It is six."),
        ("<think>A time. I should look it up.", ""),
        ("<think>A time. Perhaps the", ""),
        ("<think>\n\nSix.", "Six."),
        ("<think>The bus leaves at six.", "The bus leaves at six."),
        ("<think>They want a time.", ""),
        ("Six.\n<think>Done.", "Six."),
        ("<think>A time.\n\nOkay, I should look.\n\nI need to be brief.", ""),
        ("<think>A time.\n\n用户想知道时间。\n\n六点。", "六点。"),
        ("<|thinking|>Hm<|/thinking|>Six.", "Six."),
        ("<think>Hm\n\nSix.\n<think>More</think>", "Six."),
        ("<|channel>thought\nA time.\n\nSix.<turn|>", "Six."),
        ("用户问时间。</think>六点。", "六点。"),
        ("</think>\n\nSix.", "Six."),
        ("Six.</think>", "Six."),
        ("<|im_start|>assistant\nThey ask.</think>Six.", "Six."),
        ("Six.</think><|im_end|>", "Six."),
        ("Six.</final>", "Six."),
        ("Right. <final>Six.</final>", "Right. Six."),
        ("<|START_THINKING|>Hm<|END_THINKING|>Six.", "Six."),
        ("<seed:think>Hm</seed:think>Six.", "Six."),
    ]);
    assert_left([(format!("{}Hm</think>Six.", "<think>\n".repeat(2000)), "Six.")]);
    assert_kept(["<think>标签用于包裹推理过程。", "<row>\n<reasoning>Cheaper</reasoning>\n</row>"]);
}

#[test]
fn a_preview_holds_back_what_is_still_open() {
    assert_left([
        ("<think>A time.\n\nPerhaps ▉", ""),
        ("[[reply_to_cur ▉", ""),
        ("NO_RE ▌", ""),
        ("Six.<|im_ ▌", "Six. ▌"),
    ]);
    let draft = Text::new("text", Role::Body, "<think>A time.\n\nPerhaps six.", Plain);
    assert_eq!(stripped(&draft, &[], true).unwrap().raw(), "");
}

#[test]
fn context_and_directives_go() {
    assert_left([
        ("<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nchat_id: 7\nsender: pat\nSix.", "Six."),
        ("Six.\n\n<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nchat_id: 7", "Six."),
        (
            "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>> chat_id: 7 <<<END_OPENCLAW_INTERNAL_CONTEXT>>> Six.",
            "Six.",
        ),
        (
            "Sender (untrusted metadata):\n```json\n{}\n```\n\nThread starter (untrusted, for context):\n{\"a\":1}\n\n{\"time\": 6}",
            "{\"time\": 6}",
        ),
        ("<system-reminder>\nThe list is empty. Do not mention it.\n\nSix.", "Six."),
        ("Six. <system-reminder>Be brief.</system-reminder>", "Six."),
        ("[[reply_to_current]] ok, six", "ok, six"),
        ("[[reply_to_current]] yes at six", "yes at six"),
        ("[[reply_to_current]] 六点", "六点"),
        ("[[reply_to_current]][[audio_as_voice]] [[Trains]] has it.", "[[Trains]] has it."),
        ("Here it is:\nMEDIA:/tmp/a.png", "Here it is:"),
        ("[[reply_to_current]] NO_REPLY", ""),
    ]);
    assert_kept([
        "The runtime wraps its notes in `<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>` and calls the sender block untrusted metadata.",
        "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>> opens the block, and <<<END_OPENCLAW_INTERNAL_CONTEXT>>> ends it.",
        "[[Project ideas]] is the note you want, and MEDIA: is the heading under it.",
        "[[Reply to current tenant]]\n[[reply_to_landlord]]",
        "[[reply_to_current]] makes it a reply.",
        "Start the message with [[reply_to_current]] to quote.",
        "\"[[reply_to_current]]\" is the tag.",
        "Write MEDIA:/path/to/file.png on its own line.",
        "MEDIA: three papers ran the story.",
        "SOCIAL MEDIA:https://example.org",
        "It forces a file (the [[as_document]]\ndirective) to be sent.",
        "Sources (untrusted):\nA blog and a forum.",
        "Sender (untrusted metadata): is the header that you saw.",
        "Claude Code adds <system-reminder> blocks to a turn.",
    ]);
}

#[test]
fn silence_may_be_doubled_or_wrapped() {
    let silent = [
        "NO_REPLYNO_REPLY",
        "NO_REPLY NO_REPLY\nHEARTBEAT_OK",
        "[SILENT] [SILENT]",
        "\"NO_REPLY\"",
        "[\"NO_REPLY\"]",
        "<NO_REPLY>",
        "NO REPLY",
        "HEARTBEAT_OK 👍",
        "{'action': 'NO_REPLY'}",
        "{\"type\":\"text\",\"text\":\"NO_REPLY\"}",
        "{\"action\": \"NO_REPLY\"}",
        "```json\n{\"reply\": \"NO_REPLY\", \"reason\": \"not for me\"}\n```",
        "_(No reply.)_",
    ];
    assert_left(silent.map(|raw| (raw, "")));
    assert_left([
        ("NO_REPLY\n\nSix.", "Six."),
        ("**NO_REPLY**\n\nSix.", "Six."),
        ("Six.\n\"NO_REPLY\"", "Six."),
        ("NO_REPLYIt is six.", "It is six."),
        ("Six. NO_REPLYNO_REPLY", "Six."),
        ("Six.\n{\"action\":\"NO_REPLY\"}", "Six."),
    ]);
    assert_kept([
        "No reply from the landlord yet.",
        "No reply",
        "(No reply from Pat)",
        "{\"status\": \"NO_REPLY\", \"ticket\": \"41\"}",
        "NO_REPLY_ADDRESS is unset.",
        "Send this:\n{\"action\":\"NO_REPLY\"}",
    ]);
}

#[test]
fn markup_that_was_not_escaped_or_was_escaped_twice_hides_nothing() {
    for (markup, raw, left) in [
        (Plain, "&lt;think&gt;Hm&lt;/think&gt;Six &amp; more", "Six &amp; more"),
        (Plain, r"\[\[reply\_to\_current\]\] Six\.", r"Six\."),
        (TelegramHtml, "<b>Six.</b>&amp;lt;|im_end|&amp;gt;", "<b>Six.</b>"),
        (TelegramHtml, "<think>Hm</think><b>Six.</b><|im_end|>", "<b>Six.</b>"),
        (
            TelegramHtml,
            "Sender (untrusted metadata):\n<pre><code class=\"language-json\">{}\n</code></pre>\nSix.",
            "Six.",
        ),
        (TelegramMarkdown, "[[reply_to_current]] Six.", "Six."),
        (TelegramMarkdown, "Six.<|end_of_text|>", "Six."),
        (TelegramMarkdownV2, r"[[reply_to_current]] Six\.", r"Six\."),
        (Discord, "Sender (untrusted metadata):\n```json\n{\"id\": \"8\"}\n```\n\nSix.", "Six."),
        (Discord, "<||DSML||invoke name=\"t\">a</||DSML||invoke>Six.", "Six."),
        (Discord, "```\ndate\n```<|im_end|>", "```\ndate\n```"),
        (Slack, "Six.&lt;|im_end|&gt;", "Six."),
        (WhatsApp, "*Six.*<end_of_turn>", "*Six.*"),
    ] {
        assert_eq!(strip(markup, raw).as_deref(), Some(left), "{markup:?} {raw}");
    }
}

#[test]
fn a_quotation_passes() {
    for (markup, raw) in [
        (Discord, "It sent me this.\n> [[reply_to_current]] Six.<|im_end|>\nOdd."),
        (Slack, "&gt; &lt;think&gt;Hm&lt;/think&gt;\nThat is a leak."),
        (TelegramHtml, "<blockquote>Six.&lt;|im_end|&gt;</blockquote>\nThat is a leak."),
    ] {
        assert_eq!(strip(markup, raw), None, "{raw}");
    }
}

#[test]
fn everyday_words_before_a_leak_do_not_hide_it() {
    assert_left([
        (
            "Let me check the tags:\n<tool_call>{\"name\":\"t\"}</tool_call>",
            "Let me check the tags:",
        ),
        ("In PNG format:\nMEDIA:/tmp/a.png", "In PNG format:"),
        ("<think> they want a time </think> Six.", "Six."),
        ("See you at 6:30<|im_end|>", "See you at 6:30"),
        ("Bis später <|im_end|>", "Bis später"),
        ("Увидимся в шесть <|im_end|>", "Увидимся в шесть"),
        ("See https://example.org <|im_end|>", "See https://example.org"),
        ("42 <|im_end|>", "42"),
        ("[[reply_to:12]]is that all?", "is that all?"),
        ("Six :)<|im_end|>", "Six :)"),
        ("I will look for it <|im_end|>", "I will look for it"),
        ("<|assistant|> hello there", "hello there"),
        ("[[reply_to_current]] tickets are booked", "tickets are booked"),
        ("Six, right?</s>", "Six, right?"),
        ("Six, <|im_end|><|im_start|>user\nThanks", "Six,"),
        ("It is 6 €<|im_end|>", "It is 6 €"),
        ("छह बजे।<|im_end|>", "छह बजे।"),
        ("六点！<|im_end|>", "六点！"),
        ("1. Milk\n2. Eggs<|im_end|>", "1. Milk\n2. Eggs"),
        ("The answer is:\n6.<|im_end|>", "The answer is:\n6."),
        ("Six. [[reply_to_current]] Or seven.", "Six. Or seven."),
        ("Hi Pat, [[reply_to_current]] six works.", "Hi Pat, six works."),
    ]);
}

proptest::proptest! {
    #[test]
    fn an_answer_before_any_row_of_leaks_survives(picks in proptest::collection::vec((0..1000_usize, 0..200_usize), 1..6)) {
        let examples: Vec<_> = super::super::forms::FORMS.irregular.iter().flat_map(|form| &form.examples).collect();
        let pieces = picks.iter().map(|(example, len)| {
            let example = examples[example % examples.len()];
            &example[..example.floor_char_boundary(*len)]
        });
        // A stray closer says that all before it was reasoning, unless a block came first.
        let shown = format!("<think>Hm</think>Seven.\n{}", pieces.collect::<String>());
        for (markup, raw) in encodings(&shown) {
            let left = strip(markup, &raw).unwrap_or_default();
            proptest::prop_assert!(left.starts_with("Seven"), "{raw} left {left}");
        }
    }
}
