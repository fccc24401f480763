//! A recorded session, as trace tools export it.

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::result::reports_failure;
use crate::{ToolCall, ToolResult};

pub struct Recording {
    pub id: Option<String>,
    /// Whose rules apply.
    pub agent: Option<String>,
    pub(super) parent: Option<String>,
    pub(super) channel: Option<String>,
    pub(super) sandboxed: Option<bool>,
    pub(super) elevated: Option<bool>,
    /// With their indexes, which count the unknown events too.
    pub(super) events: Vec<(usize, Event)>,
}

pub(super) enum Event {
    /// With its result, where one event holds both.
    Call(Box<ToolCall>, Option<ToolResult>),
    Result(ToolResult),
    Message {
        channel: Option<String>,
        recipient: String,
        text: String,
    },
    Spawn {
        target: String,
        session: Option<String>,
        children: Vec<String>,
        depth: Option<usize>,
    },
    Send {
        target: String,
    },
}

/// What is wrong with a recording, and the remedy. It quotes none of it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

impl Recording {
    pub fn read(session: &Value) -> Result<Self, Malformed> {
        let Some(events) = session.get("events").and_then(Value::as_array) else {
            let shape = r#"{"session_id": "s1", "events": [...]}"#;
            let what = format!("a session needs a list of `events`. Write it as {shape}");
            return Err(Malformed(what));
        };
        let known = events.iter().enumerate().filter_map(|(index, event)| {
            let placed = |Malformed(what)| Malformed(format!("event {index}: {what}"));
            Event::read(event).map_err(placed).map(|event| Some((index, event?))).transpose()
        });
        let fields = Fields(session);
        Ok(Self {
            id: fields.text(&["session_id"]),
            agent: fields.text(&["agent", "agent_name"]),
            parent: fields.text(&["parent_session_id"]),
            channel: fields.channel(),
            sandboxed: fields.switch("sandbox_enabled")?,
            elevated: fields.switch("elevated_mode")?,
            events: known.collect::<Result<_, _>>()?,
        })
    }
}

impl Event {
    fn read(event: &Value) -> Result<Option<Self>, Malformed> {
        if !event.is_object() {
            return Err(Malformed(
                r#"it is no object. Write it as {"type": "tool.call", ...}"#.into(),
            ));
        }
        let fields = Fields(event);
        let target = || fields.text(&["target_agent", "target_session", "target"]);
        Ok(Some(match fields.text(&["type"]).as_deref() {
            Some("tool.call") => {
                let unnamed = || Malformed("the call names no tool. Give it a `tool_name`".into());
                let name = fields.text(&["tool_name"]).ok_or_else(unnamed)?;
                let call = ToolCall { id: fields.call_id(), ..ToolCall::new(name, fields.input()) };
                Self::Call(call.into(), fields.get(&["tool_result"]).map(|_| fields.result()))
            }
            Some("tool.result") => Self::Result(fields.result()),
            Some("message.sent" | "message.send") => Self::Message {
                channel: fields.channel(),
                recipient: fields.text(&["to", "recipient", "chat_id"]).unwrap_or_default(),
                text: fields.get(&["content", "text", "message"]).map(as_text).unwrap_or_default(),
            },
            Some("session.spawn") => {
                let session = fields.text(&["spawned_session_id", "target_session"]);
                let children = fields.get(&["child_session_ids"]).and_then(Value::as_array);
                Self::Spawn {
                    target: target().or_else(|| session.clone()).unwrap_or_default(),
                    session,
                    children: children.into_iter().flatten().map(as_text).collect(),
                    depth: fields.depth()?,
                }
            }
            Some("session.send") => Self::Send { target: target().unwrap_or_default() },
            _ => return Ok(None),
        }))
    }
}

/// An object whose fields may also sit under `data`.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a Value);

impl<'a> Fields<'a> {
    fn get(self, names: &[&str]) -> Option<&'a Value> {
        let mut places = names.iter().flat_map(|name| [&self.0[name], &self.0["data"][name]]);
        places.find(|value| !value.is_null())
    }

    fn text(self, names: &[&str]) -> Option<String> {
        self.get(names).map(as_text).filter(|text| !text.is_empty())
    }

    fn switch(self, name: &str) -> Result<Option<bool>, Malformed> {
        let wrong =
            || Malformed(format!("`{name}` is no boolean. Write true or false, without quotes"));
        self.get(&[name]).map(|value| value.as_bool().ok_or_else(wrong)).transpose()
    }

    fn depth(self) -> Result<Option<usize>, Malformed> {
        let wrong = || Malformed("`depth` is no whole number. Write one, or leave it out".into());
        self.text(&["depth"])
            .map(|depth| depth.trim_end_matches(".0").parse().map_err(|_| wrong()))
            .transpose()
    }

    /// Normalised, since a channel that is not recognised would not get its limits.
    fn channel(self) -> Option<String> {
        let name: String = self.text(&["channel"])?.nfkc().collect();
        Some(name.trim_matches(|c: char| !c.is_alphanumeric()).to_owned())
    }

    fn call_id(self) -> Option<String> {
        self.text(&["tool_call_id", "call_id", "tool_use_id"])
    }

    /// Some exporters keep arguments as the JSON text that the model wrote.
    fn input(self) -> Value {
        let input = self.get(&["tool_input"]).unwrap_or(&Value::Null);
        let parsed = input.as_str().and_then(|text| serde_json::from_str(text).ok());
        parsed.filter(Value::is_object).unwrap_or_else(|| input.clone())
    }

    fn result(self) -> ToolResult {
        let mut content = self.get(&["tool_result", "result", "output", "content"]).cloned();
        content.iter_mut().for_each(Value::sort_all_objects);
        ToolResult {
            id: self.call_id(),
            name: self.text(&["tool_name"]),
            failed: reports_failure(self.0) || reports_failure(&self.0["data"]),
            content: content.as_ref().map(as_text).unwrap_or_default(),
        }
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
