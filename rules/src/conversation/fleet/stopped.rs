//! The chats in which the operator has ever ordered a stop, so that those in force can be listed.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::include;
use crate::conversation::scope::ChatScope;
use crate::halt::Halts;
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};
use crate::{Channel, Chat, Time};

#[derive(Default, Deserialize, Serialize)]
pub struct StoppedChats(pub Vec<StoppedChat>);

impl Record for StoppedChats {
    const KIND: Kind = Kind::StoppedChats;
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct StoppedChat {
    pub channel: Channel,
    id: String,
    private: bool,
}

impl StoppedChats {
    pub const SCOPE: Key = Halts::SCOPE;

    pub fn read(ledger: &Ledger<'_>) -> Self {
        ledger.get(Slot::sole()).unwrap_or_default()
    }

    pub fn add(channel: Channel, chat: &Chat, ledger: &mut Ledger<'_>) {
        let stopped = StoppedChat { channel, id: chat.id.clone(), private: chat.private };
        if let Some(chats) = Self::read(ledger).joined_by(&Self(vec![stopped])) {
            ledger.put(Slot::sole(), &chats, Time(u64::MAX));
        }
    }

    /// `None` if it has them all.
    pub(crate) fn joined_by(mut self, other: &Self) -> Option<Self> {
        other.0.iter().find(|chat| !self.0.contains(chat))?;
        other.0.iter().for_each(|chat| include(&mut self.0, chat.clone(), KEPT));
        Some(self)
    }
}

impl StoppedChat {
    pub fn chat(&self) -> Chat {
        Chat { private: self.private, ..Chat::shared(&self.id) }
    }

    /// Where its orders are.
    pub fn scope(&self, keyer: &Keyer) -> Key {
        ChatScope::new(keyer, self.channel, Cow::Owned(self.chat()), "").key
    }
}

/// A stop in an older one still holds, and is only left out of the list.
const KEPT: usize = 256;
