//! Responses made of numbered content blocks, each streamed as a start, deltas and a stop.

mod assemble;

use std::collections::HashMap;

use outwarden_rules::ToolCall;
use serde_json::{Value, json};

use self::assemble::{Gathered, gather};
use super::edit::{self, Renumbering, STUB_NAME, edit_list, is_removed, stub_input};
use super::{Dialect, Sink, Summary, only_choice_if, owned};
use crate::json::Json;
use crate::model::answer::framing::Event;
use crate::model::answer::held::Held;
use crate::model::answer::{CallAction, Client, Result};

pub(super) type Path = &'static [&'static str];

/// How one API spells its blocks.
pub(super) trait Blocks: Sync {
    /// In an event, the number of the block that it is about.
    const INDEX: &str;
    /// In an event, the block that it starts.
    const START: &str;
    /// In an event, lists of whole blocks.
    const LISTS: &[Path];
    /// In an event, lists that repeat the blocks that were streamed.
    const RECAPS: &[Path] = &[];
    const RESPONSE_IDS: &[Path] = &[];
    const STOP_REASONS: &[Path];
    /// The stop reason that asks for results, and the one that ends a turn.
    const STOPS: (&str, &str) = ("tool_use", "end_turn");
    /// In a block, the object with the call's `name`, input and id.
    const CALL: Path;
    const CALL_ID: &str;
    const INPUT: &str = "input";

    /// Whether the block is a call that the client, and not the provider, is to run.
    fn is_call(block: &Json) -> bool;
    /// Whether the block, or a delta of it, has a signature that covers all that came before.
    fn is_signed(block: &Json) -> bool;
    /// In an event, the next piece of a block's input.
    fn fragment(event: &Json) -> &Json;
    /// Adds what the API alone says in an event, such as that it is the last.
    fn note_event(event: &Event, summary: &mut Summary) -> Result<()>;
    fn note_block(_block: &Json, _summary: &mut Summary) {}
    fn text_block(text: &str) -> Value;
    fn text_events(index: u64, text: &str) -> Vec<Event>;
    fn fragment_event(index: u64, fragment: &str) -> Event;
    fn idle_event(first: &Event, client: Client, response_id: &str) -> Option<Event>;
    /// The entry of a request that answers a blocked call, if the client's own will not do.
    fn result(_call: &ToolCall, _action: &CallAction) -> Option<Value> {
        None
    }
}

impl<B: Blocks> Dialect for B {
    fn summarize(&self, event: &Event) -> Result<Summary> {
        let json = &event.json;
        let listed = B::LISTS.iter().chain(B::RECAPS).flat_map(|list| json.at(list).items());
        let blocks = listed.chain([&json[B::START]]);
        let is_stop = |reason: &Json| !reason.is_blank() && reason.text() != "in_progress";
        let mut summary = Summary {
            calling: only_choice_if(blocks.clone().any(B::is_call)),
            finished: only_choice_if(B::STOP_REASONS.iter().any(|path| is_stop(json.at(path)))),
            adds_to_call: !B::fragment(json).is_null(),
            response_id: B::RESPONSE_IDS.iter().find_map(|path| owned(json.at(path))),
            ..Summary::default()
        };
        blocks.for_each(|block| B::note_block(block, &mut summary));
        B::note_event(event, &mut summary)?;
        Ok(summary)
    }

    fn calls(&self, held: &Held) -> Result<Vec<ToolCall>> {
        Ok(gather::<B>(held)?.calls)
    }

    fn rewrite(&self, held: &Held, actions: &[CallAction], write: Sink<'_>) -> Result<()> {
        let Gathered { indexes, listed, signed, .. } = gather::<B>(held)?;
        let action_at: HashMap<u64, &CallAction> = indexes.into_iter().zip(actions).collect();
        let placed = action_at.iter().map(|(&index, &action)| (index, action));
        let renumbering = Renumbering::new(placed, signed.iter().copied());
        let notice = edit::notice(actions);
        let mut unsent = notice.as_deref().filter(|_| action_at.values().any(|it| is_removed(it)));
        let mut listed = listed.into_iter().filter_map(|call| actions.get(call));
        let none_survive = actions.iter().all(is_removed);

        for event in held.events() {
            let mut event = event?;
            for path in B::LISTS.iter().chain(B::RECAPS) {
                let Some(list) = event.json.list_mut(path) else { continue };
                let Some(first) = list.iter().position(B::is_call) else { continue };
                let later = list.split_off(first);
                list.extend(later.into_iter().filter(|block| !B::is_signed(block)));
                let notice =
                    if B::LISTS.contains(path) { unsent.take() } else { notice.as_deref() };
                edit_list(
                    list,
                    notice.map(|text| B::text_block(text).into()),
                    |block| B::is_call(block).then(|| listed.next())?,
                    |block, reason| stub::<B>(block, stub_input(reason)),
                );
            }
            if none_survive {
                end_turn::<B>(&mut event.json);
            }

            let index = event.json[B::INDEX].integer();
            let starts_call = B::is_call(&event.json[B::START]);
            if let Some((index, text)) = index.zip(unsent.take_if(|_| starts_call)) {
                B::text_events(index, text).into_iter().for_each(&mut *write);
            }
            renumbering.apply(&mut event.json, B::INDEX);
            match index.and_then(|index| action_at.get(&index)) {
                Some(CallAction::Remove(_)) => {}
                Some(CallAction::Stub(reason)) if starts_call => {
                    stub_events::<B>(event, reason).into_iter().for_each(&mut *write);
                }
                Some(CallAction::Stub(_)) if !B::fragment(&event.json).is_null() => {}
                // Its signature no longer fits what comes before it.
                None if index.is_some_and(|index| signed.contains(&index)) => {}
                _ => write(event),
            }
        }
        Ok(())
    }

    fn owed(&self, held: &Held, actions: &[CallAction]) -> Result<Vec<Value>> {
        let calls = gather::<B>(held)?.calls;
        Ok(calls.iter().zip(actions).filter_map(|(call, action)| B::result(call, action)).collect())
    }

    fn keep_alive(&self, first: &Event, client: Client, response_id: &str) -> Option<Event> {
        B::idle_event(first, client, response_id)
    }
}

fn stub<B: Blocks>(block: &mut Json, input: Value) {
    let Some(call) = block.at_mut(B::CALL) else { return };
    call.set("name", STUB_NAME);
    call.set(B::INPUT, input);
    // A toolset would be handed the call whatever its name.
    call.take("toolset_name");
}

fn stub_events<B: Blocks>(mut start: Event, reason: &str) -> [Event; 2] {
    if let Some(block) = start.json.at_mut(&[B::START]) {
        let has_input = !block.at(B::CALL)[B::INPUT].is_null();
        stub::<B>(block, json!({}));
        if !has_input && let Some(call) = block.at_mut(B::CALL) {
            call.take(B::INPUT);
        }
    }
    let index = start.json[B::INDEX].integer().unwrap_or_default();
    [start, B::fragment_event(index, &stub_input(reason).to_string())]
}

fn end_turn<B: Blocks>(event: &mut Json) {
    let (for_results, for_good) = B::STOPS;
    for path in B::STOP_REASONS {
        if let Some(reason) = event.at_mut(path).filter(|reason| reason.text() == for_results) {
            *reason = for_good.into();
        }
    }
}
