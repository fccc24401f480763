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
use crate::config::LiveConfig;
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
    /// Takes in a message that `agent` is handed. It may start a turn, prove a send or be an order.
    ///
    /// `since` is when this agent last had news from the channel, or now if it follows it live.
    pub(crate) async fn observe(&self, agent: &str, inbound: &Inbound, since: Time) {
        let (config, moved) = (self.config.snapshot(), &mut None);
        let inbound =
            match self.storage.real_chat(inbound.channel, &inbound.chat, &inbound.account).await {
                Cow::Owned(chat) => moved.insert(Inbound { chat, ..inbound.clone() }),
                Cow::Borrowed(_) => inbound,
            };
        let policy = config.chat_policy(agent, inbound.channel, Some(&inbound.chat));
        let recipient = Recipient { agent, policy, book: config.book(), since };
        let observation = Observation::new(inbound, recipient, &self.storage.keyer);
        let order = match observation.is_operators() {
            true => self
                .storage
                .transact_as(Purpose::Order, observation.scope(), |it| observation.obey(it))
                .await
                .ok()
                .flatten(),
            false => None,
        };
        if let Some(order) = order {
            self.steering.follow(&config, &order, inbound).await;
        }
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
                self.alerts.relay_escalation(&config, policy, ("A bot", place), texts, &[]);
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
