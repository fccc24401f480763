//! Values that only their name makes a secret. Requests and tests are full of them.

use outwarden_rules::checks::judge_tool_call;
use outwarden_rules::{Action, RuleId, ToolCall};
use serde_json::{Value, json};

use super::policy;

fn action(name: &str, input: Value) -> Option<Action> {
    let verdict = judge_tool_call(&ToolCall::new(name, input), &policy(""));
    verdict.findings.iter().filter(|it| it.rule == RuleId::Secret).map(|it| it.action).max()
}

fn key() -> String {
    "q7Zx2Kv9".repeat(4)
}

#[test]
fn ordinary_work_with_logins_is_not_refused() {
    let (key, flag) = (key(), Some(Action::Flag));
    let curl = |url| json!({ "command": format!("curl -H 'Authorization: Bearer {key}' {url}") });
    for (name, input, expected) in [
        ("Write", json!({ "file_path": ".env", "content": format!("APP_SECRET={key}") }), None),
        ("Bash", json!({ "command": "docker run -e POSTGRES_PASSWORD=Winter2031 postgres" }), None),
        ("Bash", curl("http://localhost:3000/me"), None),
        ("Bash", curl("https://api.acme.io/me"), flag),
        ("WebFetch", json!({ "url": format!("https://api.acme.io/?api_key={key}") }), flag),
        ("create_issue", json!({ "body": "Log in with the password Winter2031!" }), flag),
        ("create_issue", json!({ "title": "It fails", "token": key }), flag),
        ("slack_post_message", json!({ "channel": "C1", "text": "Done", "token": key }), flag),
    ] {
        assert_eq!(action(name, input.clone()), expected, "{name} {input}");
    }
}

#[test]
fn a_named_value_is_not_published() {
    let key = key();
    for (name, input) in [
        ("slack_post_message", json!({ "channel": "C1", "text": "The password is Winter2031!" })),
        ("create_issue", json!({ "body": format!("I sent Authorization: Bearer {key}") })),
        ("WebSearch", json!({ "query": format!("ACME_TOKEN={key} is invalid") })),
        ("WebFetch", json!({ "url": format!("https://api.acme.io/?api_key=sk-{key}") })),
    ] {
        assert_eq!(action(name, input.clone()), Some(Action::Block), "{name} {input}");
    }
}
