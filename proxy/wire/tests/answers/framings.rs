//! Delimiters, errors and events that are not JSON.

use outwarden_wire::model::Format::*;
use outwarden_wire::model::answer::{Client, Gate, GateError, error};
use serde_json::{Value, json};

use crate::samples::{SAMPLES, sample};
use crate::support::*;

#[test]
fn sse_is_read_in_all_its_spellings() {
    let plain = str::from_utf8(&sample("openai-chat/parallel.sse").body).unwrap();
    let spellings = [
        plain.replace('\n', "\r"),
        plain.replace('\n', "\r\n"),
        plain.replace("data: ", ": a tool {comment}\nid: 1\ndata:"),
        plain.replace(r#""choices":"#, "\ndata: \"choices\":"),
        plain.replace("tool_calls", r"tool\u005fcalls"),
        plain.replace("null", "NaN").replace("Let me", r"\ud83d"),
        plain.trim_end().to_owned(),
        format!("\u{feff}{plain}"),
    ];
    for body in spellings {
        for label in [SSE, JSON] {
            let run = pass(OpenAiChat, label, &body, allow);
            assert_eq!((run.names(), run.text()), (vec!["exec", "get_weather"], body.as_str()));
        }
    }
}

#[test]
fn a_streamed_array_stays_an_array() {
    let chunks = events(&sample("gemini/partial-args.sse").body);
    let chunks: Vec<_> = chunks.iter().map(|(_, chunk)| format!("{chunk:#}")).collect();
    for first in [0, 2] {
        let body = format!("[{}\n]\n", chunks[first..].join("\n,\r\n"));
        assert_eq!(pass(Gemini, JSON, &body, allow).text(), body);
        let out = pass(Gemini, JSON, &body, remove_exec).out;
        serde_json::from_slice::<Vec<Value>>(&out).unwrap();
        assert_eq!(pass(Gemini, JSON, out, allow).names(), ["get_weather"]);

        let (mut gate, mut out) = (Gate::new(Gemini, JSON), Vec::new());
        gate.push(&body.as_bytes()[..body.len() - 20], &mut out).unwrap();
        out.extend(gate.keep_alive(Client::default()));
        out.extend(gate.error_event("No."));
        let elements: Vec<Value> = serde_json::from_slice(&out).unwrap();
        assert_eq!(elements.last().unwrap()["error"]["message"], "No.");
    }
}

#[test]
fn what_is_not_json_passes_only_if_it_could_hold_no_call() {
    for harmless in ["data: calling upstream\n\n", "data: {\"content\": \"hi\n\n", "<p>Busy</p>"] {
        assert_eq!(pass(OpenAiChat, SSE, harmless, allow).text(), harmless);
    }
    for suspect in [
        r#"data: {"choices":[{"delta":{"tool_calls":[{}],}}]}"#,
        r#"data: {"choices":[{"delta":{"tool_calls":[{}],"tool_calls":null}}]}"#,
        r#"data: {"\u0074ool_\u0063alls":"#,
        "data: {}\ndata: {\"tool_calls\":[]}",
        "data: {}\n{\"tool_calls\":[]}",
    ] {
        let run = pass(OpenAiChat, SSE, format!("{suspect}\n\n"), allow);
        assert_eq!((run.broken, run.text()), (Some(GateError::Unreadable), ""), "{suspect}");
    }
}

#[test]
fn a_bad_checksum_is_unreadable() {
    let mut body = invoke_stream(&[json!({"type": "ping"})]);
    body[70] ^= 1;
    assert_eq!(pass(BedrockInvoke, AWS, body, allow).broken, Some(GateError::Unreadable));
}

#[test]
fn an_error_event_replaces_the_held_calls() {
    let is_stream = |file: &str| file.contains("/parallel.") && !file.ends_with(".json");
    for sample in SAMPLES.iter().filter(|sample| is_stream(&sample.file)) {
        let (mut gate, mut out) = (sample.gate(), Vec::new());
        let mut bytes = sample.body.chunks(1);
        while !gate.is_holding() {
            gate.push(bytes.next().unwrap(), &mut out).unwrap();
        }
        let failure = gate.error_event("Overloaded.");
        assert!(format!("{:?}", events(&failure)).contains("Overloaded."), "{}", sample.file);
        let expected = [out.clone(), failure.clone()].concat();
        gate.push(&failure, &mut out).unwrap();
        gate.end(&mut out).unwrap();
        assert_eq!((out, gate.calls()), (expected, None), "{}", sample.file);
    }
}

#[test]
fn errors_are_in_the_formats_own_shape() {
    for (format, pointer) in [
        (Anthropic, "/error/message"),
        (OpenAiChat, "/error/message"),
        (Gemini, "/error/message"),
        (GeminiInteractions, "/error/message"),
        (BedrockConverse, "/message"),
        (Ollama, "/error"),
    ] {
        let response = error(format, "No.");
        let body: Value = serde_json::from_slice(response.body()).unwrap();
        assert_eq!((response.status().as_u16(), body.pointer(pointer)), (400, Some(&json!("No."))));
    }
}
