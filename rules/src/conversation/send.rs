//! A new message: it takes the lock, waits for it, or turns out to be a copy.

use super::copy::{Copy, Lock, Originals, State};
use super::fleet::{Delay, Speaker};
use super::handle::{Face, Posted};
use super::place::Digest;
use super::turn::Turn;
use super::{Course, Decision, Intent, Late, PartState, Plan, Settled, Step};
use crate::ledger::Ledger;
use crate::policy::{Answer, OnUnknown};
use crate::{Act, Action, Finding, Outcome, Receipt, RuleId};

pub(super) struct Ticket {
    pub(super) face: Face,
    pub(super) reply_to: Option<String>,
    pub(super) turn: Turn,
    /// The id whose edit this send carries out, and that will stand for it.
    pub(super) for_handle: Option<String>,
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
        ticket: Ticket,
        ledger: &mut Ledger<'_>,
        may_wait: bool,
    ) -> Step {
        let rule = &self.policy.duplicate;
        let enforced = self.policy.stops(rule.action);
        let mut findings = Vec::new();

        // The first piece of a stream says too little to be a copy of anything.
        let originals = match rule.action != Action::Off && self.message.act != Act::Open {
            true => {
                self.originals(&ticket.face, self.reply_digest(&ticket), ticket.turn.id, ledger)
            }
            false => Vec::new(),
        };
        let is_busy = |copy: &Copy| copy.busy_until.is_some_and(|deadline| deadline > ledger.now());
        let busy = originals.iter().any(|(_, copy)| is_busy(copy));
        let unproven =
            originals.iter().any(|(_, copy)| matches!(copy.state, State::Unproven { .. }));
        let parts = self.parts(&ticket, ledger);
        let resumes = !busy && parts.iter().any(|part| *part != PartState::Missing);
        if busy && enforced && may_wait {
            return Step::Wait;
        } else if unproven {
            // Whether it is a copy is not known, so it is never dropped as if it were.
            if !resumes && !self.may_risk_a_copy(&originals) {
                findings.push(Finding::new(RuleId::Duplicate, rule.action, MAY_HAVE_ARRIVED));
            }
        } else if !originals.is_empty() && !busy {
            if enforced {
                return self.drop_copy(originals, ticket, ledger);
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

        let is_withheld =
            |findings: &[Finding]| findings.iter().any(|found| self.policy.withholds(found.action));
        if !is_withheld(&findings) && !resumes {
            match self.speaker(&ticket, ledger).objections(ledger, may_wait) {
                Ok(objections) => findings.extend(objections),
                Err(Delay::Hold(pause)) => return Step::Hold(pause),
                Err(Delay::Wait) => return Step::Wait,
            }
        }
        if !is_withheld(&findings) && !resumes {
            let Some(objections) = self.pace(&ticket, ledger, may_wait) else { return Step::Wait };
            findings.extend(objections);
        }
        if is_withheld(&findings) {
            return self.withhold(findings, ledger);
        }
        self.take_lock(&ticket, ledger);
        self.start_parts(&ticket, &parts, ledger);
        Step::go(Plan { parts, ticket: super::Ticket::Send(ticket), ..plan }, findings)
    }

    pub(super) fn settle_send(
        &self,
        ticket: &Ticket,
        outcome: &Outcome,
        ledger: &mut Ledger<'_>,
    ) -> Settled {
        let (owner, face) = (self.sender.id(), &ticket.face);
        let held = ledger
            .get(face.lock)
            .and_then(|lock| lock.0.into_iter().find(|copy| copy.owner == owner));
        let mut copy = held.unwrap_or_else(|| self.copy_in_flight(ticket, ledger));
        (copy.at, copy.busy_until) = (ledger.now(), None);

        let mut settled = Settled::default();
        if let (Outcome::Unknown, State::Delivered { id, .. }) = (outcome, &copy.state) {
            settled.echoed = Some(Receipt::of(id.clone()));
        }
        let receipt = match outcome {
            Outcome::Delivered(receipt) => Some(receipt),
            _ => settled.echoed.as_ref(),
        };
        let may_show = receipt.is_some() || *outcome == Outcome::Unknown;
        self.settle_pace(ticket, may_show, ledger);
        if let Some(id) = &ticket.for_handle {
            self.set_moving(id, None, ledger);
        }

        let mut other_parts =
            receipt.map(|_| self.finish_parts(ticket, ledger)).unwrap_or_default();
        self.speaker(ticket, ledger).end(receipt, &other_parts, ledger);
        if let Some(receipt) = receipt {
            settled.late = self.settle_earlier_tries(face, receipt, ledger);
            let id = receipt.message_id.clone();
            if let Some(id) = &id {
                other_parts.retain(|part| part != id);
                let posted = Posted {
                    owner,
                    account: self.account(),
                    face: face.clone(),
                    holders: 1,
                    other_parts,
                };
                self.put_posted(id, &posted, ledger);
            }
            if let Some(handle) = &ticket.for_handle {
                settled.orphans = self.point(handle, Vec::from_iter(id.clone()), ticket, ledger);
            }
            let answered = self.sender.is_waiting() || ticket.for_handle.is_some();
            copy.state = State::Delivered { id, answered };
        }
        if may_show {
            self.hold(face.lock, copy, ledger)
        } else {
            self.forget(owner, face, ledger)
        }
        settled
    }

    /// Answers a copy of what the chat is known to show.
    fn drop_copy(&self, originals: Originals, ticket: Ticket, ledger: &mut Ledger<'_>) -> Step {
        // A receipt or a stand-in would be wasted on a caller that has gone.
        if !self.sender.is_waiting() && ticket.for_handle.is_none() {
            return Step::refuse(COPY);
        }
        let dropped = |reason| vec![Finding::new(RuleId::Duplicate, Action::Drop, reason)];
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
                return Step::decided(
                    Course::Replay { id: id.clone(), first: first.owner },
                    dropped(REPLAYED),
                );
            }
        }
        if self.policy.duplicate.answer == Answer::Error && ticket.for_handle.is_none() {
            return Step::refuse(COPY);
        }

        let id = ticket.for_handle.clone().unwrap_or_else(|| self.unused_id(ledger));
        let messages = originals.into_iter().filter_map(|(_, copy)| match copy.state {
            // Where ids are each bot's own, another bot's would name the wrong message.
            State::Delivered { id, .. } => id.filter(|id| {
                self.posted(id, ledger).is_some_and(|posted| posted.owner == copy.owner)
            }),
            State::Unproven { .. } => None,
        });
        let messages: Vec<String> = messages.collect();
        messages.iter().for_each(|message| self.share(message, ledger));
        let orphans = self.point(&id, messages, &ticket, ledger);
        Step::Decided(Decision {
            course: Course::Answer { id: Some(id) },
            findings: dropped(DROPPED),
            orphans,
        })
    }

    fn may_risk_a_copy(&self, originals: &Originals) -> bool {
        self.policy.duplicate.on_unknown == OnUnknown::Forward
            || matches!(&originals[..], [(_, copy)] if self.is_retry_of(copy))
    }

    /// Whether the channel itself will take only one of `copy` and this send.
    fn is_retry_of(&self, copy: &Copy) -> bool {
        matches!(copy.state, State::Unproven { idempotency_key, .. }
            if idempotency_key != Digest::NONE && idempotency_key == self.idempotency_key())
    }

    fn settle_earlier_tries(
        &self,
        face: &Face,
        receipt: &Receipt,
        ledger: &mut Ledger<'_>,
    ) -> Vec<Late> {
        let lock = self.message.idempotency_key.as_ref().and_then(|_| ledger.get(face.lock));
        let copies = lock.unwrap_or_default().0.into_iter();
        let tries = copies.filter(|copy| copy.busy_until.is_none() && self.is_retry_of(copy));
        let settle = |copy: Copy| {
            self.forget(copy.owner, face, ledger);
            let State::Unproven { note, .. } = copy.state else { return None };
            Some(Late { id: copy.owner, note, outcome: Outcome::Delivered(receipt.clone()) })
        };
        tries.filter_map(settle).collect()
    }

    fn ticket(&self, plan: &Plan, ledger: &Ledger<'_>) -> Ticket {
        let face = self.face(plan.thread.clone(), self.print.media);
        let turn = Turn::current(&self.place, face.thread.as_deref(), ledger);
        Ticket { face, reply_to: plan.reply_to.clone(), turn, for_handle: None }
    }

    fn take_lock(&self, ticket: &Ticket, ledger: &mut Ledger<'_>) {
        self.hold(ticket.face.lock, self.copy_in_flight(ticket, ledger), ledger);
        self.remember(self.sender.id(), &ticket.face, ledger);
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
                idempotency_key: self.idempotency_key(),
            },
        }
    }

    fn reply_digest(&self, ticket: &Ticket) -> Digest {
        Digest::of_id(self.place.keyer, ticket.reply_to.as_deref())
    }

    /// A channel honours such a key for one author only.
    fn idempotency_key(&self) -> Digest {
        let of = |key: &String| {
            Digest::of(self.place.keyer, [&self.message.account, key].map(String::as_bytes))
        };
        self.message.idempotency_key.as_ref().map_or(Digest::NONE, of)
    }
}

const COPY: &str = "This chat already has the same message, so do not send it again.";
const MAY_HAVE_ARRIVED: &str =
    "The same message was just sent and may have arrived, so do not send it again.";
const DROPPED: &str = "This chat already has the same message, so the copy was dropped.";
const REPLAYED: &str =
    "The first try was delivered, so this one was dropped and given its receipt.";
