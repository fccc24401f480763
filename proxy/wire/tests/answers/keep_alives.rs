//! What a client gets while calls are held.

use http::HeaderMap;
use outwarden_rules::file::Runtime;
use outwarden_wire::model::Format::*;
use outwarden_wire::model::answer::{Client, Gate};
use serde_json::{Value, json};

use crate::calls::{chat, chunk, tool_use};
use crate::samples::{SAMPLES, sample};
use crate::support::*;

fn client(header: &'static str, value: &str) -> Client {
    Client::of(&HeaderMap::from_iter([(header.parse().unwrap(), value.parse().unwrap())]), None)
}

fn clients() -> [Client; 4] {
    let hermes = Client::of(&HeaderMap::new(), Some(Runtime::Hermes));
    let google = client("x-goog-api-client", "google-genai-sdk/3.12.0 gl-python/3.11.2");
    [Client::default(), client("x-stainless-lang", "js"), google, hermes]
}

/// What has gone out of `gate` once it holds the start of a call, and the rest of `body`.
fn until_held<'a>(gate: &mut Gate, body: &'a [u8]) -> (Vec<u8>, &'a [u8]) {
    let (mut out, mut rest) = (Vec::new(), body);
    while !gate.is_holding() {
        gate.push(rest.split_off(..1).unwrap(), &mut out).unwrap();
    }
    (out, rest)
}

#[test]
fn each_client_gets_an_event_that_it_counts() {
    let [any, javascript, python, hermes] = clients();
    let headers =
        HeaderMap::from_iter([("x-stainless-lang".parse().unwrap(), "js".parse().unwrap())]);
    let [claude_code, openclaw] =
        [Runtime::ClaudeCode, Runtime::OpenClaw].map(|it| Client::of(&headers, Some(it)));
    let parts = "/candidates/0/content/parts";
    for (folder, client, name, pointer, value) in [
        ("anthropic", any, "ping", "/type", json!("ping")),
        ("anthropic", claude_code, "ping", "/type", json!("ping")),
        ("anthropic", openclaw, "ping", "/type", json!("ping")),
        ("anthropic", javascript, "message_delta", "/delta/stop_reason", json!(null)),
        ("anthropic", python, "message_delta", "/usage", json!({"output_tokens": 0})),
        ("openai-chat", any, "", "/choices/0/delta", json!({})),
        ("openai-responses", any, "keepalive", "/type", json!("keepalive")),
        ("gemini", javascript, "", parts, json!([])),
        ("gemini", hermes, "", parts, json!([{"text": "", "thought": true}])),
        ("gemini-interactions", any, "status_update", "/interaction_id", json!("int_1")),
        ("bedrock-converse", any, "keepAlive", "", json!({})),
        ("bedrock-converse", hermes, "messageStart", "/role", json!("assistant")),
        ("bedrock-converse", openclaw, "contentBlockDelta", "/delta/text", json!("")),
        ("bedrock-invoke", any, "chunk", "/type", json!("ping")),
        ("ollama", any, "", "/message/content", json!("")),
    ] {
        let files = ["sse", "bin", "ndjson"].map(|end| format!("{folder}/parallel.{end}"));
        let sample = SAMPLES.iter().find(|sample| files.contains(&sample.file)).unwrap();
        let mut gate = sample.gate();
        until_held(&mut gate, &sample.body);
        let [(found, event)] = &events(&gate.keep_alive(client))[..] else { panic!("{folder}") };
        assert!(found.contains(name) && event.pointer(pointer) == Some(&value), "{found} {event}");
    }
    let mut gate = sample("gemini/parallel.sse").gate();
    until_held(&mut gate, &sample("gemini/parallel.sse").body);
    assert_eq!(gate.keep_alive(python), b"\n");
}

#[test]
fn keep_alives_leave_every_sample_with_the_same_calls() {
    for sample in SAMPLES.iter().filter(|it| !it.calls.is_empty() && it.rewritten_from.is_none()) {
        for client in clients() {
            let mut gate = sample.gate();
            let (mut out, rest) = until_held(&mut gate, &sample.body);
            out.extend([gate.keep_alive(client), gate.keep_alive(client)].concat());
            assert!(!String::from_utf8_lossy(&out).contains("exec"), "{}", sample.file);
            out.extend(run(gate, [rest], allow).out);
            let again = run(sample.gate(), [&out[..]], allow);
            assert_eq!((&again.calls, again.broken), (&sample.calls, None), "{}", sample.file);
        }
    }
}

#[test]
fn the_role_comes_once_and_in_the_first_chunk() {
    let call = json!([{"index": 0, "id": "c", "function": {"name": "read"}}]);
    let body = chat(&[chunk(0, json!({"role": "assistant", "tool_calls": call}))]);
    let mut gate = Gate::new(OpenAiChat, SSE);
    let (mut out, rest) = until_held(&mut gate, body.as_bytes());
    out.extend([gate.keep_alive(Client::default()), gate.keep_alive(Client::default())].concat());
    out.extend(run(gate, [rest], allow).out);
    let deltas: Vec<_> =
        events(&out).iter().map(|(_, it)| it["choices"][0]["delta"].clone()).collect();
    assert_eq!(deltas[..3], [json!({"role": "assistant"}), json!({}), json!({"tool_calls": call})]);
}

#[test]
fn nothing_that_an_sdk_refuses_goes_before_the_start() {
    let start =
        json!({"type": "message_start", "message": {"content": [tool_use("a", json!({}))]}});
    let mut gate = Gate::new(Anthropic, SSE);
    until_held(&mut gate, sse(&[start]).as_bytes());
    for client in clients() {
        assert_eq!(events(&gate.keep_alive(client))[0].0, "ping");
    }
}

#[test]
fn a_keep_alive_may_be_the_first_element_of_an_array() {
    let chunks = events(&sample("gemini/partial-args.sse").body).into_iter().skip(2);
    let body = chunks.map(|(_, chunk)| chunk).collect::<Value>().to_string();
    let mut gate = Gate::new(Gemini, JSON);
    let (mut out, rest) = until_held(&mut gate, body.as_bytes());
    out.extend(gate.keep_alive(Client::default()));
    out.extend(run(gate, [rest], allow).out);
    let elements: Vec<Value> = serde_json::from_slice(&out).unwrap();
    assert_eq!(json!(elements[1..]).to_string(), body);
}
