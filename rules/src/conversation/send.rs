//! A new message: it takes the lock, waits for it, or turns out to be a copy.

use super::copy::{Copy, Lock, Originals, State};
use super::fleet::{Delay, Speaker};
use super::handle::Face;
use super::place::Digest;
use super::turn::Turn;
use super::{Approval, Course, Intent, PartState, Plan, Settled, Step};
use crate::ledger::Ledger;
use crate::policy::Answer;
use crate::{Act, Action, Finding, Outcome, Receipt, RuleId};

pub(super) struct Ticket {
    pub(super) face: Face,
    pub(super) reply_to: Option<String>,
    pub(super) turn: Turn,
    /// The id whose edit this send carries out, and that will stand for it.
    pub(super) for_handle: Option<String>,
    pub(super) idempotency_key: Option<String>,
}

impl Intent<'_> {
    pub(super) fn reserve_send(&self, ledger: &mut Ledger<'_>, may_wait: bool) -> Step {
        let plan = self.plan(ledger);
        let ticket = self.ticket(&plan, ledger);
        self.post(plan, ticket, ledger, may_wait)
    }

    /// Gives the sender of a message that is not sent an id that it can go on with.
    pub(super) fn stand_in_for_nothing(&self, ledger: &mut Ledger<'_>) -> String {
        let (id, ticket) = (self.unused_id(ledger), self.ticket(&self.plan(ledger), ledger));
        self.point(&id, Vec::new(), &ticket, ledger);
        id
    }

    /// Takes the lock in this chat for a send that was delivered here under another name.
    pub fn adopt(&self, outcome: &Outcome, ledger: &mut Ledger<'_>) {
        if matches!(self.message.act, Act::Send | Act::Open) {
            let ticket = self.ticket(&self.plan(ledger), ledger);
            self.take_lock(&ticket, ledger);
            self.settle_send(&ticket, outcome, ledger);
        }
    }

    pub(super) fn post(
        &self,
        plan: Plan,
        mut ticket: Ticket,
        ledger: &mut Ledger<'_>,
        may_wait: bool,
    ) -> Step {
        let (rule, now) = (&self.policy.duplicate, ledger.now());
        let enforced = self.policy.stops(rule.action);
        let mut findings = Vec::new();

        // The first piece of a stream says too little to be a copy of anything.
        let originals = match rule.action != Action::Off && self.message.act != Act::Open {
            true => self.originals(&ticket, ledger, may_wait),
            false => Vec::new(),
        };
        let busy = originals.iter().any(|(_, copy)| copy.is_busy(now));
        let states = || originals.iter().map(|(_, copy)| &copy.state);
        let unproven = states().any(|state| matches!(state, State::Unproven { .. }));
        let is_shown = !originals.is_empty() && states().all(|state| state.doubt().is_none());

        ticket.idempotency_key = self.choose_key(&originals, ledger);
        let may_resend = self.may_resend(&ticket, &originals);
        let parts = self.parts(&ticket, may_resend, ledger);
        let resumes = !busy && parts.iter().any(|part| *part != PartState::Missing);
        if busy && enforced && may_wait {
            return Step::Wait;
        } else if unproven && !resumes && !may_resend {
            // Whether it is a copy is not known, so it is never dropped as if it were.
            if enforced {
                let retry = self.retry(&ticket, &originals, now);
                return Step::refuse(MAY_HAVE_ARRIVED).with(|it| it.retry = Some(retry));
            }
            findings.push(Finding::new(RuleId::Duplicate, rule.action, MAY_HAVE_ARRIVED));
        } else if is_shown && !busy {
            if enforced {
                let unfinished = match &originals[..] {
                    [(lock, preview)] if *lock != ticket.face.lock && !self.print.has_cursor => {
                        self.unfinished(preview, ledger)
                    }
                    _ => None,
                };
                return self
                    .drop_copy(originals, ticket, ledger)
                    .with(|it| it.unfinished = unfinished);
            }
            let quiet = rule.action == Action::Block && rule.answer == Answer::Quiet;
            findings.push(Finding::new(
                RuleId::Duplicate,
                if quiet { Action::Drop } else { rule.action },
                COPY,
            ));
        } else {
            findings.extend(self.likeness(&ticket, ledger));
        }

        // These rules have already let the first try through, or been overruled by the operator.
        let is_cleared = resumes || matches!(self.approval, Approval::Given | Approval::Resend);
        let is_withheld =
            |findings: &[Finding]| findings.iter().any(|found| self.policy.withholds(found.action));
        if !is_withheld(&findings) && !is_cleared {
            match self.speaker(&ticket, ledger).objections(ledger, may_wait) {
                Ok(objections) => findings.extend(objections),
                Err(Delay::Hold(pause)) => return Step::Hold(pause),
                Err(Delay::Wait) => return Step::Wait,
            }
        }
        if !(is_withheld(&findings) || is_cleared || unproven && may_resend) {
            let Some(objections) = self.pace(&ticket, ledger, may_wait) else { return Step::Wait };
            findings.extend(objections);
        }
        if is_withheld(&findings) {
            return self.withhold(findings, ledger);
        }
        self.take_lock(&ticket, ledger);
        self.start_parts(&ticket, &parts, ledger);
        let retry =
            parts.contains(&PartState::Unproven).then(|| self.retry(&ticket, &originals, now));
        let idempotency_key = ticket
            .idempotency_key
            .clone()
            .filter(|key| Some(key) != self.message.idempotency_key.as_ref());
        let plan = Plan { parts, idempotency_key, ticket: super::Ticket::Send(ticket), ..plan };
        Step::go(plan, findings).with(|it| it.retry = retry)
    }

    pub(super) fn settle_send(
        &self,
        ticket: &Ticket,
        outcome: &Outcome,
        ledger: &mut Ledger<'_>,
    ) -> Settled {
        let (owner, face) = (self.sender.id(), &ticket.face);
        let Lock(mut others) = ledger.get(face.lock).unwrap_or_default();
        let held = others.iter().position(|copy| copy.owner == owner).map(|at| others.remove(at));
        let mut copy = held.unwrap_or_else(|| self.copy_in_flight(ticket, ledger));
        (copy.at, copy.busy_until) = (ledger.now(), None);

        let mut settled = Settled::default();
        if let (true, State::Delivered { id, .. }) = (outcome.is_in_doubt(), &copy.state) {
            settled.echoed = Some(Receipt::of(id.clone()));
        }
        let receipt = match outcome {
            Outcome::Delivered(receipt) => Some(receipt),
            _ => settled.echoed.as_ref(),
        };
        self.settle_pace(ticket, receipt.is_some() || *outcome == Outcome::Unknown, ledger);
        if let Some(id) = &ticket.for_handle {
            self.set_moving(id, None, ledger);
        }

        let other_parts = receipt.map(|_| self.finish_parts(ticket, ledger)).unwrap_or_default();
        self.speaker(ticket, ledger).end(receipt, &other_parts, ledger);
        copy.state = match (receipt, outcome, copy.state) {
            (Some(receipt), ..) => {
                settled.late = self.settle_earlier_tries(ticket, others, receipt, ledger);
                let id = self.put_new(receipt, face, other_parts, ledger);
                if let Some(handle) = &ticket.for_handle {
                    settled.cleanup =
                        self.point(handle, Vec::from_iter(id.clone()), ticket, ledger);
                }
                let answered = self.sender.is_waiting() || ticket.for_handle.is_some();
                State::Delivered { id: id.map(|id| self.place.qualified(&id)), answered }
            }
            (None, Outcome::Unknown, state) => state,
            (None, Outcome::Inconclusive, State::Unproven { note, idempotency_key }) => {
                State::Inconclusive { note, idempotency_key }
            }
            _ => {
                self.forget(owner, face, ledger);
                return settled;
            }
        };
        self.hold(face.lock, copy, ledger);
        settled
    }

    /// Answers a copy of what the chat is known to show.
    fn drop_copy(&self, originals: Originals, ticket: Ticket, ledger: &mut Ledger<'_>) -> Step {
        // A receipt or a stand-in would be wasted on a caller that has gone.
        if !self.sender.is_waiting() && ticket.for_handle.is_none() {
            return Step::refuse(COPY);
        }
        if let [(lock, first)] = &originals[..] {
            // It has now served as this answer, so it cannot also serve as the answer to another.
            if first.reply_to == Digest::NONE && ticket.reply_to.is_some() {
                Lock::update(ledger, *lock, first.owner, |copy| {
                    copy.reply_to = self.reply_digest(&ticket)
                });
            }
            if let State::Delivered { id, answered: false } = &first.state
                && first.agent == self.agent
                && ticket.for_handle.is_none()
            {
                let answered = State::Delivered { id: id.clone(), answered: true };
                Lock::update(ledger, *lock, first.owner, |copy| copy.state = answered);
                let id = id.as_ref().and_then(|id| self.local_id(id)).map(str::to_owned);
                let dropped = Finding::new(RuleId::Duplicate, Action::Drop, REPLAYED);
                return Step::decided(Course::Replay { id, first: first.owner }, vec![dropped]);
            }
        }
        if self.policy.duplicate.answer == Answer::Error && ticket.for_handle.is_none() {
            return Step::refuse(COPY);
        }

        let mut messages = Vec::new();
        for (_, copy) in originals {
            let State::Delivered { id: Some(id), .. } = copy.state else { continue };
            match self.posted(&id, ledger).filter(|posted| posted.owner == copy.owner) {
                // We could not keep it in the chat for a stand-in, so we promise none.
                Some(posted) if posted.is_named => return Step::refuse(COPY),
                Some(_) => messages.push(self.local_id(&id).unwrap_or(&id).to_owned()),
                None => {}
            }
        }
        let id = ticket.for_handle.clone().unwrap_or_else(|| self.unused_id(ledger));
        messages.iter().for_each(|message| self.share(message, ledger));
        let cleanup = self.point(&id, messages, &ticket, ledger);
        Step::absorb(Some(&id), DROPPED).with(|decision| decision.cleanup = cleanup)
    }

    fn ticket(&self, plan: &Plan, ledger: &Ledger<'_>) -> Ticket {
        let face = self.face(self.print.content(), plan.thread.clone(), self.print.media);
        let turn = Turn::current(&self.place, face.thread.as_deref(), ledger);
        Ticket {
            face,
            reply_to: plan.reply_to.clone(),
            turn,
            for_handle: None,
            idempotency_key: None,
        }
    }

    fn take_lock(&self, ticket: &Ticket, ledger: &mut Ledger<'_>) {
        self.hold(ticket.face.lock, self.copy_in_flight(ticket, ledger), ledger);
        self.remember(self.sender.id(), &ticket.face, ledger);
        self.keep_key(ticket, ledger);
        self.mark_pace(ticket, ledger);
        self.speaker(ticket, ledger).begin(self.deadline(ledger), ledger);
        if let Some(id) = &ticket.for_handle {
            self.set_moving(id, Some(self.deadline(ledger)), ledger);
        }
    }

    fn speaker<'s>(&'s self, ticket: &'s Ticket, ledger: &Ledger<'_>) -> Speaker<'s> {
        Speaker::new(
            self,
            (ticket.face.thread.as_deref(), ticket.reply_to.as_deref()),
            ledger.now(),
        )
    }

    fn copy_in_flight(&self, ticket: &Ticket, ledger: &Ledger<'_>) -> Copy {
        Copy {
            owner: self.sender.id(),
            agent: self.agent,
            reply_to: self.reply_digest(ticket),
            turn: ticket.turn.id,
            at: ledger.now(),
            busy_until: Some(self.deadline(ledger)),
            state: State::Unproven {
                note: self.sender.note(),
                idempotency_key: self.key_digest(ticket.idempotency_key.as_ref()),
            },
        }
    }

    pub(super) fn reply_digest(&self, ticket: &Ticket) -> Digest {
        Digest::of_id(self.place.keyer, ticket.reply_to.as_deref())
    }
}

const COPY: &str = "This chat already has the same message, so do not send it again.";
const MAY_HAVE_ARRIVED: &str =
    "The same message was just sent and may have arrived, so do not send it again.";
const DROPPED: &str = "This chat already has the same message, so the copy was dropped.";
const REPLAYED: &str =
    "The first try was delivered, so this one was dropped and given its receipt.";
