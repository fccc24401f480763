//! Responses made of numbered content blocks, each streamed as a start, deltas and a stop.

use std::collections::{HashMap, HashSet};

use outwarden_rules::ToolCall;
use serde_json::{Value, json};

use super::edit::{self, Renumbering, STUB_NAME, edit_list, is_removed, stub_input};
use super::{Dialect, Sink, Summary, arguments, only_choice_if, parse_arguments, tool_call};
use crate::json::Json;
use crate::model::answer::framing::Event;
use crate::model::answer::held::Held;
use crate::model::answer::{CallAction, GateError, Result};

pub(super) type Path = &'static [&'static str];

/// How one API spells its blocks.
pub(super) trait Blocks: Sync {
    /// In an event, the number of the block that it is about.
    const INDEX: &str;
    /// In an event, the block that it starts.
    const START: &str;
    /// In an event, the next piece of a block's input.
    const FRAGMENT: Path;
    /// In an event, lists of whole blocks.
    const LISTS: &[Path];
    const STOP_REASONS: &[Path];
    /// In a block, the object with the call's `name`, `input` and id.
    const CALL: Path;
    const CALL_ID: &str;

    /// Whether the block is a call that the client, and not the provider, is to run.
    fn is_call(block: &Json) -> bool;
    /// Whether the response ends with this event.
    fn is_last(event: &Event) -> Result<bool>;
    fn text_block(text: &str) -> Value;
    fn text_events(index: u64, text: &str) -> Vec<Event>;
    fn fragment_event(index: u64, fragment: &str) -> Event;
}

impl<B: Blocks> Dialect for B {
    fn summarize(&self, event: &Event) -> Result<Summary> {
        let json = &event.json;
        let has_calls = B::is_call(&json[B::START])
            || B::LISTS.iter().any(|list| json.at(list).items().iter().any(B::is_call));
        let has_stopped = B::STOP_REASONS.iter().any(|reason| !json.at(reason).is_blank());
        Ok(Summary {
            calling: only_choice_if(has_calls),
            finished: only_choice_if(has_stopped),
            adds_to_call: !json.at(B::FRAGMENT).is_null(),
            is_last: B::is_last(event)?,
            is_failure: false,
        })
    }

    fn calls(&self, held: &Held) -> Result<Vec<ToolCall>> {
        gather::<B>(held)?.iter().map(Call::assemble::<B>).collect()
    }

    fn rewrite(&self, held: &Held, actions: &[CallAction], write: Sink<'_>) -> Result<()> {
        let indexes = gather::<B>(held)?.into_iter().map(|call| call.index);
        let action_at: HashMap<u64, &CallAction> = indexes.zip(actions).collect();
        let renumbering =
            Renumbering::new(action_at.iter().map(|(&index, &action)| (index, action)));
        let mut notice = edit::notice(actions);
        let mut actions_in_order = actions.iter();
        let none_survive = actions.iter().all(is_removed);

        for event in held.events() {
            let mut event = event?;
            for path in B::LISTS {
                let Some(list) = event.json.list_mut(path) else { continue };
                let notice = notice.take_if(|_| list.iter().any(B::is_call));
                edit_list(
                    list,
                    notice.map(|text| B::text_block(&text).into()),
                    |block| B::is_call(block).then(|| actions_in_order.next())?,
                    |block, reason| stub::<B>(block, stub_input(reason)),
                );
            }
            if none_survive {
                end_turn::<B>(&mut event.json);
            }

            let index = event.json[B::INDEX].integer();
            let starts_call = B::is_call(&event.json[B::START]);
            if starts_call {
                actions_in_order.next();
                if let Some((index, text)) = index.zip(notice.take()) {
                    B::text_events(index, &text).into_iter().for_each(&mut *write);
                }
            }
            renumbering.apply(&mut event.json, B::INDEX);
            match index.and_then(|index| action_at.get(&index)) {
                Some(CallAction::Remove(_)) => {}
                Some(CallAction::Stub(reason)) if starts_call => {
                    stub_events::<B>(event, reason).into_iter().for_each(&mut *write);
                }
                Some(CallAction::Stub(_)) if !event.json.at(B::FRAGMENT).is_null() => {}
                _ => write(event),
            }
        }
        Ok(())
    }
}

struct Call {
    index: u64,
    block: Json,
    fragments: String,
}

/// Fails wherever clients could differ on which block a fragment belongs to.
fn gather<B: Blocks>(held: &Held) -> Result<Vec<Call>> {
    let mut calls = Vec::new();
    let mut call_at = HashMap::new();
    let mut started = HashSet::new();
    for event in held.events() {
        let json = event?.json;
        let index = json[B::INDEX].integer().ok_or(GateError::Unreadable);
        let listed = B::LISTS.iter().flat_map(|list| (0..).map(Ok).zip(json.at(list).items()));
        let streamed = Some((index, &json[B::START])).filter(|(_, block)| !block.is_null());
        for (index, block) in listed.chain(streamed) {
            let index = index?;
            if !started.insert(index) {
                return Err(GateError::Unreadable);
            }
            if B::is_call(block) {
                call_at.insert(index, calls.len());
                calls.push(Call { index, block: block.clone(), fragments: String::new() });
            }
        }
        match json.at(B::FRAGMENT) {
            Json::Null => {}
            Json::String(fragment) if started.contains(&index?) => {
                if let Some(&call) = call_at.get(&index?) {
                    calls[call].fragments.push_str(fragment);
                }
            }
            _ => return Err(GateError::Unreadable),
        }
    }
    Ok(calls)
}

impl Call {
    fn assemble<B: Blocks>(&self) -> Result<ToolCall> {
        let call = self.block.at(B::CALL);
        let mut input = arguments(&call["input"]);
        if !self.fragments.trim_ascii().is_empty() {
            let streamed = parse_arguments(&self.fragments);
            if !call["input"].is_blank() && streamed != input {
                return Err(GateError::Unreadable);
            }
            input = streamed;
        }
        Ok(tool_call(&call[B::CALL_ID], call["name"].text(), input))
    }
}

fn stub<B: Blocks>(block: &mut Json, input: Value) {
    let Some(call) = block.at_mut(B::CALL) else { return };
    call.set("name", STUB_NAME);
    call.set("input", input);
    // A toolset would be handed the call whatever its name.
    call.take("toolset_name");
}

fn stub_events<B: Blocks>(mut start: Event, reason: &str) -> [Event; 2] {
    if let Some(block) = start.json.at_mut(&[B::START]) {
        let has_input = !block.at(B::CALL)["input"].is_null();
        stub::<B>(block, json!({}));
        if !has_input && let Some(call) = block.at_mut(B::CALL) {
            call.take("input");
        }
    }
    let index = start.json[B::INDEX].integer().unwrap_or_default();
    [start, B::fragment_event(index, &stub_input(reason).to_string())]
}

fn end_turn<B: Blocks>(event: &mut Json) {
    for path in B::STOP_REASONS {
        if let Some(reason) = event.at_mut(path).filter(|reason| reason.text() == "tool_use") {
            *reason = "end_turn".into();
        }
    }
}
