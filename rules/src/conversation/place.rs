//! Where in the ledger a chat's records are, and which chat a name stands for.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::DAY;
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};
use crate::{Channel, Chat, Message};

/// A chat, as one account sees it.
///
/// The scope is the recipient alone, so that `recipient_lock` sees every account that writes to a
/// person. Within it, each account's private chat with that person has its own `side`.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub(super) scope: Key,
    pub(super) side: Digest,
    /// Whose message ids these are, where each account has its own.
    numbering: Digest,
    pub(super) chat: Cow<'a, Chat>,
    pub(super) keyer: &'a Keyer,
}

impl<'a> Place<'a> {
    pub(super) fn new(
        keyer: &'a Keyer,
        channel: Channel,
        chat: Cow<'a, Chat>,
        account: &str,
    ) -> Self {
        let scope = keyer.key([channel.name(), &chat.id].map(str::as_bytes));
        let side = match chat.private && !account.is_empty() {
            true => Digest::of(keyer, [account.as_bytes()]),
            false => Digest::NONE,
        };
        let is_basic_group = channel == Channel::Telegram
            && chat.id.starts_with('-')
            && !chat.id.starts_with("-100");
        let numbering = if is_basic_group { Digest::of(keyer, [account.as_bytes()]) } else { side };
        Self { scope, side, numbering, chat, keyer }
    }

    pub(super) fn thread(&self, thread: Option<&str>) -> Digest {
        // Where a thread is a chat of its own, naming it twice makes no difference.
        Digest::of_id(self.keyer, thread.filter(|thread| *thread != self.chat.id))
    }

    pub(super) fn message_id(&self, id: &str) -> Digest {
        Digest::of(self.keyer, [&self.numbering.bytes(), id.as_bytes()])
    }

    /// A record that is about one message.
    pub(super) fn of_message<R: Record>(&self, id: &str) -> Slot<R> {
        self.keyer.slot([&self.numbering.bytes(), id.as_bytes()])
    }

    pub(super) fn slot<R: Record, const N: usize>(&self, parts: [Digest; N]) -> Slot<R> {
        self.keyer.slot([parts.map(Digest::bytes).as_flattened()])
    }

    /// The chat that this one is a name for, if a receipt has said.
    pub(super) fn real_chat(&self, ledger: &Ledger<'_>) -> Option<Chat> {
        let slot = self.chat.alias.then(|| self.slot([self.side]))?;
        let RealChat { id, private } = ledger.get(slot)?;
        Some(Chat { label: self.chat.label.clone(), id, private, alias: false })
    }
}

/// A chat that a message gave by name, such as `@news`, `#general` or a webhook.
pub struct Alias<'a>(Place<'a>);

impl<'a> Alias<'a> {
    pub fn of(message: &'a Message, keyer: &'a Keyer) -> Option<Self> {
        let place =
            || Place::new(keyer, message.channel, Cow::Borrowed(&message.chat), &message.account);
        message.chat.alias.then(|| Self(place()))
    }

    pub fn scope(&self) -> Key {
        self.0.scope
    }

    pub fn resolve(&self, ledger: &Ledger<'_>) -> Option<Chat> {
        self.0.real_chat(ledger)
    }

    pub fn learn(&self, real: &Chat, ledger: &mut Ledger<'_>) {
        let record = RealChat { id: real.id.clone(), private: real.private };
        ledger.put(self.0.slot([self.0.side]), &record, ledger.now() + DAY);
    }
}

#[derive(Deserialize, Serialize)]
struct RealChat {
    id: String,
    private: bool,
}

impl Record for RealChat {
    const KIND: Kind = Kind::Alias;
}

/// A short keyed hash. It is only ever compared within one chat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(from = "Packed", into = "Packed")]
pub(super) struct Digest(pub(super) u64);

/// One byte for `NONE`, and one size for any other, so that a record can be rewritten in place.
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

    pub(super) fn of_id(keyer: &Keyer, id: Option<&str>) -> Self {
        id.map_or(Self::NONE, |id| Self::of(keyer, [id.as_bytes()]))
    }

    /// Stands for both, in either order.
    pub(super) fn and(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }

    fn bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }
}
