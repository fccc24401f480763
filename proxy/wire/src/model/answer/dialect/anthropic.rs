//! Anthropic Messages.

use outwarden_rules::ToolCall;
use outwarden_rules::file::Runtime;
use serde_json::{Value, json};

use super::blocks::{Blocks, Path};
use super::{Summary, is_from_program, owned};
use crate::json::Json;
use crate::model::answer::client::Sdk;
use crate::model::answer::framing::Event;
use crate::model::answer::{CallAction, Client, Result};

pub(super) struct Anthropic;

impl Blocks for Anthropic {
    const INDEX: &str = "index";
    const START: &str = "content_block";
    const LISTS: &[Path] = &[&["content"], &["message", "content"]];
    const RESPONSE_IDS: &[Path] = &[&["id"], &["message", "id"]];
    const STOP_REASONS: &[Path] =
        &[&["stop_reason"], &["delta", "stop_reason"], &["message", "stop_reason"]];
    const CALL: Path = &[];
    const CALL_ID: &str = "id";

    fn is_call(block: &Json) -> bool {
        block["type"].text() == "tool_use"
    }

    fn is_signed(block: &Json) -> bool {
        matches!(block["type"].text(), "thinking" | "redacted_thinking")
    }

    fn fragment(event: &Json) -> &Json {
        &event["delta"]["partial_json"]
    }

    fn note_event(event: &Event, summary: &mut Summary) -> Result<()> {
        summary.is_last = event.kind() == "message_stop";
        Ok(())
    }

    fn note_block(block: &Json, summary: &mut Summary) {
        if block["type"].text().ends_with("_tool_use") {
            summary.started.extend(owned(&block["id"]));
        }
        summary.answered.extend(owned(&block["tool_use_id"]));
        summary.needs_every_call |= Self::is_call(block) && is_from_program(block);
    }

    fn text_block(text: &str) -> Value {
        json!({"type": "text", "text": text})
    }

    fn text_events(index: u64, text: &str) -> Vec<Event> {
        let block = Self::text_block("");
        vec![
            Event::typed(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            ),
            delta(index, json!({"type": "text_delta", "text": text})),
            Event::typed(json!({"type": "content_block_stop", "index": index})),
        ]
    }

    fn fragment_event(index: u64, fragment: &str) -> Event {
        delta(index, json!({"type": "input_json_delta", "partial_json": fragment}))
    }

    /// The SDKs drop a `ping` before their callers' timers see it. Of several `message_delta`s the
    /// last stands, but none may come before the message starts.
    fn idle_event(first: &Event, client: Client, _: &str) -> Option<Event> {
        // These read beneath the SDK, and OpenClaw ends its text at a `message_delta`.
        let counts_pings = matches!(client.runtime, Some(Runtime::ClaudeCode | Runtime::OpenClaw));
        let hides_pings = client.sdk != Sdk::None && !counts_pings;
        Some(Event::typed(match hides_pings && first.kind() != "message_start" {
            true => json!({
                "type": "message_delta",
                "delta": {"stop_reason": null, "stop_sequence": null},
                "usage": {"output_tokens": 0},
            }),
            false => json!({"type": "ping"}),
        }))
    }

    fn result(call: &ToolCall, action: &CallAction) -> Option<Value> {
        let CallAction::Remove(why) = action else { return None };
        let result = json!({"type": "tool_result", "tool_use_id": call.id, "is_error": true, "content": why});
        Some(json!({"role": "user", "content": [result]}))
    }
}

fn delta(index: u64, delta: Value) -> Event {
    Event::typed(json!({"type": "content_block_delta", "index": index, "delta": delta}))
}
