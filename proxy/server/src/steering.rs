//! The operator's halts, and stops ordered in a chat: who they cover, and what giving one entails.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use outwarden_rules::conversation::{Intent, Order, OrderTarget, Stop, StoppedChat, StoppedChats};
use outwarden_rules::file::DEFAULT_AGENT;
use outwarden_rules::halt::{self, Halts};
use outwarden_rules::ledger::Ledger;
use outwarden_rules::policy::RefusalStyle;
use outwarden_rules::{Inbound, Verdict};
use outwarden_store::Purpose;
use tokio::sync::Notify;

use crate::agents::Agents;
use crate::alerts::Alerts;
use crate::config::Config;
use crate::deliberations::Deliberations;
use crate::limits;
use crate::record::{self, Recorder};
use crate::storage::Storage;

pub(crate) struct Steering {
    pub(crate) storage: Arc<Storage>,
    pub(crate) agents: Arc<Agents>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) deliberations: Arc<Deliberations>,
    pub(crate) halts_changed: Notify,
}

impl Steering {
    pub(crate) fn halts(&self) -> Halts {
        self.storage.read_local(Halts::SCOPE, Halts::read)
    }

    pub(crate) fn is_halted(&self, agent: &str) -> bool {
        self.halts().cover(agent)
    }

    /// Whether the agent's model and MCP traffic must be found, whatever host it is for.
    pub(crate) fn watches(&self, config: &Config, agent: &str) -> bool {
        config.policy(agent).restricts_tools() || self.is_halted(agent)
    }

    /// Completes once `holds`. That is asked when the halts change and whenever the task wakes, so
    /// a relay that polls this first passes nothing on afterwards.
    pub(crate) async fn until(&self, holds: impl Fn() -> bool) {
        loop {
            let mut changed = pin!(self.halts_changed.notified());
            let is_due = poll_fn(|cx| match holds() {
                true => Poll::Ready(true),
                false => changed.as_mut().poll(cx).map(|()| false),
            });
            if is_due.await {
                return;
            }
        }
    }

    /// The verdict that takes the place of any other, if the agent is halted.
    pub(crate) fn verdict(&self, agent: &str, answer: RefusalStyle) -> Option<Verdict> {
        self.is_halted(agent).then(|| halt::verdict(answer))
    }

    /// The same for a send that has waited, in which time its chat may have been stopped too.
    pub(crate) async fn recheck(&self, agent: &str, intent: &Intent<'_>) -> Option<Verdict> {
        let stopped =
            self.storage.transact_degraded(intent.scope(), |ledger| intent.is_stopped(ledger));
        match stopped.await {
            Ok(true) => Some(halt::verdict(RefusalStyle::Error)),
            _ => self.verdict(agent, RefusalStyle::Error),
        }
    }

    /// Halts or resumes `agent`, or with none every agent. Returns the halts that are then in force.
    pub(crate) async fn set_halt(
        &self,
        agent: Option<&str>,
        stops: bool,
    ) -> Result<Halts, outwarden_store::Error> {
        let change = if stops { Halts::halt } else { Halts::resume };
        let in_force =
            self.storage.transact_as(Purpose::Order, Halts::SCOPE, |it| change(agent, it)).await?;
        self.halts_changed.notify_waiters();
        self.recorder.order(&record::Order {
            id: self.storage.request_id(),
            stops,
            agent,
            chat: None,
        });
        if let Some(shared) = self.storage.store.shared().filter(|shared| shared.is_joined()) {
            shared.halts_reached_peers().await;
        }
        Ok(in_force)
    }

    /// What an order does outside its chat's ledger.
    pub(crate) async fn follow(&self, config: &Config, order: &Order, inbound: &Inbound) {
        let (channel, chat) = (inbound.channel, &inbound.chat);
        let agents: Vec<_> = order.whom.iter().map(|whom| self.name_of(config, *whom)).collect();
        let named: Vec<_> = agents.iter().flatten().cloned().collect();
        let list = |ledger: &mut Ledger<'_>| StoppedChats::add(channel, chat, &named, ledger);
        if let Err(error) =
            self.storage.transact_as(Purpose::Order, StoppedChats::SCOPE, list).await
        {
            tracing::warn!("the order holds, but `outwarden status` will not show it: {error}");
        }
        for agent in &agents {
            self.recorder.order(&record::Order {
                id: self.storage.request_id(),
                stops: order.stops,
                agent: agent.as_deref(),
                chat: Some((channel, &config.label(DEFAULT_AGENT, &chat.label, &[]))),
            });
        }
        let what = if order.stops { "stop" } else { "resume" };
        if let Err(warning) = self.save_order(what).await {
            let text = format!("In {}: {warning}", config.chat_name(channel, chat));
            self.alerts.tell_operator(format!("unsaved/{:016x}", self.storage.request_id()), text);
        }
        let ends_all = order.stops && order.whom.contains(&OrderTarget::ALL);
        if let Some(room) = config.rules.room_at(channel, chat).filter(|_| ends_all) {
            self.deliberations.stop(room).await;
        }
    }

    /// Makes an order that is in force outlast a restart, or says in sentences that it will not.
    pub(crate) async fn save_order(&self, what: &str) -> Result<(), String> {
        let is_in_redis = self.storage.store.shared().is_some() && !self.storage.is_lost();
        if is_in_redis || self.storage.clone().save().await {
            return Ok(());
        }
        let warning = format!(
            "The {what} is in force, but will not survive a restart: the journal cannot be \
             written. Make room on the state folder's disk, and check its permissions. The {what} \
             is then saved within {} seconds.",
            limits::SWEEP.as_secs()
        );
        tracing::error!("{warning}");
        Err(warning)
    }

    /// Reads the orders that other hosts take, so that they hold here even if Redis is then lost.
    pub(crate) async fn follow_other_hosts(self: Arc<Self>) {
        let (mut known, mut halts) = (None, self.halts());
        while self.storage.store.shared().is_some() {
            if std::mem::replace(&mut halts, self.halts()) != halts {
                self.halts_changed.notify_waiters();
            }
            let stopped = self.storage.read_local(StoppedChats::SCOPE, StoppedChats::read);
            if known.as_ref() != Some(&stopped) {
                for chat in &stopped.chats {
                    self.storage.read(chat.scope(&self.storage.keyer), Stop::all).await;
                }
            }
            known = Some(stopped).filter(|_| !self.storage.is_lost());
            tokio::time::sleep(limits::STORE.heartbeat).await;
        }
    }

    /// Those in force in any chat, oldest first.
    pub(crate) fn stops(&self) -> Vec<(StoppedChat, Stop)> {
        let mut stops = Vec::new();
        for chat in self.storage.read_local(StoppedChats::SCOPE, StoppedChats::read).chats {
            let here = self.storage.read_local(chat.scope(&self.storage.keyer), Stop::all);
            stops.extend(here.into_iter().map(|stop| (chat.clone(), stop)));
        }
        stops.sort_by_key(|(_, stop)| stop.since);
        stops
    }

    /// `None` for all agents. The ledger holds hashes, so it is looked for among the names known here.
    pub(crate) fn name_of(&self, config: &Config, whom: OrderTarget) -> Option<String> {
        if whom == OrderTarget::ALL {
            return None;
        }
        let rules = &config.rules;
        let mut known: BTreeSet<String> = self.agents.activity.agents().into_keys().collect();
        known.extend(rules.agents().map(|(name, _)| name.to_owned()));
        known.extend(rules.rooms().flat_map(|room| rules.members(room)));
        let found =
            known.into_iter().find(|name| OrderTarget::agent(name, &self.storage.keyer) == whom);
        Some(found.unwrap_or_else(|| "an unlisted agent".to_owned()))
    }
}
