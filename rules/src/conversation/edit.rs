//! Edits. They take no lock, but a message's lock follows what it says.

use super::copy::{Copy, Lock, State};
use super::handle::{Face, Handle, Posted};
use super::place::Digest;
use super::print::{Content, Details};
use super::turn::Turn;
use super::{Intent, Plan, Step, Ticket, send};
use crate::ledger::Ledger;
use crate::{Act, Outcome, Receipt, Time};

impl Intent<'_> {
    pub(super) fn reserve_edit(&self, ledger: &mut Ledger<'_>, may_wait: bool) -> Step {
        let plan = self.plan(ledger);
        let known =
            self.message.targets.first().and_then(|id| Some((id, self.handle(id, ledger)?)));
        let Some((id, handle)) = known else {
            return Step::go(Plan { ticket: Ticket::Edit, ..plan }, Vec::new());
        };
        if may_wait && [id].into_iter().chain(&handle.messages).any(|id| self.is_moving(id, ledger))
        {
            return Step::Wait;
        }
        if handle.deleted {
            return Step::refuse("That message was deleted, so send a new one instead.");
        }

        let posted = handle.messages.first().and_then(|first| self.posted(first, ledger));
        let is_own_id = handle.messages == std::slice::from_ref(id);
        let may_edit =
            is_own_id || handle.messages.first().is_some_and(|first| self.is_author(first, ledger));
        let is_single = handle.messages.len() == 1;
        let is_sole_holder = is_single && posted.as_ref().is_none_or(|posted| posted.holders == 1);
        let keeps_text = !self.replaces_text(posted.as_ref());

        let before = posted.as_ref().filter(|_| is_single).map_or(&handle.face, |it| &it.face);
        let after = match &posted {
            Some(posted) if keeps_text => self.edited(posted).map(|(face, _)| face),
            _ => Some(self.face_over(before)),
        };
        let same = after.as_ref().is_some_and(|after| match keeps_text {
            true => posted.as_ref().is_some_and(|posted| after.lock == posted.face.lock),
            false => after.lock == before.lock,
        });
        let twin = after.as_ref().filter(|_| !keeps_text).map(|after| self.twin(after).lock);
        let is_twin = twin == Some(before.lock);
        let finishes = is_twin && is_single && !self.print.has_cursor;
        let can_post = || self.message.act == Act::Edit && self.sender.can_post();

        // In place, if that takes nothing from another holder.
        if may_edit && (is_sole_holder || finishes || same && (keeps_text || is_own_id)) {
            if !same {
                self.set_busy(&plan.targets, Some(self.deadline(ledger)), ledger);
            }
            Step::go(Plan { ticket: Ticket::Edit, ..plan }, Vec::new())
        } else if !keeps_text && (same || is_twin && self.print.has_cursor) {
            Step::absorb(Some(id), "The chat already shows this, so the edit was dropped.")
        } else if can_post() {
            if !posted.as_ref().is_none_or(|posted| self.replaces_all(posted)) {
                return Step::refuse(MERGED);
            }
            let face = self.face_over(&handle.face);
            let (thread, reply_to) = (face.thread.clone(), handle.reply_to);
            let turn = Turn::current(&self.place, thread.as_deref(), ledger);
            let ticket = send::Ticket {
                face,
                reply_to: reply_to.clone(),
                turn,
                for_handle: Some(id.clone()),
                idempotency_key: None,
            };
            self.post(Plan { act: Act::Send, reply_to, thread, ..plan }, ticket, ledger, may_wait)
        } else if may_edit && (keeps_text || self.message.act == Act::Append) {
            // Buttons cannot be posted without their text, so the holders share them.
            Step::go(Plan { ticket: Ticket::Edit, ..plan }, Vec::new())
        } else if keeps_text && (handle.messages.is_empty() || !self.message.replaces.details) {
            Step::absorb(Some(id), "Its message was dropped, and so was this edit.")
        } else {
            Step::refuse(MERGED)
        }
    }

    /// Returns the other parts of a split message, if the edit has replaced its text.
    pub(super) fn settle_edit(
        &self,
        plan: &Plan,
        outcome: &Outcome,
        ledger: &mut Ledger<'_>,
    ) -> Vec<String> {
        let Some(real) = plan.targets.first() else { return Vec::new() };
        let Some(mut posted) = self.posted(real, ledger) else {
            if let Outcome::Delivered(receipt) = outcome {
                self.adopt_edited(real, receipt, ledger);
            }
            return Vec::new();
        };
        let (replaces_text, edited) = (self.replaces_text(Some(&posted)), self.edited(&posted));
        let same = edited.as_ref().is_some_and(|(face, _)| face.lock == posted.face.lock);
        let (Outcome::Delivered(_), Some((face, content))) = (outcome, edited) else {
            match outcome {
                // It is not known what it says now, so it holds no lock.
                Outcome::Delivered(_) | Outcome::Unknown | Outcome::Inconclusive if !same => {
                    self.forget(posted.owner, &posted.face, ledger)
                }
                _ => self.set_busy(&plan.targets, None, ledger),
            }
            return Vec::new();
        };
        if same && !replaces_text {
            return Vec::new();
        }

        let before = Lock::find(ledger, posted.face.lock, posted.owner);
        let reply_to = before.as_ref().map_or(Digest::NONE, |copy| copy.reply_to);
        let copy = before.filter(|_| same || plan.act != self.message.act);
        let copy = copy.unwrap_or_else(|| self.edited_copy(posted.owner, real, &face, ledger));
        let mut replaced = Vec::new();
        if replaces_text {
            Lock::take(ledger, posted.face.lock, posted.owner);
            self.remember(posted.owner, &face, ledger);
            (replaced, posted.part) = (std::mem::take(&mut posted.other_parts), None);
        } else {
            self.forget(posted.owner, &posted.face, ledger);
        }
        self.hold(face.lock, Copy { busy_until: None, reply_to, ..copy }, ledger);
        if let Some(id) = self.message.targets.first()
            && let Some(handle) = ledger.get::<Handle>(self.place.of_message(id))
        {
            self.put_handle(id, &Handle { face: face.clone(), ..handle }, ledger);
        }
        self.put_posted(real, &Posted { face, content, ..posted }, ledger);
        replaced
    }

    /// While a message is busy, a copy of what it says waits to learn whether it still will.
    pub(super) fn set_busy(
        &self,
        messages: &[String],
        until: Option<Time>,
        ledger: &mut Ledger<'_>,
    ) {
        for message in messages {
            if let Some(posted) = self.posted(message, ledger) {
                Lock::update(ledger, posted.face.lock, posted.owner, |copy| {
                    copy.busy_until = until
                });
            }
        }
    }

    /// Locks an answer that was promised first, and then given by an edit.
    fn adopt_edited(&self, id: &str, receipt: &Receipt, ledger: &mut Ledger<'_>) {
        if receipt.message_name.as_deref() == Some(id) && self.message.replaces.text {
            let (owner, thread) = (self.sender.id(), self.message.thread.clone());
            let face = self.face(self.print.content(), thread, self.print.media);
            self.hold(face.lock, self.edited_copy(owner, id, &face, ledger), ledger);
            self.remember(owner, &face, ledger);
            self.put_new(receipt, &face, Vec::new(), ledger);
        }
    }

    fn edited_copy(&self, owner: u64, id: &str, face: &Face, ledger: &Ledger<'_>) -> Copy {
        Copy {
            owner,
            agent: self.agent,
            reply_to: Digest::NONE,
            turn: Turn::current(&self.place, face.thread.as_deref(), ledger).id,
            at: ledger.now(),
            busy_until: None,
            state: State::Delivered { id: Some(self.place.qualified(id)), answered: true },
        }
    }

    /// A caller that writes back the text of its receipt, which is one part's, means to keep it.
    fn replaces_text(&self, posted: Option<&Posted>) -> bool {
        self.message.replaces.text
            && posted.is_none_or(|posted| posted.part != Some(self.print.words_digest))
    }

    /// Whether the edit, posted by itself, would show all that the edited message should.
    fn replaces_all(&self, posted: &Posted) -> bool {
        let (replaces, no_words) =
            (self.message.replaces, Digest::of(self.place.keyer, [&b""[..]]));
        !posted.has_attachments
            && posted.content.is_none_or(|old| {
                (replaces.text || old.words == no_words)
                    && (replaces.details || old.details.texts == Digest::NONE)
            })
    }

    /// What the message will say after this edit. `None` if too little is known of it.
    fn edited(&self, posted: &Posted) -> Option<(Face, Option<Content>)> {
        let (replaces, new) = (self.message.replaces, self.print.content());
        let media = self.media_over(&posted.face);
        let content = if self.replaces_text(Some(posted)) {
            let kept = posted.content.filter(|_| !replaces.details);
            Content { details: kept.map_or(new.details, |old| old.details), ..new }
        } else {
            // It keeps its lock for as long as it shows all that it was sent with.
            let had_none = posted.content.is_some_and(|old| old.details == Details::default());
            let keeps_media = [Digest::NONE, media].contains(&posted.face.media);
            if keeps_media && (had_none || !replaces.details) {
                return Some((posted.face.clone(), posted.content));
            }
            Content { details: new.details, ..posted.content? }
        };
        Some((self.face(content, posted.face.thread.clone(), media), Some(content)))
    }

    /// What this request says, in the place of `old`.
    fn face_over(&self, old: &Face) -> Face {
        self.face(self.print.content(), old.thread.clone(), self.media_over(old))
    }

    fn media_over(&self, old: &Face) -> Digest {
        let is_kept = !self.message.replaces.media && self.print.media == Digest::NONE;
        if is_kept { old.media } else { self.print.media }
    }
}

const MERGED: &str = "That message was merged with a copy, so send a new one instead.";
