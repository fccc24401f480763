//! Ollama's own chat API, in which each call arrives whole.

use outwarden_rules::ToolCall;
use serde_json::json;

use super::edit::{self, STUB_NAME, append_content, edit_list, excerpt, stub_input};
use super::{Dialect, Sink, Summary, arguments, only_choice_if, tool_call};
use crate::json::Json;
use crate::model::answer::framing::Event;
use crate::model::answer::held::Held;
use crate::model::answer::{CallAction, Client, Result};

pub(super) struct Ollama;

impl Dialect for Ollama {
    fn summarize(&self, event: &Event) -> Result<Summary> {
        Ok(Summary {
            calling: only_choice_if(!entries(event).is_empty()),
            is_last: event.json["done"] == Json::Bool(true),
            ..Summary::default()
        })
    }

    fn calls(&self, held: &Held) -> Result<Vec<ToolCall>> {
        let mut calls = Vec::new();
        for event in held.events() {
            calls.extend(entries(&event?).iter().map(|entry| {
                let function = &entry["function"];
                tool_call(&entry["id"], function["name"].text(), arguments(&function["arguments"]))
            }));
        }
        Ok(calls)
    }

    fn rewrite(&self, held: &Held, actions: &[CallAction], write: Sink<'_>) -> Result<()> {
        let mut notice = edit::notice(actions);
        let mut actions = actions.iter();
        let mut survivors = 0;
        for event in held.events() {
            let mut event = event?;
            if !entries(&event).is_empty()
                && let Some(message) = event.json.at_mut(&["message"])
            {
                if let Some(notice) = notice.take() {
                    append_content(message, &notice);
                }
                if let Some(entries) = message.list_mut(&["tool_calls"]) {
                    edit_list(entries, None, |_| actions.next(), stub);
                    for entry in entries {
                        if let Some(index) = entry.at_mut(&["function", "index"]) {
                            *index = Json::from(survivors);
                        }
                        survivors += 1_u64;
                    }
                }
                if message["tool_calls"].items().is_empty() {
                    message.take("tool_calls");
                }
            }
            write(event);
        }
        Ok(())
    }

    fn keep_alive(&self, first: &Event, _: Client, _: &str) -> Option<Event> {
        let mut line = excerpt(&first.json, &["model", "created_at"]);
        line.set("message", json!({"role": "assistant", "content": ""}));
        line.set("done", false);
        Some(Event::new("", line))
    }
}

fn entries(event: &Event) -> &[Json] {
    event.json["message"]["tool_calls"].items()
}

fn stub(entry: &mut Json, reason: &str) {
    let mut function = Json::from(json!({}));
    if let Some(index) = entry["function"]["index"].integer() {
        function.set("index", index);
    }
    function.set("name", STUB_NAME);
    function.set("arguments", stub_input(reason));
    entry.set("function", function);
}
