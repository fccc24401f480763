//! Edits and deletes. They take no lock, but a message's lock follows what it says.

use super::copy::{Copy, Lock, State};
use super::handle::{Face, Handle, Posted};
use super::place::Digest;
use super::turn::Turn;
use super::{Course, Intent, Plan, Step, Ticket, send};
use crate::ledger::Ledger;
use crate::{Act, Action, Finding, Outcome, RuleId, Time};

impl Intent<'_> {
    pub(super) fn reserve_edit(&self, ledger: &mut Ledger<'_>, may_wait: bool) -> Step {
        let plan = self.plan(ledger);
        let known =
            self.message.targets.first().and_then(|id| Some((id, self.handle(id, ledger)?)));
        let Some((id, handle)) = known else { return Step::go(plan, Vec::new()) };
        if may_wait && is_moving(&handle, ledger) {
            return Step::Wait;
        }
        if handle.deleted {
            return Step::refuse("That message was deleted, so send a new one instead.");
        }

        let media =
            if self.print.media == Digest::NONE { handle.face.media } else { self.print.media };
        let face = self.face(handle.face.thread.clone(), media);
        let same = face.lock == handle.face.lock;
        let is_own_id = handle.messages == std::slice::from_ref(id);
        let is_sole_holder = match &handle.messages[..] {
            [only] => self.posted(only, ledger).is_none_or(|posted| {
                // A bot cannot edit another bot's message.
                posted.holders == 1
                    && (is_own_id || [Digest::NONE, self.account()].contains(&posted.account))
            }),
            _ => false,
        };
        let can_post = || self.message.act == Act::Edit && self.sender.can_post();

        if is_sole_holder || is_own_id && (same || !can_post()) {
            if !same {
                self.set_busy(&plan.targets, Some(self.deadline(ledger)), ledger);
            }
            Step::go(Plan { ticket: Ticket::Edit(face), ..plan }, Vec::new())
        } else if same {
            absorb(Some(id), "The chat already shows this, so the edit was dropped.")
        } else if can_post() {
            let (thread, reply_to) = (face.thread.clone(), handle.reply_to);
            let turn = Turn::current(&self.place, thread.as_deref(), ledger);
            let ticket = send::Ticket {
                face,
                reply_to: reply_to.clone(),
                turn,
                for_handle: Some(id.clone()),
            };
            self.post(Plan { act: Act::Send, reply_to, thread, ..plan }, ticket, ledger, may_wait)
        } else {
            Step::refuse("That message was merged with an earlier copy, so send a new one instead.")
        }
    }

    /// Returns the other parts of a split message that the edit has replaced.
    pub(super) fn settle_edit(
        &self,
        plan: &Plan,
        face: &Face,
        outcome: &Outcome,
        ledger: &mut Ledger<'_>,
    ) -> Vec<String> {
        let mut replaced = Vec::new();
        let (Some(id), Some(real)) = (self.message.targets.first(), plan.targets.first()) else {
            return replaced;
        };
        let Some(mut posted) = self.posted(real, ledger) else { return replaced };
        let same = posted.face.lock == face.lock;
        match outcome {
            Outcome::Delivered(_) => {
                let before = Lock::take(ledger, posted.face.lock, posted.owner);
                let reply_to = before.as_ref().map_or(Digest::NONE, |copy| copy.reply_to);
                let copy = before.filter(|_| same).unwrap_or_else(|| Copy {
                    owner: posted.owner,
                    agent: self.agent,
                    reply_to,
                    turn: Turn::current(&self.place, face.thread.as_deref(), ledger).id,
                    at: ledger.now(),
                    busy_until: None,
                    state: State::Delivered { id: Some(real.clone()), answered: true },
                });
                self.hold(face.lock, Copy { busy_until: None, ..copy }, ledger);
                self.remember(posted.owner, face, ledger);
                if !same {
                    replaced = std::mem::take(&mut posted.other_parts);
                }
                self.put_posted(real, &Posted { face: face.clone(), ..posted }, ledger);
                if let Some(handle) = ledger.get::<Handle>(self.place.of_message(id)) {
                    self.put_handle(id, &Handle { face: face.clone(), ..handle }, ledger);
                }
            }
            // It may say either thing now, so it holds neither lock.
            Outcome::Unknown if !same => self.forget(posted.owner, &posted.face, ledger),
            _ => self.set_busy(&plan.targets, None, ledger),
        }
        replaced
    }

    pub(super) fn reserve_delete(&self, ledger: &mut Ledger<'_>, may_wait: bool) -> Step {
        let ids = &self.message.targets;
        let moving =
            |id: &String| self.handle(id, ledger).is_some_and(|handle| is_moving(&handle, ledger));
        if may_wait && ids.iter().any(moving) {
            return Step::Wait;
        }

        let mut targets = Vec::new();
        for id in ids {
            let Some(mut handle) = self.handle(id, ledger) else {
                targets.push(id.clone());
                continue;
            };
            if handle.deleted {
                continue;
            }
            let mut last_held = handle.messages.clone();
            last_held.retain(|message| !self.leave(message, ledger));
            targets.extend(last_held.iter().cloned());
            if last_held.is_empty() {
                handle.deleted = true;
            } else if last_held == std::slice::from_ref(id) {
                continue;
            } else {
                // If the channel refuses, the caller's next try must find just these.
                handle.messages = last_held;
            }
            self.put_handle(id, &handle, ledger);
        }
        if targets.is_empty() && !ids.is_empty() {
            return absorb(
                ids.first(),
                "The only copy still stands for another send, so it was kept.",
            );
        }
        let targets = self.with_other_parts(targets, ledger);
        self.set_busy(&targets, Some(self.deadline(ledger)), ledger);
        Step::go(Plan { targets, ticket: Ticket::Delete, ..self.plan(ledger) }, Vec::new())
    }

    pub(super) fn settle_delete(&self, plan: &Plan, outcome: &Outcome, ledger: &mut Ledger<'_>) {
        // Of several deletes, those before the one that failed have gone through.
        if matches!(outcome, Outcome::Rejected | Outcome::NotSent) && plan.targets.len() == 1 {
            return self.set_busy(&plan.targets, None, ledger);
        }
        plan.targets.iter().for_each(|message| self.erase(message, ledger));
        for id in self.message.targets.iter().filter(|_| matches!(outcome, Outcome::Delivered(_))) {
            if let Some(handle) = self.handle(id, ledger) {
                self.put_handle(id, &Handle { deleted: true, ..handle }, ledger);
            }
        }
    }

    /// While a message is busy, a copy of what it says waits to learn whether it still will.
    fn set_busy(&self, messages: &[String], until: Option<Time>, ledger: &mut Ledger<'_>) {
        for message in messages {
            if let Some(posted) = self.posted(message, ledger) {
                Lock::update(ledger, posted.face.lock, posted.owner, |copy| {
                    copy.busy_until = until
                });
            }
        }
    }
}

fn is_moving(handle: &Handle, ledger: &Ledger<'_>) -> bool {
    handle.moving_until.is_some_and(|deadline| deadline > ledger.now())
}

fn absorb(id: Option<&String>, reason: &str) -> Step {
    Step::decided(
        Course::Answer { id: id.cloned() },
        vec![Finding::new(RuleId::Duplicate, Action::Drop, reason)],
    )
}
