//! Reads what the channels tell agents, without changing or delaying it.

mod channel_clock;
mod feed;
mod listeners;
pub(crate) mod poll;
pub(crate) mod socket;

use std::borrow::Cow;
use std::sync::Arc;

use outwarden_rules::conversation::{InboundKind, Observation, Recipient};
use outwarden_rules::ledger::Ledger;
use outwarden_rules::{Inbound, Time};
use outwarden_store::Purpose;

pub(crate) use self::feed::Feed;
pub(crate) use self::listeners::Listeners;
use crate::agents::Agents;
use crate::alerts::Alerts;
use crate::clock::now;
use crate::config::{Config, LiveConfig};
use crate::metrics::Metrics;
use crate::record::Recorder;
use crate::shutdown::Shutdown;
use crate::steering::Steering;
use crate::storage::Storage;

pub(crate) struct Observer {
    pub(crate) listeners: Arc<Listeners>,
    pub(crate) config: Arc<LiveConfig>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) agents: Arc<Agents>,
    pub(crate) steering: Arc<Steering>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) shutdown: Shutdown,
}

impl Observer {
    /// Takes in messages that `agent` is handed. Each may start a turn, prove a send or be an order.
    ///
    /// `since` is when this agent last heard from the channel, or now if it follows it live.
    pub(crate) async fn observe(&self, agent: &str, messages: &[Inbound], since: Time) {
        let config = self.config.snapshot();
        // Orders come first, since all else may have to wait for the store.
        for purpose in [Purpose::Order, Purpose::Observation] {
            if purpose == Purpose::Observation {
                self.storage.has_key().await;
            }
            let is_operators = |it: &Inbound| config.rules.operator.is(it.channel, &it.author);
            for inbound in
                messages.iter().filter(|it| purpose != Purpose::Order || is_operators(it))
            {
                let Inbound { channel, chat, account, .. } = inbound;
                let inbound = match self.storage.real_chat(purpose, *channel, chat, account).await {
                    Cow::Owned(chat) => Cow::Owned(Inbound { chat, ..inbound.clone() }),
                    Cow::Borrowed(_) => Cow::Borrowed(inbound),
                };
                let policy = config.chat_policy(agent, *channel, Some(&inbound.chat));
                let recipient = Recipient { agent, policy, book: config.book(), since };
                match purpose {
                    Purpose::Order => self.obey(&config, &inbound, recipient).await,
                    _ => self.observe_one(&config, &inbound, recipient).await,
                }
            }
        }
    }

    async fn obey(&self, config: &Config, inbound: &Inbound, recipient: Recipient<'_>) {
        let observation = Observation::new(inbound, recipient, &self.storage.keyer);
        let obey = |ledger: &mut Ledger<'_>| observation.obey(ledger);
        match self.storage.transact_as(Purpose::Order, observation.scope(), obey).await {
            Ok(Some(order)) => self.steering.follow(config, &order, inbound).await,
            Ok(None) => {}
            Err(error) => {
                tracing::error!("an order from the operator may have been missed: {error}")
            }
        }
    }

    async fn observe_one(&self, config: &Config, inbound: &Inbound, recipient: Recipient<'_>) {
        let Recipient { agent, policy, .. } = recipient;
        let observation = Observation::new(inbound, recipient, &self.storage.keyer);
        let kind = self.note(&observation).await;
        if kind == Some(InboundKind::Person)
            && let Some(chat) = inbound.press.as_ref().and_then(|press| press.ephemeral.clone())
        {
            let there = Inbound { chat, ..inbound.clone() };
            self.note(&Observation::new(&there, recipient, &self.storage.keyer)).await;
        }

        let kind = match kind {
            Some(InboundKind::Person) => "person",
            Some(InboundKind::Bot) => {
                let place = (inbound.channel, &inbound.chat);
                let texts = std::slice::from_ref(&inbound.text);
                self.alerts.relay_escalation(config, policy, ("A bot", place), texts, &[]);
                "bot"
            }
            Some(InboundKind::Old) => "old",
            Some(InboundKind::Echo(proven)) => {
                proven.iter().for_each(|late| self.recorder.late(late));
                "echo"
            }
            None => "lost",
        };
        self.metrics.inbound_message(inbound.channel, kind);
        if let Some(written) = inbound.written {
            let delay = inbound.age().unwrap_or_else(|| now().since(written));
            self.metrics.inbound_delay(self.agents.label(agent), delay);
        }
    }

    async fn note(&self, observation: &Observation<'_>) -> Option<InboundKind> {
        let observe = |ledger: &mut Ledger<'_>| observation.observe(ledger);
        self.storage.transact_as(Purpose::Observation, observation.scope(), observe).await.ok()
    }
}
