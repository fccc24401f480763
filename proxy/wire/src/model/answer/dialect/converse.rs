//! Amazon Bedrock's Converse.

use outwarden_rules::file::Runtime;
use serde_json::{Value, json};

use super::blocks::{Blocks, Path};
use super::{Summary, owned};
use crate::json::Json;
use crate::model::answer::framing::Event;
use crate::model::answer::{Client, GateError, Result};

/// Past any block of a real answer.
const UNUSED_INDEX: u64 = 9999;

pub(super) struct Converse;

impl Blocks for Converse {
    const INDEX: &str = "contentBlockIndex";
    const START: &str = "start";
    const LISTS: &[Path] = &[&["output", "message", "content"]];
    const STOP_REASONS: &[Path] = &[&["stopReason"]];
    const CALL: Path = &["toolUse"];
    const CALL_ID: &str = "toolUseId";

    fn is_call(block: &Json) -> bool {
        let call = &block["toolUse"];
        !call.is_null() && call["type"].text() != "server_tool_use"
    }

    fn is_signed(block: &Json) -> bool {
        !block["reasoningContent"].is_null()
    }

    fn fragment(event: &Json) -> &Json {
        &event["delta"]["toolUse"]["input"]
    }

    fn note_event(event: &Event, summary: &mut Summary) -> Result<()> {
        // Nova's own stream nests these events under their names, a form that is not rewritten.
        if Self::is_call(&event.json["contentBlockStart"]["start"]) {
            return Err(GateError::Unreadable);
        }
        summary.is_last = event.name == "messageStop";
        Ok(())
    }

    fn note_block(block: &Json, summary: &mut Summary) {
        if !Self::is_call(block) {
            summary.started.extend(owned(&block["toolUse"]["toolUseId"]));
        }
        summary.answered.extend(owned(&block["toolResult"]["toolUseId"]));
    }

    fn text_block(text: &str) -> Value {
        json!({"text": text})
    }

    fn text_events(index: u64, text: &str) -> Vec<Event> {
        let stop = Event::new("contentBlockStop", json!({"contentBlockIndex": index}));
        vec![delta(index, Self::text_block(text)), stop]
    }

    fn fragment_event(index: u64, fragment: &str) -> Event {
        delta(index, json!({"toolUse": {"input": fragment}}))
    }

    /// Every event of the API means something to some client, so only those get one that count no
    /// bytes. OpenClaw counts what adds to its message, and does not replay an empty text.
    fn idle_event(_: &Event, client: Client, _: &str) -> Option<Event> {
        match client.runtime? {
            Runtime::Hermes => Some(Event::new("messageStart", json!({"role": "assistant"}))),
            Runtime::OpenClaw => Some(delta(UNUSED_INDEX, Self::text_block(""))),
            _ => None,
        }
    }
}

fn delta(index: u64, delta: Value) -> Event {
    Event::new("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta}))
}
