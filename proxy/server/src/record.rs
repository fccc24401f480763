//! Reports each decision in three places: the audit log, the metrics and the terminal.

mod order;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use outwarden_rules::conversation::{Late, Note};
use outwarden_rules::detect::Detection;
use outwarden_rules::{Act, Action, Channel, Finding, Message, Mode, Outcome, ToolCall, Verdict};
use outwarden_store::{AuditLog, Unwritten};
use serde::Serialize;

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
    pub(crate) listed: bool,
    pub(crate) upstream: &'a str,
    /// What says which values to mask.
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

        let agent = self.metrics.agent_label(caller.agent, caller.listed);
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
        let Note { agent, upstream, channel, chat } = &late.note;
        let listed = config.rules.lists_agent(agent);
        let caller = Caller { id: late.id, agent, listed, upstream, config };
        let record = Record {
            kind: "send",
            channel: Some(*channel),
            chat: Some(chat.clone()),
            late: true,
            ..Record::ended(caller, &late.outcome)
        };
        self.metrics.ended(
            self.metrics.agent_label(agent, listed),
            upstream,
            record.kind,
            record.outcome,
        );
        self.write(self.metrics.agent_label(agent, listed), &record);
        self.flush();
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

/// One line of the audit log.
#[derive(Default, Serialize)]
struct Record<'a> {
    time: jiff::Timestamp,
    id: String,
    agent: &'a str,
    upstream: &'a str,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel: Option<Channel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chat: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<String>,
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(flatten)]
    detection: Option<&'a Detection>,
    /// Every rule that spoke, where there was more than one.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    findings: &'a [Finding],
    outcome: &'static str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    late: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    excerpt: Option<String>,
}

impl<'a> Record<'a> {
    fn ended(caller: Caller<'a>, outcome: &'a Outcome) -> Self {
        let (outcome, message_id) = match outcome {
            Outcome::Delivered(receipt) => ("delivered", receipt.message_id.as_deref()),
            Outcome::Rejected => ("rejected", None),
            Outcome::NotSent => ("not_sent", None),
            Outcome::Unknown => ("unknown", None),
        };
        Self {
            time: jiff::Timestamp::now(),
            id: format!("{:016x}", caller.id),
            agent: caller.agent,
            upstream: caller.upstream,
            action: ALLOW,
            outcome,
            message_id,
            ..Self::default()
        }
    }

    fn new(
        caller: Caller<'a>,
        subject: Subject<'_>,
        verdict: &'a Verdict,
        outcome: &'a Outcome,
    ) -> Self {
        let (strongest, Caller { agent, config, .. }) = (verdict.strongest(), caller);
        let record = Self {
            action: strongest.map_or(ALLOW, |finding| action(finding, verdict.mode)),
            rule: strongest.map(|finding| finding.rule.name()),
            reason: strongest.map(|finding| finding.reason.as_str()),
            detection: strongest.and_then(|finding| finding.detection.as_deref()),
            findings: if verdict.findings.len() > 1 { &verdict.findings } else { &[] },
            ..Self::ended(caller, outcome)
        };
        match subject {
            Subject::Message(message, excerpt) => Self {
                kind: kind(message.act),
                channel: Some(message.channel),
                chat: Some(config.chat_label(agent, message)),
                thread: message
                    .thread
                    .as_deref()
                    .map(|id| config.label(agent, id, &message.credentials)),
                excerpt,
                ..record
            },
            Subject::ToolCall(call) => Self {
                kind: "tool_call",
                tool: Some(config.label(agent, &call.name, &[])),
                ..record
            },
            Subject::Connection(host, port) => {
                let host = format!("{}:{port}", config.host_label(agent, host));
                Self { kind: "connection", host: Some(host), ..record }
            }
            Subject::Unreadable => Self { kind: "unreadable", ..record },
        }
    }
}

impl fmt::Display for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}: {} from {} to {}",
            self.action,
            self.rule.unwrap_or("none"),
            self.kind,
            self.agent,
            self.upstream
        )?;
        // Quoted and escaped, since the caller chose it.
        if let Some(target) = self.chat.as_ref().or(self.tool.as_ref()).or(self.host.as_ref()) {
            write!(f, " {target:?}")?;
        }
        write!(f, ". {}", self.reason.unwrap_or_default())
    }
}

/// In observe mode nothing is claimed that did not happen.
fn action(finding: &Finding, mode: Mode) -> &'static str {
    match (finding.action, mode) {
        (Action::Reformat, Mode::Observe) => "would_reformat",
        (Action::Split, Mode::Observe) => "would_split",
        (Action::Strip, Mode::Observe) => "would_strip",
        (Action::Redact, Mode::Observe) => "would_redact",
        (Action::Drop, Mode::Observe) => "would_drop",
        (Action::Ask, Mode::Observe) => "would_ask",
        (Action::Block, Mode::Observe) => "would_block",
        (action, _) => action.name(),
    }
}

fn kind(act: Act) -> &'static str {
    match act {
        Act::Send | Act::Open => "send",
        Act::Edit => "edit",
        Act::Draft => "draft",
        Act::Append => "append",
        Act::Delete => "delete",
        Act::Gesture => "gesture",
    }
}

const ALLOW: &str = "allow";
