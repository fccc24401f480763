//! What a rewrite must leave, for the provider to accept the next request.

use outwarden_wire::model::Format::{self, *};
use outwarden_wire::model::answer::Gate;
use serde_json::{Value, json};

use crate::calls::*;
use crate::support::*;

fn survivors(format: Format, body: &str) -> Vec<String> {
    let again = pass(format, SSE, pass(format, SSE, body, remove_exec).out, allow);
    again.calls.into_iter().map(|call| call.name).collect()
}

#[test]
fn a_call_that_the_provider_waits_for_becomes_a_stub() {
    let exec = || tool_use("exec", json!({}));
    let by_program = |mut call: Value| {
        call["caller"] = json!({"type": "program"});
        call
    };
    let search = start(0, json!({"type": "server_tool_use", "id": "s"}));
    let found = start(1, json!({"type": "web_search_tool_result", "tool_use_id": "s"}));
    let output = json!({"type": "function_call_output", "call_id": "c"});
    for (format, body) in [
        (Anthropic, messages(&[start(0, by_program(exec()))])),
        (Anthropic, messages(&[search.clone(), start(1, exec())])),
        (OpenAiResponses, sse(&[completed(&[by_program(function("exec", "{}"))])])),
        (OpenAiResponses, sse(&[completed(&[function("exec", "{}"), output])])),
    ] {
        assert_eq!(survivors(format, &body), ["blocked_by_policy"], "{body}");
    }
    assert_eq!(survivors(Anthropic, &messages(&[search, found, start(2, exec())])), [""; 0]);
}

#[test]
fn signed_thinking_after_an_edit_goes_and_leaves_no_gap() {
    let thinking = |signature| json!({"type": "thinking", "signature": signature});
    let (exec, read) = (tool_use("exec", json!({})), tool_use("read", json!({})));
    let blocks = [thinking("fits"), exec, thinking("stale"), read];
    let starts: Vec<_> = (0..).zip(blocks.clone()).map(|(at, block)| start(at, block)).collect();
    let reasoning = |text| json!({"reasoningContent": {"signature": text}});
    let converse = [reasoning("fits"), json!({"toolUse": {"name": "exec"}}), reasoning("stale")];
    for policy in [remove_exec, stub_exec] {
        for (format, body) in [
            (Anthropic, messages(&starts)),
            (Anthropic, json!({"content": blocks}).to_string()),
            (BedrockConverse, json!({"output": {"message": {"content": converse}}}).to_string()),
        ] {
            let run = pass(format, SSE, &body, policy);
            assert!(run.text().contains("fits") && !run.text().contains("stale"), "{body}");
        }
        let events = events(&pass(Anthropic, SSE, messages(&starts), policy).out);
        let starts = events.iter().filter(|(_, event)| event["type"] == "content_block_start");
        assert_eq!(starts.map(|(_, event)| &event["index"]).collect::<Vec<_>>(), [0, 1, 2]);
    }
}

#[test]
fn an_item_of_any_kind_that_the_response_answers_is_the_providers() {
    let call = json!({"type": "almanac_call", "call_id": "a"});
    let output = json!({"type": "almanac_call_output", "call_id": "a"});
    let text = json!({"type": "response.output_text.delta", "delta": "Spring."});
    let start = sse(&[item("added", call.clone()), item("done", output.clone()), text]);
    let (mut gate, mut out) = (Gate::new(OpenAiResponses, SSE), Vec::new());
    gate.push(start.as_bytes(), &mut out).unwrap();
    assert_eq!(gate.calls(), Some(&[][..]));
    gate.release(&[], &mut out).unwrap();
    assert_eq!(out, start.as_bytes());

    let hosted = json!({"type": "video_read_call", "call_id": "v", "execution": "server"});
    has_no_calls(OpenAiResponses, &sse(&[completed(&[call.clone(), output.clone(), hosted])]));
    let body = sse(&[completed(&[call.clone(), output, function("exec", "{}")])]);
    let events = removes(OpenAiResponses, &body, &["exec"], &[]);
    let kinds = events[0]["response"]["output"].as_array().unwrap().iter().map(|it| &it["type"]);
    assert_eq!(kinds.collect::<Vec<_>>(), ["almanac_call", "almanac_call_output", "message"]);
    assert_eq!(pass(OpenAiResponses, SSE, sse(&[completed(&[call])]), allow).names(), ["almanac"]);
}

#[test]
fn each_blocked_call_is_owed_a_result_of_its_own_kind() {
    let owed = |format, body: Value| {
        let mut gate = Gate::new(format, JSON);
        gate.push(body.to_string().as_bytes(), &mut Vec::new()).unwrap();
        gate.end(&mut Vec::new()).unwrap();
        let actions: Vec<_> = gate.calls().unwrap().iter().map(remove_all).collect();
        assert_eq!(gate.response_id(), "r");
        gate.owed(&actions)[0].parse::<Value>().unwrap()
    };
    for (kind, answer, id_key) in [
        ("function_call", "function_call_output", "call_id"),
        ("custom_tool_call", "custom_tool_call_output", "call_id"),
        ("shell_call", "shell_call_output", "call_id"),
        ("local_shell_call", "local_shell_call_output", "id"),
        ("apply_patch_call", "apply_patch_call_output", "call_id"),
        ("computer_call", "computer_call_output", "call_id"),
        ("tool_search_call", "tool_search_output", "call_id"),
        ("mcp_approval_request", "mcp_approval_response", "approval_request_id"),
    ] {
        let body = json!({"id": "r", "output": [{"type": kind, "call_id": "c", "name": "n"}]});
        let result = owed(OpenAiResponses, body);
        assert_eq!([&result["type"], &result[id_key]], [answer, "c"]);
    }
    let in_thread = owed(Anthropic, json!({"id": "r", "content": [tool_use("exec", json!({}))]}));
    assert_eq!(in_thread["content"][0]["tool_use_id"], "exec");
}

#[test]
fn a_signature_under_a_removed_calls_id_moves_to_the_first_survivor() {
    let call = |name| json!({"id": name, "function": {"name": name}});
    let message =
        json!({"tool_calls": [call("exec"), call("read")], "reasoning_details": [{"id": "exec"}]});
    let body = json!({"choices": [{"message": message}]}).to_string();
    let events = removes(OpenAiChat, &body, &["exec", "read"], &["read"]);
    assert_eq!(events[0]["choices"][0]["message"]["reasoning_details"][0]["id"], "read");
}
