use regex::bytes::RegexBuilder;

use super::shapes::Shapes;
use super::*;
use crate::checks::judge_message;
use crate::{Channel, Chat, Markup, RuleFile};

const RULES: &str = "notice = { action = 'redact', text = 'Oh.' }\nformat.code_block = 'off'\n";

/// The text that goes out, and whether the message was nothing but a notice.
fn judged(rules: &str, (channel, chat): (Channel, &str), text: Text) -> (String, bool) {
    let (rules, chat) = (RuleFile::parse(&format!("{RULES}{rules}")).unwrap(), Chat::shared(chat));
    let message = Message { texts: vec![text], ..Message::new(channel, Act::Send, chat.clone()) };
    let (secrets, operator) = (&Secrets::default(), &rules.operator);
    let context = Context { chat: &chat, secrets, operator, earlier: "" };
    let (_, repair) = judge_message(&message, rules.policy("a"), context);
    (repair.message.texts[0].raw().to_owned(), repair.notice.is_some_and(|it| it.gist.is_some()))
}

fn in_group(markup: Markup, raw: &str) -> String {
    judged("", (Channel::Telegram, "-1"), Text::new("text", Role::Body, raw, markup)).0
}

/// The cases under a heading of `cases.txt`.
fn cases(heading: &str) -> impl Iterator<Item = String> {
    let (_, rest) = include_str!("cases.txt").split_once(&format!("## {heading}\n")).unwrap();
    let lines = rest.lines().take_while(|line| !line.is_empty());
    lines.map(|line| line.replace("\\n", "\n").replace("\\t", "\t"))
}

#[test]
fn each_pattern_matches_its_example() {
    let (file, mut wrong) = (&Shapes::get().file, Vec::new());
    let matches = |pattern: &str, example: &str| {
        let regex = RegexBuilder::new(pattern).unicode(false).build().unwrap();
        regex.is_match(example.as_bytes())
    };
    for clue in &file.clue {
        let expected = if clue.points > 0 { "Oh." } else { &clue.example };
        let said = clue.example.trim_start_matches(|c: char| !c.is_ascii() || c == ' ');
        if !matches(&format!("(?i){}", clue.pattern), said)
            || in_group(Markup::Plain, &clue.example) != expected
        {
            wrong.push(&*clue.example);
        }
    }
    wrong.extend(
        file.line.iter().filter(|it| !matches(&it.pattern, &it.example)).map(|it| &*it.example),
    );
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn notices_give_way_to_the_line_in_any_markup() {
    let mut wrong = Vec::new();
    for notice in cases("Notices") {
        for markup in
            [Markup::Plain, Markup::TelegramHtml, Markup::TelegramMarkdownV2, Markup::Slack]
        {
            if in_group(markup, &markup.write_text(&notice)) != markup.write_text("Oh.") {
                wrong.push((markup, notice.clone()));
            }
        }
        for markup in [Markup::Discord, Markup::WhatsApp] {
            wrong.extend((in_group(markup, &notice) != "Oh.").then(|| (markup, notice.clone())));
        }
    }
    assert_eq!(wrong, []);
}

#[test]
fn answers_and_reports_pass() {
    let changed = cases("Not notices").filter(|text| in_group(Markup::Discord, text) != *text);
    assert_eq!(Vec::from_iter(changed), [""; 0]);
    let quoted = "<blockquote>Error code: 429 - {'error': {'code': 1}}</blockquote>";
    assert_eq!(in_group(Markup::TelegramHtml, quoted), quoted);
}

#[test]
fn prose_beside_a_notice_survives() {
    for case in cases("Beside prose") {
        let (text, expected) = case.split_once(" => ").unwrap();
        assert_eq!(in_group(Markup::Plain, text), expected);
    }
    let html = "<b>Rain</b> at four.\nTraceback (most recent call last):\n  \
                File &quot;<code>a.py</code>&quot;, line 1, in &lt;module&gt;\nKeyError: 1";
    assert_eq!(in_group(Markup::TelegramHtml, html), "<b>Rain</b> at four.\nOh.");
}

#[test]
fn an_apology_is_no_answer() {
    let is_alone = |prose: &str| {
        let text = Text::new("text", Role::Body, format!("{prose}\nLLM error: 1"), Markup::Plain);
        judged("", (Channel::Telegram, "-1"), text).1
    };
    assert_eq!(["Sorry, something went wrong.", "It rains."].map(is_alone), [true, false]);
}

#[test]
fn a_count_of_retries_in_other_words_is_kept_but_known_as_a_repeat() {
    for (raw, is_known) in [
        ("🛰️ Lost the uplink. Trying again in 4s (2/6)…", true),
        ("Attempt 2 of 5 got nowhere, retrying in 8s", true),
        ("⏳ 正在重试 (第 2/5 次)...", true),
        ("Backup of db1 failed, retrying (2/3)", false),
        ("Retrying invoice 41 (2/3)", false),
        ("Wrong, try again (2/3)", false),
    ] {
        let text = Text::new("text", Role::Body, raw, Markup::Plain);
        assert_eq!(judged("", (Channel::Telegram, "-1"), text), (raw.into(), is_known));
    }
}

#[test]
fn only_the_owner_keeps_the_detail() {
    use Channel::*;
    let notify = "operator.notify = { channel = 'discord', chat = 13, token_env = 'T' }";
    for (rules, chat, keeps) in [
        ("", (Telegram, "7001"), true),
        ("", (Slack, "D01"), true),
        ("", (Slack, "C01"), false),
        ("", (Discord, "13"), false),
        ("", (WhatsApp, "15550100"), false),
        ("operator.ids = ['telegram:7001']", (Telegram, "7001"), true),
        ("operator.ids = ['telegram:7001']", (Telegram, "7002"), false),
        ("operator.ids = ['telegram:7001']", (Discord, "7001"), false),
        ("operator.ids = ['whatsapp:15550100']", (WhatsApp, "15550100"), true),
        (notify, (Discord, "13"), true),
        (notify, (Telegram, "7001"), false),
    ] {
        let text = Text::new("text", Role::Body, "LLM error: 1", Markup::Plain);
        assert_eq!(judged(rules, chat, text).0 != "Oh.", keeps, "{rules} {chat:?}");
    }
}

#[test]
fn repeats_differ_only_in_numbers_and_ids() {
    let gist = without_ids("Retrying in 2s (attempt 1/8), req_kQzXw 9f1c-ab deadbeef");
    assert_eq!(gist, without_ids("Retrying in 1m 4.5s (attempt 12/80), req_01Hb ab-77 c0ffee"));
    assert_ne!(without_ids("LLM error api_error"), without_ids("LLM error rate_limit_error"));
}
