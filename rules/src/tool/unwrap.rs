//! Finds the real call inside `tool_call { id, args }`, which runtimes put large tool sets behind.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::ToolCall;
use crate::tool::catalogue::ToolName;

const WRAPPER: &str = "toolcall";
const NAME_KEYS: [&str; 2] = ["id", "name"];
const INPUT_KEYS: [&str; 3] = ["args", "arguments", "input"];
const MOST_WRAPPERS: usize = 4;

pub(super) struct Unwrapped<'a> {
    pub(super) name: ToolName,
    pub(super) input: Cow<'a, Value>,
    /// A wrapper names two calls, or there are too many wrappers.
    pub(super) is_ambiguous: bool,
    pub(super) was_wrapped: bool,
}

impl<'a> Unwrapped<'a> {
    pub(super) fn of(call: &'a ToolCall) -> Self {
        let mut name = match (&call.id, &call.toolset) {
            (_, Some(toolset)) => ToolName::in_toolset(toolset, &call.name),
            (Some(id), _) if call.name.trim().is_empty() => ToolName::from_id(id),
            _ => ToolName::new(&call.name),
        };
        name.is_servers |= call.is_mcp;
        if let Some(namespace) = &call.namespace {
            name.put_in(namespace);
        }
        Self::new(name, Cow::Borrowed(&call.input))
    }

    pub(super) fn new(name: ToolName, input: Cow<'a, Value>) -> Self {
        let mut call = Self { name, input, is_ambiguous: false, was_wrapped: false };
        for _ in 0..MOST_WRAPPERS {
            match call.inner() {
                Some(inner) => call = inner,
                None => return call,
            }
        }
        call.is_ambiguous |= call.inner().is_some();
        call
    }

    fn inner(&self) -> Option<Self> {
        if self.name.qualified() != WRAPPER {
            return None;
        }
        let wrapper = decoded(&self.input);
        let wrapper = wrapper.as_object()?;
        let written = given(wrapper, &NAME_KEYS).filter_map(Value::as_str);
        let mut names = written.filter(|name| !name.trim().is_empty()).map(ToolName::new);
        let mut inputs = given(wrapper, &INPUT_KEYS).map(decoded);

        let mut name = names.next()?;
        name.may_be(WRAPPER);
        name.is_servers |= self.name.is_servers;
        let input = inputs.next().map_or_else(|| beside_name(wrapper), Cow::into_owned);
        let is_ambiguous = self.is_ambiguous
            || names.any(|other| other.own() != name.own())
            || inputs.any(|other| *other != input);
        Some(Self { name, input: Cow::Owned(input), is_ambiguous, was_wrapped: true })
    }
}

/// The object that `value` holds as JSON in a string, or else `value`.
pub(super) fn decoded(value: &Value) -> Cow<'_, Value> {
    let object = value.as_str().and_then(|json| serde_json::from_str(json).ok());
    object.map_or(Cow::Borrowed(value), |object| Cow::Owned(Value::Object(object)))
}

fn given<'a>(wrapper: &'a Map<String, Value>, keys: &[&str]) -> impl Iterator<Item = &'a Value> {
    keys.iter().filter_map(|key| wrapper.get(*key)).filter(|value| !value.is_null())
}

/// Models sometimes leave out `args`, and put the arguments in the wrapper itself.
fn beside_name(wrapper: &Map<String, Value>) -> Value {
    let arguments = wrapper.iter().filter(|(key, _)| !NAME_KEYS.contains(&key.as_str()));
    arguments.map(|(key, value)| (key.clone(), value.clone())).collect()
}
