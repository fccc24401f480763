//! Stand-in ids.
//!
//! A caller whose copy was dropped believes that it has a message of its own. So one real message
//! can have several holders: its own id, and each stand-in. It stays as it is while any of them
//! wants it. A holder that edits moves to a new message, and the last to leave deletes it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::copy::Lock;
use super::place::Digest;
use super::print::Content;
use super::send::Ticket;
use super::{DAY, Intent};
use crate::ledger::{self, Key, Kind, Ledger, Record, Slot};
use crate::{Receipt, Time};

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
    /// What `face` is made of, where that is known.
    #[serde(deserialize_with = "ledger::added")]
    pub(super) content: Option<Content>,
    /// The words of this part alone, where the message is split.
    #[serde(deserialize_with = "ledger::added")]
    pub(super) part: Option<Digest>,
    /// We know it by a name. A request that gives its real id by another route escapes us.
    #[serde(deserialize_with = "ledger::added")]
    pub(super) is_named: bool,
    #[serde(deserialize_with = "ledger::added")]
    pub(super) has_attachments: bool,
}

impl Record for Posted {
    const KIND: Kind = Kind::Posted;
}

/// What an id means to its caller. A real id that still means its own message needs none.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Handle {
    /// Several for a text that joined them, and none where the channel gave no id. Those that only
    /// another account has an id for are qualified.
    pub(super) messages: Vec<String>,
    pub(super) face: Face,
    pub(super) reply_to: Option<String>,
    /// The deadline of a request of ours that is carrying out its edit.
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

/// What becomes of the messages that a caller has let go of.
#[derive(Default)]
pub struct Cleanup {
    /// Nobody holds these any more, so they should now be deleted.
    pub orphans: Vec<String>,
    /// This account posted these, and others still hold them. It may be the only one that can
    /// delete them when the last of those leaves.
    pub left: Vec<String>,
}

impl Intent<'_> {
    pub(super) fn face(&self, content: Content, thread: Option<String>, media: Digest) -> Face {
        let conversation = self.place.conversation(thread.as_deref());
        let parts = [conversation, content.words, content.extras(), content.details.texts, media];
        Face { lock: self.place.slot(parts), thread, media }
    }

    /// A caller can put anything where an id belongs.
    pub(super) fn is_unfit_to_keep(&self, id: &str) -> bool {
        self.sender.book().mask(id, &self.message.credentials, self.policy) != id
    }

    /// The message that `id` stands for. `None` for a stand-in whose original has no id here.
    pub(super) fn real_id(&self, id: &str, ledger: &Ledger<'_>) -> Option<String> {
        match ledger.get::<Handle>(self.place.of_message(id)) {
            Some(handle) => self.local_id(handle.messages.first()?).map(str::to_owned),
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

    /// Notes the message that this request has posted, and returns the id that it is noted under.
    pub(super) fn put_new(
        &self,
        receipt: &Receipt,
        face: &Face,
        mut other_parts: Vec<String>,
        ledger: &mut Ledger<'_>,
    ) -> Option<String> {
        let id = receipt.message_name.as_ref().or(receipt.message_id.as_ref())?;
        other_parts.retain(|part| part != id);
        let posted = Posted {
            owner: self.sender.id(),
            account: self.account(),
            face: face.clone(),
            holders: 1,
            other_parts,
            content: Some(self.print.content()),
            part: self.cut.map(|cut| cut.main),
            is_named: receipt.message_name.is_some(),
            has_attachments: self.message.has_attachments,
        };
        self.put_posted(id, &posted, ledger);
        if let Some(other) = receipt.message_id.as_ref().filter(|other| *other != id)
            && let Some(handle) = self.handle(id, ledger)
        {
            self.put_handle(other, &handle, ledger);
        }
        Some(id.clone())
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

    /// Whether this account posted the message, as far as is known. A bot cannot edit another's.
    pub(super) fn is_author(&self, message: &str, ledger: &Ledger<'_>) -> bool {
        let is_ours = |posted: Posted| [Digest::NONE, self.account()].contains(&posted.account);
        self.local_id(message).is_some() && self.posted(message, ledger).is_none_or(is_ours)
    }

    /// What this account calls a message in a [`Cleanup`], if it has an id for it.
    pub fn local_id<'i>(&self, message: &'i str) -> Option<&'i str> {
        self.place.local(message)
    }

    /// What every account calls it.
    pub fn message_key(&self, message: &str) -> Key {
        let id = self.place.message_id(message).0.to_le_bytes();
        self.place.keyer.key([&self.place.scope.0[..], &id])
    }

    pub(super) fn account(&self) -> Digest {
        Digest::of(self.place.keyer, [self.message.account.as_bytes()])
    }

    pub(super) fn unused_id(&self, ledger: &Ledger<'_>) -> String {
        let candidates = std::iter::repeat_with(|| self.sender.stand_in()).take(8);
        let mut unused = candidates.filter(|id| self.handle(id, ledger).is_none());
        unused.next().unwrap_or_else(|| self.sender.stand_in())
    }

    /// Makes `id` stand for `messages`, and no longer for what it stood for before.
    pub(super) fn point(
        &self,
        id: &str,
        messages: Vec<String>,
        ticket: &Ticket,
        ledger: &mut Ledger<'_>,
    ) -> Cleanup {
        let mut cleanup = Cleanup::default();
        for message in self.handle(id, ledger).map(|handle| handle.messages).unwrap_or_default() {
            if !self.leave(&message, &mut cleanup, ledger) {
                self.orphan(&message, &mut cleanup, ledger);
            }
        }
        let (face, reply_to) = (ticket.face.clone(), ticket.reply_to.clone());
        self.put_handle(
            id,
            &Handle { messages, face, reply_to, moving_until: None, deleted: false },
            ledger,
        );
        cleanup
    }

    pub(super) fn is_moving(&self, id: &str, ledger: &Ledger<'_>) -> bool {
        let handle = ledger.get::<Handle>(self.place.of_message(id));
        handle.and_then(|handle| handle.moving_until).is_some_and(|until| until > ledger.now())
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
    pub(super) fn leave(
        &self,
        message: &str,
        cleanup: &mut Cleanup,
        ledger: &mut Ledger<'_>,
    ) -> bool {
        let Some(posted) = self.posted(message, ledger).filter(|posted| posted.holders > 1) else {
            return false;
        };
        if self.is_author(message, ledger) {
            cleanup.left.extend(self.all_parts(message, ledger));
        }
        self.put_posted(message, &Posted { holders: posted.holders - 1, ..posted }, ledger);
        true
    }

    /// Hands over a message that nobody holds, to be deleted.
    pub(super) fn orphan(&self, message: &str, cleanup: &mut Cleanup, ledger: &mut Ledger<'_>) {
        cleanup.orphans.extend(self.all_parts(message, ledger));
        self.erase(message, ledger);
    }

    /// The message itself comes last, so that it is there for as long as any other part is.
    pub(super) fn all_parts(&self, message: &str, ledger: &Ledger<'_>) -> Vec<String> {
        let others = self.posted(message, ledger).into_iter().flat_map(|posted| posted.other_parts);
        let is_local = self.local_id(message).is_some();
        let named = |part: String| if is_local { part } else { self.place.beside(message, &part) };
        others.map(named).chain([message.to_owned()]).collect()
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
