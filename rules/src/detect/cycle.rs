//! `session_loop.tool_call_loop`, for several calls that go round and round with the same results.

use std::collections::VecDeque;

use super::digest::Digest;
use super::session::Call;
use super::session_loop::{Unchanged, finding, in_order};
use crate::policy::{Threshold, ToolCallLoop};
use crate::verdict::Confidence;
use crate::{Action, Finding, RuleId};

#[derive(Default)]
pub(super) struct Cycles {
    /// The calls of a cycle that was blocked. A refusal breaks the cycle's order and changes its
    /// results, so the history alone would let the cycle start again.
    stopped: Vec<Digest>,
    /// Earlier events are part of no cycle.
    first_event: usize,
}

/// The trailing calls that repeat with one period.
struct Cycle {
    period: usize,
    length: usize,
}

impl Cycles {
    pub(super) fn starting_at(first_event: usize) -> Self {
        Self { stopped: Vec::new(), first_event }
    }

    /// Judges the latest of `calls`.
    pub(super) fn judge(&mut self, calls: &VecDeque<Call>, rule: &ToolCallLoop) -> Option<Finding> {
        let latest = calls.back()?.traits;
        let found = |action| finding(RuleId::ToolCallLoop, action, REASON, Confidence::FACT);
        if rule.action == Action::Block && self.stopped.contains(&latest.whole) {
            return Some(found(Action::Block));
        }
        // After a new edit or command, the old calls may well have new results.
        if latest.may_change_things {
            self.stopped.clear();
        }

        let known = calls.len() - calls.partition_point(|call| call.event < self.first_event);
        let cycles = (2..=ToolCallLoop::LONGEST_CYCLE).filter_map(|it| Cycle::of(calls, known, it));
        let cycle = cycles.max_by_key(|cycle| (cycle.round(), cycle.length))?;
        let round = || calls.iter().rev().take(cycle.period).map(|call| call.traits);
        let waits = round().filter(|call| call.polls).count() * CALLS_PER_WAIT >= cycle.period;
        let action = cycle.action(rule, rule.spare_polling && waits)?;
        if action == Action::Block {
            self.stopped = round().map(|call| call.whole).collect();
        }
        let events = calls.iter().rev().take(cycle.length).map(|call| call.event);
        Some(found(action).citing(in_order(events)))
    }
}

impl Cycle {
    /// `None` unless the latest call begins or goes on with a second round, among the last `known`.
    fn of(calls: &VecDeque<Call>, known: usize, period: usize) -> Option<Self> {
        let back = |steps: usize| &calls[calls.len() - 1 - steps];
        let is_same = |a, b| back(a).traits.whole == back(b).traits.whole;
        // One call over and over is no cycle, and has limits of its own.
        if known <= period || !is_same(0, period) || (1..period).all(|it| is_same(0, it)) {
            return None;
        }
        let mut results: Vec<_> = (0..period).map(|_| Unchanged::default()).collect();
        let repeats = |&steps: &usize| {
            let result = back(steps).result().map(|result| result.content);
            is_same(steps, steps % period) && results[steps % period].admits(result)
        };
        Some(Self { period, length: (0..known).take_while(repeats).count() })
    }

    /// Which round the latest call is in, from 1.
    fn round(&self) -> usize {
        self.length.div_ceil(self.period)
    }

    /// A round is flagged by its first call alone, and a cycle that waits only once.
    fn action(&self, rule: &ToolCallLoop, waits: bool) -> Option<Action> {
        let starts_round = self.length % self.period == 1;
        if waits {
            let is_due = starts_round && self.round() == rule.limit.max(rule.rounds);
            return is_due.then_some(rule.action.min(Action::Flag));
        }
        let limit = Threshold::new(rule.action, rule.rounds).flagging_from(rule.flag_limit);
        let action = limit.at(self.round()).filter(|_| self.round() > 1)?;
        if action > Action::Flag && self.length >= rule.limit {
            return Some(action);
        }
        starts_round.then_some(Action::Flag)
    }
}

const REASON: &str = "The same calls keep going round with the same results, so use the results you have, take another approach or ask the user.";
/// A cycle is polling if one of this many calls waits.
const CALLS_PER_WAIT: usize = 8;
