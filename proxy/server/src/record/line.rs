//! A decision as the audit log and the terminal show it.

use std::fmt;

use outwarden_rules::checks::ShownCall;
use outwarden_rules::conversation::LateOutcome;
use outwarden_rules::detect::Detection;
use outwarden_rules::tool::{Tool, allow_line_in};
use outwarden_rules::{Act, Action, Channel, Finding, Mode, Outcome, RuleId, Unscanned, Verdict};
use serde::Serialize;

use super::{Caller, Subject};

/// One line of the audit log.
#[derive(Default, Serialize)]
pub(super) struct Record<'a> {
    pub(super) time: jiff::Timestamp,
    id: String,
    agent: &'a str,
    upstream: &'a str,
    pub(super) kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) channel: Option<Channel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chat: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<String>,
    #[serde(flatten)]
    call: ShownCall,
    pub(super) action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rule: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    /// The line of a rule file that would allow a tool that the sandbox refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) remedy: Option<String>,
    #[serde(flatten)]
    detection: Option<&'a Detection>,
    /// Every rule that spoke, where there was more than one.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    findings: &'a [Finding],
    pub(super) outcome: &'static str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    late: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    excerpt: Option<String>,
    /// Why each file that went unread was not read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unscanned: Vec<Unscanned>,
}

impl<'a> Record<'a> {
    fn ended(id: u64, agent: &'a str, upstream: &'a str, outcome: &'a Outcome) -> Self {
        let (outcome, message_id) = match outcome {
            Outcome::Delivered(receipt) => ("delivered", receipt.message_id.as_deref()),
            Outcome::Rejected => ("rejected", None),
            Outcome::NotSent => ("not_sent", None),
            Outcome::Unknown | Outcome::Inconclusive => ("unknown", None),
        };
        Self {
            time: jiff::Timestamp::now(),
            id: format!("{id:016x}"),
            agent,
            upstream,
            action: ALLOW,
            outcome,
            message_id,
            ..Self::default()
        }
    }

    pub(super) fn late(LateOutcome { id, note, outcome }: &'a LateOutcome) -> Self {
        let (channel, chat) = (Some(note.channel), Some(note.chat.clone()));
        Self {
            kind: "send",
            channel,
            chat,
            late: true,
            ..Self::ended(*id, &note.agent, &note.upstream, outcome)
        }
    }

    /// A request to this host and port that was turned away by no rule of a policy.
    pub(super) fn refused(
        Caller { id, agent, upstream, config }: Caller<'a>,
        (host, port): (&str, u16),
        (rule, reason): (&'static str, &'a str),
    ) -> Self {
        Self {
            kind: "connection",
            host: Some(format!("{}:{port}", config.host_label(agent, host))),
            action: Action::Block.name(),
            rule: Some(rule),
            reason: Some(reason),
            ..Self::ended(id, agent, upstream, &Outcome::NotSent)
        }
    }

    pub(super) fn new(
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
            ..Self::ended(caller.id, agent, caller.upstream, outcome)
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
                unscanned: message.unscanned.clone(),
                ..record
            },
            Subject::ToolCall(call) => {
                let policy = config.policy(agent);
                let tool = policy.tool(call);
                Self {
                    kind: "tool_call",
                    tool: Some(config.label(agent, &call.name, &[])),
                    call: ShownCall::of(&tool, &policy.pii, &config.secrets),
                    remedy: remedy(&tool, verdict)
                        .filter(|it| config.may_show_line(agent, call, it)),
                    ..record
                }
            }
            Subject::ToolResult(result) => Self {
                kind: "tool_result",
                tool: result.name.as_deref().map(|name| config.label(agent, name, &[])),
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
        let ShownCall { command, path, host, .. } = &self.call;
        if let Some(object) = command.as_ref().or(path.as_ref()).or(host.as_ref()) {
            write!(f, " {object:?}")?;
        }
        write!(f, ". {}", self.reason.unwrap_or_default())
    }
}

/// None for a call that a list denies, since no line would allow that.
fn remedy(tool: &Tool<'_>, verdict: &Verdict) -> Option<String> {
    let mut blocks = verdict.findings.iter().filter(|finding| finding.action == Action::Block);
    if blocks.clone().any(|finding| finding.rule == RuleId::Tools) {
        return None;
    }
    let refusal = blocks.find(|finding| finding.rule.name().starts_with("sandbox."))?;
    let stated = allow_line_in(&refusal.reason).map(str::to_owned);
    stated.or_else(|| tool.inner.is_empty().then(|| tool.allow_line())?)
}

/// In observe mode nothing is claimed that did not happen.
pub(super) fn action(finding: &Finding, mode: Mode) -> &'static str {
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

pub(super) const ALLOW: &str = "allow";
