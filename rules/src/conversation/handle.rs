//! Stand-in ids.
//!
//! A caller whose copy was dropped believes that it has a message of its own. So one real message
//! can have several holders: its own id, and each stand-in. It stays as it is while any of them
//! wants it. A holder that edits moves to a new message, and the last to leave deletes it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fingerprint::Content;
use super::lock;
use super::lock::Lock;
use super::scope::Digest;
use super::send::Ticket;
use super::{DAY, Intent};
use crate::ledger::{Kind, Ledger, Record, Slot};
use crate::{Receipt, Time};

/// A real message that went through us.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Posted {
    #[serde(with = "postcard::fixint::le")]
    pub(super) owner: u64,
    /// `NONE` where only an echo told of it, and that did not say.
    pub(super) account: Digest,
    pub(super) content_key: ContentKey,
    pub(super) holders: u32,
    /// The rest of a split message, which its caller does not know of.
    pub(super) other_parts: Vec<String>,
    /// What `face` is made of, where that is known.
    pub(super) content: Option<Content>,
    /// The words of this part alone, where the message is split.
    pub(super) part: Option<Digest>,
    /// We know it by a name. A request that gives its real id by another route escapes us.
    pub(super) is_named: bool,
    pub(super) has_attachments: bool,
}

impl Record for Posted {
    const KIND: Kind = Kind::Posted;
    const VERSION: u8 = 2;
}

/// What an id means to its caller. A real id that still means its own message needs none.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Handle {
    /// Several for a text that joined them, and none where the channel gave no id. Those that only
    /// another account has an id for are qualified.
    pub(super) messages: Vec<String>,
    pub(super) content_key: ContentKey,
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
pub(super) struct ContentKey {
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

impl Cleanup {
    pub fn extend(&mut self, other: Self) {
        self.orphans.extend(other.orphans);
        self.left.extend(other.left);
    }
}

/// The message that `id` stands for. `None` for a stand-in whose original has no id here.
pub(super) fn real_id(intent: &Intent<'_>, id: &str, ledger: &Ledger<'_>) -> Option<String> {
    match ledger.get::<Handle>(intent.scope.of_message(id)) {
        Some(handle) => intent.local_id(handle.messages.first()?).map(str::to_owned),
        None => Some(id.to_owned()),
    }
}

/// `None` for an id that we know nothing of.
pub(super) fn get(intent: &Intent<'_>, id: &str, ledger: &Ledger<'_>) -> Option<Handle> {
    ledger.get(intent.scope.of_message(id)).or_else(|| {
        let Posted { content_key, .. } = get_posted(intent, id, ledger)?;
        Some(Handle {
            messages: vec![id.to_owned()],
            content_key,
            reply_to: None,
            moving_until: None,
            deleted: false,
        })
    })
}

pub(super) fn put(intent: &Intent<'_>, id: &str, handle: &Handle, ledger: &mut Ledger<'_>) {
    let mut handle = handle.clone();
    handle.content_key.thread.take_if(|id| intent.is_sensitive(id));
    handle.reply_to.take_if(|id| intent.is_sensitive(id));
    ledger.put(intent.scope.of_message(id), &handle, ledger.now() + DAY);
}

pub(super) fn get_posted(intent: &Intent<'_>, id: &str, ledger: &Ledger<'_>) -> Option<Posted> {
    ledger.get(intent.scope.of_message(id))
}

/// Notes the message that this request has posted, and returns the id that it is noted under.
pub(super) fn put_new(
    intent: &Intent<'_>,
    receipt: &Receipt,
    content_key: &ContentKey,
    mut other_parts: Vec<String>,
    ledger: &mut Ledger<'_>,
) -> Option<String> {
    let id = receipt.message_name.as_ref().or(receipt.message_id.as_ref())?;
    other_parts.retain(|part| part != id);
    let posted = Posted {
        owner: intent.sender.id,
        account: intent.account(),
        content_key: content_key.clone(),
        holders: 1,
        other_parts,
        content: Some(intent.fingerprint.content()),
        part: intent.cut.map(|cut| cut.main),
        is_named: receipt.message_name.is_some(),
        has_attachments: intent.message.has_attachments,
    };
    put_posted(intent, id, &posted, ledger);
    if let Some(other) = receipt.message_id.as_ref().filter(|other| *other != id)
        && let Some(handle) = get(intent, id, ledger)
    {
        put(intent, other, &handle, ledger);
    }
    Some(id.clone())
}

pub(super) fn put_posted(intent: &Intent<'_>, id: &str, posted: &Posted, ledger: &mut Ledger<'_>) {
    let life = intent.window().max(if posted.holders > 1 || !posted.other_parts.is_empty() {
        DAY
    } else {
        FOLLOW_EDITS
    });
    let mut posted = posted.clone();
    posted.content_key.thread.take_if(|id| intent.is_sensitive(id));
    ledger.keep(intent.scope.of_message(id), &posted, ledger.now() + life);
}

/// Whether this account posted the message, as far as is known. A bot cannot edit another's.
pub(super) fn is_author(intent: &Intent<'_>, message: &str, ledger: &Ledger<'_>) -> bool {
    let is_ours = |posted: Posted| [Digest::NONE, intent.account()].contains(&posted.account);
    intent.local_id(message).is_some() && get_posted(intent, message, ledger).is_none_or(is_ours)
}

pub(super) fn unused_id(intent: &Intent<'_>, ledger: &Ledger<'_>) -> String {
    let [first, second] = &intent.sender.stand_ins;
    if get(intent, first, ledger).is_none() { first.clone() } else { second.clone() }
}

/// Makes `id` stand for `messages`, and no longer for what it stood for before.
pub(super) fn point(
    intent: &Intent<'_>,
    id: &str,
    messages: Vec<String>,
    ticket: &Ticket,
    ledger: &mut Ledger<'_>,
) -> Cleanup {
    let mut cleanup = Cleanup::default();
    for message in get(intent, id, ledger).map(|handle| handle.messages).unwrap_or_default() {
        if !leave(intent, &message, &mut cleanup, ledger) {
            orphan(intent, &message, &mut cleanup, ledger);
        }
    }
    let (content_key, reply_to) = (ticket.content_key.clone(), ticket.reply_to.clone());
    put(
        intent,
        id,
        &Handle { messages, content_key, reply_to, moving_until: None, deleted: false },
        ledger,
    );
    cleanup
}

pub(super) fn is_moving(intent: &Intent<'_>, id: &str, ledger: &Ledger<'_>) -> bool {
    let handle = ledger.get::<Handle>(intent.scope.of_message(id));
    handle.and_then(|handle| handle.moving_until).is_some_and(|until| until > ledger.now())
}

pub(super) fn set_moving(
    intent: &Intent<'_>,
    id: &str,
    until: Option<Time>,
    ledger: &mut Ledger<'_>,
) {
    if let Some(handle) = get(intent, id, ledger) {
        put(intent, id, &Handle { moving_until: until, ..handle }, ledger);
    }
}

pub(super) fn share(intent: &Intent<'_>, message: &str, ledger: &mut Ledger<'_>) {
    if let Some(posted) = get_posted(intent, message, ledger) {
        put_posted(
            intent,
            message,
            &Posted { holders: posted.holders.saturating_add(1), ..posted },
            ledger,
        );
    }
}

/// Gives up one hold on a message that others hold too. False, and no change, for the last one.
pub(super) fn leave(
    intent: &Intent<'_>,
    message: &str,
    cleanup: &mut Cleanup,
    ledger: &mut Ledger<'_>,
) -> bool {
    let Some(posted) = get_posted(intent, message, ledger).filter(|posted| posted.holders > 1)
    else {
        return false;
    };
    if is_author(intent, message, ledger) {
        cleanup.left.extend(all_parts(intent, message, ledger));
    }
    put_posted(intent, message, &Posted { holders: posted.holders - 1, ..posted }, ledger);
    true
}

/// Hands over a message that nobody holds, to be deleted.
pub(super) fn orphan(
    intent: &Intent<'_>,
    message: &str,
    cleanup: &mut Cleanup,
    ledger: &mut Ledger<'_>,
) {
    cleanup.orphans.extend(all_parts(intent, message, ledger));
    erase(intent, message, ledger);
}

/// The message itself comes last, so that it is there for as long as any other part is.
pub(super) fn all_parts(intent: &Intent<'_>, message: &str, ledger: &Ledger<'_>) -> Vec<String> {
    let others =
        get_posted(intent, message, ledger).into_iter().flat_map(|posted| posted.other_parts);
    let is_local = intent.local_id(message).is_some();
    let named = |part: String| if is_local { part } else { intent.scope.beside(message, &part) };
    others.map(named).chain([message.to_owned()]).collect()
}

/// Forgets a message that is gone from the chat.
pub(super) fn erase(intent: &Intent<'_>, message: &str, ledger: &mut Ledger<'_>) {
    if let Some(posted) = get_posted(intent, message, ledger) {
        lock::forget(intent, posted.owner, &posted.content_key, ledger);
        ledger.remove::<Posted>(intent.scope.of_message(message));
    }
}

/// An edit names no thread, so it can be followed only while its message is remembered.
pub(super) const FOLLOW_EDITS: Duration = Duration::from_secs(5 * 60);
