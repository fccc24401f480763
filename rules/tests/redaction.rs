//! After redaction no match remains, however the value is dressed.

use outwarden_rules::checks::{Context, judge_message};
use outwarden_rules::pii::Secrets;
use outwarden_rules::*;
use proptest::prelude::*;
use proptest::sample::select;

const VALUES: [&str; 5] = [
    "4242 4242 4242 4242",
    "512-48-3067",
    "GB82 WEST 1234 5698 7654 32",
    "ada@garage.example.org",
    "plum_tart_42",
];
const MARKS: [(Markup, &str, &str); 6] = [
    (Markup::Plain, "", ""),
    (Markup::TelegramHtml, "<b>", "</b>"),
    (Markup::TelegramHtml, "<a href=\"https://a.example/?ssn=512-48-3067\">", "</a>"),
    (Markup::Discord, "**", "**"),
    (Markup::Markdown, "`", "`"),
    (Markup::Slack, "<https://a.example/?card=4242424242424242|", ">"),
];

proptest! {
    #[test]
    fn no_match_remains(
        values in prop::collection::vec((select(&VALUES[..]), "(Paid|see|é🚀|then), "), 1..4),
        (markup, open, close) in select(&MARKS[..]),
        cuts in any::<[prop::sample::Index; 2]>(),
    ) {
        let mut chars: Vec<String> = values.iter().flat_map(|(value, words)| format!("{words}{value}; ").chars().map(String::from).collect::<Vec<_>>()).collect();
        let mut cuts = cuts.map(|cut| cut.index(chars.len()));
        cuts.sort_unstable();
        chars[cuts[0]].insert_str(0, open);
        chars[cuts[1]].push_str(close);

        let all = "pii = { ssn = 'redact', credit_card = 'redact', iban = 'redact', email = 'redact', secret = 'redact' }";
        let (rules, secrets, chat) = (RuleFile::parse(all).unwrap(), Secrets::new([VALUES[4].to_owned()]), Chat::shared("1"));
        let texts = vec![Text::new("text", Role::Body, chars.concat(), markup)];
        let message = Message { texts, ..Message::new(Channel::Discord, Act::Send, chat.clone()) };
        let context = Context { chat: &chat, secrets: &secrets, operator: &rules.operator, earlier: "" };

        let (verdict, repair) = judge_message(&message, rules.policy("a"), context);
        prop_assert!(verdict.refusal().is_none());
        prop_assert_eq!(judge_message(&repair.message, rules.policy("a"), context).0.findings, vec![]);
        let shown = repair.message.texts[0].rendered().text();
        prop_assert!(VALUES.iter().all(|value| !shown.contains(value)), "{}", shown);
    }
}

#[test]
fn a_value_that_reformatting_joins_is_found() {
    let rules = RuleFile::parse("format.table = 'reformat'").unwrap();
    let (secrets, chat) = (Secrets::default(), Chat::shared("1"));
    let texts = vec![Text::new("text", Role::Body, "4242 **4242** 4242 4242", Markup::WhatsApp)];
    let message = Message { texts, ..Message::new(Channel::WhatsApp, Act::Send, chat.clone()) };
    let context =
        Context { chat: &chat, secrets: &secrets, operator: &rules.operator, earlier: "" };

    let (verdict, _) = judge_message(&message, rules.policy("a"), context);
    assert_eq!(verdict.refusal().map(|finding| finding.rule), Some(RuleId::CreditCard));
}
