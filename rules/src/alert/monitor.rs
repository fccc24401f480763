//! Each agent's health, and the alert on one that has fallen silent.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::runs::Streak;
use super::{Alert, DAY, Lane, roughly};
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};
use crate::{RuleFile, Time};

/// The longest that a host waits before it writes its counters to the store.
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
/// How often `Health::watched` is refreshed.
const WATCH_NOTED: Duration = Duration::from_secs(60);
/// If `watched` is older than this, no proxy was running in between.
const UNWATCHED: Duration = Duration::from_secs(3 * 60);
pub(super) const REMEMBERED: Duration = Duration::from_secs(90 * DAY.as_secs());

/// Watches the health of a rule file's agents. Their records share one scope, since an upstream's
/// outage is detected across agents.
#[derive(Clone, Copy)]
pub struct Monitor<'a> {
    pub keyer: &'a Keyer,
    pub rules: &'a RuleFile,
}

/// What one host has seen of an agent since its last check.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub agent: String,
    /// False if the agent only polled for messages, as a hung one still does.
    pub is_active: bool,
    pub tally: Tally,
    /// The upstreams that failed it, each with the latest cause.
    pub failures: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Tally {
    pub messages: u64,
    pub tool_calls: u64,
    pub stopped: u64,
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Health {
    pub(super) last_seen: Option<Time>,
    /// When its silence began, not counting time in which no proxy was running.
    quiet_since: Time,
    watched: Time,
    pub(super) called_silent: Option<Time>,
    /// This and the next two count since the last digest.
    pub(super) tally: Tally,
    pub(super) good_runs: u64,
    pub(super) bad_runs: u64,
    pub(super) streaks: Vec<Streak>,
    /// The upstreams that failed it lately, the latest last.
    pub(super) failed_on: Vec<String>,
}

impl Record for Health {
    const KIND: Kind = Kind::Health;
}

impl<'a> Monitor<'a> {
    pub fn scope(self) -> Key {
        self.keyer.key([b"fleet".as_slice()])
    }

    /// Whether the rule file turns on alerts or `expect_every`.
    pub fn is_watched(self) -> bool {
        self.rules.operator.notify.is_some() || self.expected().next().is_some()
    }

    /// How long a host may wait between checks.
    pub fn check_interval(self) -> Duration {
        self.expected().map(|(_, every)| every / 10).fold(LONGEST_INTERVAL, Duration::min)
    }

    /// Stores what a host has seen, and looks for agents that have gone silent.
    pub fn check(self, ledger: &mut Ledger<'_>, seen: &[Activity]) -> Vec<Alert> {
        let mut alerts = Vec::new();
        for activity in seen {
            alerts.extend(self.note(ledger, activity));
        }
        alerts.extend(
            self.expected().filter_map(|(name, every)| self.check_silence(ledger, name, every)),
        );
        alerts
    }

    fn note(self, ledger: &mut Ledger<'_>, activity: &Activity) -> Vec<Alert> {
        let Activity { agent, is_active, tally, failures } = activity;
        let (now, mut health) = (ledger.now(), self.health(ledger, agent));
        let was_silent = health.called_silent.take_if(|_| *is_active);
        let mut alerts = Vec::from_iter(was_silent.map(|called| Alert {
            lane: Lane::Health,
            topic: format!("back/{agent}/{}", called.0),
            text: format!("{agent} is active again."),
        }));
        if *is_active {
            (health.last_seen, health.quiet_since, health.watched) = (Some(now), now, now);
        }
        health.tally.messages += tally.messages;
        health.tally.tool_calls += tally.tool_calls;
        health.tally.stopped += tally.stopped;
        for (upstream, cause) in failures {
            alerts.extend(self.fail(ledger, (agent, &mut health), upstream, cause));
        }
        self.keep(ledger, agent, &health);
        self.add_to_digest(ledger, agent);
        alerts
    }

    fn check_silence(self, ledger: &mut Ledger<'_>, agent: &str, every: Duration) -> Option<Alert> {
        let (now, mut health) = (ledger.now(), self.health(ledger, agent));
        let gap = now.since(health.watched);
        if gap > UNWATCHED {
            health.quiet_since = health.quiet_since + gap;
        }
        // Allow two intervals, as another host may not have stored its counters yet.
        let is_silent = now.since(health.quiet_since) > every + 2 * self.check_interval();
        let is_due = is_silent && health.called_silent.is_none_or(|at| now.since(at) >= DAY);
        if is_due {
            health.called_silent = Some(now);
        }
        if is_due || gap >= WATCH_NOTED {
            health.watched = now;
            self.keep(ledger, agent, &health);
        }
        is_due.then(|| Alert {
            lane: Lane::Health,
            topic: format!("silent/{agent}/{}", now.0),
            text: format!(
                "{agent} has been silent for {}, and is expected every {}. Check that it runs, \
                 and that it goes through Outwarden.",
                roughly(now.since(health.last_seen.unwrap_or(health.quiet_since))),
                roughly(every)
            ),
        })
    }

    fn expected(self) -> impl Iterator<Item = (&'a str, Duration)> {
        self.rules.agents().filter_map(|(name, agent)| Some((name, agent.expect_every?)))
    }

    pub(super) fn health(self, ledger: &Ledger<'_>, agent: &str) -> Health {
        ledger.get(self.slot(agent)).unwrap_or_default()
    }

    pub(super) fn keep(self, ledger: &mut Ledger<'_>, agent: &str, health: &Health) {
        ledger.put(self.slot(agent), health, ledger.now() + REMEMBERED);
    }

    pub(super) fn slot<R: Record>(self, name: &str) -> Slot<R> {
        self.keyer.slot([name.as_bytes()])
    }
}
