//! What each API's events mean. A body that is not streamed is a stream of one event.

mod anthropic;
mod blocks;
mod chat;
mod converse;
mod edit;
mod gemini;
mod interactions;
mod ollama;
mod responses;

use outwarden_rules::ToolCall;
use serde_json::{Value, json};

use self::anthropic::Anthropic;
use self::chat::Chat;
pub(super) use self::chat::ChatAndText;
use self::converse::Converse;
use super::framing::Event;
use super::held::Held;
use super::{CallAction, Client, Result};
use crate::json::Json;
use crate::model::Format;

/// Takes the events of a rewritten response, one at a time.
type Sink<'a> = &'a mut dyn FnMut(Event);

pub(super) trait Dialect: Sync {
    fn summarize(&self, event: &Event) -> Result<Summary>;

    /// Without a last event, a response is over when the choices that made calls have finished.
    fn has_last_event(&self) -> bool {
        true
    }

    /// The calls in the events from the first that has one to the last of the response.
    fn calls(&self, held: &Held) -> Result<Vec<ToolCall>>;

    /// Writes the same events, edited by one action for each of their calls.
    fn rewrite(&self, held: &Held, actions: &[CallAction], write: Sink<'_>) -> Result<()>;

    /// The results that a provider expects for the blocked calls, if it stored them.
    fn owed(&self, _held: &Held, _actions: &[CallAction]) -> Result<Vec<Value>> {
        Ok(Vec::new())
    }

    /// An event that `client` counts as activity and that adds nothing, to go before `first`, the
    /// first that is held. With none, it gets bytes that only its socket counts.
    fn keep_alive(&self, first: &Event, client: Client, response_id: &str) -> Option<Event>;

    /// Moves to a keep-alive what clients expect of the first event that they get, if `first` has it.
    fn move_opening(&self, _first: &mut Json, _keep_alive: &mut Json) -> bool {
        false
    }

    /// Takes the calls out of an event that reports a failure.
    fn strip_calls(&self, failure: &mut Json) {
        *failure = json!({"error": failure["error"].to_value()}).into();
    }
}

/// What the gate needs to know of one event. An API without choices has only choice 0.
#[derive(Default)]
pub(super) struct Summary {
    /// The choices that have a call, or a piece of one, in this event.
    pub(super) calling: Vec<u64>,
    /// The choices that give their stop reason.
    pub(super) finished: Vec<u64>,
    /// It extends something that an earlier event began, which may be a call.
    pub(super) adds_to_call: bool,
    pub(super) is_last: bool,
    pub(super) is_failure: bool,
    pub(super) response_id: Option<String>,
    /// The id of its one call, if that is of a kind that the provider may answer itself.
    pub(super) doubtful: Option<String>,
    /// The ids of the provider's own calls that it begins.
    pub(super) started: Vec<String>,
    /// The ids of the calls that it gives results for.
    pub(super) answered: Vec<String>,
    /// Something that stays in the history refers to a call, as a paused program does.
    pub(super) needs_every_call: bool,
}

impl Summary {
    pub(super) fn has_calls(&self) -> bool {
        !self.calling.is_empty()
    }
}

/// A format's usual dialect, and all that it may speak if there are several.
pub(super) fn of(format: Format) -> (&'static dyn Dialect, &'static [&'static dyn Dialect]) {
    match format {
        Format::Anthropic => (&Anthropic, &[]),
        Format::OpenAiChat => (&Chat, &[]),
        Format::OpenAiResponses => (&responses::Responses, &[]),
        Format::Gemini => (&gemini::Gemini, &[]),
        Format::GeminiInteractions => (&interactions::Interactions, &[]),
        Format::BedrockConverse => (&Converse, &[]),
        Format::BedrockInvoke => (&Anthropic, &[&Anthropic, &Chat, &Converse]),
        Format::Ollama => (&ollama::Ollama, &[]),
    }
}

fn only_choice_if(condition: bool) -> Vec<u64> {
    if condition { vec![0] } else { Vec::new() }
}

/// The number of a choice, which servers leave out when it is plain from its position.
fn choice_number(choice: &Json, position: usize) -> u64 {
    choice["index"].integer().unwrap_or(position as u64)
}

fn owned(text: &Json) -> Option<String> {
    text.nonempty_text().map(str::to_owned)
}

/// Whether a program that the provider runs made the call, and waits for its result.
fn is_from_program(call: &Json) -> bool {
    call["caller"]["type"].nonempty_text().is_some_and(|caller| caller != "direct")
}

fn tool_call(id: &Json, name: &str, input: Value) -> ToolCall {
    ToolCall { id: owned(id), ..ToolCall::new(name, input) }
}

/// Arguments that are given as JSON, or as a string of JSON.
fn arguments(given: &Json) -> Value {
    match given {
        Json::Null | Json::String(_) => parse_arguments(given.text()),
        _ => given.to_value(),
    }
}

fn parse_arguments(text: &str) -> Value {
    if text.trim_ascii().is_empty() {
        return json!({});
    }
    Json::parse_with_repeats(text).map_or_else(|| text.into(), |json| json.to_value())
}
