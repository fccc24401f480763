//! Google Gemini, where every chunk is a whole response that holds the new parts.

mod partial_args;

use std::collections::HashMap;
use std::mem;

use outwarden_rules::ToolCall;
use serde_json::json;

use super::edit::{self, STUB_NAME, excerpt, is_removed, stub_input};
use super::{Dialect, Sink, Summary, arguments, choice_number, tool_call};
use crate::json::Json;
use crate::model::answer::client::Sdk;
use crate::model::answer::framing::Event;
use crate::model::answer::held::Held;
use crate::model::answer::{CallAction, Client, GateError, Result};

/// The second is how Code Assist wraps a response.
const CANDIDATES: [&[&str]; 2] = [&["candidates"], &["response", "candidates"]];

/// Protocol Buffers' JSON allows two spellings of each key.
type Key = [&'static str; 2];
const CALL: Key = ["functionCall", "function_call"];
const FINISH_REASON: Key = ["finishReason", "finish_reason"];
const PARTIAL_ARGS: Key = ["partialArgs", "partial_args"];
const SIGNATURE: Key = ["thoughtSignature", "thought_signature"];
const USAGE: Key = ["usageMetadata", "usage_metadata"];
const WILL_CONTINUE: Key = ["willContinue", "will_continue"];

pub(super) struct Gemini;

impl Dialect for Gemini {
    fn summarize(&self, event: &Event) -> Result<Summary> {
        let mut summary = Summary::default();
        for (number, candidate) in candidates(&event.json) {
            if parts(candidate).iter().any(is_call) {
                summary.calling.push(number);
            }
            if !member(candidate, FINISH_REASON).is_blank() {
                summary.finished.push(number);
            }
        }
        Ok(summary)
    }

    fn has_last_event(&self) -> bool {
        false
    }

    fn calls(&self, held: &Held) -> Result<Vec<ToolCall>> {
        Ok(gather(held)?.0.into_iter().map(|call| call.call).collect())
    }

    fn rewrite(&self, held: &Held, actions: &[CallAction], write: Sink<'_>) -> Result<()> {
        let (calls, pieces) = gather(held)?;
        let mut judged: HashMap<u64, Vec<_>> = HashMap::new();
        for (call, action) in calls.into_iter().zip(actions) {
            judged.entry(call.candidate).or_default().push((call, action));
        }
        let mut rewrite = Rewrite {
            pending: judged.into_iter().map(|(number, all)| (number, Pending::of(all))).collect(),
            pieces: pieces.into_iter(),
            actions,
        };
        for event in held.events() {
            let mut event = event?;
            if rewrite.chunk(&mut event.json) {
                write(event);
            }
        }
        Ok(())
    }

    fn keep_alive(&self, first: &Event, client: Client, _: &str) -> Option<Event> {
        let parts = match client.sdk {
            _ if client.is_hermes() => json!([{"text": "", "thought": true}]),
            // Their chats keep every chunk, and forget the whole turn if one has no parts.
            Sdk::Other => return None,
            Sdk::JavaScript | Sdk::None => json!([]),
        };
        let wrapped = Some(&first.json["response"]).filter(|inner| !inner.is_null());
        let mut chunk = excerpt(wrapped.unwrap_or(&first.json), &["modelVersion", "responseId"]);
        chunk
            .set("candidates", json!([{"content": {"role": "model", "parts": parts}, "index": 0}]));
        if wrapped.is_some() {
            chunk = Json::Object(vec![("response".into(), chunk)]);
        }
        Some(Event::new("", chunk))
    }
}

struct Call {
    candidate: u64,
    call: ToolCall,
    signature: Option<(&'static str, Json)>,
}

struct Piece {
    call: usize,
    is_first: bool,
}

/// The calls, and in order a piece for each part that is a call or continues one.
fn gather(held: &Held) -> Result<(Vec<Call>, Vec<Piece>)> {
    let (mut calls, mut pieces) = (Vec::new(), Vec::new());
    let mut open: HashMap<u64, usize> = HashMap::new();
    for event in held.events() {
        let chunk = event?.json;
        let numbered = candidates(&chunk).flat_map(|(number, candidate)| {
            parts(candidate).iter().map(move |part| (number, part))
        });
        for (number, part) in numbered.filter(|(_, part)| is_call(part)) {
            let body = member(part, CALL);
            let piece = match open.remove(&number) {
                _ if CALL.iter().all(|key| !part[key].is_null()) => {
                    return Err(GateError::Unreadable);
                }
                Some(call) if body["name"].is_blank() && body["args"].is_blank() => {
                    Piece { call, is_first: false }
                }
                Some(_) => return Err(GateError::Unreadable),
                None => {
                    let call =
                        tool_call(&body["id"], body["name"].text(), arguments(&body["args"]));
                    calls.push(Call { candidate: number, call, signature: None });
                    Piece { call: calls.len() - 1, is_first: true }
                }
            };
            let Call { call, signature, .. } = &mut calls[piece.call];
            for partial in member(body, PARTIAL_ARGS).items() {
                partial_args::apply(&mut call.input, partial).ok_or(GateError::Unreadable)?;
            }
            let key = spelling(part, SIGNATURE);
            if !part[key].is_blank() {
                signature.get_or_insert_with(|| (key, part[key].clone()));
            }
            if *member(body, WILL_CONTINUE) == Json::Bool(true) {
                open.insert(number, piece.call);
            }
            pieces.push(piece);
        }
    }
    if open.is_empty() { Ok((calls, pieces)) } else { Err(GateError::Cut) }
}

/// What is still to be written into one candidate.
#[derive(Default)]
struct Pending {
    notice: Option<String>,
    /// Only the first of parallel calls is signed, and a history without that is refused.
    signature: Option<(&'static str, Json)>,
}

impl Pending {
    fn of(calls: Vec<(Call, &CallAction)>) -> Self {
        let notice = edit::notice(calls.iter().map(|(_, action)| *action));
        let mut removed = calls.into_iter().filter(|(_, action)| is_removed(action));
        Self { notice, signature: removed.find_map(|(call, _)| call.signature) }
    }
}

struct Rewrite<'a> {
    pending: HashMap<u64, Pending>,
    pieces: std::vec::IntoIter<Piece>,
    actions: &'a [CallAction],
}

impl Rewrite<'_> {
    /// Whether anything is left of the chunk.
    fn chunk(&mut self, chunk: &mut Json) -> bool {
        let mut is_spent = candidates(chunk).next().is_some() && member(chunk, USAGE).is_null();
        for path in CANDIDATES {
            for (position, candidate) in chunk.list_mut(path).into_iter().flatten().enumerate() {
                let emptied = self.candidate(candidate, choice_number(candidate, position));
                is_spent &= emptied && member(candidate, FINISH_REASON).is_blank();
            }
        }
        !is_spent
    }

    /// Whether all of its parts went.
    fn candidate(&mut self, candidate: &mut Json, number: u64) -> bool {
        let Some(parts) = candidate.list_mut(&["content", "parts"]) else { return false };
        let had_parts = !parts.is_empty();
        let pending = self.pending.entry(number).or_default();
        for mut part in mem::take(parts) {
            if let Some(piece) = is_call(&part).then(|| self.pieces.next()).flatten() {
                parts.extend(pending.notice.take().map(|text| json!({"text": text}).into()));
                match &self.actions[piece.call] {
                    CallAction::Allow => {}
                    CallAction::Stub(reason) if piece.is_first => stub(&mut part, reason),
                    CallAction::Stub(_) | CallAction::Remove(_) => continue,
                }
                if let Some((key, signature)) = pending.signature.take()
                    && member(&part, SIGNATURE).is_blank()
                {
                    part.set(key, signature);
                }
            }
            parts.push(part);
        }
        let emptied = had_parts && parts.is_empty();
        if emptied {
            // With no parts at all, Google's SDK drops the whole turn from its history.
            parts.push(json!({"text": ""}).into());
        }
        emptied
    }
}

fn stub(part: &mut Json, reason: &str) {
    let key = spelling(part, CALL);
    let mut call = Json::Null;
    if let Some(id) = part[key]["id"].nonempty_text() {
        call.set("id", id);
    }
    call.set("name", STUB_NAME);
    call.set("args", stub_input(reason));
    part.set(key, call);
}

fn candidates(chunk: &Json) -> impl Iterator<Item = (u64, &Json)> {
    let all = CANDIDATES.iter().flat_map(|path| chunk.at(path).items().iter().enumerate());
    all.map(|(position, candidate)| (choice_number(candidate, position), candidate))
}

fn parts(candidate: &Json) -> &[Json] {
    candidate["content"]["parts"].items()
}

fn is_call(part: &Json) -> bool {
    !member(part, CALL).is_null()
}

fn member(object: &Json, key: Key) -> &Json {
    &object[spelling(object, key)]
}

fn spelling(object: &Json, [camel, snake]: Key) -> &'static str {
    if object[snake].is_null() { camel } else { snake }
}
