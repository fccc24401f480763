//! `duplicate`, for messages that tools send.
//!
//! These are kept apart from a chat's locks, since the tool's own request may pass the proxy next,
//! and must not be taken for a copy of itself.

use std::collections::VecDeque;

use super::digest::Digest;
use super::result::may_be_failure;
use super::sessions::CountedCall;
use crate::policy::{Duplicate, OnUnknown};
use crate::tool::Tool;
use crate::{Door, Finding, RuleId, Time, ToolResult};

/// The latest sends of all agents, oldest first.
#[derive(Default)]
pub struct Sent(VecDeque<Entry>);

struct Entry {
    message: Digest,
    way: Way,
    sender: Sender,
    at: Time,
    /// A call that a model or a hook has only named may never run, so it stops no other.
    has_left: bool,
}

/// The call that sends a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sender {
    agent: Digest,
    call: CountedCall,
}

/// What makes two sends the same: the tool and all of its arguments.
#[derive(Clone, Copy)]
pub struct ToolSend {
    call: Digest,
    way: Way,
    /// With no recipient, it goes to its session's own chat.
    has_target: bool,
}

/// Two servers may offer the same tool, and a message to each is no copy. Each door knows one of
/// these.
#[derive(Clone, Copy)]
struct Way {
    /// The tool's name with its server's.
    name: Option<Digest>,
    server: Option<Digest>,
}

impl Way {
    fn differs(self, other: Self) -> bool {
        let pairs = [self.name.zip(other.name), self.server.zip(other.server)];
        pairs.into_iter().flatten().any(|(own, other)| own != other)
    }

    fn or(self, other: Self) -> Self {
        Self { name: self.name.or(other.name), server: self.server.or(other.server) }
    }
}

impl Sender {
    pub fn new(agent: &str, call: CountedCall) -> Self {
        Self { agent: Digest::of([agent]), call }
    }
}

impl ToolSend {
    /// `server` tells the MCP server that gets the call from the agent's others.
    pub fn of(tool: &Tool<'_>, server: Option<&str>) -> Option<Self> {
        let sending = tool.sends.as_ref().filter(|it| it.is_new_message && !it.to_session)?;
        let name = server.is_none().then(|| Digest::of([tool.names.qualified()]));
        Some(Self {
            call: Digest::of_call(&tool.name, &tool.input),
            way: Way { name, server: server.map(|it| Digest::of([it])) },
            has_target: !sending.target.is_empty(),
        })
    }
}

impl Sent {
    /// Finds the send to be a copy, or else remembers it.
    pub fn check(
        &mut self,
        send: ToolSend,
        sender: Sender,
        door: Door,
        rule: &Duplicate,
        now: Time,
    ) -> Option<Finding> {
        let own = self.0.iter().rfind(|entry| entry.sender == sender);
        let way = own.map_or(send.way, |entry| send.way.or(entry.way));
        let is_copied = |earlier: &Entry| {
            let Sender { agent, call } = earlier.sender;
            let is_same_session = (agent, call.session) == (sender.agent, sender.call.session);
            (earlier.message == send.call && earlier.has_left && earlier.sender != sender)
                && now.since(earlier.at) < rule.window
                && !(agent == sender.agent && way.differs(earlier.way))
                && if is_same_session { call.turn == sender.call.turn } else { send.has_target }
        };
        if self.0.iter().any(is_copied) {
            let reason = "This same message has just been sent there, so do not send it again.";
            return Some(Finding::new(RuleId::Duplicate, rule.action, reason));
        }
        self.release(sender);
        self.0.drain(..(self.0.len() + 1).saturating_sub(KEPT));
        let has_left = door == Door::Mcp && rule.on_unknown == OnUnknown::Block;
        self.0.push_back(Entry { message: send.call, way, sender, at: now, has_left });
        None
    }

    /// Takes note of the tool's result. One that may tell of a failure frees the message for a retry.
    pub fn settle(&mut self, sender: Sender, result: &ToolResult, now: Time) {
        let Some(entry) = self.0.iter_mut().rfind(|entry| entry.sender == sender) else { return };
        (entry.has_left, entry.at) = (true, now);
        if may_be_failure(result) {
            self.release(sender);
        }
    }

    /// The call failed or never ran.
    pub fn release(&mut self, sender: Sender) {
        self.0.retain(|entry| entry.sender != sender);
    }
}

const KEPT: usize = 2048;
