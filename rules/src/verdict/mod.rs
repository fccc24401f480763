//! What the checks conclude: which rules matched, with which action, and why.

mod detection;

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

pub use self::detection::{Confidence, Detection, Severity};

/// Everything that the checks found in one message or tool call.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub mode: Mode,
    pub findings: Vec<Finding>,
}

impl Verdict {
    pub fn new(mode: Mode) -> Self {
        Self { mode, findings: Vec::new() }
    }

    /// Adds a finding, unless its rule is off or already has one as strong.
    pub fn add(&mut self, rule: RuleId, action: Action, reason: impl Into<String>) {
        self.extend([Finding::new(rule, action, reason)]);
    }

    pub(crate) fn detections(&mut self) -> impl Iterator<Item = &mut Box<Detection>> {
        self.findings.iter_mut().filter_map(|finding| finding.detection.as_mut())
    }

    /// Turns the strongest repair into a refusal, since it cannot be made.
    pub fn give_up_repair(&mut self) -> &Finding {
        let rule = self.strongest().map_or(RuleId::Unreadable, |finding| finding.rule);
        let reason = "The message needs a repair that this kind of request cannot take, so send it as plain text.";
        self.findings.retain(|finding| finding.action == Action::Flag);
        self.findings.insert(0, Finding::new(rule, Action::Block, reason));
        &self.findings[0]
    }

    /// Replaces each `ask` with the operator's decision.
    pub fn answer(&mut self, action: Action, reason: &str) {
        for finding in self.findings.iter_mut().filter(|finding| finding.action == Action::Ask) {
            (finding.action, finding.reason) = (action, reason.to_owned());
        }
    }

    /// The finding that blocks the request outright, with no approval possible.
    pub fn block(&self) -> Option<&Finding> {
        self.refusal().filter(|finding| finding.action == Action::Block)
    }

    /// The first of the findings with the strongest action.
    pub fn strongest(&self) -> Option<&Finding> {
        self.findings.iter().rev().max_by_key(|finding| finding.action)
    }

    /// The finding that stops or changes the request, or that would outside observe mode.
    pub fn objection(&self) -> Option<&Finding> {
        self.strongest().filter(|finding| finding.action > Action::Flag)
    }

    /// The finding that actually stops or changes the request. `None` in observe mode.
    pub fn change(&self) -> Option<&Finding> {
        self.objection().filter(|_| self.mode == Mode::Enforce)
    }

    /// The finding that actually blocks the request, or holds it for approval.
    pub fn refusal(&self) -> Option<&Finding> {
        self.change().filter(|finding| finding.action >= Action::Ask)
    }
}

impl Extend<Finding> for Verdict {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        for finding in findings {
            // A halt takes the place of everything else, in observe mode too.
            if finding.rule == RuleId::Halt {
                *self = Self::new(Mode::Enforce);
            }
            let repeats = |it: &Finding| it.rule == finding.rule && it.action >= finding.action;
            if finding.action != Action::Off && !self.findings.iter().any(repeats) {
                self.findings.push(finding);
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Enforce,
    /// Decide and record, but change nothing.
    Observe,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: RuleId,
    pub action: Action,
    /// One sentence: why, and what to do instead. It never quotes the message, and holds no
    /// free-form number or word that a runtime would take as a cue to retry.
    pub reason: String,
    /// Where the rule is one of a detector's.
    #[serde(flatten)]
    pub detection: Option<Box<Detection>>,
}

impl Finding {
    pub fn new(rule: RuleId, action: Action, reason: impl Into<String>) -> Self {
        Self { rule, action, reason: reason.into(), detection: None }
    }
}

/// What a rule does when it applies, from the mildest to the strongest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Off,
    /// Pass, and record.
    Flag,
    /// Carry out a request that names a stand-in id on the real message. No rule is set to this.
    Redirect,
    Reformat,
    Split,
    Strip,
    Redact,
    /// What an `ask` becomes when the operator says yes. No rule is set to this.
    Approve,
    /// Forward nothing, and answer with a success. This is `block` with `answer = "quiet"`.
    Drop,
    /// It needs the operator's approval.
    Ask,
    Block,
}

impl Action {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

macro_rules! rule_ids {
    ($($variant:ident = $name:literal [$($action:ident),*],)*) => {
        /// A rule. Its name is the key that sets it in the rule file.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
        pub enum RuleId {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl RuleId {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The actions that this rule can be set to.
            pub fn actions(self) -> &'static [Action] {
                match self {
                    _ if self == Self::Halt => &[Action::Block],
                    $(Self::$variant => &[Action::Off, Action::Flag, $(Action::$action),*],)*
                }
            }
        }
    };
}

rule_ids! {
    Halt = "halt" [],
    Review = "review" [Ask],
    Duplicate = "duplicate" [Ask, Block],
    NearDuplicate = "near_duplicate" [],
    RecipientLock = "recipient_lock" [Ask, Block],
    Cadence = "cadence" [Ask, Block],
    SendBudget = "send_budget" [Ask, Block],
    RateLimit = "rate_limit" [Block],
    Turn = "turn" [Block],
    StaleReply = "stale_reply" [Block],
    Chatter = "chatter" [Block],
    Markers = "markers" [Block],
    Destination = "destination" [Ask, Block],
    Length = "length" [Split, Block],
    ReadableLength = "format.readable_length" [Split, Ask, Block],
    CodeBlock = "format.code_block" [Reformat, Ask, Block],
    Table = "format.table" [Reformat, Ask, Block],
    Markup = "format.markup" [Reformat, Ask, Block],
    Internal = "internal" [Strip, Ask, Block],
    Notice = "notice" [Redact, Ask, Block],
    Runaway = "runaway" [Strip, Ask, Block],
    MassMention = "mass_mention" [Strip, Ask, Block],
    Ssn = "pii.ssn" [Redact, Ask, Block],
    NationalId = "pii.national_id" [Redact, Ask, Block],
    CreditCard = "pii.credit_card" [Redact, Ask, Block],
    Iban = "pii.iban" [Redact, Ask, Block],
    Email = "pii.email" [Redact, Ask, Block],
    Phone = "pii.phone" [Redact, Ask, Block],
    Secret = "pii.secret" [Redact, Ask, Block],
    Custom = "pii.custom" [Redact, Ask, Block],
    Unreadable = "unreadable" [Block],
    Egress = "egress" [Block],
    Tools = "tools" [Ask, Block],
    FileSystem = "sandbox.file_system" [Ask, Block],
    Network = "sandbox.network" [Ask, Block],
    CodeExecution = "sandbox.code_execution" [Ask, Block],
    System = "sandbox.system" [Ask, Block],
    Database = "sandbox.database" [Ask, Block],
    UnknownTool = "sandbox.unknown" [Ask, Block],
    ToolCallLoop = "session_loop.tool_call_loop" [Ask, Block],
    FuzzyToolLoop = "session_loop.fuzzy_tool_loop" [Ask, Block],
    SpawnPingPong = "session_loop.spawn_ping_pong" [Ask, Block],
    AbabPingPong = "session_loop.abab_ping_pong" [Ask, Block],
    MessageSentLoop = "session_loop.message_sent_loop" [Ask, Block],
    ExcessiveCalls = "tool_abuse.excessive_calls" [Ask, Block],
    RedundantCalls = "tool_abuse.redundant_calls" [Ask, Block],
    HighErrorRate = "tool_abuse.high_error_rate" [Ask, Block],
    SensitiveTools = "tool_abuse.sensitive_tools" [Ask, Block],
    ElevatedOperation = "elevated_risk.elevated_operation" [Ask, Block],
    EscalationAttempt = "elevated_risk.escalation_attempt" [Ask, Block],
    RiskyInput = "elevated_risk.risky_input" [Ask, Block],
    ExcessiveDepth = "spawn_chain.excessive_depth" [Ask, Block],
    CircularReference = "spawn_chain.circular_reference" [Ask, Block],
    PrivilegeEscalation = "spawn_chain.privilege_escalation" [Ask, Block],
    FanOut = "spawn_chain.fan_out" [Ask, Block],
    CrossChannelRouting = "channel_mismatch.cross_channel_routing" [Ask, Block],
    WriteConflict = "write_conflict" [Ask, Block],
}

impl RuleId {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
