//! Stand-in ids: made-up message ids for sends that were dropped as duplicates.
//!
//! The sender of a dropped copy believes that it has a message of its own. So one real message can
//! have several holders: its own id, and each stand-in. A holder that edits it gets a new message
//! instead, and it is deleted only when its last holder deletes it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fingerprint::Content;
use super::lock;
use super::lock::Lock;
use super::scope::Digest;
use super::send::Ticket;
use super::{DAY, Txn};
use crate::ledger::{Kind, Record, Slot};
use crate::{Receipt, Time};

/// A real message that went through us.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Posted {
    #[serde(with = "postcard::fixint::le")]
    pub(super) owner: u64,
    /// The account that posted it. `NONE` if we only saw an echo that did not say.
    pub(super) account: Digest,
    pub(super) content_key: ContentKey,
    pub(super) holders: u32,
    /// The rest of a split message, which its caller does not know of.
    pub(super) other_parts: Vec<String>,
    /// The digests that `content_key` was made from, if they are known.
    pub(super) content: Option<Content>,
    /// The words of this part alone, where the message is split.
    pub(super) part: Option<Digest>,
    /// It is known by a name such as `@original`, so we would miss an edit by its real id.
    pub(super) is_named: bool,
    pub(super) has_attachments: bool,
}

impl Record for Posted {
    const KIND: Kind = Kind::Posted;
    const VERSION: u8 = 2;
}

/// Maps a caller's id to real messages. A real id has none while it means its own message.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Handle {
    /// Several if the dropped text repeated several messages, and none if the channel gave no id.
    /// Ids from another account's numbering are [qualified](super::scope::ChatScope::qualified).
    pub(super) messages: Vec<String>,
    pub(super) content_key: ContentKey,
    pub(super) reply_to: Option<String>,
    /// Set while we send or edit a message on this id's behalf, to that request's deadline.
    pub(super) moving_until: Option<Time>,
    pub(super) deleted: bool,
}

impl Handle {
    fn new(messages: Vec<String>, content_key: ContentKey, reply_to: Option<String>) -> Self {
        Self { messages, content_key, reply_to, moving_until: None, deleted: false }
    }
}

impl Record for Handle {
    const KIND: Kind = Kind::Handle;
}

/// The lock on a message's content, with the thread and media, which an edit does not repeat.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct ContentKey {
    pub(super) lock: Slot<Lock>,
    pub(super) thread: Option<String>,
    pub(super) media: Digest,
}

/// Follow-up work on the messages that a caller no longer holds.
#[derive(Default)]
pub struct Cleanup {
    /// Nobody holds these any more, so they should now be deleted.
    pub orphans: Vec<String>,
    /// Posted by this account and still held by others. Only its credentials may be able to delete
    /// them later.
    pub left: Vec<String>,
}

impl Cleanup {
    pub fn extend(&mut self, other: Self) {
        self.orphans.extend(other.orphans);
        self.left.extend(other.left);
    }
}

/// The real id behind `id`. `None` for a stand-in whose original has no id for this account.
pub(super) fn real_id(tx: &Txn, id: &str) -> Option<String> {
    match tx.ledger.get::<Handle>(tx.scope.of_message(id)) {
        Some(handle) => tx.intent.local_id(handle.messages.first()?).map(str::to_owned),
        None => Some(id.to_owned()),
    }
}

/// `None` for an id that we know nothing of.
pub(super) fn get(tx: &Txn, id: &str) -> Option<Handle> {
    tx.ledger.get(tx.scope.of_message(id)).or_else(|| {
        let Posted { content_key, .. } = get_posted(tx, id)?;
        Some(Handle::new(vec![id.to_owned()], content_key, None))
    })
}

pub(super) fn put(tx: &mut Txn, id: &str, handle: &Handle) {
    let mut handle = handle.clone();
    handle.content_key.thread.take_if(|id| tx.intent.is_sensitive(id));
    handle.reply_to.take_if(|id| tx.intent.is_sensitive(id));
    tx.ledger.put(tx.scope.of_message(id), &handle, tx.now() + DAY);
}

pub(super) fn get_posted(tx: &Txn, id: &str) -> Option<Posted> {
    tx.ledger.get(tx.scope.of_message(id))
}

/// Stores the message that this request has posted, and returns the id that it is stored under.
pub(super) fn put_new(
    tx: &mut Txn,
    receipt: &Receipt,
    content_key: &ContentKey,
    mut other_parts: Vec<String>,
) -> Option<String> {
    let id = receipt.message_name.as_ref().or(receipt.message_id.as_ref())?;
    other_parts.retain(|part| part != id);
    let posted = Posted {
        owner: tx.sender.id,
        account: tx.intent.account(),
        content_key: content_key.clone(),
        holders: 1,
        other_parts,
        content: Some(tx.fingerprint.content()),
        part: tx.intent.cut.map(|cut| cut.main),
        is_named: receipt.message_name.is_some(),
        has_attachments: tx.message.has_attachments,
    };
    put_posted(tx, id, &posted);
    if let Some(other) = receipt.message_id.as_ref().filter(|other| *other != id)
        && let Some(handle) = get(tx, id)
    {
        put(tx, other, &handle);
    }
    Some(id.clone())
}

pub(super) fn put_posted(tx: &mut Txn, id: &str, posted: &Posted) {
    let is_shared_or_split = posted.holders > 1 || !posted.other_parts.is_empty();
    let life = tx.intent.window().max(if is_shared_or_split { DAY } else { FOLLOW_EDITS });
    let mut posted = posted.clone();
    posted.content_key.thread.take_if(|id| tx.intent.is_sensitive(id));
    tx.ledger.keep(tx.scope.of_message(id), &posted, tx.now() + life);
}

/// Whether this account posted the message, as far as is known. A bot cannot edit another's.
pub(super) fn is_author(tx: &Txn, message: &str) -> bool {
    let is_ours = |posted: Posted| [Digest::NONE, tx.intent.account()].contains(&posted.account);
    tx.intent.local_id(message).is_some() && get_posted(tx, message).is_none_or(is_ours)
}

pub(super) fn unused_id(tx: &Txn) -> String {
    let [first, second] = &tx.sender.stand_ins;
    if get(tx, first).is_none() { first.clone() } else { second.clone() }
}

/// Makes `id` stand for `messages`, and no longer for what it stood for before.
pub(super) fn point(tx: &mut Txn, id: &str, messages: Vec<String>, ticket: &Ticket) -> Cleanup {
    let mut cleanup = Cleanup::default();
    for message in get(tx, id).map(|handle| handle.messages).unwrap_or_default() {
        if !leave(tx, &message, &mut cleanup) {
            orphan(tx, &message, &mut cleanup);
        }
    }
    put(tx, id, &Handle::new(messages, ticket.content_key.clone(), ticket.reply_to.clone()));
    cleanup
}

pub(super) fn is_moving(tx: &Txn, id: &str) -> bool {
    let handle = tx.ledger.get::<Handle>(tx.scope.of_message(id));
    handle.and_then(|handle| handle.moving_until).is_some_and(|until| until > tx.now())
}

pub(super) fn set_moving(tx: &mut Txn, id: &str, until: Option<Time>) {
    if let Some(handle) = get(tx, id) {
        put(tx, id, &Handle { moving_until: until, ..handle });
    }
}

pub(super) fn share(tx: &mut Txn, message: &str) {
    if let Some(posted) = get_posted(tx, message) {
        put_posted(tx, message, &Posted { holders: posted.holders.saturating_add(1), ..posted });
    }
}

/// Removes one holder of a shared message. Returns false, changing nothing, for the last holder.
pub(super) fn leave(tx: &mut Txn, message: &str, cleanup: &mut Cleanup) -> bool {
    let Some(posted) = get_posted(tx, message).filter(|posted| posted.holders > 1) else {
        return false;
    };
    if is_author(tx, message) {
        cleanup.left.extend(all_parts(tx, message));
    }
    put_posted(tx, message, &Posted { holders: posted.holders - 1, ..posted });
    true
}

/// Queues a message that nobody holds for deletion.
pub(super) fn orphan(tx: &mut Txn, message: &str, cleanup: &mut Cleanup) {
    cleanup.orphans.extend(all_parts(tx, message));
    erase(tx, message);
}

/// The ids of all parts. The main one comes last, so that it is deleted after the others.
pub(super) fn all_parts(tx: &Txn, message: &str) -> Vec<String> {
    let others = get_posted(tx, message).into_iter().flat_map(|posted| posted.other_parts);
    let is_local = tx.intent.local_id(message).is_some();
    let named = |part: String| if is_local { part } else { tx.scope.beside(message, &part) };
    others.map(named).chain([message.to_owned()]).collect()
}

/// Forgets a message that is gone from the chat.
pub(super) fn erase(tx: &mut Txn, message: &str) {
    if let Some(posted) = get_posted(tx, message) {
        lock::forget(tx, posted.owner, &posted.content_key);
        tx.ledger.remove::<Posted>(tx.scope.of_message(message));
    }
}

/// How long a posted message is remembered. An edit names no thread, so it needs that record.
pub(super) const FOLLOW_EDITS: Duration = Duration::from_secs(5 * 60);
