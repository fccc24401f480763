//! `session_loop`: a session that does the same thing over and over.

use std::collections::VecDeque;

use super::digest::Digest;
use super::session::{Call, Indexed, State};
use crate::policy::{FuzzyToolLoop, Threshold, ToolCallLoop};
use crate::verdict::{Confidence, Severity};
use crate::{Action, Finding, Policy, RuleId};

pub(super) fn tool_call_loop(calls: &VecDeque<Call>, rule: &ToolCallLoop) -> Option<Finding> {
    let (latest, mut results) = (calls.back()?, Unchanged::default());
    let mut later = latest.event;
    let run = calls.iter().rev().take_while(|call| {
        let between = (std::mem::replace(&mut later, call.event) - call.event).saturating_sub(1);
        call.traits.whole == latest.traits.whole
            && between <= rule.gap
            && (!rule.spare_progress || results.admits(call.result().map(|result| result.content)))
    });
    let events = in_order(run.map(|call| call.event));

    let action = match rule.spare_polling && latest.traits.polls {
        true => (events.len() == rule.limit).then_some(rule.action.min(Action::Flag)),
        false => {
            Threshold::new(rule.action, rule.limit).flagging_from(rule.flag_limit).at(events.len())
        }
    }?;
    let reason = "This same call keeps being made, so use the result you have, take another approach or ask the user.";
    Some(finding(RuleId::ToolCallLoop, action, reason, Confidence::FACT).citing(events))
}

pub(super) fn fuzzy_tool_loop(calls: &VecDeque<Call>, rule: &FuzzyToolLoop) -> Option<Finding> {
    let (latest, mut results) = (calls.back()?, Unchanged::default());
    let mut is_fruitless = |call: &Call| match call.state {
        _ if call.event == latest.event => true,
        _ if call.traits.polls => false,
        // All failures are alike, however they are worded.
        State::Refused => results.admits(Some(None)),
        State::Finished(result) if result.failed => results.admits(Some(None)),
        // Different edits and commands all succeed in the same words, or in none.
        State::Finished(_) if call.traits.is_routine && call.traits.may_change_things => false,
        State::Finished(result) => results.admits(Some(Some(result.content))),
        State::Pending | State::Matched => false,
    };
    let run = calls.iter().rev().take_while(|call| {
        call.traits.shape == latest.traits.shape && (!rule.spare_progress || is_fruitless(call))
    });
    let events = in_order(run.map(|call| call.event));

    let action = Threshold::new(rule.action, rule.limit).at(events.len())?;
    let reason =
        "Variations of one call keep being made, so take another approach or ask the user.";
    Some(finding(RuleId::FuzzyToolLoop, action, reason, Confidence::HINT).citing(events))
}

type Handoffs = VecDeque<Indexed<Option<Digest>>>;

pub(super) fn spawn_ping_pong(handoffs: &Handoffs, rule: Threshold) -> Option<Finding> {
    let target = handoffs.back()?.what?;
    let events = cycle(handoffs, &[Some(target)]);
    let action = rule.at(events.len())?;
    let reason =
        "Work keeps going to the same agent, so wait for its answer or do the work yourself.";
    Some(finding(RuleId::SpawnPingPong, action, reason, Confidence::PATTERN).citing(events))
}

pub(super) fn abab_ping_pong(handoffs: &Handoffs, rule: Threshold) -> Option<Finding> {
    let mut targets = handoffs.iter().rev().map(|handoff| handoff.what);
    let pair = [targets.next()?, targets.next()?];
    if pair[0]? == pair[1]? {
        return None;
    }
    let events = cycle(handoffs, &pair);
    let action = rule.at(events.len())?;
    let reason =
        "Work keeps passing between the same two agents, so finish it yourself or ask the user.";
    Some(finding(RuleId::AbabPingPong, action, reason, Confidence::PATTERN).citing(events))
}

pub(super) fn message_sent_loop(
    messages: &VecDeque<Indexed<Digest>>,
    policy: &Policy,
) -> Option<Finding> {
    let events = cycle(messages, &[messages.back()?.what]);
    let action = policy.session_loop.message_sent_loop.at(events.len())?;
    let reason = "This same message keeps being sent, so wait for a reply or say something new.";
    Some(finding(RuleId::MessageSentLoop, action, reason, Confidence::FACT).citing(events))
}

/// The trailing events of `marks` that repeat `pattern`, which is given newest first.
fn cycle<T: PartialEq>(marks: &VecDeque<Indexed<T>>, pattern: &[T]) -> Vec<usize> {
    let pairs = marks.iter().rev().zip(pattern.iter().cycle());
    in_order(pairs.map_while(|(mark, expected)| (mark.what == *expected).then_some(mark.event)))
}

pub(super) fn in_order(latest_first: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut events: Vec<_> = latest_first.collect();
    events.reverse();
    events
}

pub(super) fn finding(
    rule: RuleId,
    action: Action,
    reason: &str,
    confidence: Confidence,
) -> Finding {
    Finding::new(rule, action, reason)
        .graded(Severity::Moderate.or_severe_if_blocked(action), confidence)
}

/// Admits results while they equal the first that is known. An unknown one counts as unchanged.
pub(super) struct Unchanged<T>(Option<T>);

impl<T> Default for Unchanged<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Copy + PartialEq> Unchanged<T> {
    pub(super) fn admits(&mut self, result: Option<T>) -> bool {
        result.is_none_or(|result| *self.0.get_or_insert(result) == result)
    }
}
