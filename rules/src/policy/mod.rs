//! The rules in force for one agent in one place, with every scope already applied.
//!
//! These types mirror `presets/built-in.toml`, which gives every key its default. A key that is not
//! in that file is refused before they see it.

mod addresses;
mod detectors;
mod lists;
mod tools;

use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

pub use self::addresses::*;
pub use self::detectors::*;
pub use self::lists::{DenyList, Shared};
pub(crate) use self::tools::Allowance;
pub use self::tools::{OnBlock, Sandbox, Tools};
use crate::deliberation::Times;
use crate::parse::{phrases, share};
use crate::pii::{AllowList, Patterns};
use crate::time::duration;
use crate::tool::Tool;
use crate::{Action, Finding, Mode, RuleId, ToolCall};

#[derive(Clone, Debug, Deserialize)]
pub struct Policy {
    pub mode: Mode,
    #[serde(deserialize_with = "duration")]
    pub ask_timeout: Duration,
    pub halt: Refusing,
    pub review: Rule,
    pub duplicate: Duplicate,
    pub near_duplicate: NearDuplicate,
    pub recipient_lock: Windowed,
    pub cadence: Cadence,
    pub send_budget: SendBudget,
    pub rate_limit: Rule,
    pub turn: TurnTaking,
    pub stale_reply: Refusing,
    pub chatter: Chatter,
    pub markers: Markers,
    pub deliberation: Times,
    pub destination: Destination,
    pub length: Length,
    pub format: Format,
    pub internal: Internal,
    pub notice: Notices,
    pub runaway: Rule,
    pub mass_mention: Rule,
    pub pii: Pii,
    pub unreadable: Rule,
    pub egress: Egress,
    pub tools: Tools,
    pub sandbox: Sandbox,
    pub session_loop: SessionLoop,
    pub tool_abuse: ToolAbuse,
    pub elevated_risk: ElevatedRisk,
    pub spawn_chain: SpawnChain,
    pub channel_mismatch: ChannelMismatch,
    pub write_conflict: Windowed,
    /// This and the rest are copied from the agent's table.
    #[serde(skip)]
    pub sandboxed: bool,
    #[serde(skip)]
    pub elevated: Option<bool>,
    /// Only if it is an absolute path.
    #[serde(skip)]
    pub workspace: Option<String>,
}

impl Policy {
    /// Looks a call up in the catalogue, with this policy's additions to its categories.
    pub fn tool<'a>(&self, call: &'a ToolCall) -> Tool<'a> {
        let categories =
            self.tools.categories.all().map(|(category, names)| (category, &names[..]));
        Tool::of(call, categories, self.workspace.as_deref())
    }

    /// Whether there is any tool that this policy blocks or holds for approval.
    pub fn restricts_tools(&self) -> bool {
        self.sandbox.restricts() || self.tools.action == Action::Block && self.tools.lists_any()
    }

    pub fn enforced(&self) -> Self {
        Self { mode: Mode::Enforce, ..self.clone() }
    }

    /// Whether `action` blocks a request, which in observe mode it does not.
    pub fn stops(&self, action: Action) -> bool {
        action == Action::Block && self.mode == Mode::Enforce
    }

    /// The same, counting a quiet drop.
    pub(crate) fn withholds(&self, action: Action) -> bool {
        self.stops(action) || action == Action::Drop && self.mode == Mode::Enforce
    }

    pub(crate) fn withholds_any(&self, findings: &[Finding]) -> bool {
        findings.iter().any(|finding| self.withholds(finding.action))
    }
}

/// A rule that has no setting but its action.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Rule {
    pub action: Action,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Duplicate {
    pub action: Action,
    #[serde(deserialize_with = "duration")]
    pub window: Duration,
    /// For texts of `long_text` characters or more, where it is longer than `window`.
    #[serde(deserialize_with = "duration")]
    pub long_window: Duration,
    pub long_text: usize,
    pub answer: RefusalStyle,
    pub on_unknown: OnUnknown,
}

/// How a refusal is delivered to the sender: the `answer` setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RefusalStyle {
    Error,
    /// A success, with a stand-in id.
    Quiet,
}

impl RefusalStyle {
    /// A finding whose `block` is delivered in this style.
    pub(crate) fn finding(self, rule: RuleId, action: Action, reason: &str) -> Finding {
        let is_quiet = action == Action::Block && self == Self::Quiet;
        Finding::new(rule, if is_quiet { Action::Drop } else { action }, reason)
    }
}

/// What happens to a copy of a send that may or may not have arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnUnknown {
    Block,
    Forward,
}

#[derive(Clone, Debug, Deserialize)]
pub struct NearDuplicate {
    pub action: Action,
    #[serde(deserialize_with = "duration")]
    pub window: Duration,
    /// The share of the shorter text's words that the longer must hold.
    #[serde(deserialize_with = "share")]
    pub overlap: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Windowed {
    pub action: Action,
    #[serde(deserialize_with = "duration")]
    pub window: Duration,
}

/// The shortest allowed gaps between posts. Zero turns one off.
#[derive(Clone, Debug, Deserialize)]
pub struct Cadence {
    pub action: Action,
    #[serde(deserialize_with = "duration")]
    pub window: Duration,
    #[serde(deserialize_with = "duration")]
    pub reply_window: Duration,
    #[serde(deserialize_with = "duration")]
    pub link_window: Duration,
}

#[derive(Clone, Debug, Deserialize)]
pub struct SendBudget {
    pub action: Action,
    pub answer: RefusalStyle,
    pub limit: usize,
    /// After this long a send no longer counts, even if no person has written.
    #[serde(deserialize_with = "duration")]
    pub window: Duration,
}

#[derive(Clone, Debug, Deserialize)]
pub struct TurnTaking {
    pub action: Action,
    pub answer: RefusalStyle,
    /// The highest rank first. An agent that is not in it comes after all that are.
    pub order: Shared<Vec<String>>,
    #[serde(deserialize_with = "short_wait")]
    pub wait: Duration,
    /// How long after a person's message a send is taken as an answer to it.
    #[serde(deserialize_with = "duration")]
    pub window: Duration,
    #[serde(deserialize_with = "phrases")]
    pub emergency: Shared<Vec<String>>,
}

impl TurnTaking {
    /// Zero is the highest.
    pub fn rank(&self, agent: &str) -> usize {
        self.order.iter().position(|ranked| ranked == agent).unwrap_or(self.order.len())
    }
}

/// A rule that has no setting but its action and its [`RefusalStyle`].
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Refusing {
    pub action: Action,
    pub answer: RefusalStyle,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Chatter {
    pub action: Action,
    pub answer: RefusalStyle,
    pub limit: usize,
    #[serde(deserialize_with = "duration")]
    pub window: Duration,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Markers {
    pub action: Action,
    pub answer: RefusalStyle,
    /// The most messages in one exchange.
    pub limit: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Pii {
    pub ssn: Rule,
    pub national_id: Rule,
    pub credit_card: Rule,
    pub iban: Rule,
    pub email: Rule,
    pub phone: Rule,
    pub secret: Secret,
    pub custom: Custom,
    /// Values that are never hits.
    pub allow: Shared<AllowList>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Secret {
    pub action: Action,
    /// Variables that hold the operator's own values.
    pub env: Shared<Vec<String>>,
    /// Files with one such value a line, or `NAME=value`.
    pub files: Shared<Vec<String>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Custom {
    pub action: Action,
    pub patterns: Shared<Patterns>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Length {
    pub action: Action,
    pub max_parts: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Format {
    pub readable_length: ReadableLength,
    pub code_block: Rule,
    pub table: Rule,
    pub markup: Rule,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ReadableLength {
    pub action: Action,
    pub limit: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Internal {
    pub action: Action,
    /// What a model writes to say nothing.
    pub tokens: Shared<Vec<String>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Notices {
    pub action: Action,
    /// How long a notice that was shown keeps its repeats out of the chat.
    #[serde(deserialize_with = "duration")]
    pub window: Duration,
    /// The neutral line that takes a notice's place.
    pub text: String,
}

/// A held answer keeps its caller's connection open, and callers time out by two minutes.
fn short_wait<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let wait = Some(duration(input)?).filter(|wait| *wait <= Duration::from_secs(120));
    wait.ok_or_else(|| D::Error::custom("callers give up long before that: wait 2m at most"))
}
