//! Sends alerts to the operator's chat. The decisions are in `outwarden_rules::alert`.
//!
//! Requests increment per-agent `counters`, and a timer checks them for alerts. An alert that is
//! raised passes the `throttle` into the `outbox`, and the `notifier` posts it, bypassing every
//! rule and halt. `tasks` runs all this.

mod counters;
mod notifier;
mod outbox;
mod post;
mod queue;
mod store_loss;
mod tasks;
mod throttle;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use outwarden_rules::alert::{Alert, Lane, Monitor, Run};
use outwarden_rules::checks::{Notice, masked};
use outwarden_rules::conversation::is_escalation;
use outwarden_rules::detect::Severity;
use outwarden_rules::file::Dialect;
use outwarden_rules::halt::Halts;
use outwarden_rules::ledger::{Entry, Key, Ledger};
use outwarden_rules::{Action, Channel, Chat, Credential, Finding, Policy, Role, Text, Verdict};
use parking_lot::Mutex;

use self::counters::Counters;
pub(crate) use self::outbox::Outbox;
use self::queue::Queue;
pub(crate) use self::tasks::AlertTasks;
use crate::config::{Config, LiveConfig};
use crate::failure::Failure;
use crate::metrics::Metrics;
use crate::storage::Storage;
use crate::upstream::Upstream;

/// Where alerts are raised. No method waits for one to be sent.
pub(crate) struct Alerts {
    config: Arc<LiveConfig>,
    storage: Arc<Storage>,
    metrics: Arc<Metrics>,
    pub(crate) counters: Counters,
    raised: Queue,
    /// The rate limits while the store fails, since alerts must then neither stop nor flood.
    fallback: Mutex<HashMap<Key, Entry>>,
    /// Why the last alert did not arrive, until one does.
    pub(crate) failure: Mutex<Option<String>>,
}

impl Alerts {
    pub(crate) fn new(
        config: Arc<LiveConfig>,
        storage: Arc<Storage>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let (raised, (counters, fallback, failure)) =
            (Queue::new(metrics.clone()), Default::default());
        let alerts = Self { config, storage, metrics, counters, raised, fallback, failure };
        alerts.follow_config();
        alerts
    }

    /// Starts or stops counting, as the rules in force ask.
    pub(crate) fn follow_config(&self) {
        self.counters.switch(self.monitor(&self.config.load()).is_watched());
    }

    /// Queues `text` for the operator's chat, and never waits. Of calls with one `topic`, on any
    /// host, only the first within an hour is sent. A topic may be logged, so it holds no user's text.
    pub(crate) fn tell_operator(&self, topic: impl Into<String>, text: impl Into<String>) {
        self.raise(Lane::Relay, topic.into(), text.into());
    }

    fn raise(&self, lane: Lane, topic: String, text: String) {
        self.raised.push(Alert { lane, topic, text });
    }

    /// Passes an `[ESCALATION_NOTICE]` on, where markers are in use.
    pub(crate) fn relay_escalation(
        &self,
        config: &Config,
        policy: &Policy,
        (author, (channel, chat)): (&str, (Channel, &Chat)),
        texts: &[Text],
        credentials: &[Credential],
    ) {
        if policy.markers.action != Action::Off
            && let Some(text) = texts.iter().find(|it| it.role != Role::Data && is_escalation(it))
        {
            let said = masked(text, credentials, &policy.pii, &config.secrets);
            let Key(topic) = self.storage.keyer.key([&chat.id, &said].map(String::as_bytes));
            self.tell_operator(
                format!("escalation {:032x}", u128::from_le_bytes(topic)),
                format!("{author} escalates in {}: {said}", config.chat_name(channel, chat)),
            );
        }
    }

    /// Passes on the masked `detail` of a notice that a chat was not shown. An agent's repeats are
    /// one topic, whichever chats they were for.
    pub(crate) fn relay_notice(&self, (agent, chat): (&str, &str), notice: &Notice, detail: &str) {
        if self.counters.are_on() {
            let topic = self.storage.keyer.key([notice.topic().as_bytes()]);
            let text = format!("A notice from {agent} was kept out of {chat}: {detail}");
            self.raise(Lane::Notice, format!("notice/{agent}/{topic}"), text);
        }
    }

    /// Counts a decision, and raises an alert for each severe finding. `kind` is as in the audit
    /// log, and `did` names the action that was taken.
    pub(crate) fn decided(
        &self,
        (id, agent, upstream): (u64, &str, &str),
        kind: &str,
        verdict: &Verdict,
        did: impl Fn(&Finding) -> &'static str,
    ) {
        if !self.counters.are_on() {
            return;
        }
        self.counters.count(agent, kind, verdict.refusal().is_some());
        let is_severe = |finding: &&Finding| {
            finding.detection.as_ref().is_some_and(|found| found.severity == Severity::Severe)
        };
        for finding in verdict.findings.iter().filter(is_severe) {
            let (rule, action, kind) = (finding.rule, did(finding), kind.replace('_', " "));
            let text = format!(
                "Severe finding {rule}, in a {kind} from {agent} to {upstream}. Action: {action}. \
                 Its id in the audit log is {id:016x}."
            );
            self.raise(Lane::Finding, format!("finding/{agent}/{rule}"), text);
        }
    }

    /// Raises the alert for an approval. `what` describes the request, without its content.
    pub(crate) fn asked(&self, id: &str, what: &str, wait: Duration) {
        if self.counters.are_on() {
            let text = format!(
                "Approval needed within {}s: {what}. Read it with \"outwarden approvals\", then run \
                 \"outwarden approve {id}\" or \"outwarden deny {id}\".",
                wait.as_secs()
            );
            self.raise(Lane::Approval, format!("approval/{id}"), text);
        }
    }

    /// Counts an upstream's answer as a failure if it is the upstream's fault.
    pub(crate) fn answered(
        &self,
        agent: &str,
        upstream: &Upstream,
        answer: Result<StatusCode, &Failure>,
    ) {
        // A model's auth and quota errors often hit all agents. A chat's 429 is routine.
        let is_fault = |status: StatusCode| {
            status.is_server_error()
                || upstream.dialect == Dialect::Model && matches!(status.as_u16(), 401 | 402 | 429)
        };
        let cause = match answer {
            Ok(status) if is_fault(status) => format!("status {}", status.as_u16()),
            Err(Failure::Unreachable(_)) => "it could not be reached".to_owned(),
            Err(Failure::NoAnswer) => "it gave no answer".to_owned(),
            _ => return,
        };
        if !upstream.is_unknown() {
            self.counters.fail(agent, &upstream.name, cause);
        }
    }

    /// Returns how many bad runs there have been in a row, or `None` if nothing is watched.
    pub(crate) async fn report_run(&self, run: Run<'_>) -> Result<Option<u32>, Failure> {
        if !self.counters.are_on() {
            return Ok(None);
        }
        // The failures that explain this run may still be in memory.
        let (config, seen) = (self.config.snapshot(), self.counters.take());
        let monitor = self.monitor(&config);
        let decide =
            |ledger: &mut Ledger<'_>| (monitor.check(ledger, &seen), monitor.report(ledger, run));
        let (alerts, reported) = self.storage.transact_degraded(monitor.scope(), decide).await?;
        if reported.is_covered {
            self.metrics.alerted(Lane::Health, "suppressed");
        }
        alerts.into_iter().chain(reported.alerts).for_each(|alert| self.raised.push(alert));
        Ok(Some(reported.streak))
    }

    /// Merges this host's counters into the store, and raises the alerts that result.
    async fn check_health(&self) {
        if !self.counters.are_on() {
            return;
        }
        let (config, halts) =
            (self.config.snapshot(), self.storage.read_local(Halts::SCOPE, Halts::read));
        let (monitor, seen) = (self.monitor(&config), self.counters.take());
        let decide = |ledger: &mut Ledger<'_>| {
            [monitor.check(ledger, &seen), monitor.digest(ledger, &halts)].concat()
        };
        // Ignore an error: a failing store raises its own alert.
        let alerts =
            self.storage.transact_degraded(monitor.scope(), decide).await.unwrap_or_default();
        alerts.into_iter().for_each(|alert| self.raised.push(alert));
    }

    fn monitor<'a>(&'a self, config: &'a Config) -> Monitor<'a> {
        Monitor { keyer: &self.storage.keyer, rules: &config.rules }
    }
}
