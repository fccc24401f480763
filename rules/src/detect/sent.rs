//! `duplicate`, for messages that tools send.
//!
//! These are kept apart from a chat's locks, since the tool's own request may pass the proxy next,
//! and must not be taken for a copy of itself.

use std::collections::VecDeque;

use super::digest::Digest;
use super::sessions::CountedCall;
use crate::policy::{Duplicate, OnUnknown};
use crate::tool::Tool;
use crate::{Door, Finding, RuleId, Time};

/// The latest sends of all agents, oldest first.
#[derive(Default)]
pub struct Sent(VecDeque<Entry>);

struct Entry {
    message: Digest,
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
    /// With no recipient, it goes to its session's own chat.
    has_target: bool,
}

impl Sender {
    pub fn new(agent: &str, call: CountedCall) -> Self {
        Self { agent: Digest::of([agent]), call }
    }
}

impl ToolSend {
    pub fn of(tool: &Tool<'_>) -> Option<Self> {
        let has_target = !tool.sends.as_ref().filter(|it| !it.to_session)?.target.is_empty();
        Some(Self { call: Digest::of_call(&tool.name, &tool.input), has_target })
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
        let is_copied = |earlier: &Entry| {
            let Sender { agent, call } = earlier.sender;
            let is_same_session = (agent, call.session) == (sender.agent, sender.call.session);
            (earlier.message == send.call && earlier.has_left && earlier.sender != sender)
                && now.since(earlier.at) < rule.window
                && if is_same_session { call.turn == sender.call.turn } else { send.has_target }
        };
        if self.0.iter().any(is_copied) {
            let reason = "This same message has just been sent there, so do not send it again.";
            return Some(Finding::new(RuleId::Duplicate, rule.action, reason));
        }
        self.release(sender);
        self.0.drain(..(self.0.len() + 1).saturating_sub(KEPT));
        let has_left = door == Door::Mcp && rule.on_unknown == OnUnknown::Block;
        self.0.push_back(Entry { message: send.call, sender, at: now, has_left });
        None
    }

    /// The tool has reported success.
    pub fn confirm(&mut self, sender: Sender, now: Time) {
        if let Some(entry) = self.0.iter_mut().rfind(|entry| entry.sender == sender) {
            (entry.has_left, entry.at) = (true, now);
        }
    }

    /// The call failed or never ran.
    pub fn release(&mut self, sender: Sender) {
        self.0.retain(|entry| entry.sender != sender);
    }
}

const KEPT: usize = 2048;
