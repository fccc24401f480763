//! The operator's orders in a chat, as the rest of the server and the operator learn of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use outwarden_rules::conversation::{Order, Stop, Venue, Venues, Whom};
use outwarden_rules::file::DEFAULT_AGENT;
use outwarden_rules::{Channel, Chat, Inbound};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::config::Config;
use crate::record;
use crate::{Proxy, limits, now};

impl Proxy {
    /// What an order does outside its chat's ledger.
    pub(crate) async fn follow(
        self: &Arc<Self>,
        config: &Config,
        order: &Order,
        inbound: &Inbound,
    ) {
        let (channel, chat) = (inbound.channel, &inbound.chat);
        for whom in &order.whom {
            self.recorder.order(&record::Order {
                id: self.request_id(),
                stops: order.stops,
                agent: self.name_of(config, *whom).as_deref(),
                chat: Some((channel, &label(config, chat))),
            });
        }
        let ends_all = order.stops && order.whom.contains(&Whom::ALL);
        if let Some(room) = config.rules.room_at(channel, chat).filter(|_| ends_all) {
            self.stop_deliberations(room).await;
        }
        if order.stops {
            let listed = self.store.note(Venues::SCOPE, now(), |it| Venues::add(channel, chat, it));
            if let Err(error) = listed.await {
                tracing::warn!("the stop holds, but `outwarden status` will not show it: {error}");
            }
        }
        let what = if order.stops { "stop" } else { "resume" };
        if let Err(warning) = self.save_order(what).await {
            let text = format!("In {}: {warning}", place_name(config, channel, chat));
            self.tell_operator(format!("unsaved/{:016x}", self.request_id()), text);
        }
    }

    /// Makes an order that is in force outlast a restart, or says in sentences that it will not.
    pub(crate) async fn save_order(self: &Arc<Self>, what: &str) -> Result<(), String> {
        let is_in_redis = self.store.shared().is_some() && !self.store_is_lost();
        if is_in_redis || self.save_store().await {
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

    /// Whether all that the store holds is on the disk.
    pub(crate) async fn save_store(self: &Arc<Self>) -> bool {
        let proxy = self.clone();
        let saving = spawn_blocking(move || proxy.store.save(now()));
        matches!(timeout(limits::SAVE_ORDER, saving).await, Ok(Ok(true)))
    }

    /// Those in force in any chat, oldest first.
    pub(crate) fn stops(&self) -> Vec<(Venue, Stop)> {
        let mut stops = Vec::new();
        for venue in self.store.glance(Venues::SCOPE, now(), Venues::read).0 {
            let here = self.store.glance(venue.scope(&self.keyer), now(), Stop::all);
            stops.extend(here.into_iter().map(|stop| (venue.clone(), stop)));
        }
        stops.sort_by_key(|(_, stop)| stop.since);
        stops
    }

    /// `None` for all agents. The ledger holds hashes, so it is looked for among the names known here.
    pub(crate) fn name_of(&self, config: &Config, whom: Whom) -> Option<String> {
        if whom == Whom::ALL {
            return None;
        }
        let rules = &config.rules;
        let mut known: BTreeSet<String> = self.recorder.watch.agents().into_keys().collect();
        known.extend(rules.agents().map(|(name, _)| name.to_owned()));
        known.extend(rules.rooms().flat_map(|room| rules.seated(room)));
        let found = known.into_iter().find(|name| Whom::agent(name, &self.keyer) == whom);
        Some(found.unwrap_or_else(|| "an unlisted agent".to_owned()))
    }
}

pub(crate) fn place_name(config: &Config, channel: Channel, chat: &Chat) -> String {
    match config.rules.room_at(channel, chat) {
        Some(room) => format!("room {}", room.name),
        None if chat.private => format!("a private {} chat", channel.name()),
        None => format!("{} {}", channel.name(), label(config, chat)),
    }
}

fn label(config: &Config, chat: &Chat) -> String {
    config.label(DEFAULT_AGENT, &chat.label, &[])
}
