//! The rule file: read once, checked whole, and then asked which policy applies where.

mod agent;
mod layer;
mod notify;
mod operator;
mod problem;
mod read;
mod room;
pub mod schema;
mod secret;
mod server;
mod test;
mod typos;
mod upstream;

use std::collections::BTreeMap;
use std::sync::OnceLock;

pub use agent::{Agent, Runtime};
pub use notify::{Notify, NotifyChannel};
pub use operator::Operator;
pub use problem::{Problem, Severity};
pub use room::{Room, chat_id};
pub use secret::AgentSecret;
pub use server::{Auth, OnStoreLoss, Server};
pub use test::{Case, Test};
pub use upstream::{Dialect, SendRoute, Upstream, UpstreamUrl};

use self::layer::Layer;
use crate::{Channel, Chat, Policy};

/// The name of a caller that gives none. Its table also covers callers that the file does not list.
pub const DEFAULT_AGENT: &str = "default";

/// Every rule and setting, with its default.
pub const BUILT_IN: &str = include_str!("../../presets/built-in.toml");

/// A rule file with stricter limits for the detectors.
pub const STRICT: &str = include_str!("../../presets/strict.toml");

/// A valid rule file.
#[derive(Debug)]
pub struct RuleFile {
    pub server: Server,
    pub operator: Operator,
    pub upstreams: BTreeMap<String, Upstream>,
    pub tests: Vec<Test>,
    /// The variables and files that hold the operator's own secrets, from every scope.
    pub secrets: Vec<SecretSource>,
    /// What is allowed, but probably not what its author meant.
    pub warnings: Vec<Problem>,
    top: Layer,
    channels: BTreeMap<Channel, Layer>,
    rooms: Vec<(Room, Layer)>,
    agents: BTreeMap<String, AgentRules>,
    /// For unlisted callers, where the file has no `[agent.default]`.
    unlisted: AgentRules,
}

impl RuleFile {
    /// Reports every problem at once, in the order of the file.
    pub fn parse(source: &str) -> Result<Self, Vec<Problem>> {
        read::rule_file(source)
    }

    /// The agents that the file lists.
    pub fn agents(&self) -> impl Iterator<Item = (&str, &Agent)> {
        self.agents.iter().map(|(name, rules)| (name.as_str(), &rules.agent))
    }

    pub fn lists_agent(&self, name: &str) -> bool {
        self.agents.contains_key(name)
    }

    /// How the file spells `name`, so that `Dev` cannot slip out of `[agent.dev]`.
    pub fn listed_as(&self, name: &str) -> Option<&str> {
        spelt_in(&self.agents, name)
    }

    /// The name that the server knows this agent by, listed or not.
    pub fn spelling_of<'a>(&'a self, name: &'a str) -> &'a str {
        self.listed_as(name).unwrap_or(name)
    }

    /// Where a mistyped name would leave a sandbox, says which names to use in place of this one.
    pub fn instead_of_unlisted(&self, name: &str) -> Option<String> {
        let is_covered = self.lists_agent(name) || self.lists_agent(DEFAULT_AGENT);
        let is_risky = !is_covered && self.agents().any(|(_, agent)| agent.sandboxed);
        is_risky.then(|| problem::suggestion(name, self.agents.keys().map(String::as_str)))
    }

    pub fn agent(&self, name: &str) -> &Agent {
        &self.rules_of(name).agent
    }

    pub fn rooms(&self) -> impl Iterator<Item = &Room> {
        self.rooms.iter().map(|(room, _)| room)
    }

    pub fn room(&self, name: &str) -> Option<&Room> {
        self.rooms().find(|room| room.name == name)
    }

    /// The room that a chat is declared as.
    pub fn room_at(&self, channel: Channel, chat: &Chat) -> Option<&Room> {
        self.rooms().find(|room| room.is(channel, chat))
    }

    /// The policy for an agent's messages in a room. Its `turn.order` ranks the agents there.
    pub fn room_policy(&self, agent: &str, room: &Room) -> &Policy {
        self.resolved(agent, None, Some(room.channel), Some(room.index))
    }

    /// Whether the file names `agent` as one of a room's, in `agents` or in `turn.order`.
    pub fn is_member(&self, room: &Room, agent: &str) -> bool {
        room.agents.iter().chain(self.turn_order(room, agent)).any(|own| own == agent)
    }

    /// A room's agents, each once, starting with those in `turn.order`.
    pub fn members(&self, room: &Room) -> Vec<String> {
        let ranked = self.turn_order(room, DEFAULT_AGENT);
        let mut members = Vec::new();
        for agent in ranked.iter().chain(&room.agents).chain(self.agents.keys()) {
            if self.is_member(room, agent) && !members.contains(agent) {
                members.push(agent.clone());
            }
        }
        members
    }

    /// The policy for an agent's traffic outside any chat, such as its tool calls.
    pub fn policy(&self, agent: &str) -> &Policy {
        self.hinted_policy(agent, None, None, None)
    }

    /// The policy for an agent's messages on a channel, and in `chat` where that is known.
    pub fn chat_policy(&self, agent: &str, channel: Channel, chat: Option<&Chat>) -> &Policy {
        self.hinted_policy(agent, None, Some(channel), chat)
    }

    /// The policy that an agent would have if its table set these flags.
    pub(crate) fn policy_as(
        &self,
        agent: &str,
        sandboxed: Option<bool>,
        elevated: Option<bool>,
    ) -> Policy {
        let rules = self.rules_of(agent);
        let mut agent = rules.agent.clone();
        agent.sandboxed = sandboxed.unwrap_or(agent.sandboxed);
        agent.elevated = elevated.or(agent.elevated);
        Layer::resolve(&agent, self.scopes(rules, None, None))
    }

    /// The policy for any traffic. `hint` is used if the agent's table gives no `runtime`.
    pub fn hinted_policy(
        &self,
        agent: &str,
        hint: Option<Runtime>,
        channel: Option<Channel>,
        chat: Option<&Chat>,
    ) -> &Policy {
        let room = channel.zip(chat).and_then(|(channel, chat)| self.room_at(channel, chat));
        self.resolved(agent, hint, channel, room.map(|room| room.index))
    }

    fn resolved(
        &self,
        agent: &str,
        hint: Option<Runtime>,
        channel: Option<Channel>,
        room: Option<usize>,
    ) -> &Policy {
        let rules = self.rules_of(agent);
        let runtime = rules.agent.runtime.or(hint);
        let slot = match (channel, room) {
            (_, Some(room)) => 1 + Channel::ALL.len() + room,
            (Some(channel), None) => 1 + channel as usize,
            (None, None) => 0,
        };
        let slots = rules.policies[runtime.map_or(0, |runtime| 1 + runtime as usize)]
            .get_or_init(|| vec![OnceLock::new(); 1 + Channel::ALL.len() + self.rooms.len()]);
        slots[slot].get_or_init(|| {
            let agent = Agent { runtime, ..rules.agent.clone() };
            Box::new(Layer::resolve(&agent, self.scopes(rules, channel, room)))
        })
    }

    /// Read from the layers, since resolving a policy for every agent and room would be costly.
    fn turn_order(&self, room: &Room, agent: &str) -> &[String] {
        let scopes = self.scopes(self.rules_of(agent), Some(room.channel), Some(room.index));
        let narrowest = scopes.filter(|layer| layer.sets_list("turn.order")).last();
        narrowest.map_or(&[], |layer| &layer.policy.turn.order)
    }

    /// From the widest to the narrowest.
    fn scopes<'a>(
        &'a self,
        agent: &'a AgentRules,
        channel: Option<Channel>,
        room: Option<usize>,
    ) -> impl Iterator<Item = &'a Layer> {
        let channel = channel.and_then(|channel| self.channels.get(&channel));
        let room = room.map(|room| &self.rooms[room].1);
        [Some(&self.top), channel, Some(&agent.layer), room].into_iter().flatten()
    }

    fn rules_of(&self, agent: &str) -> &AgentRules {
        self.agents.get(agent).or_else(|| self.agents.get(DEFAULT_AGENT)).unwrap_or(&self.unlisted)
    }
}

/// The name of the table that is `name`, if need be in another letter case.
fn spelt_in<'a, T>(tables: &'a BTreeMap<String, T>, name: &str) -> Option<&'a str> {
    let exact = tables.get_key_value(name).map(|(listed, _)| listed);
    exact.or_else(|| tables.keys().find(|it| it.eq_ignore_ascii_case(name))).map(String::as_str)
}

/// One entry of a `pii.secret` table's `env` or `files`.
#[derive(Debug)]
pub struct SecretSource {
    /// The keys that lead to it, which end in `env` or `files` and its index.
    pub path: Vec<String>,
    pub is_file: bool,
    pub name: String,
}

#[derive(Debug)]
struct AgentRules {
    agent: Agent,
    layer: Layer,
    /// Resolved on first use. By runtime, and then: outside any chat, in each channel, in each room.
    policies: [OnceLock<Vec<OnceLock<Box<Policy>>>>; 1 + Runtime::COUNT],
}

/// Whether `name` can stand in a URL, a header, a log line and a metric label as it is.
pub fn is_valid_name(name: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=64).contains(&name.len()) && name.bytes().all(plain)
}
