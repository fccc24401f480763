//! The output items that are calls.

use outwarden_rules::ToolCall;
use serde_json::{Value, json};

use crate::json::Json;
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

const RUN_BY_PROVIDER: [&str; 6] = [
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
    "program",
];

/// An item of an unknown type is a call if it has a `call_id` to answer.
pub(super) fn is_call(item: &Json) -> bool {
    match item["type"].text() {
        "shell_call" => !item["environment"]["type"].text().starts_with("container"),
        "tool_search_call" => item["execution"].text() != "server",
        kind if CALLS.contains(&kind) => true,
        kind if RUN_BY_PROVIDER.contains(&kind) || kind.ends_with("_output") => false,
        _ => !item["call_id"].is_null(),
    }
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
    format!("{prefix}_{}", &blake3::hash(seed.as_bytes()).to_hex()[..32])
}
