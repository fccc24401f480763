//! `/v1/check` and `/v1/result`: for hooks, and for anything that does not pass the proxy.

use std::sync::Arc;
use std::time::Duration;

use outwarden_rules::{
    Action, Door, Mode, Outcome, SessionInfo, ToolCall, ToolDefinition, ToolResult, Verdict,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, check_message};
use crate::failure::Failure;
use crate::tool_guard::Judge;
use crate::upstream::AGENT_API;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolCheck {
    tool: String,
    #[serde(default)]
    input: Value,
    id: Option<String>,
    cwd: Option<String>,
    session: Option<String>,
    parent: Option<String>,
    depth: Option<u32>,
    channel: Option<String>,
    turn: Option<Value>,
    door: Option<OtherDoor>,
    project: Option<String>,
    toolset: Option<String>,
    definition: Option<Definition>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Definition {
    schema: Value,
    annotations: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum OtherDoor {
    Mcp,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reported {
    session: Option<String>,
    id: Option<String>,
    tool: Option<String>,
    failed: Option<bool>,
    #[serde(default)]
    content: Value,
}

pub(super) async fn check(call: &Call, body: &[u8]) -> Result<Value, Failure> {
    let mut given: serde_json::Map<String, Value> = parse(serde_json::from_slice(body))?;
    let patience = patience(given.remove("wait").unwrap_or_default())?;
    if given.contains_key("text") && !given.contains_key("tool") {
        return check_message::check(call, parse(serde_json::from_value(given.into()))?, patience)
            .await;
    }
    if !given.contains_key("tool") {
        return Err(Failure::BadApiCall(
            "Give a `tool`, or a `text` with its `channel` and `chat`.".into(),
        ));
    }

    let ToolCheck {
        tool,
        input,
        id,
        cwd,
        session,
        parent,
        depth,
        channel,
        turn,
        door,
        project,
        toolset,
        definition,
    } = parse(serde_json::from_value(given.into()))?;
    let turn = turn.map(|turn| {
        u128::from_le_bytes(call.api.storage.keyer.key([turn.to_string().as_bytes()]).0) as u64
    });
    let session = SessionInfo { id: session.unwrap_or_default(), parent, depth, channel, turn };
    let judge = call.judge(door.map_or(Door::Check, |OtherDoor::Mcp| Door::Mcp), session);
    let definition = definition
        .map(|Definition { schema, annotations }| Arc::new(ToolDefinition { schema, annotations }));
    let is_mcp = judge.door == Door::Mcp;
    let tool_call =
        ToolCall { id, cwd, project, is_mcp, toolset, definition, ..ToolCall::new(tool, input) };

    let ruling = judge.call_within(&tool_call, patience).await;
    let allow = ruling.verdict.refusal().is_none();
    // Whether the tool then runs is up to the caller.
    judge.record(&tool_call, &ruling, if allow { &Outcome::Unknown } else { &Outcome::NotSent });
    Ok(answer(allow, &ruling.verdict))
}

/// How long the caller can wait for the operator.
fn patience(wait: Value) -> Result<Option<Duration>, Failure> {
    match wait.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        None if !wait.is_null() => Err(Failure::BadApiCall("Give `wait` in seconds.".into())),
        patience => Ok(patience),
    }
}

pub(super) fn result(call: &Call, body: &[u8]) -> Result<Value, Failure> {
    let Reported { session, id, tool, failed, content } = parse(serde_json::from_slice(body))?;
    let content = match content {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let session = SessionInfo { id: session.unwrap_or_default(), ..SessionInfo::default() };
    let judge = call.judge(Door::Check, session);
    judge.result(&ToolResult { id, name: tool, failed: failed.unwrap_or_default(), content });
    Ok(json!({ "noted": true }))
}

pub(super) fn answer(allow: bool, verdict: &Verdict) -> Value {
    let Some(finding) = verdict.strongest() else {
        return json!({ "allow": allow, "action": "allow" });
    };
    let action = if verdict.mode == Mode::Observe { Action::Flag } else { finding.action };
    json!({ "allow": allow, "action": action, "rule": finding.rule, "reason": finding.reason })
}

/// Drops the value that serde quotes in its error, since this message is logged.
pub(super) fn parse<T>(parsed: serde_json::Result<T>) -> Result<T, Failure> {
    parsed.map_err(|error| {
        let error = error.to_string();
        let cause = match error.rsplit_once("expected") {
            Some((said, wanted)) if said.starts_with("unknown field") => {
                format!("a key is unknown, expected{wanted}")
            }
            Some((_, wanted)) => format!("expected{wanted}"),
            None => error,
        };
        Failure::BadApiCall(format!("The body is not the JSON that this route takes: {cause}."))
    })
}

impl Call {
    fn judge(&self, door: Door, session: SessionInfo) -> Judge {
        let Self { api, config, agent, .. } = self.clone();
        let (guard, upstream) = (api.tool_guard.clone(), AGENT_API.into());
        Judge { guard, config, agent, upstream, door, session }
    }
}
