//! Takes alerts to the operator's chat, one at a time.

use std::collections::HashMap;
use std::sync::Arc;

use outwarden_rules::Channel;
use outwarden_rules::alert::{Admission, Alert, Gate};
use outwarden_rules::file::DEFAULT_AGENT;
use outwarden_rules::ledger::{self, Entry, Key, Ledger};
use outwarden_wire::notice;
use tokio::time::{Instant, sleep};

use super::target::Undelivered;
use crate::config::Config;
use crate::{Proxy, limits, now};

pub(super) async fn carry(proxy: Arc<Proxy>) {
    let mut courier = Courier { proxy: &proxy, spare: HashMap::new() };
    let work = async {
        loop {
            courier.empty_outbox().await;
            if proxy.draining.run_until_cancelled(proxy.alerts.outbox.filled()).await.is_none() {
                proxy.round().await;
                return courier.empty_outbox().await;
            }
        }
    };
    let out_of_time = async {
        proxy.draining.cancelled().await;
        sleep(limits::ALERT_DRAIN).await;
    };
    tokio::select! {
        () = work => {}
        () = out_of_time => tracing::warn!("stopping with alerts that were not sent"),
    }
}

struct Courier<'a> {
    proxy: &'a Proxy,
    /// Stands in for a store that fails, which is no time to go quiet, or to lose all limits.
    spare: HashMap<Key, Entry>,
}

impl Courier<'_> {
    async fn empty_outbox(&mut self) {
        while let Some((alert, raised)) = self.proxy.alerts.outbox.pop() {
            self.deliver(&alert, raised).await;
        }
    }

    async fn deliver(&mut self, alert: &Alert, raised: Instant) {
        let (proxy, Alert { lane, topic, .. }) = (self.proxy, alert);
        let gate = Gate::new(&proxy.keyer, alert);
        let Admission::Send { dropped, is_last } =
            self.decide(gate, |ledger| gate.admit(ledger)).await
        else {
            return proxy.metrics.alerted(*lane, "suppressed");
        };
        tracing::warn!("for the operator: {topic:?}");
        let config = proxy.config.load_full();
        if config.rules.operator.notify.is_none() {
            return;
        }

        // These go first, where no cut can take them.
        let mut text = String::new();
        if dropped > 0 {
            text += &format!(
                "(Over the hourly limit, {dropped} {} alerts were dropped.)\n",
                lane.name()
            );
        }
        if is_last {
            text += &format!("(This reaches the hourly limit on {} alerts.)\n", lane.name());
        }
        text += &masked(&config, &alert.text);
        match self.post(&text, raised).await {
            Ok(()) => proxy.metrics.alerted(*lane, "sent"),
            Err(Undelivered { cause, .. }) => {
                tracing::error!("cannot tell the operator of {topic:?}: {cause}");
                self.decide(gate, |ledger| gate.forget(ledger)).await;
                proxy.metrics.alerted(*lane, "failed");
            }
        }
    }

    /// Tries again only while it is certain that nothing was posted.
    async fn post(&self, text: &str, raised: Instant) -> Result<(), Undelivered> {
        let (proxy, mut pause) = (self.proxy, limits::ALERT_FIRST_PAUSE);
        loop {
            let config = proxy.config.load_full();
            let posted = match &config.notify {
                Some(target) => target.post(&proxy.clients, &config.upstreams, text).await,
                None => Err(Undelivered::for_good("`operator.notify` has no token".into())),
            };
            let undelivered = posted.as_ref().err();
            *proxy.alerts.failure.lock() = undelivered.map(|why| why.cause.clone());
            let time_left = limits::ALERT_RETRIES.saturating_sub(raised.elapsed());
            match undelivered.and_then(|why| why.retry_after).map(|wait| wait.max(pause)) {
                Some(wait) if wait < time_left => sleep(wait).await,
                _ => return posted,
            }
            pause = limits::ALERT_LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn decide<T>(&mut self, gate: Gate, decision: impl Fn(&mut Ledger<'_>) -> T) -> T {
        if let Ok(decided) = self.proxy.store.transact(gate.scope(), now(), &decision).await {
            return decided;
        }
        let now = now();
        self.spare.retain(|_, entry| entry.expires > now);
        ledger::transact(&mut self.spare, now, decision)
    }
}

/// The text may quote any agent in any room, so the guarded patterns of each apply.
fn masked(config: &Config, text: &str) -> String {
    let rules = &config.rules;
    let agents = rules.agents().map(|(name, _)| name).chain([DEFAULT_AGENT]);
    let in_channels = Channel::ALL.map(|channel| rules.chat_policy(DEFAULT_AGENT, channel, None));
    let in_rooms = rules.rooms().map(|room| rules.room_policy(DEFAULT_AGENT, room));
    let policies = agents.map(|agent| rules.policy(agent)).chain(in_channels).chain(in_rooms);
    policies.fold(notice::printable(text), |text, policy| config.masked(&text, policy))
}
