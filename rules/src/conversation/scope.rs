//! Where in the ledger a chat's records are.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::ledger::{Key, Keyer, Record, Slot};
use crate::{Channel, Chat};

/// A chat, as one account sees it.
///
/// The scope's key depends on the recipient alone, so that `recipient_lock` sees every account that
/// writes to a person. `side` then separates each account's private chat with that person.
#[derive(Clone)]
pub(super) struct ChatScope<'a> {
    pub(super) key: Key,
    pub(super) channel: Channel,
    pub(super) side: Digest,
    /// The account whose message ids these are, in chats where each account gets its own.
    numbering: Digest,
    pub(super) chat: Cow<'a, Chat>,
    pub(super) keyer: &'a Keyer,
}

impl<'a> ChatScope<'a> {
    pub(super) fn new(
        keyer: &'a Keyer,
        channel: Channel,
        chat: Cow<'a, Chat>,
        account: &str,
    ) -> Self {
        let key = keyer.key([channel.name(), &chat.id].map(str::as_bytes));
        let side = match chat.private && !account.is_empty() {
            true => Digest::of_text(keyer, account),
            false => Digest::NONE,
        };
        let has_own_ids = (channel.quirks().has_ids_per_account)(&chat.id);
        let numbering = if has_own_ids { Digest::of_text(keyer, account) } else { side };
        Self { key, channel, side, numbering, chat, keyer }
    }

    pub(super) fn thread(&self, thread: Option<&str>) -> Digest {
        // A thread whose id is the chat's own, as on Discord, is the same as no thread.
        Digest::of_id(self.keyer, thread.filter(|thread| *thread != self.chat.id))
    }

    /// One thread of the chat, as this account sees it.
    pub(super) fn conversation(&self, thread: Option<&str>) -> Digest {
        self.side.and(self.thread(thread))
    }

    pub(super) fn message_id(&self, id: &str) -> Digest {
        let (numbering, id) = self.numbered(id);
        Digest::of(self.keyer, [&numbering.bytes(), id.as_bytes()])
    }

    /// A record that is about one message.
    pub(super) fn of_message<R: Record>(&self, id: &str) -> Slot<R> {
        let (numbering, id) = self.numbered(id);
        self.keyer.slot([&numbering.bytes(), id.as_bytes()])
    }

    /// Prefixes `id` with its account's numbering, so that it is unambiguous for every account.
    pub(super) fn qualified(&self, id: &str) -> String {
        self.beside(id, self.numbered(id).1)
    }

    /// The qualified form of `id`, which is from the same account as `other`.
    pub(super) fn beside(&self, other: &str, id: &str) -> String {
        match self.numbering == self.side {
            true => id.to_owned(),
            false => format!("{:016x}/{id}", self.numbered(other).0.0),
        }
    }

    /// The id without its prefix. `None` if it is from another account's numbering.
    pub(super) fn local<'i>(&self, id: &'i str) -> Option<&'i str> {
        let (numbering, id) = self.numbered(id);
        (numbering == self.numbering).then_some(id)
    }

    fn numbered<'i>(&self, id: &'i str) -> (Digest, &'i str) {
        let qualified = || {
            let (numbering, id) = id.split_once('/').filter(|_| self.numbering != self.side)?;
            Some((Digest(u64::from_str_radix(numbering, 16).ok()?), id))
        };
        qualified().unwrap_or((self.numbering, id))
    }

    pub(super) fn slot<R: Record, const N: usize>(&self, parts: [Digest; N]) -> Slot<R> {
        self.keyer.slot([parts.map(Digest::bytes).as_flattened()])
    }
}

/// A short keyed hash. It is only ever compared within one chat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(from = "Packed", into = "Packed")]
pub(super) struct Digest(pub(super) u64);

/// The stored form. Its size is fixed, but for `NONE`, so a record can be rewritten in place.
type Packed = Option<[u8; 8]>;

impl From<Packed> for Digest {
    fn from(packed: Packed) -> Self {
        Self(u64::from_le_bytes(packed.unwrap_or_default()))
    }
}

impl From<Digest> for Packed {
    fn from(digest: Digest) -> Self {
        (digest != Digest::NONE).then(|| digest.bytes())
    }
}

impl Digest {
    pub(super) const NONE: Self = Self(0);

    pub(super) fn of<'a>(keyer: &Keyer, parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        Self(u128::from_le_bytes(keyer.key(parts).0) as u64)
    }

    pub(super) fn of_text(keyer: &Keyer, text: &str) -> Self {
        Self::of(keyer, [text.as_bytes()])
    }

    pub(super) fn of_id(keyer: &Keyer, id: Option<&str>) -> Self {
        id.map_or(Self::NONE, |id| Self::of_text(keyer, id))
    }

    /// Combines two digests, in either order.
    pub(super) fn and(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }

    fn bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }
}
