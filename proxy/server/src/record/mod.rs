//! Reports each decision in three places: the audit log, the metrics and the terminal.

mod line;

use std::borrow::Cow;
use std::sync::Arc;

use outwarden_rules::conversation::LateOutcome;
use outwarden_rules::{Action, Channel, Message, Outcome, ToolCall, ToolResult, Verdict};
use outwarden_store::AuditLog;
use serde_json::json;

use self::line::{ALLOW, Record, action};
use crate::activity::Decision;
use crate::agents::Agents;
use crate::alerts::Alerts;
use crate::config::Config;
use crate::failure::Failure;
use crate::limits;
use crate::metrics::Metrics;

pub(crate) struct Recorder {
    pub(crate) audit: AuditLog,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) agents: Arc<Agents>,
}

#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub(crate) id: u64,
    pub(crate) agent: &'a str,
    pub(crate) upstream: &'a str,
    /// Says which values to mask.
    pub(crate) config: &'a Config,
}

pub(crate) enum Subject<'a> {
    /// With its excerpt, if a rule stopped or changed it.
    Message(&'a Message, Option<String>),
    ToolCall(&'a ToolCall),
    ToolResult(&'a ToolResult),
    /// A host and a port.
    Connection(&'a str, u16),
    Unreadable,
}

/// The operator's own halt or resume.
pub(crate) struct Order<'a> {
    pub(crate) id: u64,
    pub(crate) stops: bool,
    /// `None` is every agent.
    pub(crate) agent: Option<&'a str>,
    /// Where it was given, by its label, unless that was on the admin side.
    pub(crate) chat: Option<(Channel, &'a str)>,
}

impl Recorder {
    pub(crate) fn decision(
        &self,
        caller: Caller<'_>,
        subject: Subject<'_>,
        verdict: &Verdict,
        outcome: &Outcome,
    ) {
        self.queue(caller, subject, verdict, outcome);
        self.flush();
    }

    /// Waits for the audit log, with one write for all the requests that end together.
    pub(crate) fn written(&self) -> impl Future<Output = ()> {
        self.audit.written(limits::AUDIT_WRITE)
    }

    /// A [`decision`](Self::decision) for a caller that goes on to await [`written`](Self::written).
    pub(crate) fn queue(
        &self,
        caller: Caller<'_>,
        subject: Subject<'_>,
        verdict: &Verdict,
        outcome: &Outcome,
    ) {
        let mut verdict = Cow::Borrowed(verdict);
        if let Subject::ToolCall(call) = subject {
            caller.config.hide_lines(caller.agent, call, verdict.to_mut());
        }
        let verdict = &*verdict;
        let record = Record::new(caller, subject, verdict, outcome);

        let agent = self.agents.label(caller.agent);
        if let Some(line) = &record.remedy {
            self.agents.activity.note_refused_tool(agent, line);
        }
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
        self.alerts.decided(
            (caller.id, caller.agent, caller.upstream),
            record.kind,
            verdict,
            |found| action(found, verdict.mode),
        );

        // The terminal shows only what a rule stopped or changed.
        if verdict.strongest().is_some_and(|finding| finding.action >= Action::Strip) {
            tracing::warn!("{record}");
        }
        self.write(agent, &record);
    }

    /// A second record, under the same id, or the only one for a send that a crash cut short.
    pub(crate) fn late(&self, late: &LateOutcome) {
        let (label, record) = (self.agents.label(&late.note.agent), Record::late(late));
        self.metrics.ended(label, &late.note.upstream, record.kind, record.outcome);
        self.write(label, &record);
        self.flush();
    }

    pub(crate) fn order(&self, order: &Order<'_>) {
        let (action, did) = if order.stops { ("halt", "halted") } else { ("resume", "resumed") };
        let mut record = json!({
            "time": jiff::Timestamp::now(),
            "id": format!("{:016x}", order.id),
            "agent": order.agent.unwrap_or("*"),
            "kind": "order",
            "action": action,
        });
        let mut place = String::new();
        if let Some((channel, chat)) = order.chat {
            place = format!(" in {} {:?}", channel.name(), chat);
            (record["channel"], record["chat"]) = (json!(channel), json!(chat));
        }
        tracing::warn!("the operator {did} {}{place}", order.agent.unwrap_or("every agent"));
        self.audit.append(&record.to_string());
        self.flush();
    }

    fn write(&self, agent_label: &str, record: &Record<'_>) {
        let Record { time, kind, channel, rule, action, outcome, .. } = *record;
        let mut line = Vec::with_capacity(320);
        serde_json::to_writer(&mut line, record).expect("a record is plain data");
        let line = String::from_utf8(line).expect("JSON is UTF-8");
        self.audit.append(&line);
        self.agents.activity.decided(
            agent_label,
            &Decision { time, kind, channel, rule, action, outcome },
            line,
        );
    }

    fn flush(&self) {
        self.audit.block_until_written(limits::BRIEF_AUDIT_WRITE);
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

    /// A [`failure`](Self::failure) that belongs in the audit log too.
    pub(crate) fn refusal(&self, caller: Caller<'_>, to: (&str, u16), failure: &Failure) {
        self.failure(caller, failure);
        let reason = failure.to_string();
        let record = Record::refused(caller, to, (failure.rule(), &reason));
        self.write(self.agents.label(caller.agent), &record);
        self.flush();
    }

    /// For a request that failed before its upstream was known.
    pub(crate) fn turned_away(&self, failure: &Failure) {
        self.metrics.failed("none", failure.rule());
        tracing::warn!("turned a request away ({}): {failure}", failure.rule());
    }
}
