//! Tells the operator what needs a person. The decisions are in `outwarden_rules::alert`.
//!
//! Requests only leave marks in memory. [`rounds`] takes those to the store, and [`courier`] takes
//! alerts to the operator's chat, past every rule and halt.

mod courier;
mod outbox;
mod pulse;
mod rounds;
mod store_loss;
mod target;

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use outwarden_rules::alert::{Alert, Fleet, Lane};
use outwarden_rules::detect::Severity;
use outwarden_rules::file::Dialect;
use outwarden_rules::{Finding, Verdict};
use parking_lot::Mutex;

use self::outbox::Outbox;
use self::pulse::Pulses;
pub(crate) use self::target::Target;
use crate::Proxy;
use crate::answer::Failure;
use crate::config::Config;
use crate::metrics::Metrics;
use crate::record::Caller;
use crate::upstream::Upstream;

pub(crate) struct Alerts {
    pub(crate) pulses: Pulses,
    outbox: Outbox,
    /// Why the last alert did not arrive, until one does.
    pub(crate) failure: Mutex<Option<String>>,
}

impl Proxy {
    /// Queues `text` for the operator's chat, and never waits. Of calls with one `topic`, on any
    /// host, only the first within an hour is sent. A topic may be logged, so it holds no user's text.
    pub(crate) fn tell_operator(&self, topic: impl Into<String>, text: impl Into<String>) {
        self.alerts.outbox.push(Alert {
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

pub(crate) fn start(proxy: &Arc<Proxy>) {
    proxy.follow_notify();
    proxy.spawn_until_drain(rounds::make(proxy.clone()));
    proxy.spawn_until_drain(store_loss::watch(proxy.clone()));
    proxy.tasks.spawn(courier::carry(proxy.clone()));
}

impl Alerts {
    pub(crate) fn new(metrics: Arc<Metrics>) -> Self {
        Self { pulses: Pulses::default(), outbox: Outbox::new(metrics), failure: Mutex::default() }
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
            self.outbox.push(Alert {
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
            self.outbox.push(Alert {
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
