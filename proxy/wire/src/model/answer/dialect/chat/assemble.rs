//! Joins fragments into calls, on servers that number them well and on those that do not.

use std::collections::HashMap;

use outwarden_rules::ToolCall;

use crate::json::Json;
use crate::model::answer::dialect::{choice_number, parse_arguments, tool_call};
use crate::model::answer::held::Held;
use crate::model::answer::{GateError, Result};

/// Far more members than any server gives a call.
const MAX_MEMBERS: usize = 32;

/// Where a choice keeps its calls: in fragments, or whole.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Field {
    Delta,
    Message,
}

impl Field {
    pub(super) const BOTH: [Self; 2] = [Self::Delta, Self::Message];

    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Delta => "delta",
            Self::Message => "message",
        }
    }
}

/// An element of `tool_calls`, or the lone `function_call` that came before them.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    /// The element, or null for a `function_call`.
    listed: &'a Json,
    /// The object with the name and the arguments.
    body: &'a Json,
    kind: Kind,
}

pub(super) fn entries(message: &Json) -> impl Iterator<Item = Entry<'_>> {
    let listed = message["tool_calls"].items().iter().map(|listed| {
        let kind = if listed["custom"].is_blank() { Kind::Function } else { Kind::Custom };
        Entry { listed, body: &listed[kind.body_key()], kind }
    });
    let legacy = Some(&message["function_call"]).filter(|call| !call.is_blank());
    listed.chain(legacy.map(|body| Entry { listed: &Json::Null, body, kind: Kind::Legacy }))
}

impl<'a> Entry<'a> {
    pub(super) fn id(self) -> Option<&'a str> {
        self.listed["id"].nonempty_text()
    }

    fn arguments(self) -> &'a Json {
        &self.body[self.kind.arguments_key()]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Function,
    Custom,
    Legacy,
}

impl Kind {
    fn body_key(self) -> &'static str {
        if self == Self::Custom { "custom" } else { "function" }
    }

    fn arguments_key(self) -> &'static str {
        if self == Self::Custom { "input" } else { "arguments" }
    }
}

pub(super) struct Call {
    pub(super) choice: u64,
    pub(super) field: Field,
    pub(super) name: String,
    pub(super) arguments: String,
    /// Every member that its fragments had, known or not.
    pub(super) entry: Json,
    kind: Kind,
}

/// The choice, whether it is the legacy call, and the index.
type Slot = (u64, bool, Option<u64>);

pub(super) fn gather(held: &Held) -> Result<Vec<Call>> {
    let mut assembler = Assembler::default();
    for event in held.events() {
        for (position, choice) in event?.json["choices"].items().iter().enumerate() {
            assembler.read(choice, choice_number(choice, position))?;
        }
    }
    // A client that goes by index alone joins the calls that share one. If their arguments then
    // parse, it would run a call that was never judged.
    let Assembler { calls, in_slot, .. } = assembler;
    for sharers in in_slot.values().filter(|sharers| sharers.len() > 1) {
        let joined: String = sharers.iter().map(|&call| calls[call].arguments.as_str()).collect();
        if Json::parse_with_repeats(&joined).is_some() {
            return Err(GateError::Unreadable);
        }
    }
    Ok(calls)
}

#[derive(Default)]
struct Assembler {
    calls: Vec<Call>,
    in_slot: HashMap<Slot, Vec<usize>>,
    by_id: HashMap<(Slot, String), usize>,
    last_index: HashMap<u64, Option<u64>>,
}

impl Assembler {
    fn read(&mut self, choice: &Json, number: u64) -> Result<()> {
        let Self { calls, in_slot, by_id, last_index } = self;
        for entry in entries(&choice["message"]) {
            let mut call = Call::new(number, Field::Message, entry);
            call.absorb(entry)?;
            calls.push(call);
        }
        for entry in entries(&choice["delta"]) {
            let last = last_index.entry(number).or_default();
            *last = entry.listed["index"].integer().or(*last);
            let is_legacy = entry.kind == Kind::Legacy;
            let slot = (number, is_legacy, last.filter(|_| !is_legacy));
            let sharers = in_slot.entry(slot).or_default();

            let id = entry.id().map(|id| (slot, id.to_owned()));
            let known = id.as_ref().and_then(|id| by_id.get(id)).or(sharers.last());
            let continued = known.copied().filter(|&call| calls[call].is_continued_by(entry));
            let call = continued.unwrap_or_else(|| {
                sharers.push(calls.len());
                calls.push(Call::new(number, Field::Delta, entry));
                calls.len() - 1
            });
            by_id.extend(id.map(|id| (id, call)));
            calls[call].absorb(entry)?;
        }
        Ok(())
    }
}

impl Call {
    pub(super) fn to_tool_call(&self) -> ToolCall {
        let input = match self.kind {
            Kind::Custom => self.arguments.as_str().into(),
            Kind::Function | Kind::Legacy => parse_arguments(&self.arguments),
        };
        tool_call(&self.entry["id"], &self.name, input)
    }

    /// Adds the call, whole, to a message or a delta.
    pub(super) fn write_into(mut self, message: &mut Json, index: u64) {
        let mut body = self.entry[self.kind.body_key()].clone();
        body.set("name", Json::String(self.name));
        body.set(self.kind.arguments_key(), Json::String(self.arguments));
        if self.kind == Kind::Legacy {
            return message.set("function_call", body);
        }
        self.entry.set(self.kind.body_key(), body);
        if self.field == Field::Delta || !self.entry["index"].is_null() {
            self.entry.set("index", index);
        }
        match message.list_mut(&["tool_calls"]) {
            Some(entries) => entries.push(self.entry),
            None => message.set("tool_calls", Json::Array(vec![self.entry])),
        }
    }

    fn new(choice: u64, field: Field, first: Entry<'_>) -> Self {
        let (name, arguments) = Default::default();
        Self { choice, field, name, arguments, entry: Json::Null, kind: first.kind }
    }

    /// Whether a fragment in this call's slot belongs to it, or starts the next call.
    fn is_continued_by(&self, entry: Entry<'_>) -> bool {
        let Some(name) = entry.body["name"].nonempty_text() else { return true };
        let ids = entry.id().zip(self.entry["id"].nonempty_text());
        let starts_afresh = self.arguments.ends_with('}')
            && (name != self.name || entry.arguments().text().starts_with('{'));
        ids.is_none_or(|(new, old)| new == old) && !starts_afresh
    }

    fn absorb(&mut self, entry: Entry<'_>) -> Result<()> {
        let other_body = if self.kind == Kind::Custom { "function" } else { "custom" };
        if !entry.listed[other_body].is_blank() {
            return Err(GateError::Unreadable);
        }
        // Some servers send the name in pieces, and some repeat it with every fragment.
        let name = entry.body["name"].text();
        if name != self.name {
            self.name.push_str(name);
        }
        match entry.arguments() {
            Json::Null => {}
            Json::String(fragment) => self.arguments.push_str(fragment),
            whole => self.arguments.push_str(&whole.to_string()),
        }
        for (key, value) in entry.listed.members() {
            if self.entry[key].is_null() && self.entry.members().len() < MAX_MEMBERS {
                self.entry.set(key, value.clone());
            }
        }
        Ok(())
    }
}
