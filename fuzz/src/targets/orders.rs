//! A text that is heard in a room, where it may hold orders, mentions and markers.

use std::collections::HashMap;
use std::sync::LazyLock;

use outwarden_rules::conversation::{Observation, Order, Recipient, Rulebook};
use outwarden_rules::ledger::{Entry, Key, Keyer, Ledger};
use outwarden_rules::pii::Secrets;
use outwarden_rules::{Addressing, Channel, Chat, Inbound, Markup, Role, RuleFile, Text, Time};

pub(crate) fn check(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    assert_eq!(hear("stranger", text), None);
    if let Some(order) = hear(OPERATOR, text) {
        assert!(text.to_lowercase().contains(if order.stops { "stop" } else { "resume" }));
    }
    // Only a "RESUME" could outweigh it, and that would have to stand alone.
    let shouted = hear(OPERATOR, &format!("FULL STOP {text}"));
    assert!(shouted.is_some_and(|order| order.stops), "a stop is missed");
}

fn hear(author: &str, text: &str) -> Option<Order> {
    let now = Time(1 << 40);
    let inbound = Inbound {
        channel: Channel::Discord,
        chat: Chat::shared("1"),
        account: "bot".into(),
        thread: None,
        loose_thread: None,
        id: "5".into(),
        id_is_local: false,
        author: author.into(),
        by_person: author == OPERATOR,
        written: Some(now),
        handed: Some(now),
        text: Text::new("text", Role::Body, text, Markup::Discord),
        reported: false,
        addressing: Addressing::default(),
        press: None,
    };
    let book = Rulebook { rules: &RULES, secrets: &Secrets::default() };
    let policy = RULES.chat_policy("dev", inbound.channel, Some(&inbound.chat));
    let keyer = Keyer::new([7; 32]);
    let hearing =
        Observation::new(&inbound, Recipient { agent: "dev", policy, book, since: now }, &keyer);
    let stored = HashMap::<Key, Entry>::new();
    let mut ledger = Ledger::new(&stored, now);
    let order = hearing.obey(&mut ledger);
    hearing.observe(&mut ledger);
    order
}

const OPERATOR: &str = "7001";

pub(crate) const ROOM: &str = r#"
operator.ids = ["discord:7001"]

[agent.dev]
[agent.lead]

[room.ops]
channel = "discord"
chat = "1"
markers.action = "block"
turn = { action = "block", order = ["lead", "dev"] }
"#;

static RULES: LazyLock<RuleFile> = LazyLock::new(|| super::rules(ROOM));
