//! Requests recorded from real SDKs. Their expectations are model-labelled.

use base64::prelude::{BASE64_STANDARD, Engine};
use outwarden_rules::{Act, Markup, Message, Role, Text};
use outwarden_wire::channels::discord::DISCORD;
use outwarden_wire::channels::slack::{SLACK, SLACK_HOOKS};
use outwarden_wire::channels::telegram::TELEGRAM;
use outwarden_wire::channels::whatsapp::{TWILIO, WHATSAPP};
use serde_json::{Value, json};

use crate::request::Request;

#[test]
fn every_recorded_request_decodes_as_expected() {
    let samples = load();
    assert!(samples.len() > 100);
    for (request, mut expected) in samples {
        let message = request.decode().unwrap().map(|envelope| envelope.message);
        let mut found = summary(message.as_ref());
        for summary in [&mut expected, &mut found] {
            summary["texts"].as_array_mut().unwrap().sort_by_key(Value::to_string);
        }
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&found[key], value, "{key} of {request:?}");
        }
    }
}

#[test]
fn no_token_reaches_a_message() {
    for (request, _) in load() {
        let decoded = format!("{:?}", request.decode()).to_lowercase();
        for secret in ["-token", ".token", "xoxb", "fakesecret"] {
            assert!(!decoded.contains(secret), "{decoded}");
        }
    }
}

pub(crate) fn load() -> Vec<(Request, Value)> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/samples/sdk-requests.jsonl");
    let lines = std::fs::read_to_string(path).unwrap();
    let samples = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    samples.map(|sample| (request(&sample), sample["expect"].clone())).collect()
}

fn request(sample: &Value) -> Request {
    let field = |key: &str| sample[key].as_str().unwrap();
    let api = match (field("channel"), field("host")) {
        ("telegram", _) => TELEGRAM,
        ("discord", _) => DISCORD,
        ("slack", "hooks.slack.com") => SLACK_HOOKS,
        ("slack", _) => SLACK,
        ("whatsapp", _) => WHATSAPP,
        _ => TWILIO,
    };
    let mut head = http::Request::builder().method(field("method")).uri(field("target"));
    for (name, value) in sample["headers"].as_object().unwrap() {
        head = head.header(name, value.as_str().unwrap());
    }
    let (head, ()) = head.body(()).unwrap().into_parts();
    Request { api, head, body: BASE64_STANDARD.decode(field("body_base64")).unwrap() }
}

fn summary(message: Option<&Message>) -> Value {
    let Some(message) = message else { return json!({"kind": "other", "texts": []}) };
    let is_visible = |text: &&Text| matches!(text.role, Role::Body | Role::Caption | Role::Detail);
    let texts = message.texts.iter().filter(is_visible);
    json!({
        "kind": match message.act {
            Act::Send | Act::Open => "send",
            Act::Edit | Act::Draft | Act::Append => "edit",
            Act::Gesture | Act::Delete => "other",
        },
        "stream": matches!(message.act, Act::Draft | Act::Open | Act::Append),
        "recipient": Some(&message.chat.label).filter(|label| !label.is_empty()),
        "thread": message.thread,
        "reply_to": message.reply_to,
        "message_id": message.targets.first(),
        "raw_texts": texts.clone().map(Text::raw).collect::<Vec<_>>(),
        "texts": texts.map(without_parse_mode).collect::<Vec<_>>(),
    })
}

fn without_parse_mode(text: &Text) -> &str {
    match text.markup() {
        Markup::TelegramHtml | Markup::TelegramMarkdown | Markup::TelegramMarkdownV2 => {
            text.rendered().text()
        }
        _ => text.raw(),
    }
}
