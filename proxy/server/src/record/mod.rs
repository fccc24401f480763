//! Reports each decision in three places: the audit log, the metrics and the terminal.

mod line;
mod order;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use outwarden_rules::conversation::{Late, Note};
use outwarden_rules::{Action, Message, Outcome, ToolCall, Verdict};
use outwarden_store::{AuditLog, Unwritten};

use self::line::{ALLOW, Record, action};
pub(crate) use self::order::Order;
use crate::alerts::Alerts;
use crate::answer::Failure;
use crate::config::Config;
use crate::metrics::Metrics;
use crate::watch::{Decision, Watch};

pub(crate) struct Recorder {
    audit: AuditLog,
    audit_failing: AtomicBool,
    metrics: Arc<Metrics>,
    alerts: Arc<Alerts>,
    pub(crate) watch: Watch,
}

#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub(crate) id: u64,
    pub(crate) agent: &'a str,
    pub(crate) upstream: &'a str,
    /// What says which agents are listed, and which values to mask.
    pub(crate) config: &'a Config,
}

pub(crate) enum Subject<'a> {
    /// With its excerpt, if a rule stopped or changed it.
    Message(&'a Message, Option<String>),
    ToolCall(&'a ToolCall),
    /// A host and a port.
    Connection(&'a str, u16),
    Unreadable,
}

impl Recorder {
    pub(crate) fn new(audit: AuditLog, metrics: Arc<Metrics>, alerts: Arc<Alerts>) -> Self {
        Self {
            audit,
            audit_failing: AtomicBool::new(false),
            metrics,
            alerts,
            watch: Watch::default(),
        }
    }

    pub(crate) fn audit_is_failing(&self) -> bool {
        self.audit_failing.load(Relaxed)
    }

    pub(crate) fn decision(
        &self,
        caller: Caller<'_>,
        subject: Subject<'_>,
        verdict: &Verdict,
        outcome: &Outcome,
    ) {
        self.note(caller, subject, verdict, outcome);
        self.flush();
    }

    /// The same, with one write for all the requests that end together.
    pub(crate) async fn decision_among_many(
        &self,
        caller: Caller<'_>,
        subject: Subject<'_>,
        verdict: &Verdict,
        outcome: &Outcome,
    ) {
        self.note(caller, subject, verdict, outcome);
        tokio::task::yield_now().await;
        self.flush();
    }

    fn note(&self, caller: Caller<'_>, subject: Subject<'_>, verdict: &Verdict, outcome: &Outcome) {
        let record = Record::new(caller, subject, verdict, outcome);

        let agent = self.agent_label(caller);
        if verdict.findings.is_empty() {
            self.metrics.decided(agent, caller.upstream, "none", ALLOW);
        }
        for finding in &verdict.findings {
            self.metrics.decided(
                agent,
                caller.upstream,
                finding.rule.name(),
                action(finding, verdict.mode),
            );
        }
        self.metrics.ended(agent, caller.upstream, record.kind, record.outcome);
        self.alerts.decided(caller, record.kind, verdict, |found| action(found, verdict.mode));

        // Flags stay off the terminal: a normal agent earns one with most of its tool calls.
        if verdict.strongest().is_some_and(|finding| finding.action >= Action::Strip) {
            tracing::warn!("{record}");
        }
        self.write(agent, &record);
    }

    /// A second record, under the same id, or the only one for a send that a crash cut short.
    pub(crate) fn late(&self, late: &Late, config: &Config) {
        let Note { agent, upstream, .. } = &late.note;
        let caller = Caller { id: late.id, agent, upstream, config };
        let (label, record) = (self.agent_label(caller), Record::late(caller, late));
        self.metrics.ended(label, upstream, record.kind, record.outcome);
        self.write(label, &record);
        self.flush();
    }

    fn agent_label<'a>(&self, caller: Caller<'a>) -> &'a str {
        self.metrics.agent_label(caller.agent, caller.config.rules.lists_agent(caller.agent))
    }

    fn write(&self, agent_label: &str, record: &Record<'_>) {
        let Record { time, kind, channel, rule, action, outcome, .. } = *record;
        let mut line = Vec::with_capacity(320);
        serde_json::to_writer(&mut line, record).expect("a record is plain data");
        let line = String::from_utf8(line).expect("JSON is UTF-8");
        self.audit.append(&line);
        self.watch.decided(
            agent_label,
            &Decision { time, kind, channel, rule, action, outcome },
            line,
        );
    }

    fn flush(&self) {
        match self.audit.flush() {
            Ok(0) => {}
            Ok(_) => self.audit_failing.store(false, Relaxed),
            Err(Unwritten { lines, cause }) => {
                self.metrics.audit_failures.inc_by(lines as u64);
                if !self.audit_failing.swap(true, Relaxed) {
                    tracing::error!(
                        "cannot write the audit log ({cause}). Traffic goes on unrecorded"
                    );
                }
            }
        }
    }

    pub(crate) fn failure(&self, caller: Caller<'_>, failure: &Failure) {
        self.metrics.failed(caller.upstream, failure.rule());
        tracing::warn!(
            "{} to {} failed ({}): {failure}",
            caller.agent,
            caller.upstream,
            failure.rule()
        );
    }

    /// For a request that got no further than the door.
    pub(crate) fn turned_away(&self, failure: &Failure) {
        self.metrics.failed("none", failure.rule());
        tracing::warn!("turned a request away ({}): {failure}", failure.rule());
    }
}
