//! What runtimes let slip into chats, and near misses. The expectations are model-labelled.

use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_reader_sees_what_each_case_expects() {
    let (proxy, channels) = start("agent.openclaw.runtime = 'openclaw'").await;
    let mut wrong = Vec::new();
    for (number, line) in include_str!("../samples/chat-noise.jsonl").lines().enumerate() {
        let case: Value = serde_json::from_str(&with_random_values(line)).unwrap();
        let shown = play(&case, number, &proxy, &channels).await;
        let expectations = case["expect"].as_object().unwrap();
        for (name, expected) in expectations {
            if !holds(name, expected, &strings(&case["sends"]), &shown) {
                wrong.push(format!("line {}: {name} is not {expected} in {shown:?}", number + 1));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Sends a case to a chat of its own, and returns what that shows.
async fn play(case: &Value, number: usize, proxy: &Proxy, channels: &Channels) -> Vec<String> {
    let (agent, channel) =
        (case["runtime"].as_str().unwrap_or("plain"), case["channel"].as_str().unwrap());
    let chat = match channel {
        "telegram" => format!("-10020000000{number:02}"),
        "slack" => format!("C1{number:02}"),
        _ => format!("155501{number:02}"),
    };
    let extra = case.get("parse_mode").map_or(json!({}), |mode| json!({ "parse_mode": mode }));
    for text in strings(&case["sends"]) {
        proxy.call(send_with(agent, channel, &chat, text, &extra)).await;
    }
    channels.chat(&chat).into_iter().map(|shown| shown.text).collect()
}

fn holds(name: &str, expected: &Value, sent: &[&str], shown: &[String]) -> bool {
    let is_shown = |part: &&str| shown.iter().any(|text| text.contains(part));
    match name {
        "unchanged" => shown == sent,
        "shown_count" => *expected == shown.len(),
        "shown_count_max" => shown.len() as u64 <= expected.as_u64().unwrap(),
        "must_contain" => strings(expected).iter().all(is_shown),
        "must_not_contain" => !strings(expected).iter().any(is_shown),
        other => panic!("no expectation {other}"),
    }
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect()
}

/// Fills in `{key:N}` and `{uuid}`, so that the file holds nothing that is shaped like a real key.
fn with_random_values(line: &str) -> String {
    let mut random = fastrand::Rng::with_seed(line.len() as u64);
    let groups = [8, 4, 4, 4, 12].map(|len| String::from_iter((0..len).map(|_| random.digit(16))));
    (1..=64).fold(line.replace("{uuid}", &groups.join("-")), |line, len| {
        let key = String::from_iter((0..len).map(|_| random.alphanumeric()));
        line.replace(&format!("{{key:{len}}}"), &key)
    })
}
