//! A declared room's recent messages, and `stale_reply`, the rule for agents that have missed some.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::log::{Line, Log};
use super::orders::is_stopped;
use super::outbound::Speaker;
use super::{AGENTS, ChatContext, Rulebook, include};
use crate::checks::{masked, shortened};
use crate::conversation::DAY;
use crate::conversation::scope::{ChatScope, Digest};
use crate::file::Room;
use crate::ledger::{Key, Keyer, Kind, Ledger, Record};
use crate::{Action, Chat, Credential, Finding, RuleId, Text, Time};

/// One message of a room's history, masked and truncated.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Said {
    pub time: Time,
    pub voice: AuthorKind,
    /// An agent's name, or else what the channel calls the author.
    pub author: String,
    pub id: Option<String>,
    pub thread: Option<String>,
    pub text: String,
}

impl Record for Said {
    const KIND: Kind = Kind::Said;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AuthorKind {
    Human,
    Agent,
    /// A bot that does not send through Outwarden.
    Bot,
}

#[derive(Debug)]
pub struct History {
    /// How many of the messages the reader had not received before.
    pub behind: usize,
    /// Oldest first.
    pub messages: Vec<Said>,
}

/// An agent that asks for a room's messages.
pub struct HistoryReader<'a> {
    agent: &'a str,
    room: &'a Room,
    scope: ChatScope<'a>,
    book: Rulebook<'a>,
}

impl<'a> HistoryReader<'a> {
    /// `chat` is the room's chat, in the form that a decoded send has.
    pub fn new(
        agent: &'a str,
        (room, chat): (&'a Room, &'a Chat),
        book: Rulebook<'a>,
        keyer: &'a Keyer,
    ) -> Self {
        let scope = ChatScope::new(keyer, room.channel, Cow::Borrowed(chat), "");
        Self { agent, room, scope, book }
    }

    pub fn scope(&self) -> Key {
        self.scope.key
    }

    /// Whether the operator has silenced this agent in the room.
    pub fn is_stopped(&self, ledger: &Ledger<'_>) -> bool {
        is_stopped(ledger, self.scope.side, Digest::of_text(self.scope.keyer, self.agent))
    }

    /// `None` if the agent is not a member. Marks the messages as received by it.
    pub fn read(&self, ledger: &mut Ledger<'_>) -> Option<History> {
        let (rules, room) = (self.book.rules, self.room);
        let policy = rules.room_policy(self.agent, room);
        let context = ChatContext::new(&self.scope, policy, self.book);
        let (agent, mut log) = (context.agent(self.agent), Log::read(ledger));
        let is_member = match room.agents.is_empty() && policy.turn.order.is_empty() {
            true => log.lines.iter().any(|line| line.is_known_to(agent)),
            false => rules.is_member(room, self.agent),
        };
        if !is_member {
            return None;
        }

        let (mut behind, mut messages) = (0, Vec::new());
        for line in log.lines.iter_mut().filter(|line| line.busy_until().is_none()) {
            messages.extend(ledger.get(line.text_slot()));
            if !line.is_known_to(agent) {
                behind += 1;
                include(&mut line.handed, agent, AGENTS);
            }
        }
        let given = if behind >= LATEST { CATCH_UP } else { LATEST };
        messages.drain(..messages.len().saturating_sub(given));
        if behind > 0 {
            context.write(log, ledger);
        }
        Some(History { behind, messages })
    }
}

impl Speaker<'_> {
    pub(super) fn stale_reply(&self, log: &Log) -> Option<Finding> {
        let rule = self.context.room.map(|_| self.context.policy.stale_reply)?;
        // Messages are received in order, so only the newest needs checking.
        let (newest, _) = log.prompts(self.thread).next()?;
        if rule.action == Action::Off
            || newest.is_known_to(self.agent)
            || self.now >= newest.at + STALE_FOR
        {
            return None;
        }
        // Only flag if we cannot see this agent's inbound messages: it may have received it.
        let action = if self.intent.sender.sees_inbound { rule.action } else { Action::Flag };
        let reason = "A person has written here since this agent last heard, so read that first.";
        Some(rule.answer.finding(RuleId::StaleReply, action, reason))
    }
}

impl ChatContext<'_> {
    /// Stores the text of a log line, if this chat is a room.
    pub(super) fn keep(&self, line: &Line, said: impl FnOnce() -> Said, ledger: &mut Ledger<'_>) {
        if self.room.is_some() {
            let Said { time, voice, author, id, thread, text } = said();
            let short = |name: String| shortened(name, NAME_CHARS);
            let safe = |id: String| short(self.book.mask(&id, &[], self.policy));
            let (author, id, thread) = (short(author), id.map(safe), thread.map(safe));
            let said = Said { time, voice, author, id, thread, text: shortened(text, TEXT_CHARS) };
            ledger.put(line.text_slot(), &said, ledger.now() + DAY);
        }
    }

    pub(super) fn masked(&self, text: &Text, credentials: &[Credential]) -> String {
        masked(text, credentials, &self.policy.pii, self.book.secrets)
    }
}

impl Line {
    fn is_known_to(&self, agent: Digest) -> bool {
        self.speaker == agent || self.handed.contains(&agent)
    }
}

const LATEST: usize = 10;
const CATCH_UP: usize = 50;
const TEXT_CHARS: usize = 2000;
const NAME_CHARS: usize = 128;
/// After this long a missed message no longer makes a reply stale.
const STALE_FOR: Duration = Duration::from_secs(10 * 60);
