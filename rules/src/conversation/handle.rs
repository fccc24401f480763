//! Stand-in ids.
//!
//! A caller whose copy was dropped believes that it has a message of its own. So one real message
//! can have several holders: its own id, and each stand-in. It stays as it is while any of them
//! wants it. A holder that edits moves to a new message, and the last to leave deletes it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::copy::Lock;
use super::place::Digest;
use super::send::Ticket;
use super::{DAY, Intent};
use crate::Time;
use crate::ledger::{Kind, Ledger, Record, Slot};

/// A real message that went through us.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Posted {
    #[serde(with = "postcard::fixint::le")]
    pub(super) owner: u64,
    /// `NONE` where only an echo told of it, and that did not say.
    pub(super) account: Digest,
    pub(super) face: Face,
    pub(super) holders: u32,
    /// The rest of a split message, which its caller does not know of.
    pub(super) other_parts: Vec<String>,
}

impl Record for Posted {
    const KIND: Kind = Kind::Posted;
}

/// What an id means to its caller. A real id that still means its own message needs none.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Handle {
    /// Several for a text that joined them, and none where the channel gave no id.
    pub(super) messages: Vec<String>,
    pub(super) face: Face,
    pub(super) reply_to: Option<String>,
    /// The deadline of the send that is carrying out its edit.
    pub(super) moving_until: Option<Time>,
    pub(super) deleted: bool,
}

impl Record for Handle {
    const KIND: Kind = Kind::Handle;
}

/// What a message says and where, with the parts that an edit does not repeat.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Face {
    pub(super) lock: Slot<Lock>,
    pub(super) thread: Option<String>,
    pub(super) media: Digest,
}

impl Intent<'_> {
    pub(super) fn face(&self, thread: Option<String>, media: Digest) -> Face {
        let (place, print) = (&self.place, &self.print);
        let conversation = place.side.and(place.thread(thread.as_deref()));
        Face {
            lock: place.slot([conversation, print.words_digest, print.links, print.details, media]),
            thread,
            media,
        }
    }

    /// A caller can put anything where an id belongs.
    fn is_unfit_to_keep(&self, id: &str) -> bool {
        self.sender.book().mask(id, &self.message.credentials, self.policy) != id
    }

    /// The message that `id` stands for. `None` for a stand-in whose original has no id.
    pub(super) fn real_id(&self, id: &str, ledger: &Ledger<'_>) -> Option<String> {
        match ledger.get::<Handle>(self.place.of_message(id)) {
            Some(handle) => handle.messages.into_iter().next(),
            None => Some(id.to_owned()),
        }
    }

    /// `None` for an id that we know nothing of.
    pub(super) fn handle(&self, id: &str, ledger: &Ledger<'_>) -> Option<Handle> {
        ledger.get(self.place.of_message(id)).or_else(|| {
            let Posted { face, .. } = self.posted(id, ledger)?;
            Some(Handle {
                messages: vec![id.to_owned()],
                face,
                reply_to: None,
                moving_until: None,
                deleted: false,
            })
        })
    }

    pub(super) fn put_handle(&self, id: &str, handle: &Handle, ledger: &mut Ledger<'_>) {
        let mut handle = handle.clone();
        handle.face.thread.take_if(|id| self.is_unfit_to_keep(id));
        handle.reply_to.take_if(|id| self.is_unfit_to_keep(id));
        ledger.put(self.place.of_message(id), &handle, ledger.now() + DAY);
    }

    pub(super) fn posted(&self, id: &str, ledger: &Ledger<'_>) -> Option<Posted> {
        ledger.get(self.place.of_message(id))
    }

    pub(super) fn put_posted(&self, id: &str, posted: &Posted, ledger: &mut Ledger<'_>) {
        let life = self.window().max(if posted.holders > 1 || !posted.other_parts.is_empty() {
            DAY
        } else {
            FOLLOW_EDITS
        });
        let mut posted = posted.clone();
        posted.face.thread.take_if(|id| self.is_unfit_to_keep(id));
        ledger.keep(self.place.of_message(id), &posted, ledger.now() + life);
    }

    pub(super) fn account(&self) -> Digest {
        Digest::of(self.place.keyer, [self.message.account.as_bytes()])
    }

    pub(super) fn unused_id(&self, ledger: &Ledger<'_>) -> String {
        let candidates = std::iter::repeat_with(|| self.sender.stand_in()).take(8);
        let mut unused = candidates.filter(|id| self.handle(id, ledger).is_none());
        unused.next().unwrap_or_else(|| self.sender.stand_in())
    }

    /// Makes `id` stand for `messages`. Returns those that it was the last to hold before.
    pub(super) fn point(
        &self,
        id: &str,
        messages: Vec<String>,
        ticket: &Ticket,
        ledger: &mut Ledger<'_>,
    ) -> Vec<String> {
        let mut left = self.handle(id, ledger).map(|handle| handle.messages).unwrap_or_default();
        left.retain(|message| !self.leave(message, ledger));
        left = self.with_other_parts(left, ledger);
        left.iter().for_each(|orphan| self.erase(orphan, ledger));

        let (face, reply_to) = (ticket.face.clone(), ticket.reply_to.clone());
        self.put_handle(
            id,
            &Handle { messages, face, reply_to, moving_until: None, deleted: false },
            ledger,
        );
        left
    }

    pub(super) fn set_moving(&self, id: &str, until: Option<Time>, ledger: &mut Ledger<'_>) {
        if let Some(handle) = self.handle(id, ledger) {
            self.put_handle(id, &Handle { moving_until: until, ..handle }, ledger);
        }
    }

    pub(super) fn share(&self, message: &str, ledger: &mut Ledger<'_>) {
        if let Some(posted) = self.posted(message, ledger) {
            self.put_posted(
                message,
                &Posted { holders: posted.holders.saturating_add(1), ..posted },
                ledger,
            );
        }
    }

    /// Gives up one hold on a message that others hold too. False, and no change, for the last one.
    pub(super) fn leave(&self, message: &str, ledger: &mut Ledger<'_>) -> bool {
        let Some(posted) = self.posted(message, ledger).filter(|posted| posted.holders > 1) else {
            return false;
        };
        self.put_posted(message, &Posted { holders: posted.holders - 1, ..posted }, ledger);
        true
    }

    pub(super) fn with_other_parts(
        &self,
        messages: Vec<String>,
        ledger: &Ledger<'_>,
    ) -> Vec<String> {
        let parts = |id: String| {
            self.posted(&id, ledger).into_iter().flat_map(|posted| posted.other_parts).chain([id])
        };
        messages.into_iter().flat_map(parts).collect()
    }

    /// Forgets a message that is gone from the chat.
    pub(super) fn erase(&self, message: &str, ledger: &mut Ledger<'_>) {
        if let Some(posted) = self.posted(message, ledger) {
            self.forget(posted.owner, &posted.face, ledger);
            ledger.remove::<Posted>(self.place.of_message(message));
        }
    }
}

/// An edit names no thread, so it can be followed only while its message is remembered.
pub(super) const FOLLOW_EDITS: Duration = Duration::from_secs(5 * 60);
