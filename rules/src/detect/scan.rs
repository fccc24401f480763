//! Replays recorded sessions through the detectors.

use std::collections::{HashMap, HashSet};
use std::mem::discriminant;

use super::prepared::{MessageDigest, PreparedCall, SideEffect, Spawn, named};
use super::recording::{Event, Recording};
use super::result::{ResultDigest, ResultKey};
use super::session::{Lineage, Session};
use super::{spawn_chain, tool_abuse};
use crate::file::DEFAULT_AGENT;
use crate::verdict::{Confidence, Severity};
use crate::{Channel, Finding, Policy, RuleFile, RuleId, SessionInfo, Verdict};

/// Scans sessions in order, and remembers who spawned whom.
pub struct Scanner<'a> {
    rules: &'a RuleFile,
    /// By agent, `sandboxed` and `elevated`.
    policies: HashMap<(&'a str, Option<bool>, Option<bool>), Policy>,
    lineages: HashMap<String, Lineage>,
}

impl<'a> Scanner<'a> {
    pub fn new(rules: &'a RuleFile) -> Self {
        Self { rules, policies: HashMap::new(), lineages: HashMap::new() }
    }

    /// One finding for each sub-type and run of evidence. `outbound` gives what the outbound checks
    /// find in a text that an agent sends on a channel.
    pub fn scan(
        &mut self,
        recording: &Recording,
        outbound: impl Fn(&str, Channel, &str) -> Vec<Finding>,
    ) -> Vec<Finding> {
        let mut listed = self.rules.agents().map(|(name, _)| name);
        let agent =
            listed.find(|name| recording.agent.as_deref() == Some(name)).unwrap_or(DEFAULT_AGENT);
        let mut session = self.begin(recording);
        let Recording { sandboxed, elevated, events, .. } = recording;
        let resolve = || self.rules.policy_as(agent, *sandboxed, *elevated);
        let policy = &*self.policies.entry((agent, *sandboxed, *elevated)).or_insert_with(resolve);
        let effects = events.iter().filter_map(|(_, event)| effect(event));
        let explicit: HashSet<_> = effects.map(|effect| discriminant(&effect)).collect();

        let mut report = Report::default();
        for (index, event) in events {
            let (mut verdict, mut policy) = (Verdict::new(policy.mode), policy);
            match event {
                Event::Call(call, result) => {
                    let mut prepared = PreparedCall::new(call, &policy.tool(call), policy);
                    // Where spawns or sends are events of their own, their calls would count twice.
                    prepared.effect.take_if(|effect| explicit.contains(&discriminant(effect)));
                    session.next_event = *index;
                    (_, verdict) = session.call(prepared, policy);
                    // The error rate is judged once, over the whole recording, below.
                    verdict.findings.retain(|finding| finding.rule != RuleId::HighErrorRate);
                    result
                        .iter()
                        .for_each(|result| session.record_result(*index, ResultDigest::of(result)));
                }
                Event::Result(result) => {
                    if let Some(call) = session.match_result(&ResultKey::of(result)) {
                        session.record_result(call, ResultDigest::of(result));
                    }
                }
                Event::Message { channel, text, .. } => {
                    let name = channel.as_ref().or(recording.channel.as_ref());
                    let channel = name.and_then(|name| name.parse().ok()).unwrap_or(Channel::Http);
                    verdict.extend(outbound(agent, channel, text));
                    policy = self.rules.chat_policy(agent, channel, None);
                }
                Event::Spawn { target, session: started, depth, .. } => {
                    verdict.extend(spawn_chain::privilege_escalation(target, policy));
                    if let Some(id) = started {
                        let depth = depth.and_then(|depth| depth.try_into().ok());
                        let lineage = Lineage::of(id, Some(session.lineage.clone()), depth);
                        self.lineages.insert(id.clone(), lineage);
                    }
                }
                Event::Send { .. } => {}
            }
            if let Some(effect) = effect(event) {
                session.effect(*index, &effect, policy, &mut verdict);
            }
            verdict.findings.into_iter().for_each(|finding| report.add(finding, *index));
        }
        let failures =
            tool_abuse::high_error_rate(&session.turn, &policy.tool_abuse.high_error_rate);
        failures.into_iter().for_each(|finding| report.add(finding, session.next_event - 1));
        report.findings
    }

    fn begin(&mut self, recording: &Recording) -> Session {
        let id = recording.id.clone().unwrap_or_default();
        let parent = recording.parent.as_ref().map(|parent| {
            self.lineages.get(parent).cloned().unwrap_or_else(|| Lineage::of(parent, None, None))
        });
        let mut session = Session::default();
        session.lineage = self.lineages.get(&id).cloned().unwrap_or_default();
        let info = SessionInfo { id, channel: recording.channel.clone(), ..SessionInfo::default() };
        session.update(&info, parent, session.active);
        if recording.parent.is_some() {
            self.lineages.insert(info.id, session.lineage.clone());
        }
        session
    }
}

fn effect(event: &Event) -> Option<SideEffect> {
    Some(match event {
        Event::Call(..) | Event::Result(_) => return None,
        Event::Message { channel, recipient, text } => {
            SideEffect::Message(MessageDigest::new(channel.as_deref(), [recipient.as_str(), text]))
        }
        Event::Send { target } => SideEffect::Send(named(target)),
        Event::Spawn { target, session, children, depth } => SideEffect::Spawn(Spawn {
            target: named(target),
            session: session.as_deref().and_then(named),
            named: session.iter().chain(children).filter_map(|id| named(id)).collect(),
            unnamed: usize::from(session.is_none() && children.is_empty()),
            stated_depth: *depth,
        }),
    })
}

#[derive(Default)]
struct Report {
    findings: Vec<Finding>,
    /// The index in `findings` for each sub-type. Loops are also keyed by their events.
    places: HashMap<(&'static str, Option<usize>), usize>,
}

impl Report {
    fn add(&mut self, mut finding: Finding, event: usize) {
        if finding.rule == RuleId::Tools {
            finding = finding.graded(Severity::Severe, Confidence::FACT);
        }
        let Some(detection) = finding.detection.as_mut() else { return };
        if detection.events.is_empty() {
            detection.events.push(event);
        }
        let is_run = detection.detector == "session_loop" || finding.rule == RuleId::RedundantCalls;
        let keys =
            detection.events.iter().map(|&event| (detection.sub_type, is_run.then_some(event)));
        // Two consecutive loops can share their first event, so look up the second.
        let known = keys.clone().take(2).next_back().and_then(|key| self.places.get(&key).copied());
        let place = known.unwrap_or(self.findings.len());
        self.places.extend(keys.map(|key| (key, place)));
        match self.findings.get_mut(place) {
            Some(earlier) => merge(earlier, finding),
            None => self.findings.push(finding),
        }
    }
}

/// Keeps the more severe of the two, with the evidence of both.
fn merge(kept: &mut Finding, other: Finding) {
    let (Some(old), Some(mut new)) = (&mut kept.detection, other.detection) else { return };
    if (new.severity, other.action) > (old.severity, kept.action) {
        (old.severity, old.confidence) = (new.severity, new.confidence);
        (kept.rule, kept.action, kept.reason) = (other.rule, other.action, other.reason);
    }
    for event in new.events {
        if let Err(place) = old.events.binary_search(&event) {
            old.events.insert(place, event);
        }
    }
    new.categories.retain(|category| !old.categories.contains(category));
    old.categories.append(&mut new.categories);
    old.multi_vector |= new.multi_vector;
    old.children = old.children.max(new.children);
}
