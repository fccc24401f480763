//! OpenAI Chat Completions, and the many servers that imitate it.

mod assemble;
mod text;

use std::collections::HashMap;

use outwarden_rules::ToolCall;
use serde_json::json;

use self::assemble::{Call, Field, entries, gather};
pub(crate) use self::text::ChatAndText;
use super::edit::{self, STUB_NAME, append_content, excerpt, is_removed, stub_input};
use super::{Dialect, Sink, Summary, choice_number, owned};
use crate::json::Json;
use crate::model::answer::framing::Event;
use crate::model::answer::held::Held;
use crate::model::answer::{CallAction, Client, Result};

/// The members that every chunk of a stream repeats.
const ENVELOPE: [&str; 4] = ["id", "object", "created", "model"];
/// Those, and the ones that SDKs take from the first chunk alone.
const OPENING: [&str; 6] =
    ["id", "object", "created", "model", "service_tier", "system_fingerprint"];

pub(super) struct Chat;

impl Dialect for Chat {
    fn summarize(&self, event: &Event) -> Result<Summary> {
        // Only `[DONE]` is last, because some servers give a finish reason after every call.
        let mut summary = Summary { is_last: event.is_done, ..Summary::default() };
        for (position, choice) in event.json["choices"].items().iter().enumerate() {
            let number = choice_number(choice, position);
            if Field::BOTH.iter().any(|field| entries(&choice[field.key()]).next().is_some()) {
                summary.calling.push(number);
            }
            summary.adds_to_call |= entries(&choice["delta"]).any(|entry| entry.id().is_none());
            match choice["finish_reason"].text() {
                "" => {}
                "error" => summary.is_failure = true,
                _ => summary.finished.push(number),
            }
        }
        Ok(summary)
    }

    fn calls(&self, held: &Held) -> Result<Vec<ToolCall>> {
        Ok(gather(held)?.iter().map(Call::to_tool_call).collect())
    }

    fn rewrite(&self, held: &Held, actions: &[CallAction], write: Sink<'_>) -> Result<()> {
        let mut judged: HashMap<_, Vec<_>> = HashMap::new();
        for (call, action) in gather(held)?.into_iter().zip(actions) {
            judged.entry((call.choice, call.field)).or_default().push((call, action));
        }
        let mut rewrite = Rewrite::default();
        for ((choice, field), calls) in judged {
            *rewrite.has_survivors.entry(choice).or_default() |=
                calls.iter().any(|(_, action)| !is_removed(action));
            let ids = |removed| {
                let calls = calls.iter().filter(move |(_, action)| is_removed(action) == removed);
                calls.filter_map(|(call, _)| owned(&call.entry["id"]))
            };
            if let Some(heir) = ids(false).next() {
                rewrite.heirs.extend(ids(true).map(|id| (id, heir.clone())));
            }
            rewrite.outcomes.insert((choice, field), Outcome::of(calls));
        }
        for event in held.events() {
            rewrite.chunk(event?).into_iter().for_each(&mut *write);
        }
        Ok(())
    }

    fn keep_alive(&self, first: &Event, _: Client, _: &str) -> Option<Event> {
        let choices = first.json["choices"].items().iter().enumerate().map(|(position, choice)| {
            json!({"index": choice_number(choice, position), "delta": {}, "finish_reason": null})
        });
        let mut chunk = excerpt(&first.json, &OPENING);
        chunk.set("choices", choices.collect::<Vec<_>>());
        Some(Event::new("", chunk))
    }

    /// Some clients need the role in the first chunk, and others join it if it comes twice.
    fn move_opening(&self, first: &mut Json, keep_alive: &mut Json) -> bool {
        let [from, to] = [first, keep_alive].map(|it| it.list_mut(&["choices"]));
        let mut has_moved = false;
        for (from, to) in from.into_iter().flatten().zip(to.into_iter().flatten()) {
            let role = from.at_mut(&["delta"]).map(|delta| delta.take("role")).unwrap_or_default();
            if let Some(role) = role.nonempty_text() {
                to.set("delta", json!({"role": role}));
                has_moved = true;
            }
        }
        has_moved
    }

    fn strip_calls(&self, failure: &mut Json) {
        for choice in failure.list_mut(&["choices"]).into_iter().flatten() {
            for field in Field::BOTH {
                take_calls(choice, field);
            }
        }
    }
}

#[derive(Default)]
struct Rewrite {
    /// What is still to be written, where the first call of each choice stood.
    outcomes: HashMap<(u64, Field), Outcome>,
    has_survivors: HashMap<u64, bool>,
    /// For the id of a removed call, that of the first which is left in its choice.
    heirs: HashMap<String, String>,
}

impl Rewrite {
    /// What is left of a chunk without its calls, followed by the chunks that replace them.
    fn chunk(&mut self, mut event: Event) -> Vec<Event> {
        let envelope = excerpt(&event.json, &ENVELOPE);
        let mut added = Vec::new();
        let mut had_calls = false;
        let choices = event.json.list_mut(&["choices"]).into_iter().flatten();
        for (position, choice) in choices.enumerate() {
            let number = choice_number(choice, position);
            if self.has_survivors.get(&number) == Some(&false)
                && matches!(choice["finish_reason"].text(), "tool_calls" | "function_call")
            {
                choice.set("finish_reason", "stop");
            }
            self.move_signatures(choice);
            if take_calls(choice, Field::Message)
                && let Some(outcome) = self.outcomes.remove(&(number, Field::Message))
                && let Some(message) = choice.at_mut(&["message"])
            {
                outcome.write_into(message);
            }
            if take_calls(choice, Field::Delta) {
                had_calls = true;
                if let Some(outcome) = self.outcomes.remove(&(number, Field::Delta)) {
                    added.extend(outcome.stream_after(choice, number));
                }
            }
        }
        let added = added.into_iter().map(|choice| {
            let mut chunk = envelope.clone();
            chunk.set("choices", Json::Array(vec![choice]));
            Event::new("", chunk)
        });
        let is_spent = had_calls && says_nothing(&event.json);
        (!is_spent).then_some(event).into_iter().chain(added).collect()
    }

    /// OpenRouter gives Gemini's signature apart from its call, under the call's id.
    fn move_signatures(&self, choice: &mut Json) {
        for field in Field::BOTH {
            for detail in choice.list_mut(&[field.key(), "reasoning_details"]).into_iter().flatten()
            {
                if let Some(heir) = self.heirs.get(detail["id"].text()) {
                    detail.set("id", heir.as_str());
                }
            }
        }
    }
}

/// What becomes of the calls of one choice.
struct Outcome {
    notice: Option<String>,
    survivors: Vec<Call>,
}

impl Outcome {
    fn of(calls: Vec<(Call, &CallAction)>) -> Self {
        let notice = edit::notice(calls.iter().map(|(_, action)| *action));
        let mut survivors = Vec::new();
        let mut signature = None;
        for (mut call, action) in calls {
            match action {
                CallAction::Allow => {}
                CallAction::Stub(reason) => {
                    call.name = STUB_NAME.to_owned();
                    call.arguments = stub_input(reason).to_string();
                }
                CallAction::Remove(_) => {
                    let extra = call.entry.take("extra_content");
                    signature = signature.or(Some(extra).filter(|extra| !extra.is_blank()));
                    continue;
                }
            }
            survivors.push(call);
        }
        // Gemini signs only the first of parallel calls, and refuses a history without that.
        if let Some((first, signature)) = survivors.first_mut().zip(signature)
            && first.entry["extra_content"].is_blank()
        {
            first.entry.set("extra_content", signature);
        }
        Self { notice, survivors }
    }

    fn write_into(self, message: &mut Json) {
        if let Some(notice) = &self.notice {
            append_content(message, notice);
        }
        // Built separately, or each call would search all of the message's members.
        let mut calls = Json::Null;
        for (index, call) in (0..).zip(self.survivors) {
            call.write_into(&mut calls, index);
        }
        if let Json::Object(members) = calls {
            members.into_iter().for_each(|(key, value)| message.set(&key, value));
        }
    }

    /// The choices of the chunks to follow `choice`, whose finish reason moves to the last.
    fn stream_after(self, choice: &mut Json, number: u64) -> Vec<Json> {
        let with_delta = |delta: Json| {
            let mut choice =
                Json::from(json!({"index": number, "delta": {}, "finish_reason": null}));
            choice.set("delta", delta);
            choice
        };
        let notice = self.notice.map(|text| json!({"content": text}).into());
        let calls = (0..).zip(self.survivors).map(|(index, call)| {
            let mut delta = Json::Null;
            call.write_into(&mut delta, index);
            delta
        });
        let mut choices: Vec<_> = notice.into_iter().chain(calls).map(with_delta).collect();
        if let Some(reason) = choice["finish_reason"].nonempty_text() {
            choices.push(json!({"index": number, "delta": {}, "finish_reason": reason}).into());
            choice.set("finish_reason", Json::Null);
        }
        choices
    }
}

/// Returns whether there were any. It leaves no empty list, which OpenAI refuses in a history.
fn take_calls(choice: &mut Json, field: Field) -> bool {
    let Some(message) = choice.at_mut(&[field.key()]) else { return false };
    let has_calls = entries(message).next().is_some();
    if has_calls {
        message.take("tool_calls");
        message.take("function_call");
    }
    has_calls
}

fn says_nothing(chunk: &Json) -> bool {
    let is_empty = |choice: &Json| {
        ["delta", "message", "finish_reason"].iter().all(|key| choice[key].is_blank())
    };
    chunk["usage"].is_blank() && chunk["choices"].items().iter().all(is_empty)
}
