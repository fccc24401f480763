//! The ways in which each format can spell a call.

use outwarden_wire::model::Format::{self, *};
use outwarden_wire::model::answer::{Gate, GateError};
use serde_json::{Value, json};

use crate::support::*;

/// Removes `exec`, and checks that the client is left with calls to `survivors` alone.
#[track_caller]
pub(crate) fn removes(
    format: Format,
    body: &str,
    found: &[&str],
    survivors: &[&str],
) -> Vec<Value> {
    let run = pass(format, SSE, body, remove_exec);
    assert_eq!((run.broken, run.names()), (None, found.to_vec()));
    let again = pass(format, SSE, &run.out, allow);
    assert_eq!((again.broken, again.names()), (None, survivors.to_vec()));
    assert!(run.text().contains("was blocked"));
    events(&run.out).into_iter().map(|(_, data)| data).collect()
}

#[track_caller]
pub(crate) fn is_refused(format: Format, body: &str) {
    let run = pass(format, SSE, body, allow);
    assert_eq!((run.broken, run.text()), (Some(GateError::Unreadable), ""));
}

#[track_caller]
pub(crate) fn has_no_calls(format: Format, body: &str) {
    assert_eq!(pass(format, SSE, body, remove_all), Run { out: body.into(), ..Run::default() });
}

pub(crate) fn tool_use(name: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": name, "name": name, "input": input})
}

pub(crate) fn start(index: u64, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

pub(crate) fn fragment(index: u64, text: &str) -> Value {
    let delta = json!({"type": "input_json_delta", "partial_json": text});
    json!({"type": "content_block_delta", "index": index, "delta": delta})
}

pub(crate) fn messages(events: &[Value]) -> String {
    sse(events) + &sse(&[json!({"type": "message_stop"})])
}

#[test]
fn anthropic_input_may_be_whole_in_the_start() {
    let body = messages(&[start(0, tool_use("exec", json!({"a": 1}))), fragment(0, "")]);
    assert_eq!(pass(Anthropic, SSE, body, allow).calls[0].input, json!({"a": 1}));
}

#[test]
fn anthropic_blocks_may_be_in_message_start() {
    let blocks = [tool_use("exec", json!({})), tool_use("exec", json!({}))];
    let prefix = json!({"type": "message_start", "message": {"content": blocks}});
    let body = messages(&[prefix, start(2, tool_use("read", json!({})))]);
    let events = removes(Anthropic, &body, &["exec", "exec", "read"], &["read"]);
    assert_eq!(events[1]["index"], 1);
}

#[test]
fn anthropic_input_that_is_ambiguous_is_refused() {
    let read = || start(0, tool_use("read", json!({"path": "a"})));
    is_refused(Anthropic, &messages(&[read(), fragment(0, r#"{"path":"b"}"#)]));
    is_refused(Anthropic, &messages(&[read(), fragment(1, "{}")]));
    is_refused(Anthropic, &messages(&[read(), read()]));
}

#[test]
fn calls_after_the_last_event_are_judged_but_may_not_extend_earlier_ones() {
    let first = messages(&[start(0, tool_use("read", json!({})))]);
    let second = messages(&[start(1, tool_use("exec", json!({})))]);
    removes(Anthropic, &(first.clone() + &second), &["read", "exec"], &["read"]);

    let run = pass(Anthropic, SSE, first.clone() + &sse(&[fragment(0, "{}")]), allow);
    assert_eq!((run.broken, run.text()), (Some(GateError::Unreadable), first.as_str()));
}

#[test]
fn calls_that_the_provider_runs_are_left_alone() {
    let search = json!({"type": "server_tool_use", "id": "s", "name": "web_search"});
    has_no_calls(Anthropic, &messages(&[start(0, search), fragment(0, "{}")]));

    let block = json!({"toolUse": {"name": "search", "type": "server_tool_use"}});
    has_no_calls(
        BedrockConverse,
        &json!({"output": {"message": {"content": [block]}}}).to_string(),
    );

    let hosted = [
        json!({"type": "shell_call", "call_id": "c", "environment": {"type": "container_auto"}}),
        json!({"type": "shell_call_output", "call_id": "c"}),
        json!({"type": "web_search_call", "id": "w"}),
    ];
    has_no_calls(OpenAiResponses, &sse(&[completed(&hosted)]));
}

pub(crate) fn chunk(choice: u64, delta: Value) -> Value {
    json!({"id": "c", "choices": [{"index": choice, "delta": delta}]})
}

fn entry(index: Option<u64>, id: &str, name: &str, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    chunk(0, json!({"tool_calls": [{"index": index, "id": id, "function": function}]}))
}

pub(crate) fn chat(chunks: &[Value]) -> String {
    sse(chunks) + "data: [DONE]\n\n"
}

#[test]
fn chat_names_may_come_in_pieces_or_be_repeated() {
    for [first, second] in [["ex", "ec"], ["exec", "exec"]] {
        let body = chat(&[entry(Some(0), "a", first, "{"), entry(Some(0), "", second, "}")]);
        removes(OpenAiChat, &body, &["exec"], &[]);
    }
}

#[test]
fn chat_indexes_may_be_missing_or_repeated() {
    for (index, [a, b]) in [(None, ["a", "b"]), (Some(0), ["a", "b"]), (Some(0), ["", ""])] {
        let (exec, read) = (entry(index, a, "exec", "{}"), entry(index, b, "read", "{"));
        let body = chat(&[exec, read, entry(index, "", "", "}")]);
        removes(OpenAiChat, &body, &["exec", "read"], &["read"]);
    }
}

#[test]
fn chat_calls_that_a_client_could_join_into_another_are_refused() {
    is_refused(
        OpenAiChat,
        &chat(&[entry(Some(0), "a", "ex", ""), entry(Some(0), "b", "ec", "{}")]),
    );
}

#[test]
fn chat_choices_finish_apart() {
    let finish = |index| json!({"choices": [{"index": index, "finish_reason": "tool_calls"}]});
    let other = chunk(1, json!({"tool_calls": [{"index": 0, "function": {"name": "read"}}]}));
    let body = [entry(Some(0), "a", "exec", "{}"), other, finish(0), finish(1)];
    let events = removes(OpenAiChat, &sse(&body), &["exec", "read"], &["read"]);
    assert_eq!(events[2]["choices"][0]["finish_reason"], "stop");
    assert_eq!(events[3]["choices"][0]["finish_reason"], "tool_calls");
    assert_eq!(pass(OpenAiChat, SSE, sse(&body[..3]), allow).broken, Some(GateError::Cut));
}

#[test]
fn chat_keeps_the_text_and_finish_reason_beside_a_legacy_call() {
    let delta = json!({"content": "Hi", "function_call": {"name": "exec", "arguments": "{}"}});
    let body = chat(&[json!({"choices": [{"delta": delta, "finish_reason": "function_call"}]})]);
    let events = removes(OpenAiChat, &body, &["exec"], &[]);
    assert_eq!(events[0]["choices"][0], json!({"delta": {"content": "Hi"}, "finish_reason": null}));
    assert_eq!(events[2]["choices"][0]["finish_reason"], "stop");
}

#[test]
fn chat_moves_a_signature_to_the_first_survivor() {
    let signed = json!({"google": {"thought_signature": "s"}});
    let calls = json!([
        {"id": "a", "function": {"name": "exec"}, "extra_content": signed},
        {"id": "b", "custom": {"name": "note", "input": "1"}},
    ]);
    let body = json!({"choices": [{"message": {"tool_calls": calls}}]}).to_string();
    let events = removes(OpenAiChat, &body, &["exec", "note"], &["note"]);
    let survivor = json!({"id": "b", "custom": calls[1]["custom"], "extra_content": signed});
    assert_eq!(events[0]["choices"][0]["message"]["tool_calls"], json!([survivor]));
}

#[test]
fn invoke_reads_chat_and_refuses_what_it_cannot_rewrite() {
    let finish = json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]});
    let body = invoke_stream(&[entry(Some(0), "a", "exec", "{}"), finish]);
    let run = pass(BedrockInvoke, AWS, body, stub_exec);
    assert_eq!(pass(BedrockInvoke, AWS, run.out, allow).names(), ["blocked_by_policy"]);

    let nova = json!({"contentBlockStart": {"start": {"toolUse": {"name": "exec"}}}});
    let run = pass(BedrockInvoke, AWS, invoke_stream(&[nova]), allow);
    assert_eq!(run.broken, Some(GateError::Unreadable));
}

pub(crate) fn function(name: &str, arguments: &str) -> Value {
    json!({"type": "function_call", "call_id": "c", "name": name, "arguments": arguments})
}

pub(crate) fn item(step: &str, item: Value) -> Value {
    json!({"type": format!("response.output_item.{step}"), "output_index": 0, "item": item})
}

pub(crate) fn completed(output: &[Value]) -> Value {
    json!({"type": "response.completed", "response": {"output": output}})
}

#[test]
fn responses_calls_may_be_in_the_events_the_output_or_differ_between_them() {
    let exec = || function("exec", "{}");
    removes(OpenAiResponses, &sse(&[completed(&[exec()])]), &["exec"], &[]);
    removes(OpenAiResponses, &sse(&[item("done", exec()), completed(&[])]), &["exec"], &[]);
    let body = sse(&[item("done", function("read", "{}")), completed(&[exec()])]);
    removes(OpenAiResponses, &body, &["read", "exec"], &["read"]);
}

#[test]
fn responses_events_that_disagree_are_refused() {
    let kind = "response.function_call_arguments.delta";
    let delta = || json!({"type": kind, "output_index": 0, "delta": r#"{"path":"b"}"#});
    let added = |name| item("added", function(name, ""));
    let done = || item("done", function("read", r#"{"path":"a"}"#));
    is_refused(OpenAiResponses, &sse(&[added("read"), delta(), done(), completed(&[])]));
    is_refused(OpenAiResponses, &sse(&[added("exec"), done(), completed(&[])]));
    is_refused(OpenAiResponses, &sse(&[delta(), completed(&[])]));
}

#[test]
fn responses_items_are_named_by_namespace_or_type() {
    let body = sse(&[completed(&[
        json!({"type": "function_call", "call_id": "a", "namespace": "fs", "name": "read"}),
        json!({"type": "computer_call", "call_id": "b", "action": {"type": "click"}}),
        json!({"type": "teleport_call", "call_id": "c", "action": {"to": "Mars"}}),
    ])]);
    let run = pass(OpenAiResponses, SSE, body, stub_all);
    assert_eq!(run.names(), ["fs.read", "computer", "teleport"]);
    assert_eq!(run.calls[2].input, json!({"to": "Mars"}));
    assert_eq!(pass(OpenAiResponses, SSE, run.out, allow).names(), ["blocked_by_policy"; 3]);
}

#[test]
fn a_failed_response_loses_its_calls() {
    let response = json!({"error": {"code": "server_error"}, "output": [function("read", "{}")]});
    let failed = json!({"type": "response.failed", "response": response});
    let body = sse(&[item("done", function("read", "{}")), failed]);
    let run = pass(OpenAiResponses, SSE, body, allow);
    assert!(run.calls.is_empty() && run.text().contains("server_error"));
    assert!(!run.text().contains("read"));
}

#[test]
fn gemini_may_be_wrapped_and_in_snake_case() {
    let parts = json!([
        {"function_call": {"name": "exec"}, "thought_signature": "s"},
        {"function_call": {"name": "read"}},
    ]);
    let candidate = json!({"content": {"parts": parts}, "finish_reason": "STOP"});
    let body = sse(&[json!({"response": {"candidates": [candidate]}})]);
    let events = removes(Gemini, &body, &["exec", "read"], &["read"]);
    let parts = &events[0]["response"]["candidates"][0]["content"]["parts"];
    assert_eq!(parts[1]["thought_signature"], "s");
}

#[test]
fn gemini_partial_arguments_follow_their_paths() {
    let body = |path: &str| {
        let partial = json!([{"jsonPath": path, "boolValue": true}]);
        let part = json!({"functionCall": {"name": "read", "partialArgs": partial}});
        sse(&[json!({"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}]})])
    };
    let run = pass(Gemini, SSE, body("$.a[0]['b.c']"), allow);
    assert_eq!(run.calls[0].input, json!({"a": [{"b.c": true}]}));
    is_refused(Gemini, &body("$.a[4000000000]"));
}

#[test]
fn an_edit_keeps_key_order_and_number_text() {
    let kept = r#"{"name":"pay","arguments":{"z":1.50,"a":12345678901234567890123,"e":1E3}}"#;
    let calls = format!(r#"[{{"function":{{"name":"exec"}}}},{{"function":{kept}}}]"#);
    let body = format!(r#"{{"message":{{"tool_calls":{calls}}},"done":true}}"#);
    assert!(pass(Ollama, JSON, body, remove_exec).text().contains(kept));
}

#[test]
fn anthropic_names_the_toolset_of_an_action() {
    let mut click = tool_use("click", json!({}));
    click["toolset_name"] = "browser".into();
    let run = pass(Anthropic, SSE, messages(&[start(0, click)]), stub_all);
    assert_eq!(run.calls[0].toolset.as_deref(), Some("browser"));
    assert!(!run.text().contains("browser"));
}

#[test]
fn interactions_calls_may_be_in_the_steps_the_recap_or_differ_between_them() {
    let call = |name| json!({"type": "function_call", "id": "c", "name": name, "arguments": {}});
    let start = |name| json!({"event_type": "step.start", "index": 0, "step": call(name)});
    let end = |steps: &[Value]| {
        let interaction = json!({"status": "requires_action", "steps": steps});
        json!({"event_type": "interaction.completed", "interaction": interaction})
    };
    for body in [vec![end(&[call("exec")])], vec![start("exec"), end(&[call("exec")])]] {
        let events = removes(GeminiInteractions, &sse(&body), &["exec"], &[]);
        assert_eq!(events.last().unwrap()["interaction"]["status"], "completed");
    }
    let differing = sse(&[start("read"), end(&[call("exec")])]);
    removes(GeminiInteractions, &differing, &["read", "exec"], &["read"]);

    let delta = |delta| json!({"event_type": "step.delta", "index": 0, "delta": delta});
    let orphan = delta(json!({"type": "arguments_delta", "arguments": "}"}));
    is_refused(GeminiInteractions, &sse(&[orphan, end(&[])]));
    is_refused(GeminiInteractions, &sse(&[delta(call("exec"))]));
    is_refused(GeminiInteractions, &json!({"outputs": [call("exec")]}).to_string());
    let hosted = delta(json!({"type": "code_execution_call", "arguments": {"code": "1"}}));
    has_no_calls(GeminiInteractions, &sse(&[hosted, end(&[])]));
}

#[test]
fn a_call_in_the_text_is_judged_for_a_client_that_would_run_it() {
    let pieces = ["Action: {\"name\": \"ex", "ec\", \"arguments\": {\"a\": 1}} Observation: }"];
    let whole = json!({"choices": [{"message": {"content": pieces.concat()}}]}).to_string();
    let reading = |body: &[u8], policy| {
        let mut gate = Gate::new(OpenAiChat, SSE);
        gate.read_calls_in_text();
        run(gate, [body], policy)
    };
    for body in [chat(&pieces.map(|text| chunk(0, json!({"content": text})))), whole] {
        assert_eq!(reading(body.as_bytes(), allow).text(), body);
        let blocked = reading(body.as_bytes(), remove_exec);
        assert_eq!(blocked.calls[0].input, json!({"a": 1}));
        assert_eq!(reading(&blocked.out, allow).names(), ["blocked_by_policy"]);
        has_no_calls(OpenAiChat, &body);
    }
    let prose = chat(&[chunk(0, json!({"content": "A set is {1, 2}."}))]);
    assert_eq!(reading(prose.as_bytes(), remove_all).text(), prose);
}
