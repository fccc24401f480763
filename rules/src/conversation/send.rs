//! A new message: it takes the lock, waits for it, or turns out to be a copy.

use super::fleet::{Delay, Speaker};
use super::handle::{Cleanup, ContentKey};
use super::lock::{Lock, LockEntry, Originals, State};
use super::scope::Digest;
use super::turn::Turn;
use super::{Approval, Disposition, Intent, PartState, Plan, Settled, Step, Txn};
use super::{handle, lock, near_duplicate, notice, pace, parts, preview, retry};
use crate::policy::RefusalStyle;
use crate::{Act, Action, Finding, Outcome, Receipt, RuleId};

pub(super) struct Ticket {
    pub(super) content_key: ContentKey,
    pub(super) reply_to: Option<String>,
    pub(super) turn: Turn,
    /// Set if this send carries out an edit: the edited id, which will then refer to it.
    pub(super) for_handle: Option<String>,
    pub(super) idempotency_key: Option<String>,
}

impl Ticket {
    pub(super) fn new(tx: &Txn, content_key: ContentKey, reply_to: Option<String>) -> Self {
        let turn = Turn::current(tx.scope, content_key.thread.as_deref(), tx.ledger);
        Self { content_key, reply_to, turn, for_handle: None, idempotency_key: None }
    }

    fn of(tx: &Txn, plan: &Plan) -> Self {
        Self::new(tx, tx.intent.own_key(plan.thread.clone()), plan.reply_to.clone())
    }
}

pub(super) fn reserve(tx: &mut Txn, may_wait: bool) -> Step {
    let plan = tx.plan();
    let ticket = Ticket::of(tx, &plan);
    post(tx, plan, ticket, may_wait)
}

/// Makes a stand-in id for a message that is not sent, so that later edits of it are absorbed.
pub(super) fn stand_in_for_unsent(tx: &mut Txn) -> String {
    let (id, ticket) = (handle::unused_id(tx), Ticket::of(tx, &tx.plan()));
    handle::point(tx, &id, Vec::new(), &ticket);
    id
}

pub(super) fn adopt(tx: &mut Txn, outcome: &Outcome) {
    if matches!(tx.message.act, Act::Send | Act::Open) {
        let ticket = Ticket::of(tx, &tx.plan());
        take_lock(tx, &ticket);
        settle(tx, &ticket, outcome);
    }
}

pub(super) fn post(tx: &mut Txn, plan: Plan, mut ticket: Ticket, may_wait: bool) -> Step {
    let (rule, now) = (&tx.policy.duplicate, tx.now());
    let enforced = tx.policy.stops(rule.action);
    let mut findings = Vec::new();
    let preview_lock = || preview::toggle_cursor(tx.intent, &ticket.content_key).lock;
    if tx.sender.rewrites.is_none() && tx.ledger.expiry(preview_lock()).is_some() {
        return Step::NeedsRewrites;
    }

    let shows_once = tx.intent.shows_once();
    let repeated = if shows_once { notice::originals(tx, &ticket) } else { Vec::new() };
    if !repeated.is_empty() {
        if !tx.policy.withholds(Action::Drop) {
            findings.push(notice::repeat());
        } else if may_wait && repeated.iter().any(|(_, copy)| copy.is_busy(now)) {
            return Step::Wait;
        } else {
            return notice::drop_repeat(tx, repeated, &ticket);
        }
    }

    // The first piece of a stream is too short to be judged a duplicate.
    let originals = match rule.action != Action::Off && tx.message.act != Act::Open && !shows_once {
        true => lock::originals(tx, &ticket, may_wait),
        false => Vec::new(),
    };
    let busy = originals.iter().any(|(_, copy)| copy.is_busy(now));
    let states = || originals.iter().map(|(_, copy)| &copy.state);
    let unproven = states().any(|state| matches!(state, State::Unproven { .. }));
    let is_shown = !originals.is_empty() && states().all(|state| state.unconfirmed().is_none());

    ticket.idempotency_key = retry::choose_key(tx, &originals);
    let may_resend = retry::may_resend(tx.intent, &ticket, &originals);
    let parts = parts::progress(tx, &ticket, may_resend);
    let resumes = !busy && parts.iter().any(|part| *part != PartState::Missing);
    if busy && enforced && may_wait {
        return Step::Wait;
    } else if unproven && !resumes && !may_resend {
        // The first try may not have arrived, so refuse openly instead of faking a success.
        if enforced {
            let retry = retry::of(tx.intent, &ticket, &originals, now);
            return Step::refuse(MAY_HAVE_ARRIVED).with(|it| it.retry = Some(retry));
        }
        findings.push(Finding::new(RuleId::Duplicate, rule.action, MAY_HAVE_ARRIVED));
    } else if is_shown && !busy {
        if enforced {
            let unfinished = match &originals[..] {
                [(lock, preview)]
                    if *lock != ticket.content_key.lock && !tx.fingerprint.has_cursor =>
                {
                    preview::unfinished(tx, preview)
                }
                _ => None,
            };
            return drop_copy(tx, originals, ticket).with(|it| it.unfinished = unfinished);
        }
        findings.push(rule.answer.finding(RuleId::Duplicate, rule.action, COPY));
    } else {
        findings.extend(near_duplicate::check(tx, &ticket));
    }

    // Skip the other rules if they passed the first try, or the operator has approved this.
    let is_cleared = resumes || matches!(tx.intent.approval, Approval::Given | Approval::Resend);
    if !tx.policy.withholds_any(&findings) && !is_cleared {
        match speaker(tx, &ticket).objections(tx.ledger, may_wait) {
            Ok(objections) => findings.extend(objections),
            Err(Delay::Hold(pause)) => return Step::Hold(pause),
            Err(Delay::Wait) => return Step::Wait,
        }
    }
    if !(tx.policy.withholds_any(&findings) || is_cleared || unproven && may_resend) {
        let Some(objections) = pace::check(tx, &ticket, may_wait) else {
            return Step::Wait;
        };
        findings.extend(objections);
    }
    if tx.policy.withholds_any(&findings) {
        return tx.withhold(findings);
    }
    take_lock(tx, &ticket);
    parts::start(tx, &ticket, &parts);
    let has_unproven = parts.contains(&PartState::Unproven);
    let retry = has_unproven.then(|| retry::of(tx.intent, &ticket, &originals, now));
    let is_ours = |key: &String| Some(key) != tx.message.idempotency_key.as_ref();
    let idempotency_key = ticket.idempotency_key.clone().filter(is_ours);
    let plan = Plan { parts, idempotency_key, ticket: super::Ticket::Send(ticket), ..plan };
    Step::go(plan, findings).with(|it| it.retry = retry)
}

pub(super) fn settle(tx: &mut Txn, ticket: &Ticket, outcome: &Outcome) -> Settled {
    let (owner, content_key) = (tx.sender.id, &ticket.content_key);
    let Lock(mut others) = tx.ledger.get(content_key.lock).unwrap_or_default();
    let held = others.iter().position(|copy| copy.owner == owner).map(|at| others.remove(at));
    let mut copy = held.unwrap_or_else(|| copy_in_flight(tx, ticket));
    (copy.at, copy.busy_until) = (tx.now(), None);

    let mut settled = Settled::default();
    if let (true, State::Delivered { id, .. }) = (outcome.is_in_doubt(), &copy.state) {
        settled.echoed = Some(Receipt::of(id.clone()));
    }
    let receipt = match outcome {
        Outcome::Delivered(receipt) => Some(receipt),
        _ => settled.echoed.as_ref(),
    };
    pace::settle(tx, ticket, receipt.is_some() || *outcome == Outcome::Unknown);
    if let Some(id) = &ticket.for_handle {
        handle::set_moving(tx, id, None);
    }

    let other_parts = receipt.map(|_| parts::finish(tx, ticket)).unwrap_or_default();
    speaker(tx, ticket).end(receipt, &other_parts, tx.ledger);
    copy.state = match (receipt, outcome, copy.state) {
        (Some(receipt), ..) => {
            settled.late = retry::settle_earlier_tries(tx, ticket, others, receipt);
            let id = handle::put_new(tx, receipt, content_key, other_parts);
            if let Some(handle) = &ticket.for_handle {
                settled.cleanup = handle::point(tx, handle, Vec::from_iter(id.clone()), ticket);
            }
            let answered = tx.sender.is_waiting || ticket.for_handle.is_some();
            State::Delivered { id: id.map(|id| tx.scope.qualified(&id)), answered }
        }
        (None, Outcome::Unknown, state) => state,
        (None, Outcome::Inconclusive, State::Unproven { note, idempotency_key }) => {
            State::Inconclusive { note, idempotency_key }
        }
        _ => {
            lock::forget(tx, owner, content_key);
            return settled;
        }
    };
    lock::hold(tx, content_key.lock, copy);
    settled
}

/// Answers a duplicate of a message that is known to be in the chat.
fn drop_copy(tx: &mut Txn, originals: Originals, ticket: Ticket) -> Step {
    // Do not spend the first try's receipt, or a stand-in, on a caller that has disconnected.
    if !tx.sender.is_waiting && ticket.for_handle.is_none() {
        return Step::refuse(COPY);
    }
    if let [(lock, first)] = &originals[..] {
        // Tie the original to this reply target, so that it cannot also match a reply to another.
        if first.reply_to == Digest::NONE && ticket.reply_to.is_some() {
            Lock::update(tx.ledger, *lock, first.owner, |copy| {
                copy.reply_to = reply_digest(tx.intent, &ticket)
            });
        }
        if let State::Delivered { id, answered: false } = &first.state
            && first.agent == tx.intent.agent
            && ticket.for_handle.is_none()
        {
            let answered = State::Delivered { id: id.clone(), answered: true };
            Lock::update(tx.ledger, *lock, first.owner, |copy| copy.state = answered);
            let id = id.as_ref().and_then(|id| tx.intent.local_id(id)).map(str::to_owned);
            let dropped = Finding::new(RuleId::Duplicate, Action::Drop, REPLAYED);
            return Step::decided(Disposition::Replay { id, first: first.owner }, vec![dropped]);
        }
    }
    if tx.policy.duplicate.answer == RefusalStyle::Error && ticket.for_handle.is_none() {
        return Step::refuse(COPY);
    }
    let Some((id, cleanup)) = stand_in(tx, originals, &ticket) else { return Step::refuse(COPY) };
    Step::drop_quietly(Some(&id), DROPPED).with(|decision| decision.cleanup = cleanup)
}

/// Makes the id that a dropped copy's sender gets, as one more holder of the originals.
pub(super) fn stand_in(
    tx: &mut Txn,
    originals: Originals,
    ticket: &Ticket,
) -> Option<(String, Cleanup)> {
    let mut messages = Vec::new();
    for (_, copy) in originals {
        let State::Delivered { id: Some(id), .. } = copy.state else { continue };
        match handle::get_posted(tx, &id).filter(|posted| posted.owner == copy.owner) {
            // It could be edited under an id that we do not see, so a stand-in is unsafe.
            Some(posted) if posted.is_named => return None,
            Some(_) => messages.push(tx.intent.local_id(&id).unwrap_or(&id).to_owned()),
            None => {}
        }
    }
    let id = ticket.for_handle.clone().unwrap_or_else(|| handle::unused_id(tx));
    messages.iter().for_each(|message| handle::share(tx, message));
    let cleanup = handle::point(tx, &id, messages, ticket);
    Some((id, cleanup))
}

fn take_lock(tx: &mut Txn, ticket: &Ticket) {
    lock::hold(tx, ticket.content_key.lock, copy_in_flight(tx, ticket));
    lock::remember(tx, tx.sender.id, &ticket.content_key);
    retry::keep_key(tx, ticket);
    pace::mark(tx, ticket);
    speaker(tx, ticket).begin(tx.deadline(), tx.ledger);
    if let Some(id) = &ticket.for_handle {
        handle::set_moving(tx, id, Some(tx.deadline()));
    }
}

fn speaker<'s>(tx: &Txn<'s, '_>, ticket: &'s Ticket) -> Speaker<'s> {
    let thread = ticket.content_key.thread.as_deref();
    Speaker::new(tx.intent, (thread, ticket.reply_to.as_deref()), tx.now())
}

fn copy_in_flight(tx: &Txn, ticket: &Ticket) -> LockEntry {
    LockEntry {
        owner: tx.sender.id,
        agent: tx.intent.agent,
        reply_to: reply_digest(tx.intent, ticket),
        turn: ticket.turn.id,
        at: tx.now(),
        busy_until: Some(tx.deadline()),
        state: State::Unproven {
            note: tx.sender.note.clone(),
            idempotency_key: retry::key_digest(tx.intent, ticket.idempotency_key.as_ref()),
        },
    }
}

pub(super) fn reply_digest(intent: &Intent<'_>, ticket: &Ticket) -> Digest {
    let reply_to = ticket.reply_to.as_deref().filter(|_| intent.follows_questions());
    Digest::of_id(intent.scope.keyer, reply_to)
}

const COPY: &str = "This chat already has the same message, so do not send it again.";
const MAY_HAVE_ARRIVED: &str =
    "The same message was just sent and may have arrived, so do not send it again.";
const DROPPED: &str = "This chat already has the same message, so the copy was dropped.";
const REPLAYED: &str =
    "The first try was delivered, so this one was dropped and given its receipt.";
