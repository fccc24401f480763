//! Finds the calls in a stream, which repeats each of them in several events.
//!
//! The copies in a call's own events must agree. One in a response's `output` that differs from
//! them is a call of its own, and is judged as one.

use std::collections::{BTreeMap, HashMap, HashSet};

use outwarden_rules::ToolCall;
use serde_json::{Value, json};

use super::{ITEM_ADDED, answered, is_input_event, item, output};
use crate::json::Json;
use crate::model::answer::dialect::parse_arguments;
use crate::model::answer::framing::Event;
use crate::model::answer::held::Held;
use crate::model::answer::{GateError, Result};

pub(super) struct Gathered {
    pub(super) calls: Vec<ToolCall>,
    /// The item type of each call. None for one that the provider ran, and answered itself.
    pub(super) kinds: Vec<Option<String>>,
    /// The `output_index` of each call that was streamed. Those calls come first.
    pub(super) indexes: Vec<Option<u64>>,
    /// For each event, the call that it belongs to.
    pub(super) owners: Vec<Option<usize>>,
    /// For each event, the calls in its `output`.
    pub(super) listed: Vec<Vec<usize>>,
}

pub(super) fn gather(held: &Held) -> Result<Gathered> {
    let mut stream = Stream::default();
    let (mut owners, mut outputs) = (Vec::new(), Vec::<Vec<_>>::new());
    let mut results = HashSet::new();
    let kind = |item: &Json| (item["type"].text().to_owned(), item::is_doubtful(item));
    for event in held.events() {
        let event = event?;
        owners.push(stream.read(&event)?);
        let listed = output(&event.json).filter(|it| item::is_call(it));
        outputs.push(listed.map(|it| (item::read(it), kind(it))).collect());
        results.extend(answered(&event.json));
    }
    let mut kinds: Vec<_> = (stream.calls.iter())
        .map(|call| {
            let copies = call.added.iter().chain(&call.done).map(kind);
            copies.min_by_key(|(_, is_doubtful)| *is_doubtful).unwrap_or_default()
        })
        .collect();
    let indexes = stream.calls.iter().map(|call| call.index).collect();
    let mut calls: Vec<_> = stream.calls.iter().map(Streamed::settle).collect::<Result<_>>()?;

    let identity = |call: &ToolCall| {
        let mut input = call.input.clone();
        input.sort_all_objects();
        (call.id.clone(), call.name.clone(), input.to_string())
    };
    let mut known: HashMap<_, _> = calls.iter().map(identity).zip(0..).collect();
    let mut number_of = |(call, kind): (ToolCall, (String, bool))| {
        let number = *known.entry(identity(&call)).or_insert_with(|| {
            calls.push(call);
            kinds.push(kind.clone());
            calls.len() - 1
        });
        kinds[number].1 &= kind.1;
        number
    };
    let listed =
        outputs.into_iter().map(|it| it.into_iter().map(&mut number_of).collect()).collect();
    let kinds = kinds.into_iter().zip(&calls).map(|((kind, is_doubtful), call)| {
        let has_run = is_doubtful && call.id.as_ref().is_some_and(|id| results.contains(id));
        (!has_run).then_some(kind)
    });
    Ok(Gathered { kinds: kinds.collect(), calls, indexes, owners, listed })
}

#[derive(Default)]
struct Stream {
    calls: Vec<Streamed>,
    /// Gateways repeat or omit indexes and change item ids, so no one key is enough.
    by_call_id: HashMap<(Option<u64>, String), usize>,
    by_item_id: HashMap<(Option<u64>, String), usize>,
    by_index: HashMap<Option<u64>, usize>,
}

impl Stream {
    /// The call that the event belongs to, if any.
    fn read(&mut self, event: &Event) -> Result<Option<usize>> {
        let index = event.json["output_index"].integer();
        let item = &event.json["item"];
        if item::is_call(item) {
            return Ok(Some(self.read_item(index, item, event.kind() == ITEM_ADDED)));
        }
        if !item.is_null() {
            self.by_index.remove(&index);
            return Ok(None);
        }
        let is_input = is_input_event(event);
        let owner = self.by_item_id.get(&(index, event.json["item_id"].text().to_owned()));
        match owner.or(self.by_index.get(&index).filter(|_| is_input || index.is_some())) {
            Some(&call) => {
                self.calls[call].read(event);
                Ok(Some(call))
            }
            None if is_input => Err(GateError::Unreadable),
            None => Ok(None),
        }
    }

    fn read_item(&mut self, index: Option<u64>, item: &Json, is_added: bool) -> usize {
        let call = *self
            .by_call_id
            .entry((index, item::call_id(item).text().to_owned()))
            .or_insert_with(|| {
                self.calls.push(Streamed { index, ..Streamed::default() });
                self.calls.len() - 1
            });
        self.by_item_id.extend(item["id"].nonempty_text().map(|id| ((index, id.to_owned()), call)));
        self.by_index.insert(index, call);
        let Streamed { added, done, .. } = &mut self.calls[call];
        if is_added { added } else { done }.push(item.clone());
        call
    }
}

/// Everything that the events of one call said.
#[derive(Default)]
struct Streamed {
    index: Option<u64>,
    added: Vec<Json>,
    done: Vec<Json>,
    deltas: String,
    /// The events that repeat the whole input after its deltas.
    recaps: Vec<Json>,
    commands: BTreeMap<Option<u64>, String>,
}

impl Streamed {
    fn read(&mut self, event: &Event) {
        let json = &event.json;
        if let Some(step) = event.kind().strip_prefix("response.shell_call_command.") {
            let command = self.commands.entry(json["command_index"].integer()).or_default();
            match step {
                "delta" => command.push_str(json["delta"].text()),
                _ => json["command"].text().clone_into(command),
            }
        } else if is_input_event(event) && event.kind().ends_with(".delta") {
            self.deltas.push_str(json["delta"].text());
        } else if is_input_event(event) {
            self.recaps.push(json.clone());
        }
    }

    /// Returns the call, or fails if its copies disagree.
    fn settle(&self) -> Result<ToolCall> {
        let last = self.done.last().or(self.added.last()).ok_or(GateError::Unreadable)?;
        let mut call = item::read(last);
        let copies: Vec<_> = self.added.iter().chain(&self.done).map(item::read).collect();
        let (added, done) = copies.split_at(self.added.len());

        let (is_custom, input_key) = (item::is_custom(last), item::input_key(last));
        let parse = |text: &str| if is_custom { Value::from(text) } else { parse_arguments(text) };
        let recaps = self.recaps.iter().map(|recap| recap[input_key].text());
        let streamed = recaps.chain([self.deltas.as_str()]).map(parse);
        let inputs = done.iter().map(|copy| copy.input.clone()).chain(streamed);
        let mut inputs = inputs.filter(|input| *input != json!({}) && input != "");
        call.input = inputs.next().unwrap_or(call.input);

        let commands = json!({"commands": self.commands.values().collect::<Vec<_>>()});
        let all_agree = inputs.all(|input| input == call.input)
            && copies.iter().all(|copy| copy.name.is_empty() || copy.name == call.name)
            && added.iter().all(|copy| is_outline(&copy.input, &call.input))
            && (self.commands.is_empty() || is_outline(&commands, &call.input));
        if all_agree { Ok(call) } else { Err(GateError::Unreadable) }
    }
}

/// Whether `outline` is `full` with some of its values missing or still empty.
fn is_outline(outline: &Value, full: &Value) -> bool {
    match (outline, full) {
        (Value::Null, _) => true,
        (Value::String(text), Value::String(_)) if text.is_empty() => true,
        (Value::Array(items), Value::Array(_)) if items.is_empty() => true,
        (Value::Object(members), _) => {
            members.iter().all(|(key, value)| is_outline(value, &full[key]))
        }
        _ => outline == full,
    }
}
