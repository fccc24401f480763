//! The locks, as all ways in share them: a chat is named, a message comes in, the process starts.

use std::borrow::Cow;
use std::sync::Arc;

use outwarden_rules::conversation::{self, Alias, Heard, Hearing, Late, Listener};
use outwarden_rules::ledger::Ledger;
use outwarden_rules::{Channel, Chat, Inbound, Time};

use crate::{Proxy, now};

/// `since` is when this agent last had news from the channel, or now if it follows it live.
pub(crate) async fn hear(proxy: &Arc<Proxy>, agent: &str, inbound: &Inbound, since: Time) {
    let (config, moved) = (proxy.config.load_full(), &mut None);
    let inbound = match proxy.real_chat(inbound.channel, &inbound.chat, &inbound.account).await {
        Cow::Owned(chat) => moved.insert(Inbound { chat, ..inbound.clone() }),
        Cow::Borrowed(_) => inbound,
    };
    let policy = config.chat_policy(agent, inbound.channel, Some(&inbound.chat));
    let listener = Listener { agent, policy, book: config.book(), since };
    let hearing = Hearing::new(inbound, listener, &proxy.keyer);
    let take_in = |ledger: &mut Ledger<'_>| (hearing.obey(ledger), hearing.hear(ledger));
    let (order, heard) = match proxy.store.note(hearing.scope(), now(), take_in).await {
        Ok((order, heard)) => (order, Some(heard)),
        // A store that is full still takes an order.
        Err(_) => {
            let obeyed = proxy.store.note(hearing.scope(), now(), |ledger| hearing.obey(ledger));
            (obeyed.await.ok().flatten(), None)
        }
    };
    if heard == Some(Heard::Person)
        && let Some(chat) = inbound.press.as_ref().and_then(|press| press.ephemeral.clone())
    {
        let there = Inbound { chat, ..inbound.clone() };
        let hearing = Hearing::new(&there, listener, &proxy.keyer);
        let _ = proxy.store.note(hearing.scope(), now(), |ledger| hearing.hear(ledger)).await;
    }

    let kind = match heard {
        Some(Heard::Person) => "person",
        Some(Heard::Bot) => {
            let place = (inbound.channel, &inbound.chat);
            let texts = std::slice::from_ref(&inbound.text);
            proxy.relay_escalation(&config, policy, ("A bot", place), texts, &[]);
            "bot"
        }
        Some(Heard::Old) => "old",
        Some(Heard::Echo(proven)) => {
            proven.iter().for_each(|late| proxy.record_late(late));
            "echo"
        }
        None => "lost",
    };
    proxy.metrics.heard(inbound.channel, kind);
    if let Some(written) = inbound.written {
        let delay = inbound.age().unwrap_or_else(|| now().since(written));
        proxy.metrics.handed(proxy.agent_label(agent), delay);
    }
    if let Some(order) = order {
        proxy.follow(&config, &order, inbound).await;
    }
}

/// Puts the sends that the last process left in flight on record as unknown.
pub(crate) async fn recover(proxy: &Proxy) {
    if let Some(shared) = proxy.store.shared() {
        // Should this fail, that run is soon found silent like any other.
        crate::hosts::settle_sends(proxy, shared.previous_host().as_slice()).await;
        return;
    }
    for (scope, key) in proxy.store.find(conversation::is_unsettled) {
        // Recorded before it is changed, so that a crash in between cannot lose the record.
        let preview = |ledger: &mut Ledger<'_>| conversation::recover(key, &mut ledger.draft());
        for late in proxy.store.transact(scope, now(), preview).await.unwrap_or_default() {
            tracing::warn!(
                "a send from {} was under way at the last stop, and may have arrived",
                late.note.agent
            );
            proxy.record_late(&late);
        }
        let _ =
            proxy.store.transact(scope, now(), |ledger| conversation::recover(key, ledger)).await;
    }
}

impl Proxy {
    /// The real chat, where `chat` is a name that a receipt has explained.
    pub(crate) async fn real_chat<'a>(
        &self,
        channel: Channel,
        chat: &'a Chat,
        account: &str,
    ) -> Cow<'a, Chat> {
        let real = match Alias::of(channel, chat, account, &self.keyer) {
            Some(alias) => self
                .store
                .transact(alias.scope(), now(), |ledger| alias.resolve(ledger))
                .await
                .ok()
                .flatten(),
            None => None,
        };
        real.map_or(Cow::Borrowed(chat), Cow::Owned)
    }

    pub(crate) fn record_late(&self, late: &Late) {
        self.recorder.late(late, &self.config.load());
    }
}
