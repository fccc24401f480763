//! Requests that look alike and are not, or the reverse. Their expectations are model-labelled.

use http::Request;
use serde_json::Value;

use crate::support::*;

#[tokio::test]
async fn the_last_request_of_each_case_meets_its_expectation() {
    let cases = include_str!("../samples/channel-cases.jsonl").lines();
    let mut wrong = Vec::new();
    for case in cases.map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let result = play(&case).await;
        if result != case["expect"] {
            wrong.push(format!("{result}: {case}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

async fn play(case: &Value) -> String {
    let (proxy, channels) = start(case["rules"].as_str().unwrap()).await;
    let mut result = String::new();
    for step in case["steps"].as_array().unwrap() {
        let field = |key: &str| step[key].as_str().unwrap();
        let (status, answer) = match (&step["answer"][0], &step["answer"][1]) {
            (Value::Number(status), answer) => {
                (status.as_u64().unwrap() as u16, answer.to_string())
            }
            _ => (200, RECEIPT.to_owned()),
        };
        channels.next(Fault::Answer(status, answer.leak()));
        let request = Request::builder()
            .method(field("method"))
            .uri(format!("/@a/{}{}", field("upstream"), field("path")))
            .header("host", "localhost")
            .header("content-type", field("content_type"));
        let reply = proxy.call(request.body(field("body").to_owned().into()).unwrap()).await;
        result = match channels.clear_faults() {
            true => format!("refused:{}", reply.rule().unwrap_or_default()),
            false => "delivered".to_owned(),
        };
    }
    result
}

/// One that every channel could have given.
const RECEIPT: &str = r#"{"ok":true,"result":{"message_id":9},"id":"9","ts":"9.000100","sid":"SM9",
    "messages":[{"id":"wamid.9"}]}"#;
