//! Drops repeated alerts and those past the hourly limit, and words the rest for the operator.

use std::collections::HashMap;
use std::sync::Arc;

use outwarden_rules::Channel;
use outwarden_rules::alert::{Admission, Alert, RateLimiter};
use outwarden_rules::file::DEFAULT_AGENT;
use outwarden_rules::ledger::{self, Entry, Key, Ledger};
use outwarden_wire::notice;
use parking_lot::Mutex;

use crate::clock::now;
use crate::config::{Config, LiveConfig};
use crate::metrics::Metrics;
use crate::storage::Storage;

pub(super) struct Throttle {
    pub(super) config: Arc<LiveConfig>,
    pub(super) storage: Arc<Storage>,
    pub(super) metrics: Arc<Metrics>,
    /// Stands in for a store that fails, which is no time to go quiet, or to lose all limits.
    pub(super) fallback: Mutex<HashMap<Key, Entry>>,
}

impl Throttle {
    /// For an alert that did not arrive, so that the next on its topic is no duplicate.
    pub(super) async fn forget(&self, alert: &Alert) {
        let limiter = RateLimiter::new(&self.storage.keyer, alert);
        self.with_limiter(limiter, |ledger| limiter.forget(ledger)).await;
    }

    pub(super) async fn admit(&self, alert: Alert) -> Option<Alert> {
        let (limiter, lane) = (RateLimiter::new(&self.storage.keyer, &alert), alert.lane);
        let Admission::Send { dropped, is_last } =
            self.with_limiter(limiter, |ledger| limiter.admit(ledger)).await
        else {
            self.metrics.alerted(lane, "suppressed");
            return None;
        };
        tracing::warn!("for the operator: {:?}", alert.topic);
        let config = self.config.load();
        config.rules.operator.notify.as_ref()?;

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
        Some(Alert { text, ..alert })
    }

    async fn with_limiter<T>(
        &self,
        limiter: RateLimiter,
        decision: impl Fn(&mut Ledger<'_>) -> T,
    ) -> T {
        if let Ok(decided) = self.storage.transact(limiter.scope(), &decision).await {
            return decided;
        }
        let (now, mut records) = (now(), self.fallback.lock());
        records.retain(|_, entry| entry.expires > now);
        ledger::transact(&mut records, now, decision)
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
