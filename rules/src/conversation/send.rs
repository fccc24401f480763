//! A new message: it takes the lock, waits for it, or turns out to be a copy.

use super::fleet::{Delay, Speaker};
use super::handle::ContentKey;
use super::lock::{Lock, LockEntry, Originals, State};
use super::scope::Digest;
use super::turn::Turn;
use super::{Approval, Disposition, Intent, PartState, Plan, Settled, Step};
use super::{handle, lock, near_duplicate, pace, parts, preview, retry};
use crate::ledger::Ledger;
use crate::policy::RefusalStyle;
use crate::{Act, Action, Finding, Outcome, Receipt, RuleId};

pub(super) struct Ticket {
    pub(super) content_key: ContentKey,
    pub(super) reply_to: Option<String>,
    pub(super) turn: Turn,
    /// The id whose edit this send carries out, and that will stand for it.
    pub(super) for_handle: Option<String>,
    pub(super) idempotency_key: Option<String>,
}

pub(super) fn reserve(intent: &Intent<'_>, ledger: &mut Ledger<'_>, may_wait: bool) -> Step {
    let plan = intent.plan(ledger);
    let ticket = new_ticket(intent, &plan, ledger);
    post(intent, plan, ticket, ledger, may_wait)
}

/// Gives the sender of a message that is not sent an id that it can go on with.
pub(super) fn stand_in_for_nothing(intent: &Intent<'_>, ledger: &mut Ledger<'_>) -> String {
    let (id, ticket) =
        (handle::unused_id(intent, ledger), new_ticket(intent, &intent.plan(ledger), ledger));
    handle::point(intent, &id, Vec::new(), &ticket, ledger);
    id
}

pub(super) fn adopt(intent: &Intent<'_>, outcome: &Outcome, ledger: &mut Ledger<'_>) {
    if matches!(intent.message.act, Act::Send | Act::Open) {
        let ticket = new_ticket(intent, &intent.plan(ledger), ledger);
        take_lock(intent, &ticket, ledger);
        settle(intent, &ticket, outcome, ledger);
    }
}

pub(super) fn post(
    intent: &Intent<'_>,
    plan: Plan,
    mut ticket: Ticket,
    ledger: &mut Ledger<'_>,
    may_wait: bool,
) -> Step {
    let (rule, now) = (&intent.policy.duplicate, ledger.now());
    let enforced = intent.policy.stops(rule.action);
    let mut findings = Vec::new();
    let has_preview =
        || ledger.expiry(preview::with_cursor_toggled(intent, &ticket.content_key).lock).is_some();
    if intent.sender.rewrites.is_none() && has_preview() {
        return Step::NeedsRewrites;
    }

    // The first piece of a stream says too little to be a copy of anything.
    let originals = match rule.action != Action::Off && intent.message.act != Act::Open {
        true => lock::originals(intent, &ticket, ledger, may_wait),
        false => Vec::new(),
    };
    let busy = originals.iter().any(|(_, copy)| copy.is_busy(now));
    let states = || originals.iter().map(|(_, copy)| &copy.state);
    let unproven = states().any(|state| matches!(state, State::Unproven { .. }));
    let is_shown = !originals.is_empty() && states().all(|state| state.doubt().is_none());

    ticket.idempotency_key = retry::choose_key(intent, &originals, ledger);
    let may_resend = retry::may_resend(intent, &ticket, &originals);
    let parts = parts::progress(intent, &ticket, may_resend, ledger);
    let resumes = !busy && parts.iter().any(|part| *part != PartState::Missing);
    if busy && enforced && may_wait {
        return Step::Wait;
    } else if unproven && !resumes && !may_resend {
        // Whether it is a copy is not known, so it is never dropped as if it were.
        if enforced {
            let retry = retry::of(intent, &ticket, &originals, now);
            return Step::refuse(MAY_HAVE_ARRIVED).with(|it| it.retry = Some(retry));
        }
        findings.push(Finding::new(RuleId::Duplicate, rule.action, MAY_HAVE_ARRIVED));
    } else if is_shown && !busy {
        if enforced {
            let unfinished = match &originals[..] {
                [(lock, preview)]
                    if *lock != ticket.content_key.lock && !intent.fingerprint.has_cursor =>
                {
                    preview::unfinished(intent, preview, ledger)
                }
                _ => None,
            };
            return drop_copy(intent, originals, ticket, ledger)
                .with(|it| it.unfinished = unfinished);
        }
        let quiet = rule.action == Action::Block && rule.answer == RefusalStyle::Quiet;
        findings.push(Finding::new(
            RuleId::Duplicate,
            if quiet { Action::Drop } else { rule.action },
            COPY,
        ));
    } else {
        findings.extend(near_duplicate::check(intent, &ticket, ledger));
    }

    // These rules have already let the first try through, or been overruled by the operator.
    let is_cleared = resumes || matches!(intent.approval, Approval::Given | Approval::Resend);
    let is_withheld =
        |findings: &[Finding]| findings.iter().any(|found| intent.policy.withholds(found.action));
    if !is_withheld(&findings) && !is_cleared {
        match speaker(intent, &ticket, ledger).objections(ledger, may_wait) {
            Ok(objections) => findings.extend(objections),
            Err(Delay::Hold(pause)) => return Step::Hold(pause),
            Err(Delay::Wait) => return Step::Wait,
        }
    }
    if !(is_withheld(&findings) || is_cleared || unproven && may_resend) {
        let Some(objections) = pace::check(intent, &ticket, ledger, may_wait) else {
            return Step::Wait;
        };
        findings.extend(objections);
    }
    if is_withheld(&findings) {
        return intent.withhold(findings, ledger);
    }
    take_lock(intent, &ticket, ledger);
    parts::start(intent, &ticket, &parts, ledger);
    let retry =
        parts.contains(&PartState::Unproven).then(|| retry::of(intent, &ticket, &originals, now));
    let idempotency_key = ticket
        .idempotency_key
        .clone()
        .filter(|key| Some(key) != intent.message.idempotency_key.as_ref());
    let plan = Plan { parts, idempotency_key, ticket: super::Ticket::Send(ticket), ..plan };
    Step::go(plan, findings).with(|it| it.retry = retry)
}

pub(super) fn settle(
    intent: &Intent<'_>,
    ticket: &Ticket,
    outcome: &Outcome,
    ledger: &mut Ledger<'_>,
) -> Settled {
    let (owner, content_key) = (intent.sender.id, &ticket.content_key);
    let Lock(mut others) = ledger.get(content_key.lock).unwrap_or_default();
    let held = others.iter().position(|copy| copy.owner == owner).map(|at| others.remove(at));
    let mut copy = held.unwrap_or_else(|| copy_in_flight(intent, ticket, ledger));
    (copy.at, copy.busy_until) = (ledger.now(), None);

    let mut settled = Settled::default();
    if let (true, State::Delivered { id, .. }) = (outcome.is_in_doubt(), &copy.state) {
        settled.echoed = Some(Receipt::of(id.clone()));
    }
    let receipt = match outcome {
        Outcome::Delivered(receipt) => Some(receipt),
        _ => settled.echoed.as_ref(),
    };
    pace::settle(intent, ticket, receipt.is_some() || *outcome == Outcome::Unknown, ledger);
    if let Some(id) = &ticket.for_handle {
        handle::set_moving(intent, id, None, ledger);
    }

    let other_parts = receipt.map(|_| parts::finish(intent, ticket, ledger)).unwrap_or_default();
    speaker(intent, ticket, ledger).end(receipt, &other_parts, ledger);
    copy.state = match (receipt, outcome, copy.state) {
        (Some(receipt), ..) => {
            settled.late = retry::settle_earlier_tries(intent, ticket, others, receipt, ledger);
            let id = handle::put_new(intent, receipt, content_key, other_parts, ledger);
            if let Some(handle) = &ticket.for_handle {
                settled.cleanup =
                    handle::point(intent, handle, Vec::from_iter(id.clone()), ticket, ledger);
            }
            let answered = intent.sender.is_waiting || ticket.for_handle.is_some();
            State::Delivered { id: id.map(|id| intent.scope.qualified(&id)), answered }
        }
        (None, Outcome::Unknown, state) => state,
        (None, Outcome::Inconclusive, State::Unproven { note, idempotency_key }) => {
            State::Inconclusive { note, idempotency_key }
        }
        _ => {
            lock::forget(intent, owner, content_key, ledger);
            return settled;
        }
    };
    lock::hold(intent, content_key.lock, copy, ledger);
    settled
}

/// Answers a copy of what the chat is known to show.
fn drop_copy(
    intent: &Intent<'_>,
    originals: Originals,
    ticket: Ticket,
    ledger: &mut Ledger<'_>,
) -> Step {
    // A receipt or a stand-in would be wasted on a caller that has gone.
    if !intent.sender.is_waiting && ticket.for_handle.is_none() {
        return Step::refuse(COPY);
    }
    if let [(lock, first)] = &originals[..] {
        // It has now served as this answer, so it cannot also serve as the answer to another.
        if first.reply_to == Digest::NONE && ticket.reply_to.is_some() {
            Lock::update(ledger, *lock, first.owner, |copy| {
                copy.reply_to = reply_digest(intent, &ticket)
            });
        }
        if let State::Delivered { id, answered: false } = &first.state
            && first.agent == intent.agent
            && ticket.for_handle.is_none()
        {
            let answered = State::Delivered { id: id.clone(), answered: true };
            Lock::update(ledger, *lock, first.owner, |copy| copy.state = answered);
            let id = id.as_ref().and_then(|id| intent.local_id(id)).map(str::to_owned);
            let dropped = Finding::new(RuleId::Duplicate, Action::Drop, REPLAYED);
            return Step::decided(Disposition::Replay { id, first: first.owner }, vec![dropped]);
        }
    }
    if intent.policy.duplicate.answer == RefusalStyle::Error && ticket.for_handle.is_none() {
        return Step::refuse(COPY);
    }

    let mut messages = Vec::new();
    for (_, copy) in originals {
        let State::Delivered { id: Some(id), .. } = copy.state else { continue };
        match handle::get_posted(intent, &id, ledger).filter(|posted| posted.owner == copy.owner) {
            // We could not keep it in the chat for a stand-in, so we promise none.
            Some(posted) if posted.is_named => return Step::refuse(COPY),
            Some(_) => messages.push(intent.local_id(&id).unwrap_or(&id).to_owned()),
            None => {}
        }
    }
    let id = ticket.for_handle.clone().unwrap_or_else(|| handle::unused_id(intent, ledger));
    messages.iter().for_each(|message| handle::share(intent, message, ledger));
    let cleanup = handle::point(intent, &id, messages, &ticket, ledger);
    Step::absorb(Some(&id), DROPPED).with(|decision| decision.cleanup = cleanup)
}

fn new_ticket(intent: &Intent<'_>, plan: &Plan, ledger: &Ledger<'_>) -> Ticket {
    let content_key = intent.content_key(
        intent.fingerprint.content(),
        plan.thread.clone(),
        intent.fingerprint.media,
    );
    let turn = Turn::current(&intent.scope, content_key.thread.as_deref(), ledger);
    Ticket {
        content_key,
        reply_to: plan.reply_to.clone(),
        turn,
        for_handle: None,
        idempotency_key: None,
    }
}

fn take_lock(intent: &Intent<'_>, ticket: &Ticket, ledger: &mut Ledger<'_>) {
    lock::hold(intent, ticket.content_key.lock, copy_in_flight(intent, ticket, ledger), ledger);
    lock::remember(intent, intent.sender.id, &ticket.content_key, ledger);
    retry::keep_key(intent, ticket, ledger);
    pace::mark(intent, ticket, ledger);
    speaker(intent, ticket, ledger).begin(intent.deadline(ledger), ledger);
    if let Some(id) = &ticket.for_handle {
        handle::set_moving(intent, id, Some(intent.deadline(ledger)), ledger);
    }
}

fn speaker<'s>(intent: &'s Intent<'s>, ticket: &'s Ticket, ledger: &Ledger<'_>) -> Speaker<'s> {
    Speaker::new(
        intent,
        (ticket.content_key.thread.as_deref(), ticket.reply_to.as_deref()),
        ledger.now(),
    )
}

fn copy_in_flight(intent: &Intent<'_>, ticket: &Ticket, ledger: &Ledger<'_>) -> LockEntry {
    LockEntry {
        owner: intent.sender.id,
        agent: intent.agent,
        reply_to: reply_digest(intent, ticket),
        turn: ticket.turn.id,
        at: ledger.now(),
        busy_until: Some(intent.deadline(ledger)),
        state: State::Unproven {
            note: intent.sender.note.clone(),
            idempotency_key: retry::key_digest(intent, ticket.idempotency_key.as_ref()),
        },
    }
}

pub(super) fn reply_digest(intent: &Intent<'_>, ticket: &Ticket) -> Digest {
    Digest::of_id(intent.scope.keyer, ticket.reply_to.as_deref())
}

const COPY: &str = "This chat already has the same message, so do not send it again.";
const MAY_HAVE_ARRIVED: &str =
    "The same message was just sent and may have arrived, so do not send it again.";
const DROPPED: &str = "This chat already has the same message, so the copy was dropped.";
const REPLAYED: &str =
    "The first try was delivered, so this one was dropped and given its receipt.";
