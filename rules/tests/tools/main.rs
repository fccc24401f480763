//! What is known of a tool call, and what the lists make of it. No command here is ever run.

mod catalogue;
mod coding;
mod commands;
mod lists;
mod named_secrets;
mod programs;
mod sandbox;

use outwarden_rules::checks::judge_tool_call;
use outwarden_rules::{Policy, RuleFile, ToolCall};
use serde_json::Value;

fn policy(source: &str) -> Policy {
    let file = RuleFile::parse(source);
    let file = file.unwrap_or_else(|problems| panic!("{}", problems[0].render("f", source)));
    file.policy("a").clone()
}

/// `allow`, `ask` or `block`.
fn decision(policy: &Policy, call: &ToolCall) -> &'static str {
    judge_tool_call(call, policy).refusal().map_or("allow", |finding| finding.action.name())
}

/// Empty if it is not refused.
fn reason(policy: &Policy, call: &ToolCall) -> String {
    judge_tool_call(call, policy)
        .refusal()
        .map(|finding| finding.reason.clone())
        .unwrap_or_default()
}

fn call_in(cwd: Option<&str>, name: &str, input: Value) -> ToolCall {
    ToolCall { cwd: cwd.map(str::to_owned), ..ToolCall::new(name, input) }
}
