//! A call, a message or a spawn, reduced to what a session needs of it.

use serde_json::Value;

use super::digest::Digest;
use super::likeness::{MOST_INNER, gist};
use super::{elevated_risk, is_routine, judge_alone};
use crate::tool::Tool;
use crate::{Act, Channel, Finding, Message, Policy, ToolCall, Verdict};

/// A call that has been judged alone.
pub struct PreparedCall {
    pub(super) verdict: Verdict,
    pub(super) traits: CallDigest,
    pub(super) risks: Vec<&'static str>,
    pub(super) effect: Option<SideEffect>,
    /// What it is known by inside a script, and the same for each call that it holds.
    pub(super) gist: Digest,
    pub(super) inner: Vec<Digest>,
}

/// The digests that calls are compared by.
#[derive(Clone, Copy)]
pub(super) struct CallDigest {
    pub(super) id: Option<Digest>,
    pub(super) name: Digest,
    /// Its name before it was unwrapped, which is the name on its result.
    pub(super) written_name: Digest,
    pub(super) shape: Digest,
    /// Name and input.
    pub(super) whole: Digest,
    pub(super) polls: bool,
    pub(super) may_change_things: bool,
    pub(super) is_routine: bool,
}

/// What a call does outside its own session.
pub(super) enum SideEffect {
    Spawn(Spawn),
    /// A message to another session, with that session if it is named.
    Send(Option<Digest>),
    Message(MessageDigest),
}

#[derive(Default)]
pub(super) struct Spawn {
    /// The agent or session that it asks for.
    pub(super) target: Option<Digest>,
    /// The session that it starts, which only a recording knows.
    pub(super) session: Option<Digest>,
    /// The children whose ids are known. `unnamed` counts the others.
    pub(super) named: Vec<Digest>,
    pub(super) unnamed: usize,
    pub(super) stated_depth: Option<usize>,
}

/// A message to a chat.
pub struct MessageDigest {
    pub(super) channel: Option<Digest>,
    /// Channel, recipient and text.
    pub(super) whole: Digest,
}

impl PreparedCall {
    pub fn new(call: &ToolCall, tool: &Tool<'_>, policy: &Policy) -> Self {
        Self {
            verdict: judge_alone(tool, policy),
            traits: CallDigest {
                id: Digest::of_id(call.id.as_deref()),
                name: Digest::of_letters(&tool.name),
                written_name: Digest::of_letters(&call.name),
                shape: Digest::of_shape(&tool.name, &tool.input),
                whole: Digest::of_call(&tool.name, &tool.input),
                polls: tool.polls || tool.name.split('_').any(|word| WAITING.contains(&word)),
                may_change_things: tool.may_change_things,
                is_routine: is_routine(tool),
            },
            risks: elevated_risk::counted_risks(tool, policy),
            effect: SideEffect::of(tool),
            gist: gist(tool),
            inner: tool.inner.iter().take(MOST_INNER).map(gist).collect(),
        }
    }

    /// Adds what other checks of the call alone have found.
    pub fn with(mut self, findings: Vec<Finding>) -> Self {
        self.verdict.extend(findings);
        self
    }
}

impl SideEffect {
    fn of(tool: &Tool<'_>) -> Option<Self> {
        if let Some(target) = &tool.spawns {
            // Hermes starts a child for each of its `tasks`.
            let tasks = tool.input.get("tasks").and_then(Value::as_array).map_or(1, Vec::len);
            let spawn = Spawn { target: named(target), unnamed: tasks.max(1), ..Spawn::default() };
            return Some(Self::Spawn(spawn));
        }
        let sending = tool.sends.as_ref()?;
        if sending.to_session {
            return Some(Self::Send(named(&sending.target)));
        }
        let content = [sending.target.as_str(), &sending.text];
        Some(Self::Message(MessageDigest::new(sending.channel.as_deref(), content)))
    }
}

impl MessageDigest {
    /// `None` unless the request posts a new message.
    pub fn of(message: &Message) -> Option<Self> {
        let channel = (message.channel != Channel::Http).then_some(message.channel.name());
        let content = [message.chat.id.as_str()]
            .into_iter()
            .chain(message.texts.iter().map(|text| text.raw()))
            .chain(message.media.iter().map(String::as_str));
        (message.act == Act::Send).then(|| Self::new(channel, content))
    }

    pub(super) fn new<'a>(
        channel: Option<&'a str>,
        content: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self {
            channel: channel_named(channel),
            whole: Digest::of([channel.unwrap_or_default()].into_iter().chain(content)),
        }
    }
}

/// The digest of a session's id or an agent's name, unless that is empty.
pub(super) fn named(name: &str) -> Option<Digest> {
    (!name.is_empty()).then(|| Digest::of([name]))
}

pub(super) fn channel_named(name: Option<&str>) -> Option<Digest> {
    name.filter(|name| !name.is_empty()).map(Digest::of_letters)
}

/// A name proves nothing, but here it can only turn a block into a flag.
const WAITING: [&str; 4] = ["wait", "await", "sleep", "poll"];
