//! The chats in which the operator has ever given an order, so that their stops can be found.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::include;
use super::orders::{OrderTarget, Orders};
use crate::conversation::scope::ChatScope;
use crate::halt::Halts;
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};
use crate::{Channel, Chat, Time};

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct StoppedChats {
    pub chats: Vec<StoppedChat>,
    /// The agents that orders have named. The orders themselves hold only hashes.
    agents: Vec<String>,
    /// It changes with each order, which tells other hosts to read the orders again.
    last_order: Time,
}

impl Record for StoppedChats {
    const KIND: Kind = Kind::StoppedChats;
    const VERSION: u8 = 2;

    fn if_unreadable() -> Option<Self> {
        Some(Self::default())
    }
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

    pub fn add(channel: Channel, chat: &Chat, agents: &[String], ledger: &mut Ledger<'_>) {
        let chats = vec![StoppedChat { channel, id: chat.id.clone(), private: chat.private }];
        let new = Self { chats, agents: agents.to_vec(), last_order: ledger.now() };
        if let Some(all) = Self::read(ledger).merged_with(&new) {
            ledger.put(Slot::sole(), &all, Time(u64::MAX));
        }
    }

    /// The orders in one chat's `ledger`, for use under a `new` key.
    pub fn rekey(&self, ledger: &Ledger<'_>, old: &Keyer, new: &Keyer) -> Orders {
        Orders::read(ledger).rekeyed(|whom| {
            let name = self.agents.iter().find(|name| OrderTarget::agent(name, old) == whom)?;
            Some(OrderTarget::agent(name, new))
        })
    }

    /// `None` if `other` changes nothing.
    pub(crate) fn merged_with(self, other: &Self) -> Option<Self> {
        let mut both = Self { last_order: self.last_order.max(other.last_order), ..self.clone() };
        other.chats.iter().for_each(|chat| include(&mut both.chats, chat.clone(), KEPT));
        other.agents.iter().for_each(|agent| include(&mut both.agents, agent.clone(), KEPT));
        (both != self).then_some(both)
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
const KEPT: usize = 4096;
