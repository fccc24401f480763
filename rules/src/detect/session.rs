//! One session's history. Each new call or message is run past the detectors here.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use super::cycle::Cycles;
use super::digest::Digest;
use super::prepared::{CallDigest, MessageDigest, PreparedCall, SideEffect, channel_named, named};
use super::result::{ResultDigest, ResultKey};
use super::{channel_mismatch, elevated_risk, sandbox, session_loop, spawn_chain, tool_abuse};
use crate::{Action, Policy, RuleId, SessionInfo, Time, Verdict};

#[derive(Default)]
pub(super) struct Session {
    /// The position that the next event gets.
    pub(super) next_event: usize,
    /// When it last made a call or got a result.
    pub(super) active: Time,
    pub(super) lineage: Lineage,
    pub(super) channel: Option<Digest>,
    pub(super) turn: TurnActivity,
    /// The sandbox categories that it has violated, in any turn.
    pub(super) escapes: Vec<&'static str>,
    pub(super) turn_mark: Option<u64>,
    results_seen: HashMap<Digest, Occurrences>,
}

#[derive(Clone, Default)]
pub(super) struct Lineage {
    /// The session's own id, and then its ancestors'.
    pub(super) chain: Vec<Digest>,
    pub(super) depth: usize,
}

/// What has happened since a person last spoke. Lists keep their latest entries.
#[derive(Default)]
pub(super) struct TurnActivity {
    pub(super) calls: VecDeque<Call>,
    pub(super) call_count: usize,
    pub(super) failure_count: usize,
    /// The targets of spawns and of sends to other sessions.
    pub(super) handoffs: VecDeque<Indexed<Option<Digest>>>,
    /// One list for each `Route`, as a tool's message is seen again on the wire.
    messages: [VecDeque<Indexed<Digest>>; 2],
    /// The sessions that were started.
    pub(super) spawns: VecDeque<Indexed<Option<Digest>>>,
    pub(super) spawn_count: usize,
    pub(super) named_children: BTreeSet<Digest>,
    pub(super) unnamed_children: usize,
    pub(super) risks: Vec<Indexed<&'static str>>,
    cycles: Cycles,
    /// The rules about the turn as a whole that have flagged it.
    flagged: Vec<RuleId>,
}

pub(super) struct Indexed<T> {
    pub(super) event: usize,
    pub(super) what: T,
}

pub(super) struct Call {
    pub(super) event: usize,
    pub(super) traits: CallDigest,
    pub(super) state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Pending,
    /// It never ran, so whatever comes back for it is a refusal and no sign of progress.
    Refused,
    /// A result has been matched to it, and is being digested.
    Matched,
    Finished(ResultDigest),
}

#[derive(Clone, Copy)]
pub(super) enum Route {
    Tool,
    Wire,
}

/// How often a result has been counted, and how often it has come since the last call.
#[derive(Default)]
struct Occurrences {
    counted: u32,
    given: u32,
}

impl Session {
    pub(super) fn update(&mut self, info: &SessionInfo, parent: Option<Lineage>, now: Time) {
        // MCP does not show when a person speaks or a schedule fires, but a pause does.
        if info.turn.is_none() && now.since(self.active) >= PAUSE {
            self.turn.cycles = Cycles::starting_at(self.next_event);
        }
        self.active = now;
        if info.turn.is_some() && info.turn != self.turn_mark {
            (self.turn_mark, self.turn) = (info.turn, TurnActivity::default());
        }
        self.channel = channel_named(info.channel.as_deref()).or(self.channel);
        let own = Lineage::of(&info.id, parent, info.depth);
        self.lineage.depth = self.lineage.depth.max(own.depth);
        if own.chain.len() > self.lineage.chain.len() {
            self.lineage.chain = own.chain;
        }
    }

    /// Counts a call, and returns its position and what the detectors make of it.
    pub(super) fn call(&mut self, prepared: PreparedCall, policy: &Policy) -> (usize, Verdict) {
        let PreparedCall { mut verdict, traits, risks, effect, .. } = prepared;
        let event = self.advance();
        self.results_seen.values_mut().for_each(|seen| seen.given = 0);
        self.turn.call_count += 1;
        remember(&mut self.turn.calls, Call { event, traits, state: State::Pending }, policy);

        sandbox::track(&mut self.escapes, &mut verdict, policy);
        let risks = Indexed { event, what: &risks[..] };
        elevated_risk::track(&mut self.turn.risks, risks, &mut verdict, policy);
        let (turn, loops, abuse) = (&mut self.turn, &policy.session_loop, &policy.tool_abuse);
        let cycle = turn.cycles.judge(&turn.calls, &loops.tool_call_loop);
        let run = session_loop::tool_call_loop(&turn.calls, &loops.tool_call_loop);
        verdict.extend(cycle.into_iter().chain(run).max_by_key(|finding| finding.action));
        verdict.extend(session_loop::fuzzy_tool_loop(&turn.calls, &loops.fuzzy_tool_loop));
        verdict.extend(tool_abuse::excessive_calls(turn, abuse.excessive_calls));
        verdict.extend(tool_abuse::redundant_calls(turn, &abuse.redundant_calls));
        verdict.extend(tool_abuse::high_error_rate(turn, &abuse.high_error_rate));
        if let Some(effect) = effect {
            self.effect(event, &effect, policy, &mut verdict);
        }
        (event, verdict)
    }

    /// A count that is past its limit stays so, and says nothing new of each later call.
    pub(super) fn drop_repeated_flags(&mut self, verdict: &mut Verdict, policy: &Policy) {
        let flagged = &mut self.turn.flagged;
        verdict.findings.retain(|finding| {
            let is_count = match finding.rule {
                RuleId::ExcessiveCalls | RuleId::HighErrorRate | RuleId::FanOut => true,
                RuleId::ElevatedOperation => policy.elevated != Some(true),
                _ => false,
            };
            let is_once = is_count && finding.action == Action::Flag;
            let is_repeated = is_once && flagged.contains(&finding.rule);
            flagged.extend((is_once && !is_repeated).then_some(finding.rule));
            !is_repeated
        });
    }

    pub(super) fn effect(
        &mut self,
        event: usize,
        effect: &SideEffect,
        policy: &Policy,
        verdict: &mut Verdict,
    ) {
        let target = match effect {
            SideEffect::Message(message) => {
                return self.message(event, message, Route::Tool, policy, verdict);
            }
            SideEffect::Send(target) => *target,
            SideEffect::Spawn(spawn) => {
                spawn_chain::track(self, Indexed { event, what: spawn }, verdict, policy);
                spawn.target
            }
        };
        let (handoffs, loops) = (&mut self.turn.handoffs, &policy.session_loop);
        remember(handoffs, Indexed { event, what: target }, policy);
        verdict.extend(session_loop::spawn_ping_pong(handoffs, loops.spawn_ping_pong));
        verdict.extend(session_loop::abab_ping_pong(handoffs, loops.abab_ping_pong));
    }

    pub(super) fn message(
        &mut self,
        event: usize,
        message: &MessageDigest,
        route: Route,
        policy: &Policy,
        verdict: &mut Verdict,
    ) {
        let messages = &mut self.turn.messages[route as usize];
        remember(messages, Indexed { event, what: message.whole }, policy);
        verdict.extend(session_loop::message_sent_loop(messages, policy));
        verdict.extend(channel_mismatch::cross_channel_routing(self.channel, message, policy));
    }

    pub(super) fn advance(&mut self) -> usize {
        self.next_event += 1;
        self.next_event - 1
    }

    /// The first call that waits for this result.
    pub(super) fn match_result(&mut self, key: &ResultKey) -> Option<usize> {
        let call = self.turn.calls.iter_mut().find(|call| call.awaits(key))?;
        call.state = State::Matched;
        Some(call.event)
    }

    /// The same, for a model request, which repeats all earlier results. Ids may be missing or
    /// reused, so a result is new only if the history holds it more often than before.
    pub(super) fn match_from_history(&mut self, key: &ResultKey) -> Option<usize> {
        if self.results_seen.len() >= RESULTS {
            self.results_seen.clear();
        }
        let mut seen = self.results_seen.remove(&key.whole).unwrap_or_default();
        seen.given = seen.given.saturating_add(1);
        let event = if seen.given > seen.counted { self.match_result(key) } else { None };
        seen.counted = seen.counted.saturating_add(event.is_some().into()).max(1);
        self.results_seen.insert(key.whole, seen);
        event
    }

    pub(super) fn record_result(&mut self, event: usize, result: ResultDigest) {
        if let Some(call) = self.call_at(event)
            && matches!(call.state, State::Pending | State::Matched)
        {
            call.state = State::Finished(result);
            self.turn.failure_count += usize::from(result.failed);
        }
    }

    pub(super) fn refuse(&mut self, event: usize) {
        if let Some(call) = self.call_at(event) {
            call.state = State::Refused;
        }
    }

    /// The operator has let a call go ahead, so its result counts after all.
    pub(super) fn approve(&mut self, event: usize) {
        if let Some(call) = self.call_at(event).filter(|call| call.state == State::Refused) {
            call.state = State::Pending;
        }
    }

    fn call_at(&mut self, event: usize) -> Option<&mut Call> {
        self.turn.calls.iter_mut().rfind(|call| call.event == event)
    }
}

impl Lineage {
    pub(super) fn of(id: &str, parent: Option<Self>, stated_depth: Option<u32>) -> Self {
        let depth = parent.as_ref().map_or(0, |parent| parent.depth.saturating_add(1));
        let ancestors = parent.into_iter().flat_map(|parent| parent.chain);
        Self {
            chain: named(id).into_iter().chain(ancestors).take(ANCESTORS).collect(),
            depth: depth.max(stated_depth.unwrap_or(0) as usize),
        }
    }
}

impl Call {
    pub(super) fn result(&self) -> Option<ResultDigest> {
        match self.state {
            State::Finished(result) => Some(result),
            _ => None,
        }
    }

    fn awaits(&self, key: &ResultKey) -> bool {
        let CallDigest { id, name, written_name, .. } = self.traits;
        self.state == State::Pending
            && match id.zip(key.id) {
                Some((own, given)) => own == given,
                None => key.name.is_none_or(|given| given == name || given == written_name),
            }
    }
}

/// Appends to `list`, keeping enough entries for the longest loop that the policy counts.
pub(super) fn remember<T>(list: &mut VecDeque<T>, entry: T, policy: &Policy) {
    let longest = policy.session_loop.longest_run().max(policy.tool_abuse.redundant_calls.limit);
    // One more, so that a run that outgrows the list does not stay at a limit.
    let kept = longest.clamp(FEWEST_KEPT, MOST_KEPT) + 1;
    list.drain(..(list.len() + 1).saturating_sub(kept));
    list.push_back(entry);
}

const PAUSE: Duration = Duration::from_secs(45);
const FEWEST_KEPT: usize = 128;
const MOST_KEPT: usize = 4096;
const RESULTS: usize = 1024;
const ANCESTORS: usize = 32;
