//! A message's text, in every markup.

use std::sync::LazyLock;

use outwarden_rules::checks::{self, Context};
use outwarden_rules::pii::{Hit, Scanner, Secrets};
use outwarden_rules::{Act, Channel, Chat, Limit, Markup, Message, Policy, Role, RuleFile};
use outwarden_rules::{Splice, Text, Unit};

use crate::chance;

pub(crate) fn markup(input: &[u8]) {
    let raw = &*String::from_utf8_lossy(input);
    let mut chance = chance::of(input);
    for markup in MARKUPS {
        let text = Text::new("text", Role::Body, raw, markup);
        let (reading, shown) = (text.rendered(), text.rendered().text());
        for link in reading.links() {
            assert!(shown.get(link.label.clone()).and(raw.get(link.raw_target.clone())).is_some());
        }
        for mark in reading.marks(raw) {
            assert!(shown.get(mark.shown).and(raw.get(mark.open.start..mark.close.end)).is_some());
        }

        let mut ends = [(); 2].map(|()| shown.floor_char_boundary(chance.usize(..=shown.len())));
        ends.sort_unstable();
        let mut edited = text.clone();
        edited.edit(&reading.splices(raw, &[Splice::new(ends[0]..ends[1], "Ж")]));
        assert!(edited.raw().contains('Ж'), "{markup:?} loses an edit");

        let unit = UNITS[chance.usize(..UNITS.len())];
        let limit = Limit { max: 4 + raw.len() / chance.usize(2..6), unit };
        let Ok(parts) = text.split(limit, limit, 12) else { continue };
        assert!(parts.len() <= 12 && parts.iter().all(|part| part.measure(unit) <= limit.max));
        // A cut may turn a sign into a mark, and a word into a fence's language or a link's target.
        let mut written = parts.iter().flat_map(|part| part.raw().chars());
        let mut letters = shown.chars().filter(|c| c.is_alphanumeric());
        if !raw.contains('&') {
            assert!(letters.all(|letter| written.any(|c| c == letter)), "{markup:?} loses text");
        }
    }
}

pub(crate) fn repairs(input: &[u8]) {
    let raw = &*String::from_utf8_lossy(input);
    for markup in MARKUPS {
        let mut text = Text::new("text", Role::Body, raw, markup).limited(200, Unit::Chars);
        text.continues = text.limit;
        let channel = match markup {
            Markup::Discord => Channel::Discord,
            Markup::Slack | Markup::Markdown => Channel::Slack,
            Markup::WhatsApp | Markup::Plain => Channel::WhatsApp,
            _ => Channel::Telegram,
        };
        let blank = Message::new(channel, Act::Send, Chat::shared("-1"));
        repaired(&Message { texts: vec![text], pings_by_name: true, ..blank });
    }
}

/// `message` with every repair on, unless it is refused. Its parts fit, and its excerpt is short.
pub(super) fn repaired(message: &Message) -> Option<Message> {
    let excerpt = checks::excerpt(message, &policy().pii, &SECRETS);
    assert!(excerpt.is_none_or(|excerpt| excerpt.chars().count() <= 81));

    let operator = &Default::default();
    let context = Context { chat: &message.chat, secrets: &SECRETS, operator, earlier: "" };
    let (verdict, repair) = checks::judge_message(message, policy(), context);
    if verdict.refusal().is_some() || repair.is_empty {
        return None;
    }
    for text in repair.main_texts() {
        let fits = text.limit.is_some_and(|limit| text.measure(limit.unit) <= limit.max);
        assert!(fits || repair.split.is_none());
    }
    assert_clean(&repair.message);
    Some(repair.message.into_owned())
}

pub(super) fn assert_clean(message: &Message) {
    for text in message.texts.iter().filter(|text| text.role != Role::Data) {
        let targets = text.rendered().values().map(|value| &*value.target);
        for seen in targets.chain([text.rendered().text()]) {
            assert_eq!(scan(seen), [], "{:?} leaks in {seen:?}", text.markup());
        }
    }
}

pub(crate) fn pii(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    let hits = scan(text);
    assert!(hits.iter().all(|hit| text.get(hit.range.clone()).is_some_and(|it| !it.is_empty())));
    assert!(hits.is_sorted_by(|a, b| a.range.end <= b.range.start));

    let plain = Text::new("text", Role::Body, text, Markup::Plain);
    let logged = checks::masked(&plain, &[], &policy().pii, &SECRETS);
    assert_eq!(scan(&logged), [], "{logged:?} reaches the log");

    // No text before it hides one of the operator's values.
    let planted = format!("{text} {SECRET}");
    let last = scan(&planted).pop().expect("the secret is missed").range;
    assert!(last.start <= planted.len() - SECRET.len() && last.end == planted.len());
}

fn scan(text: &str) -> Vec<Hit> {
    let (patterns, allow) = (&policy().pii.custom.patterns, &policy().pii.allow);
    Scanner { wanted: &|_| true, secrets: &SECRETS, credentials: &[], patterns, allow }.scan(text)
}

fn policy() -> &'static Policy {
    static RULES: LazyLock<RuleFile> = LazyLock::new(|| super::rules(REPAIRING));
    RULES.policy("a")
}

pub(crate) const REPAIRING: &str = r#"
length.action = "split"
format.table.action = "reformat"
format.markup.action = "reformat"
format.code_block.action = "reformat"
notice.action = "redact"
runaway.action = "strip"
mass_mention.action = "strip"

[pii]
ssn.action = "redact"
national_id.action = "redact"
credit_card.action = "redact"
secret.action = "redact"
iban.action = "redact"
email.action = "redact"
phone.action = "redact"
custom = { action = "redact", patterns = ["CASE-[0-9]{4}"] }
"#;

const SECRET: &str = "plum-orchard-lantern";
static SECRETS: LazyLock<Secrets> = LazyLock::new(|| Secrets::new([SECRET.to_owned()]));

const UNITS: [Unit; 5] =
    [Unit::ShownChars, Unit::Chars, Unit::TrimmedChars, Unit::Utf16, Unit::Bytes];
const MARKUPS: [Markup; 10] = [
    Markup::Plain,
    Markup::RichMarkdown,
    Markup::TelegramHtml,
    Markup::TelegramMarkdownV2,
    Markup::TelegramMarkdown,
    Markup::Html,
    Markup::Markdown,
    Markup::Discord,
    Markup::Slack,
    Markup::WhatsApp,
];
