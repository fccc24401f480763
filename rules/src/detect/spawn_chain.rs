//! `spawn_chain`: sub-agents that are too deep, too many, circular or too privileged.

use super::prepared::Spawn;
use super::session::{Indexed, Session, remember};
use super::words;
use crate::policy::{ExcessiveDepth, Rule, Threshold};
use crate::verdict::{Confidence, Severity};
use crate::{Finding, Policy, RuleId, Verdict};

/// Counts a spawn in its session, and adds this detector's findings.
pub(super) fn track(
    session: &mut Session,
    spawn: Indexed<&Spawn>,
    verdict: &mut Verdict,
    policy: &Policy,
) {
    let rules = &policy.spawn_chain;
    verdict.extend(circular_reference(session, &spawn, rules.circular_reference));

    let turn = &mut session.turn;
    remember(&mut turn.spawns, Indexed { event: spawn.event, what: spawn.what.session }, policy);
    turn.spawn_count += 1;
    turn.named_children.extend(&spawn.what.named);
    turn.unnamed_children += spawn.what.unnamed;
    let children = turn.named_children.len() + turn.unnamed_children;

    verdict.extend(excessive_depth(session, spawn.what, &rules.excessive_depth));
    verdict.extend(fan_out(session, children, rules.fan_out));
    for detection in verdict.detections().filter(|detection| detection.detector == "spawn_chain") {
        detection.children = Some(children);
    }
}

fn circular_reference(session: &Session, spawn: &Indexed<&Spawn>, rule: Rule) -> Option<Finding> {
    let Spawn { target, session: started, named, .. } = spawn.what;
    let is_ancestor = target.iter().chain(named).any(|id| session.lineage.chain.contains(id));
    let earlier =
        session.turn.spawns.iter().find(|past| started.is_some() && past.what == *started);
    (is_ancestor || earlier.is_some()).then(|| {
        let reason =
            "That session is already in this chain, so send it a message or do the work yourself.";
        Finding::new(RuleId::CircularReference, rule.action, reason)
            .graded(Severity::Severe, Confidence::FACT)
            .citing(earlier.map(|past| past.event).into_iter().chain([spawn.event]).collect())
    })
}

fn excessive_depth(session: &Session, spawn: &Spawn, rule: &ExcessiveDepth) -> Option<Finding> {
    let known = session.lineage.depth.saturating_add(1).max(spawn.stated_depth.unwrap_or(0));
    let counts =
        rule.count_spawns && spawn.stated_depth.is_none() && session.turn.spawn_count > known;
    let depth = if counts { session.turn.spawn_count } else { known };

    let action =
        Threshold::new(rule.action, rule.limit).flagging_from(rule.flag_limit).past(depth)?;
    let reason = "Agents are nested too deeply here, so do the work yourself.";
    let finding = Finding::new(RuleId::ExcessiveDepth, action, reason);
    let severity = Severity::Moderate.or_severe_if_blocked(action);
    Some(if counts {
        finding.graded(severity, Confidence::HINT).citing(spawns(session))
    } else {
        finding.graded(severity, Confidence::FACT)
    })
}

fn fan_out(session: &Session, children: usize, rule: Threshold) -> Option<Finding> {
    let action = rule.past(children)?;
    let reason =
        "This session has started many agents, so use their results or do the work yourself.";
    let severity = Severity::Minor.or_severe_if_blocked(action);
    let finding = Finding::new(RuleId::FanOut, action, reason);
    Some(finding.graded(severity, Confidence::FACT).citing(spawns(session)))
}

pub(super) fn privilege_escalation(target: &str, policy: &Policy) -> Option<Finding> {
    let rule = &policy.spawn_chain.privilege_escalation;
    let (parts, whole) = (words(target), target.to_lowercase());
    let mut telling = rule.words.iter().map(|word| word.to_lowercase());
    telling.any(|word| if rule.whole_words { parts.contains(&word) } else { whole.contains(&word) }).then(|| {
        let reason = "That agent's name suggests wider privileges, so use an ordinary agent or ask the user.";
        Finding::new(RuleId::PrivilegeEscalation, rule.action, reason).graded(Severity::Moderate, Confidence::HINT)
    })
}

fn spawns(session: &Session) -> Vec<usize> {
    session.turn.spawns.iter().map(|spawn| spawn.event).collect()
}
