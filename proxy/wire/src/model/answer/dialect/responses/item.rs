//! The output items that are calls.

use outwarden_rules::ToolCall;
use serde_json::{Value, json};

use crate::json::Json;
use crate::model::INVENTED;
use crate::model::answer::dialect::edit::STUB_NAME;
use crate::model::answer::dialect::{arguments, tool_call};

const CALLS: [&str; 7] = [
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "computer_call",
    // The one point at which a call that the provider runs can still be stopped.
    "mcp_approval_request",
];

/// These may have a `call_id` and no result: they hold their own, or wait for a call that they made.
const RUN_BY_PROVIDER: [&str; 7] = [
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
    "multi_agent_call",
    "program",
];

/// A transparent pixel, since the result of a computer's action must be a screenshot.
const BLANK_SCREEN: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYAAAAAYAAjCB0C8AAAAASUVORK5CYII=";

/// Whether the client is to run it, unless it is [doubtful](is_doubtful) and gets an answer.
pub(super) fn is_call(item: &Json) -> bool {
    is_surely_a_call(item) || is_doubtful(item)
}

fn is_surely_a_call(item: &Json) -> bool {
    match item["type"].text() {
        "shell_call" => !item["environment"]["type"].text().starts_with("container"),
        kind => CALLS.contains(&kind) || (item["execution"].text() == "client" && !is_result(item)),
    }
}

/// An item of another kind that has a `call_id` is the client's, unless the response answers it.
pub(super) fn is_doubtful(item: &Json) -> bool {
    let kind = item["type"].text();
    let is_settled = CALLS.contains(&kind)
        || RUN_BY_PROVIDER.contains(&kind)
        || matches!(item["execution"].text(), "client" | "server");
    !(is_settled || is_result(item) || item["call_id"].is_null())
}

pub(super) fn is_result(item: &Json) -> bool {
    ["_output", "_result"].iter().any(|end| item["type"].text().ends_with(end))
}

/// The item that tells the provider that a call of this kind did not run.
pub(super) fn refusal(kind: &str, id: &str, why: &str) -> Value {
    let mut result = json!({"type": format!("{kind}_output"), "call_id": id, "output": why});
    match kind {
        "apply_patch_call" => result["status"] = "failed".into(),
        "local_shell_call" => result["id"] = id.into(),
        "shell_call" => {
            let outcome = json!({"type": "exit", "exit_code": 1});
            result["output"] = json!([{"stdout": "", "stderr": why, "outcome": outcome}]);
        }
        "computer_call" => {
            result["output"] = json!({"type": "computer_screenshot", "image_url": BLANK_SCREEN});
        }
        "tool_search_call" => {
            result = json!({"type": "tool_search_output", "call_id": id, "execution": "client", "tools": []});
        }
        "mcp_approval_request" => {
            result = json!({
                "type": "mcp_approval_response", "approval_request_id": id, "approve": false, "reason": why,
            });
        }
        _ => {}
    }
    result
}

pub(super) fn is_custom(item: &Json) -> bool {
    item["type"].text() == "custom_tool_call"
}

/// The member that holds the input of a function or custom call.
pub(super) fn input_key(item: &Json) -> &'static str {
    if is_custom(item) { "input" } else { "arguments" }
}

pub(super) fn call_id(item: &Json) -> &Json {
    if item["call_id"].is_blank() { &item["id"] } else { &item["call_id"] }
}

pub(super) fn read(item: &Json) -> ToolCall {
    tool_call(call_id(item), &name(item), input(item))
}

fn name(item: &Json) -> String {
    let name = match item["type"].text() {
        "function_call" | "custom_tool_call" | "mcp_approval_request" => item["name"].text(),
        kind if CALLS.contains(&kind) || item["name"].is_blank() => kind.trim_end_matches("_call"),
        _ => item["name"].text(),
    };
    match item["namespace"].nonempty_text() {
        // As Codex's hook spells it.
        Some(server) if server.starts_with("mcp__") => {
            format!("{}__{}", server.trim_end_matches('_'), name.trim_start_matches('_'))
        }
        Some(namespace) => format!("{namespace}.{name}"),
        None => name.to_owned(),
    }
}

fn input(item: &Json) -> Value {
    match item["type"].text() {
        "function_call" | "mcp_approval_request" => arguments(&item["arguments"]),
        "custom_tool_call" | "local_shell_call" | "shell_call" | "apply_patch_call" => {
            item[payload_key(item)].to_value()
        }
        "computer_call" if item["actions"].is_blank() => item["action"].to_value(),
        "computer_call" => {
            let batch = item["actions"].items().iter().chain([&item["action"]]);
            let batch = batch.filter(|action| !action.is_null()).map(Json::to_value);
            json!({"actions": batch.collect::<Value>()})
        }
        _ if !item["arguments"].is_null() => arguments(&item["arguments"]),
        _ => {
            let payloads = ["input", "action", "operation"].map(|key| &item[key]);
            payloads.iter().find(|found| !found.is_null()).map_or(json!({}), |it| it.to_value())
        }
    }
}

fn payload_key(item: &Json) -> &'static str {
    match item["type"].text() {
        "custom_tool_call" => "input",
        "apply_patch_call" => "operation",
        _ => "action",
    }
}

/// Makes the item a stub with `input` as the text of its input.
pub(super) fn stub(item: &mut Json, input: &str) {
    if !matches!(item["type"].text(), "function_call" | "custom_tool_call") {
        // Only a function can be given a name, and the API checks an id's prefix against its type.
        let call_id = call_id(item).text();
        let status = item["status"].nonempty_text().unwrap_or("completed");
        let id = invented_id("fc", call_id);
        *item =
            json!({"id": id, "type": "function_call", "status": status, "call_id": call_id}).into();
    }
    item.take("namespace");
    item.set("name", STUB_NAME);
    item.set(input_key(item), input);
}

pub(super) fn invented_id(prefix: &str, seed: &str) -> String {
    format!("{prefix}{INVENTED}{}", &blake3::hash(seed.as_bytes()).to_hex()[..24])
}
