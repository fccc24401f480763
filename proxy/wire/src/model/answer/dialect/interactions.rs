//! Google's Interactions API, whose blocks are called steps.

use outwarden_rules::ToolCall;
use serde_json::{Value, json};

use super::blocks::{Blocks, Path};
use super::{Summary, edit};
use crate::json::Json;
use crate::model::answer::framing::Event;
use crate::model::answer::{CallAction, Client, GateError, Result};

pub(super) struct Interactions;

impl Blocks for Interactions {
    const INDEX: &str = "index";
    const START: &str = "step";
    const LISTS: &[Path] = &[&["steps"]];
    const RECAPS: &[Path] = &[&["interaction", "steps"]];
    const RESPONSE_IDS: &[Path] = &[&["id"], &["interaction", "id"], &["interaction_id"]];
    const STOP_REASONS: &[Path] = &[&["status"], &["interaction", "status"]];
    const STOPS: (&str, &str) = ("requires_action", "completed");
    const CALL: Path = &[];
    const CALL_ID: &str = "id";
    const INPUT: &str = "arguments";

    /// The client can answer no other kind.
    fn is_call(step: &Json) -> bool {
        step["type"].text() == "function_call"
    }

    fn is_signed(_: &Json) -> bool {
        false
    }

    /// The provider's own tools have deltas with `arguments` too, of other types.
    fn fragment(event: &Json) -> &Json {
        let delta = &event["delta"];
        if delta["type"].text() == "arguments_delta" { &delta["arguments"] } else { &Json::Null }
    }

    fn note_event(event: &Event, summary: &mut Summary) -> Result<()> {
        let json = &event.json;
        // The API's first revision had `outputs` and `content` events, which are not rewritten.
        let outputs = [json, &json["interaction"]].map(|it| it["outputs"].items());
        if outputs
            .into_iter()
            .flatten()
            .chain([&json["content"], &json["delta"]])
            .any(Self::is_call)
        {
            return Err(GateError::Unreadable);
        }
        // A continuation may add to a call that an earlier response began.
        if summary.adds_to_call {
            summary.calling = vec![0];
        }
        let kind = json["event_type"].nonempty_text().unwrap_or(event.kind());
        summary.is_last = kind == "interaction.completed" || event.is_done;
        summary.is_failure = kind == "error";
        Ok(())
    }

    fn text_block(text: &str) -> Value {
        json!({"type": "model_output", "content": [{"type": "text", "text": text}]})
    }

    fn text_events(index: u64, text: &str) -> Vec<Event> {
        vec![
            event("step.start", json!({"index": index, "step": {"type": "model_output"}})),
            event("step.delta", json!({"index": index, "delta": {"type": "text", "text": text}})),
            event("step.stop", json!({"index": index})),
        ]
    }

    fn fragment_event(index: u64, fragment: &str) -> Event {
        let delta = json!({"type": "arguments_delta", "arguments": fragment});
        event("step.delta", json!({"index": index, "delta": delta}))
    }

    fn idle_event(_: &Event, _: Client, response_id: &str) -> Option<Event> {
        let update = json!({"interaction_id": response_id, "status": "in_progress"});
        Some(event("interaction.status_update", update))
    }

    /// A result names its tool, so that for a stub would name the wrong one.
    fn result(call: &ToolCall, action: &CallAction) -> Option<Value> {
        Some(json!({
            "type": "function_result", "call_id": call.id, "name": call.name,
            "is_error": true, "result": edit::reason(action)?,
        }))
    }
}

fn event(kind: &str, members: Value) -> Event {
    let mut event = Event::new(kind, members);
    event.json.set("event_type", kind);
    event
}
