//! Which chat an id stands for, where a chat has more than one.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::DAY;
use super::scope::{ChatScope, Digest};
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};
use crate::{Channel, Chat};

/// An id that a receipt may show to be another name for a chat: `@news`, `#general`, a webhook,
/// or a phone number that WhatsApp spells differently.
pub struct Alias<'a>(ChatScope<'a>);

impl<'a> Alias<'a> {
    pub fn of(channel: Channel, chat: &'a Chat, account: &str, keyer: &'a Keyer) -> Option<Self> {
        let may_be_alias = chat.alias || channel.quirks().chats_are_phone_numbers && chat.private;
        may_be_alias.then(|| Self(ChatScope::new(keyer, channel, Cow::Borrowed(chat), account)))
    }

    pub fn scope(&self) -> Key {
        self.0.key
    }

    /// The real chat, if a receipt has revealed it.
    pub fn resolve(&self, ledger: &Ledger<'_>) -> Option<Chat> {
        let RealChat { id, private } = ledger.get(self.slot())?;
        Some(Chat { label: self.0.chat.label.clone(), id, private, alias: false })
    }

    pub fn learn(&self, real: &Chat, ledger: &mut Ledger<'_>) {
        let record = RealChat { id: real.id.clone(), private: real.private };
        ledger.put(self.slot(), &record, ledger.now() + DAY);
    }

    /// A name can mean another chat to each account. A phone number is the same to all.
    fn slot(&self) -> Slot<RealChat> {
        self.0.slot([if self.0.chat.alias { self.0.side } else { Digest::NONE }])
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
