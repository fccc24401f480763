//! Conversations modelled on public bug reports. Their expectations are model-labelled.

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn scenarios_pass_with_the_default_rules() {
    play_all("").await;
}

#[tokio::test]
async fn scenarios_pass_with_a_runtime_preset() {
    play_all("agent.default.runtime = 'hermes'").await;
}

async fn play_all(rules: &str) {
    let (proxy, channels) = start(rules).await;
    let scenarios = include_str!("../samples/conversations.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    let scenarios: Vec<Value> = scenarios.collect();
    assert_eq!(scenarios.len(), 42);
    for scenario in scenarios {
        play(&scenario, &proxy, &channels).await;
    }
}

async fn play(scenario: &Value, proxy: &Proxy, channels: &Channels) {
    let mut inbound = Vec::new();
    for (number, step) in scenario["steps"].as_array().unwrap().iter().enumerate() {
        let field = |key: &str| step[key].as_str().unwrap_or_default();
        let (channel, to) = (field("channel"), field("to"));
        let text = field("text").replace(
            "{hex:64}",
            &format!("{:032x}{:032x}", fastrand::u128(..), fastrand::u128(..)),
        );
        if step["inbound"] == true {
            inbound.push(channels.inbound(proxy, to, field("from") == "human", &text).await);
            continue;
        }

        let reply_to = step["reply_to"].as_u64().or(field("reply_to").parse().ok());
        let reply_to = reply_to.map(|n| inbound.get(n as usize - 1).copied().unwrap_or(n));
        let thread = if channel == "slack" { "thread_ts" } else { "message_thread_id" };
        let mut extra = json!({ thread: step["thread"], "parse_mode": step["parse_mode"], "reply_to_message_id": reply_to });
        extra.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        match field("upstream") {
            "reject" => channels.next(Fault::Reject(400)),
            // More often than is waited out for the caller.
            "rate_limit" => (0..8).for_each(|_| channels.next(Fault::Reject(429))),
            "server_error" => channels.next(Fault::Reject(503)),
            "drop_after_accept" => channels.next(Fault::DropAfterAccept),
            _ => {}
        }

        let copies = || channels.chat(to).iter().filter(|shown| shown.text == text).count();
        let before = copies();
        let reply = proxy.call(send_with(field("agent"), channel, to, &text, &extra)).await;
        channels.clear_faults();
        let result = if copies() > before { "delivered" } else { "not_delivered" };
        assert_eq!(result, field("expect"), "{} step {number}: {reply:?}", scenario["id"]);
    }
}
