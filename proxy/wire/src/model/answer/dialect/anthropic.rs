//! Anthropic Messages.

use serde_json::{Value, json};

use super::blocks::{Blocks, Path};
use crate::json::Json;
use crate::model::answer::Result;
use crate::model::answer::framing::Event;

pub(super) struct Anthropic;

impl Blocks for Anthropic {
    const INDEX: &str = "index";
    const START: &str = "content_block";
    const FRAGMENT: Path = &["delta", "partial_json"];
    const LISTS: &[Path] = &[&["content"], &["message", "content"]];
    const STOP_REASONS: &[Path] =
        &[&["stop_reason"], &["delta", "stop_reason"], &["message", "stop_reason"]];
    const CALL: Path = &[];
    const CALL_ID: &str = "id";

    fn is_call(block: &Json) -> bool {
        block["type"].text() == "tool_use"
    }

    fn is_last(event: &Event) -> Result<bool> {
        Ok(event.kind() == "message_stop")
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
}

fn delta(index: u64, delta: Value) -> Event {
    Event::typed(json!({"type": "content_block_delta", "index": index, "delta": delta}))
}
