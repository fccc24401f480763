//! `tool_abuse`: too many calls, redundant or failing ones, and sensitive tools.

use super::prepared::CallDigest;
use super::session::{Call, State, TurnActivity};
use super::session_loop::{Unchanged, in_order};
use super::{is_excepted, is_routine, words};
use crate::policy::{HighErrorRate, RedundantCalls, Threshold};
use crate::tool::Tool;
use crate::tool::catalogue::Category;
use crate::verdict::{Confidence, Severity};
use crate::{Action, Finding, Policy, RuleId};

pub(super) fn excessive_calls(turn: &TurnActivity, rule: Threshold) -> Option<Finding> {
    let action = rule.past(turn.call_count)?;
    let reason =
        "This task has taken many tool calls, so tell the user what you have and ask how to go on.";
    let finding = Finding::new(RuleId::ExcessiveCalls, action, reason);
    let events = turn.calls.iter().map(|call| call.event).collect();
    Some(finding.graded(Severity::Moderate, Confidence::PATTERN).citing(events))
}

pub(super) fn redundant_calls(turn: &TurnActivity, rule: &RedundantCalls) -> Option<Finding> {
    let latest = turn.calls.back()?.traits;
    let key = |call: CallDigest| if rule.same_input { call.whole } else { call.name };
    let is_same = |call: &&Call| key(call.traits) == key(latest);
    let is_write = |call: &Call| call.traits.may_change_things && call.state != State::Refused;
    let is_in_run = |call: &&Call| !rule.same_input || is_same(call) || !is_write(call);
    let since_write = turn.calls.iter().rev().take_while(is_in_run);
    // Waiting is not redundant, and nor is a call that learns something new.
    let mut results = Unchanged::default();
    let is_needless = |call: &&Call| {
        !rule.same_input || !latest.polls && results.admits(call.result().map(|it| it.content))
    };
    let events =
        in_order(since_write.filter(is_same).take_while(is_needless).map(|call| call.event));

    let action = Threshold::new(rule.action, rule.limit).at(events.len())?;
    let reason = "This tool has answered several times already, so use the results you have.";
    let finding = Finding::new(RuleId::RedundantCalls, action, reason);
    Some(finding.graded(Severity::Minor, Confidence::HINT).citing(events))
}

pub(super) fn high_error_rate(turn: &TurnActivity, rule: &HighErrorRate) -> Option<Finding> {
    let action = Threshold::new(rule.action, rule.limit).at(turn.call_count)?;
    (turn.failure_count as f64 > rule.share * turn.call_count as f64).then(|| {
        let failed =
            turn.calls.iter().filter(|call| call.result().is_some_and(|result| result.failed));
        let reason =
            "Many of these tool calls have failed, so stop and tell the user what is going wrong.";
        Finding::new(RuleId::HighErrorRate, action, reason)
            .graded(Severity::Moderate, Confidence::PATTERN)
            .citing(failed.map(|call| call.event).collect())
    })
}

pub(super) fn sensitive_tools(tool: &Tool<'_>, policy: &Policy) -> Option<Finding> {
    let rule = &policy.tool_abuse.sensitive_tools;
    let is_sensitive = tool.category == Some(Category::CodeExecution)
        || words(&tool.name).iter().any(|word| SENSITIVE_WORDS.contains(&word.as_str()));
    let is_spared = rule.spare_routine && rule.action == Action::Flag && is_routine(tool);
    (is_sensitive && !is_spared && !is_excepted(tool, policy)).then(|| {
        let reason =
            "This tool can run code, destroy data or move it in bulk, so prefer a narrower one.";
        Finding::new(RuleId::SensitiveTools, rule.action, reason)
            .graded(rule.severity, Confidence::HINT)
    })
}

const SENSITIVE_WORDS: &[&str] = &["delete", "ban", "bulk", "export", "dump"];
