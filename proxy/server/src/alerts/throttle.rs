//! Drops repeated alerts and those past the hourly limit, and words the rest for the operator.

use outwarden_rules::Channel;
use outwarden_rules::alert::{Admission, Alert, RateLimiter};
use outwarden_rules::file::DEFAULT_AGENT;
use outwarden_rules::ledger::{self, Ledger};
use outwarden_wire::notice;

use super::Alerts;
use crate::clock::now;
use crate::config::Config;

pub(super) async fn admit(alerts: &Alerts, alert: Alert) -> Option<Alert> {
    let admission = decide(alerts, &alert, RateLimiter::admit).await;
    let Admission::Send { dropped, is_last } = admission else {
        alerts.metrics.alerted(alert.lane, "suppressed");
        return None;
    };
    tracing::warn!("for the operator: {:?}", alert.topic);
    let config = alerts.config.load();
    config.rules.operator.notify.as_ref()?;

    // These go first, so that they survive if the text is cut to the channel's limit.
    let (mut text, lane) = (String::new(), alert.lane.name());
    if dropped > 0 {
        text += &format!("(Over the hourly limit, {dropped} {lane} alerts were dropped.)\n");
    }
    if is_last {
        text += &format!("(This reaches the hourly limit on {lane} alerts.)\n");
    }
    text += &masked(&config, &alert.text);
    Some(Alert { text, ..alert })
}

/// Runs `decision` on the store, or on this host's memory if the store fails.
pub(super) async fn decide<T>(
    alerts: &Alerts,
    alert: &Alert,
    decision: fn(RateLimiter, &mut Ledger<'_>) -> T,
) -> T {
    let limiter = RateLimiter::new(&alerts.storage.keyer, alert);
    let decision = |ledger: &mut Ledger<'_>| decision(limiter, ledger);
    if let Ok(decided) = alerts.storage.transact(limiter.scope(), &decision).await {
        return decided;
    }
    let (now, mut records) = (now(), alerts.fallback.lock());
    records.retain(|_, entry| entry.expires > now);
    ledger::transact(&mut records, now, decision)
}

/// An alert may quote any agent in any room, so mask it with every scope's patterns.
fn masked(config: &Config, text: &str) -> String {
    let rules = &config.rules;
    let agents = rules.agents().map(|(name, _)| name).chain([DEFAULT_AGENT]);
    let in_channels = Channel::ALL.map(|channel| rules.chat_policy(DEFAULT_AGENT, channel, None));
    let in_rooms = rules.rooms().map(|room| rules.room_policy(DEFAULT_AGENT, room));
    let policies = agents.map(|agent| rules.policy(agent)).chain(in_channels).chain(in_rooms);
    policies.fold(notice::printable(text), |text, policy| config.masked(&text, policy))
}
