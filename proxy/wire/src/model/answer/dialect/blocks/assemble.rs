//! Joins blocks and their fragments into calls.

use std::collections::{HashMap, HashSet};

use outwarden_rules::ToolCall;

use super::Blocks;
use crate::json::Json;
use crate::model::answer::dialect::{arguments, owned, parse_arguments, tool_call};
use crate::model::answer::held::Held;
use crate::model::answer::{GateError, Result};

#[derive(Default)]
pub(super) struct Gathered {
    pub(super) calls: Vec<ToolCall>,
    /// The index of each call. Those that only a recap has come last, and have none.
    pub(super) indexes: Vec<u64>,
    /// In order, which call each one in a list or a recap is.
    pub(super) listed: Vec<usize>,
    /// The indexes of the signed blocks that follow a call.
    pub(super) signed: HashSet<u64>,
}

/// Fails wherever clients could differ on which block a fragment belongs to.
pub(super) fn gather<B: Blocks>(held: &Held) -> Result<Gathered> {
    let mut all = Gathered::default();
    let mut blocks: Vec<(Json, String)> = Vec::new();
    let mut recapped = Vec::new();
    let mut call_at = HashMap::new();
    let mut started = HashSet::new();
    for event in held.events() {
        let json = event?.json;
        let index = json[B::INDEX].integer().ok_or(GateError::Unreadable);
        let listed = B::LISTS.iter().flat_map(|list| (0..).map(Ok).zip(json.at(list).items()));
        let streamed = Some((index, &json[B::START])).filter(|(_, block)| !block.is_null());
        for (index, block) in listed.chain(streamed) {
            let index = index?;
            if !started.insert(index) || (B::is_call(block) && !recapped.is_empty()) {
                return Err(GateError::Unreadable);
            }
            if B::is_call(block) {
                all.listed.extend((!std::ptr::eq(block, &json[B::START])).then_some(blocks.len()));
                call_at.insert(index, blocks.len());
                all.indexes.push(index);
                blocks.push((block.clone(), String::new()));
            } else if B::is_signed(block) && !blocks.is_empty() {
                all.signed.insert(index);
            }
        }
        if B::is_signed(&json["delta"]) && !call_at.contains_key(&index?) {
            all.signed.insert(index?);
        }
        match B::fragment(&json) {
            Json::Null => {}
            Json::String(fragment) if started.contains(&index?) => {
                if let Some(&call) = call_at.get(&index?) {
                    blocks[call].1.push_str(fragment);
                }
            }
            _ => return Err(GateError::Unreadable),
        }
        let recaps = B::RECAPS.iter().flat_map(|list| json.at(list).items());
        recapped.extend(recaps.filter(|block| B::is_call(block)).map(|it| assemble::<B>(it, "")));
    }
    let first_call = all.indexes.iter().min().copied();
    all.signed.retain(|&index| first_call.is_some_and(|first| index > first));
    all.calls = blocks.iter().map(|(it, rest)| assemble::<B>(it, rest)).collect::<Result<_>>()?;

    // A copy that differs from what was streamed is a call of its own.
    let by_id: HashMap<_, _> = all.calls.iter().map(|call| call.id.clone()).zip(0..).collect();
    for copy in recapped {
        let copy = copy?;
        let known = by_id.get(&copy.id).copied().filter(|&call: &usize| all.calls[call] == copy);
        all.listed.push(known.unwrap_or(all.calls.len()));
        all.calls.extend(known.is_none().then_some(copy));
    }
    Ok(all)
}

fn assemble<B: Blocks>(block: &Json, fragments: &str) -> Result<ToolCall> {
    let call = block.at(B::CALL);
    let mut input = arguments(&call[B::INPUT]);
    if !fragments.trim_ascii().is_empty() {
        let streamed = parse_arguments(fragments);
        if !call[B::INPUT].is_blank() && streamed != input {
            return Err(GateError::Unreadable);
        }
        input = streamed;
    }
    let toolset = owned(&call["toolset_name"]);
    Ok(ToolCall { toolset, ..tool_call(&call[B::CALL_ID], call["name"].text(), input) })
}
