//! Tells the operator what needs a person. The decisions are in `outwarden_rules::alert`.
//!
//! Requests only leave marks in memory, which [`rounds`] takes to the store. An alert that is raised
//! passes [`admission`] into the outbox, and [`courier`] takes it to the operator's chat, past every
//! rule and halt.

mod admission;
mod courier;
mod pulse;
mod queue;
mod rounds;
mod store_loss;
mod target;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use outwarden_rules::alert::{Alert, Fleet, Lane};
use outwarden_rules::detect::Severity;
use outwarden_rules::file::Dialect;
use outwarden_rules::ledger::{Entry, Key};
use outwarden_rules::{Finding, Verdict};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use self::pulse::Pulses;
use self::queue::{Queue, Waiting};
pub(crate) use self::target::Target;
use crate::Proxy;
use crate::answer::Failure;
use crate::config::Config;
use crate::metrics::Metrics;
use crate::record::Caller;
use crate::upstream::Upstream;

pub(crate) struct Alerts {
    pub(crate) pulses: Pulses,
    raised: Queue,
    /// Those that are admitted and masked. They outlast a restart.
    outbox: Queue,
    /// Whether the last try to save the outbox failed.
    is_unsaved: Mutex<bool>,
    /// Stands in for a store that fails, which is no time to go quiet, or to lose all limits.
    spare: Mutex<HashMap<Key, Entry>>,
    /// Why the last alert did not arrive, until one does.
    pub(crate) failure: Mutex<Option<String>>,
}

impl Proxy {
    /// Queues `text` for the operator's chat, and never waits. Of calls with one `topic`, on any
    /// host, only the first within an hour is sent. A topic may be logged, so it holds no user's text.
    pub(crate) fn tell_operator(&self, topic: impl Into<String>, text: impl Into<String>) {
        self.alerts.raised.push(Alert {
            lane: Lane::Relay,
            topic: topic.into(),
            text: text.into(),
        });
    }

    /// Starts or stops watching, as the rules in force ask.
    pub(crate) fn follow_notify(&self) {
        self.alerts.pulses.switch(self.fleet(&self.config.load()).is_watched());
    }

    fn fleet<'a>(&'a self, config: &'a Config) -> Fleet<'a> {
        Fleet { keyer: &self.keyer, rules: &config.rules }
    }
}

/// The tasks that send alerts. They outlast the requests of a drain, which may raise more.
pub(crate) struct Alerting {
    proxy: Arc<Proxy>,
    admission: JoinHandle<()>,
    courier: JoinHandle<()>,
}

impl Alerting {
    pub(crate) fn start(proxy: &Arc<Proxy>) -> Self {
        proxy.follow_notify();
        proxy.tasks.spawn(rounds::make(proxy.clone()));
        proxy.spawn_until_drain(store_loss::watch(proxy.clone()));
        Self {
            proxy: proxy.clone(),
            admission: tokio::spawn(admission::admit_all(proxy.clone())),
            courier: tokio::spawn(courier::carry(proxy.clone())),
        }
    }

    /// Sends what it can by `deadline`, and leaves the rest for the next start.
    pub(crate) async fn finish(mut self, deadline: Instant) {
        self.proxy.round().await;
        self.proxy.alerts.raised.close();
        let _ = self.admission.await;
        if timeout_at(deadline, &mut self.courier).await.is_err() {
            self.courier.abort();
            let _ = self.courier.await;
        }
    }
}

impl Alerts {
    /// `unsent` is what the last process left in its outbox.
    pub(crate) fn new(metrics: Arc<Metrics>, unsent: Vec<Waiting>) -> Self {
        let outbox = Queue::new(metrics.clone());
        unsent.into_iter().rev().for_each(|waiting| outbox.put_back(waiting));
        Self {
            pulses: Pulses::default(),
            raised: Queue::new(metrics),
            outbox,
            is_unsaved: Mutex::default(),
            spare: Mutex::default(),
            failure: Mutex::default(),
        }
    }

    /// `kind` is the audit log's, and `did` names what was done about a finding.
    pub(crate) fn decided(
        &self,
        caller: Caller<'_>,
        kind: &str,
        verdict: &Verdict,
        did: impl Fn(&Finding) -> &'static str,
    ) {
        if !self.pulses.are_on() {
            return;
        }
        let Caller { agent, upstream, id, .. } = caller;
        self.pulses.count(caller, kind, verdict.refusal().is_some());
        let is_severe = |finding: &&Finding| {
            finding.detection.as_ref().is_some_and(|found| found.severity == Severity::Severe)
        };
        for finding in verdict.findings.iter().filter(is_severe) {
            let (rule, action, kind) = (finding.rule, did(finding), kind.replace('_', " "));
            self.raised.push(Alert {
                lane: Lane::Finding,
                topic: format!("finding/{agent}/{rule}"),
                text: format!(
                    "Severe finding {rule}, in a {kind} from {agent} to {upstream}. Action: \
                     {action}. Its id in the audit log is {id:016x}."
                ),
            });
        }
    }

    /// `what` names the request, and holds none of its content.
    pub(crate) fn asked(&self, id: &str, what: &str, wait: Duration) {
        if self.pulses.are_on() {
            self.raised.push(Alert {
                lane: Lane::Approval,
                topic: format!("approval/{id}"),
                text: format!(
                    "Approval needed within {}s: {what}. Read it with \"outwarden approvals\", \
                     then run \"outwarden approve {id}\" or \"outwarden deny {id}\".",
                    wait.as_secs()
                ),
            });
        }
    }

    /// Notes an answer that shows the upstream at fault, and not the request.
    pub(crate) fn answered(
        &self,
        agent: &str,
        upstream: &Upstream,
        answer: Result<StatusCode, &Failure>,
    ) {
        // Agents often share a model's key and quota. A chat's rate limit is an everyday thing.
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
            self.pulses.fail(agent, &upstream.name, cause);
        }
    }
}
