//! OpenAI Responses.

mod assemble;
mod item;

use outwarden_rules::ToolCall;
use serde_json::{Value, json};

use self::assemble::{Gathered, gather};
use super::edit::{self, Renumbering, edit_list, is_removed, stub_input};
use super::{Dialect, Sink, Summary, is_from_program, only_choice_if, owned};
use crate::json::Json;
use crate::model::answer::framing::Event;
use crate::model::answer::held::Held;
use crate::model::answer::{CallAction, Client, Result};

/// In a body that is not streamed, and in the events that repeat the whole response.
const OUTPUTS: [&[&str]; 2] = [&["output"], &["response", "output"]];
const ITEM_ADDED: &str = "response.output_item.added";
const FUNCTION_INPUT: &str = "response.function_call_arguments";
const CUSTOM_INPUT: &str = "response.custom_tool_call_input";

pub(super) struct Responses;

impl Dialect for Responses {
    fn summarize(&self, event: &Event) -> Result<Summary> {
        let (json, kind) = (&event.json, event.kind());
        let adds_to_call = is_input_event(event);
        let has_calls = items(json).any(item::is_call);
        let is_doubtful = item::is_doubtful(&json["item"]) && !output(json).any(item::is_call);
        // A gateway that runs a function itself gives its result, which must not be left alone.
        let refers_to_call = |item: &Json| {
            (item::is_call(item) && is_from_program(item))
                || matches!(item["type"].text(), "function_call_output" | "custom_tool_call_output")
        };
        Ok(Summary {
            calling: only_choice_if(has_calls || adds_to_call),
            adds_to_call,
            is_last: matches!(kind, "response.completed" | "response.incomplete" | "response.done")
                || !json["output"].items().is_empty(),
            is_failure: kind == "response.failed",
            response_id: owned(&json["response"]["id"]).or_else(|| owned(&json["id"])),
            doubtful: owned(&json["item"]["call_id"]).filter(|_| is_doubtful && !adds_to_call),
            answered: answered(json).collect(),
            needs_every_call: items(json).any(refers_to_call),
            ..Summary::default()
        })
    }

    fn calls(&self, held: &Held) -> Result<Vec<ToolCall>> {
        let Gathered { calls, kinds, .. } = gather(held)?;
        Ok(calls.into_iter().zip(kinds).filter_map(|(call, kind)| kind.map(|_| call)).collect())
    }

    fn rewrite(&self, held: &Held, actions: &[CallAction], write: Sink<'_>) -> Result<()> {
        let Gathered { calls, kinds, indexes, owners, listed } = gather(held)?;
        let mut given = actions.iter().cloned();
        let of_call = |kind: &Option<_>| kind.as_ref().and_then(|_| given.next());
        let actions: &Vec<_> =
            &kinds.iter().map(of_call).map(|it| it.unwrap_or(CallAction::Allow)).collect();
        let streamed = || {
            let all = indexes.iter().zip(actions).zip(&kinds);
            all.filter_map(|(judged, kind)| kind.as_ref().map(|_| judged))
        };
        let placed = streamed().filter_map(|(index, action)| index.map(|at| (at, action)));
        let renumbering = Renumbering::new(placed, []);
        let seed: String = calls.into_iter().filter_map(|call| call.id).collect();
        let notice =
            edit::notice(actions).map(|text| Notice { id: item::invented_id("msg", &seed), text });
        let mut unsent =
            notice.as_ref().filter(|_| streamed().any(|(_, action)| is_removed(action)));
        let first_number =
            held.events().flatten().find_map(|event| event.json["sequence_number"].integer());
        let mut numbers = first_number.into_iter().flat_map(|first| first..=u64::MAX);
        let mut write = |mut event: Event| {
            if let Some(number) = (!event.json.is_null()).then(|| numbers.next()).flatten() {
                event.json.set("sequence_number", number);
            }
            write(event);
        };

        for ((event, owner), listed) in held.events().zip(owners).zip(listed) {
            let mut event = event?;
            if let Some(notice) =
                unsent.take_if(|_| owner.is_some_and(|call| kinds[call].is_some()))
            {
                let index = event.json["output_index"].integer().unwrap_or(0);
                notice.events(index).into_iter().for_each(&mut write);
            }
            renumbering.apply(&mut event.json, "output_index");
            // A call that the provider ran has no action, so the notice does not go before it.
            let judged = listed.iter().map(|&call| kinds[call].as_ref().map(|_| &actions[call]));
            edit_output(&mut event.json, judged, notice.as_ref());
            match owner.map(|call| &actions[call]) {
                None | Some(CallAction::Allow) => write(event),
                Some(CallAction::Remove(_)) => {}
                Some(CallAction::Stub(reason)) => {
                    stub_events(event, reason).into_iter().for_each(&mut write)
                }
            }
        }
        Ok(())
    }

    fn owed(&self, held: &Held, actions: &[CallAction]) -> Result<Vec<Value>> {
        let Gathered { calls, kinds, .. } = gather(held)?;
        let clients =
            calls.into_iter().zip(kinds).filter_map(|(call, kind)| Some((call.id, kind?)));
        let results = clients.zip(actions).filter_map(|((id, kind), action)| {
            Some(item::refusal(&kind, &id?, edit::reason(action)?))
        });
        Ok(results.collect())
    }

    /// OpenAI's own event. It repeats the last number, so a stream that is resumed misses nothing.
    fn keep_alive(&self, first: &Event, _: Client, _: &str) -> Option<Event> {
        let number = first.json["sequence_number"].integer().unwrap_or(0).saturating_sub(1);
        let event = Event::typed(json!({"type": "keepalive", "sequence_number": number}));
        // SDKs take nothing before that event.
        (first.kind() != "response.created").then_some(event)
    }

    fn strip_calls(&self, failure: &mut Json) {
        for key in ["item", "delta", "arguments", "input"] {
            failure.take(key);
        }
        for path in OUTPUTS {
            if let Some(items) = failure.list_mut(path) {
                items.retain(|item| !item::is_call(item));
            }
        }
    }
}

fn output(event: &Json) -> impl Iterator<Item = &Json> {
    OUTPUTS.iter().flat_map(|path| event.at(path).items())
}

fn items(event: &Json) -> impl Iterator<Item = &Json> {
    output(event).chain([&event["item"]])
}

/// The ids of the calls that the event gives results for.
fn answered(event: &Json) -> impl Iterator<Item = String> {
    items(event).filter(|item| item::is_result(item)).filter_map(|item| owned(&item["call_id"]))
}

fn is_input_event(event: &Event) -> bool {
    [FUNCTION_INPUT, CUSTOM_INPUT].iter().any(|prefix| event.kind().starts_with(prefix))
}

/// SDKs return the calls in the final `output`, whatever was streamed before it.
fn edit_output<'a>(
    event: &mut Json,
    mut actions: impl Iterator<Item = Option<&'a CallAction>>,
    notice: Option<&Notice>,
) {
    for path in OUTPUTS {
        let Some(items) = event.list_mut(path) else { continue };
        let notice = notice.filter(|_| items.iter().any(item::is_call));
        edit_list(
            items,
            notice.map(|notice| notice.message().into()),
            |item| item::is_call(item).then(|| actions.next())??,
            |item, reason| item::stub(item, &stub_input(reason).to_string()),
        );
    }
}

/// What replaces one event of a stubbed call. The input follows the first, in one piece.
fn stub_events(mut event: Event, reason: &str) -> Vec<Event> {
    let input = stub_input(reason).to_string();
    let is_added = event.kind() == ITEM_ADDED;
    let index = event.json["output_index"].to_value();
    let Some(item) = event.json.at_mut(&["item"]).filter(|item| item::is_call(item)) else {
        return Vec::new();
    };
    item::stub(item, if is_added { "" } else { &input });
    if !is_added {
        return vec![event];
    }
    let prefix = if item::is_custom(item) { CUSTOM_INPUT } else { FUNCTION_INPUT };
    let [delta, done] = [("delta", "delta"), ("done", item::input_key(item))].map(|(step, key)| {
        let (kind, id) = (format!("{prefix}.{step}"), item["id"].text());
        Event::typed(json!({"type": kind, "item_id": id, "output_index": index, key: input}))
    });
    vec![event, delta, done]
}

/// The message that stands where the first call stood.
struct Notice {
    id: String,
    text: String,
}

impl Notice {
    fn message(&self) -> Value {
        self.item("completed", &[text_part(&self.text)])
    }

    fn item(&self, status: &str, parts: &[Value]) -> Value {
        json!({
            "id": self.id, "type": "message", "status": status, "role": "assistant", "content": parts,
        })
    }

    fn events(&self, index: u64) -> [Event; 6] {
        let of_item = |kind: &str, item: Value| {
            Event::typed(json!({"type": kind, "output_index": index, "item": item}))
        };
        let of_part = |kind: &str, key: &str, value: Value| {
            Event::typed(json!({
                "type": kind, "item_id": self.id, "output_index": index, "content_index": 0, key: value,
            }))
        };
        let of_text = |kind: &str, key: &str| {
            let mut event = of_part(kind, key, json!(self.text));
            event.json.set("logprobs", json!([]));
            event
        };
        [
            of_item(ITEM_ADDED, self.item("in_progress", &[])),
            of_part("response.content_part.added", "part", text_part("")),
            of_text("response.output_text.delta", "delta"),
            of_text("response.output_text.done", "text"),
            of_part("response.content_part.done", "part", text_part(&self.text)),
            of_item("response.output_item.done", self.message()),
        ]
    }
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}
