//! The settings of the detectors.

use serde::Deserialize;

use super::{Rule, Shared};
use crate::parse::share;
use crate::verdict::{Action, Severity};

#[derive(Clone, Debug, Deserialize)]
pub struct SessionLoop {
    pub tool_call_loop: ToolCallLoop,
    pub fuzzy_tool_loop: FuzzyToolLoop,
    pub spawn_ping_pong: Threshold,
    pub abab_ping_pong: Threshold,
    pub message_sent_loop: Threshold,
}

impl SessionLoop {
    pub(crate) fn longest_run(&self) -> usize {
        let others = [self.spawn_ping_pong, self.abab_ping_pong, self.message_sent_loop];
        let ToolCallLoop { limit, rounds, .. } = self.tool_call_loop;
        let of_cycles = rounds.saturating_mul(ToolCallLoop::LONGEST_CYCLE);
        let of_calls = limit.max(of_cycles).max(self.fuzzy_tool_loop.limit);
        others.iter().map(|rule| rule.limit).fold(of_calls, usize::max)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct ToolCallLoop {
    pub action: Action,
    pub limit: usize,
    pub flag_limit: usize,
    /// The round of a cycle of several calls at which the action starts.
    pub rounds: usize,
    /// How many events that are not calls may lie between two calls.
    pub gap: usize,
    /// Whether a result that differs from the last ends the run.
    pub spare_progress: bool,
    /// Whether tools that poll or wait are never more than flagged.
    pub spare_polling: bool,
}

impl ToolCallLoop {
    /// Fifty steps, of which each may be a script and the command that it runs.
    pub(crate) const LONGEST_CYCLE: usize = 100;
}

#[derive(Clone, Debug, Deserialize)]
pub struct FuzzyToolLoop {
    pub action: Action,
    pub limit: usize,
    /// Whether a success that differs from the last result ends the run.
    pub spare_progress: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ToolAbuse {
    pub excessive_calls: Threshold,
    pub redundant_calls: RedundantCalls,
    pub high_error_rate: HighErrorRate,
    pub sensitive_tools: SensitiveTools,
}

#[derive(Clone, Debug, Deserialize)]
pub struct RedundantCalls {
    pub action: Action,
    pub limit: usize,
    /// Whether only calls with the same input, and no write between them, count.
    pub same_input: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct HighErrorRate {
    pub action: Action,
    /// The fewest calls that make a rate.
    pub limit: usize,
    /// The share of calls that may fail.
    #[serde(deserialize_with = "share")]
    pub share: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct SensitiveTools {
    pub action: Action,
    pub severity: Severity,
    /// Whether tools that run code or work on files earn no flag. A stronger action still applies.
    pub spare_routine: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ElevatedRisk {
    pub elevated_operation: ElevatedOperation,
    pub escalation_attempt: EscalationAttempt,
    pub risky_input: RiskyInput,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ElevatedOperation {
    pub action: Action,
    /// The number of categories that trips it for any agent.
    pub limit: usize,
    /// Whether tools that run code or work on files count for no flag.
    pub spare_routine: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct EscalationAttempt {
    pub action: Action,
    /// Whether an agent that does not set `elevated` counts as having set it to false.
    pub when_unset: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct RiskyInput {
    pub action: Action,
    /// Whether all but a parsed command that wipes something is never more than flagged.
    pub wipes_only: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct SpawnChain {
    pub excessive_depth: ExcessiveDepth,
    pub circular_reference: Rule,
    pub privilege_escalation: PrivilegeEscalation,
    pub fan_out: Threshold,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ExcessiveDepth {
    pub action: Action,
    pub limit: usize,
    pub flag_limit: usize,
    /// Whether each spawn that states no depth is taken to go one deeper than the last.
    pub count_spawns: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PrivilegeEscalation {
    pub action: Action,
    pub words: Shared<Vec<String>>,
    pub whole_words: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ChannelMismatch {
    pub cross_channel_routing: Rule,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Threshold {
    pub action: Action,
    /// Where the action starts.
    pub limit: usize,
    /// Where flags start, if that is earlier.
    pub flag_limit: Option<usize>,
}

impl Threshold {
    pub(crate) fn new(action: Action, limit: usize) -> Self {
        Self { action, limit, flag_limit: None }
    }

    pub(crate) fn flagging_from(self, flag_limit: usize) -> Self {
        Self { flag_limit: Some(flag_limit), ..self }
    }

    /// The action once `count` reaches a limit.
    pub(crate) fn at(self, count: usize) -> Option<Action> {
        if self.action == Action::Off {
            None
        } else if count >= self.limit {
            Some(self.action)
        } else {
            (count >= self.flag_limit?).then_some(Action::Flag)
        }
    }

    /// The action once `count` exceeds a limit.
    pub(crate) fn past(self, count: usize) -> Option<Action> {
        self.at(count.checked_sub(1)?)
    }
}
