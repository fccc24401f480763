//! Which bot goes by which id or name in a chat: from the rule file, receipts and inbound messages.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AGENTS, ChatContext, include};
use crate::conversation::scope::Digest;
use crate::ledger::{Kind, Ledger, Record, Slot};
use crate::{Inbound, User};

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub(super) struct Roster(Vec<Name>);

impl Record for Roster {
    const KIND: Kind = Kind::Roster;
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
struct Name {
    handle: Digest,
    bot: Digest,
    is_agent: bool,
}

impl Roster {
    pub(super) fn read(ledger: &Ledger<'_>) -> Self {
        ledger.get(Slot::sole()).unwrap_or_default()
    }
}

impl ChatContext<'_> {
    /// Records that `user` is the account of `agent`, or with `None` an outside bot.
    pub(super) fn register(&self, user: &User, agent: Option<Digest>, ledger: &mut Ledger<'_>) {
        let before = Roster::read(ledger);
        let mut roster = before.clone();
        let bot = agent.unwrap_or_else(|| self.handle(&user.id));
        for handle in user.handles().map(|name| self.handle(name)) {
            // Agents may share an account, but an agent's account is never also an outside bot's.
            roster.0.retain(|name| name.handle != handle || name.is_agent || agent.is_none());
            if agent.is_some() || roster.0.iter().all(|name| name.handle != handle) {
                include(&mut roster.0, Name { handle, bot, is_agent: agent.is_some() }, NAMES);
            }
        }
        let is_fading = ledger.expiry(Slot::<Roster>::sole()) < Some(ledger.now() + KEPT / 2);
        if roster != before || is_fading {
            ledger.put(Slot::sole(), &roster, ledger.now() + KEPT);
        }
    }

    /// The roster, plus the agents' ids that this message reveals. Slack and Discord mention an
    /// agent by id, even if it has never written here.
    pub(super) fn roster_for(
        &self,
        inbound: &Inbound,
        recipient: &str,
        ledger: &Ledger<'_>,
    ) -> Roster {
        let (mut roster, addressing) = (Roster::read(ledger), &inbound.addressing);
        let mut explained =
            Vec::from_iter(addressing.listener_id.iter().map(|id| (id, self.agent(recipient))));
        for user in addressing.addressees.iter().take(AGENTS).filter(|user| user.is_bot) {
            let agents = user.name.iter().flat_map(|name| self.agents_called(name, &roster));
            explained.extend(agents.map(|agent| (&user.id, agent)));
        }
        for (id, bot) in explained {
            if self.owner_of(id, &roster).is_none() {
                roster.0.push(Name { handle: self.handle(id), bot, is_agent: true });
            }
        }
        roster
    }

    /// The agent whose account has this id.
    pub(super) fn owner_of(&self, id: &str, roster: &Roster) -> Option<Digest> {
        let handle = self.handle(id);
        roster.0.iter().rfind(|name| name.handle == handle && name.is_agent).map(|name| name.bot)
    }

    /// The agents that go by `name`, which has no `@`.
    pub(super) fn agents_called(&self, name: &str, roster: &Roster) -> Vec<Digest> {
        let (handle, lower) = (self.handle(name), name.to_lowercase());
        let learnt = roster.0.iter().filter(|name| name.handle == handle && name.is_agent);
        let mut called: Vec<Digest> = learnt.map(|name| name.bot).collect();
        // Until a receipt says otherwise, `@dev_bot` is taken for the agent `dev`.
        let stem = lower.strip_suffix("bot").filter(|_| called.is_empty());
        let stem = stem.map(|stem| stem.trim_end_matches(['_', '-']));
        for agent in self.named_agents() {
            let handles = &self.book.rules.agent(agent).handles;
            let is_it = |own: &String| own.trim_start_matches('@').to_lowercase() == lower;
            let own = agent.to_lowercase();
            if own == lower || stem == Some(&own) || handles.iter().any(is_it) {
                include(&mut called, self.agent(agent), NAMES);
            }
        }
        called
    }

    /// The bots that go by `name`, ours or not.
    pub(super) fn bots_called(&self, name: &str, is_bot: bool, roster: &Roster) -> Vec<Digest> {
        let (agents, handle) = (self.agents_called(name, roster), self.handle(name));
        if !agents.is_empty() {
            return agents;
        }
        let suffix = self.scope.channel.quirks().bot_name_suffix;
        let is_bot = is_bot || suffix.is_some_and(|suffix| name.to_lowercase().ends_with(suffix));
        let stranger = roster.0.iter().find(|name| name.handle == handle).map(|name| name.bot);
        Vec::from_iter(stranger.or(is_bot.then_some(handle)))
    }

    /// Every agent that the rule file names for this chat, some of them twice.
    pub(super) fn named_agents(&self) -> impl Iterator<Item = &str> {
        let members = self.room.into_iter().flat_map(|room| &room.agents);
        let listed = self.book.rules.agents().map(|(name, _)| name);
        listed.chain(members.chain(self.policy.turn.order.iter()).map(String::as_str))
    }
}

const NAMES: usize = 128;
const KEPT: Duration = Duration::from_secs(30 * 24 * 60 * 60);
