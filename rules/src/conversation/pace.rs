//! Rules for agents that race for one job: `recipient_lock`, `cadence` and `send_budget`.
//!
//! Each is a tally of recent sends with a limit. A send is counted when it leaves, and uncounted if
//! the channel refuses it. A runtime's own notice is never counted.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::scope::Digest;
use super::send::Ticket;
use super::{Intent, Txn};
use crate::capped::push_capped;
use crate::ledger::{Kind, Record, Slot};
use crate::policy::RefusalStyle;
use crate::{Action, Finding, RuleId, Time};

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Marks(pub(super) Vec<Mark>);

impl Record for Marks {
    const KIND: Kind = Kind::Marks;
}

#[derive(Deserialize, Serialize)]
pub(super) struct Mark {
    pub(super) owner: u64,
    agent: Digest,
    at: Time,
    pub(super) busy_until: Option<Time>,
}

struct Tally {
    rule: RuleId,
    action: Action,
    slot: Slot<Marks>,
    window: Duration,
    limit: usize,
    counts: Counts,
    reason: &'static str,
}

#[derive(PartialEq)]
enum Counts {
    All,
    OtherAgents,
    /// The limit does not apply to this send, but it still counts against later ones.
    Nobody,
}

/// `None` if it depends on the outcome of a send that is under way.
pub(super) fn check(tx: &Txn, ticket: &Ticket, may_wait: bool) -> Option<Vec<Finding>> {
    let (now, mut findings) = (tx.now(), Vec::new());
    for tally in tallies_for(tx.intent, ticket) {
        let mut marks = tx.ledger.get(tally.slot).unwrap_or_default().0;
        marks.retain(|mark| {
            let counted = tally.counts == Counts::All
                || tally.counts == Counts::OtherAgents && mark.agent != tx.intent.agent;
            counted && now < mark.at + tally.window
        });
        if marks.len() < tally.limit {
            continue;
        }
        let settled =
            marks.iter().filter(|mark| mark.busy_until.is_none_or(|deadline| deadline <= now));
        if settled.count() < tally.limit && may_wait && tx.policy.stops(tally.action) {
            return None;
        }
        let is_budget = tally.rule == RuleId::SendBudget;
        let answer = if is_budget { tx.policy.send_budget.answer } else { RefusalStyle::Error };
        findings.push(answer.finding(tally.rule, tally.action, tally.reason));
    }
    Some(findings)
}

pub(super) fn mark(tx: &mut Txn, ticket: &Ticket) {
    if tx.intent.is_notice {
        return;
    }
    let (now, busy_until) = (tx.now(), Some(tx.deadline()));
    for tally in tallies_for(tx.intent, ticket) {
        let mut marks = tx.ledger.get(tally.slot).unwrap_or_default();
        let mark = Mark { owner: tx.sender.id, agent: tx.intent.agent, at: now, busy_until };
        push_capped(&mut marks.0, mark, tally.limit.saturating_add(SPARE_MARKS));
        tx.ledger.keep(tally.slot, &marks, now + tally.window);
    }
}

pub(super) fn settle(tx: &mut Txn, ticket: &Ticket, may_show: bool) {
    for tally in tallies_for(tx.intent, ticket) {
        let Some(mut marks) = tx.ledger.get(tally.slot) else { continue };
        marks.0.retain_mut(|mark| {
            let own = mark.owner == tx.sender.id;
            mark.busy_until.take_if(|_| own);
            may_show || !own
        });
        tx.ledger.update(tally.slot, &marks);
    }
}

fn tallies_for(intent: &Intent<'_>, ticket: &Ticket) -> Vec<Tally> {
    let (policy, scope) = (intent.policy, &intent.scope);
    let actions = [policy.recipient_lock.action, policy.cadence.action, policy.send_budget.action];
    // A send that carries out an edit is not counted, since the caller only asked to edit.
    if actions == [Action::Off; 3] || ticket.for_handle.is_some() {
        return Vec::new();
    }
    let conversation = scope.conversation(ticket.content_key.thread.as_deref());
    let slot = |name: &str, part: Digest| scope.slot([Digest::of_text(scope.keyer, name), part]);
    let prompted = ticket.reply_to.is_some() || ticket.turn.is_fresh;

    let cadence = |slot, window, reason| {
        let (rule, action) = (RuleId::Cadence, policy.cadence.action);
        Tally { rule, action, slot, window, limit: 1, counts: Counts::All, reason }
    };
    let mut tallies = vec![
        Tally {
            rule: RuleId::RecipientLock,
            action: policy.recipient_lock.action,
            slot: slot("recipient", Digest::NONE),
            window: policy.recipient_lock.window,
            limit: 1,
            counts: if prompted { Counts::Nobody } else { Counts::OtherAgents },
            reason: "Another agent has just written to this recipient, so leave it to them.",
        },
        match prompted {
            true => cadence(slot("reply", conversation), policy.cadence.reply_window, TOO_SOON),
            false => cadence(slot("broadcast", conversation), policy.cadence.window, TOO_SOON),
        },
        Tally {
            rule: RuleId::SendBudget,
            action: policy.send_budget.action,
            slot: slot("budget", conversation.and(intent.agent).and(ticket.turn.id)),
            window: policy.send_budget.window,
            limit: policy.send_budget.limit,
            counts: Counts::All,
            reason: "This agent has used up its messages here, so wait until a person writes.",
        },
    ];
    if !prompted && !policy.cadence.link_window.is_zero() {
        tallies.extend(links_in(intent).into_iter().map(|link| {
            let reason = "This link was already posted here, so do not post it again.";
            cadence(slot(link, conversation), policy.cadence.link_window, reason)
        }));
    }
    tallies.retain(|tally| tally.action != Action::Off && !tally.window.is_zero());
    tallies
}

/// Without scheme, fragment or the punctuation that follows a link in a sentence.
fn links_in<'a>(intent: &'a Intent<'_>) -> BTreeSet<&'a str> {
    let Fingerprint { words, targets, .. } = &intent.fingerprint;
    let words = words.split(' ').chain(targets.iter().map(String::as_str));
    let urls = words.filter_map(|word| word.split_once("https://").or(word.split_once("http://")));
    let urls = urls.map(|(_, url)| url.split('#').next().unwrap_or(url));
    urls.map(|url| url.trim_end_matches(|c| "/.,;:!?)>\"'".contains(c))).take(LINKS).collect()
}

const TOO_SOON: &str = "This chat had a post only a short while ago, so save this for later.";
/// Extra entries past the limit, so the count stays right if the newest sends are refused.
const SPARE_MARKS: usize = 8;
const LINKS: usize = 16;
