//! The chats in which the operator has ever ordered a stop, so that those in force can be listed.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::include;
use crate::conversation::place::Place;
use crate::halt::Halts;
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};
use crate::{Channel, Chat, Time};

#[derive(Default, Deserialize, Serialize)]
pub struct Venues(pub Vec<Venue>);

impl Record for Venues {
    const KIND: Kind = Kind::Venues;
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Venue {
    pub channel: Channel,
    id: String,
    private: bool,
}

impl Venues {
    pub const SCOPE: Key = Halts::SCOPE;

    pub fn read(ledger: &Ledger<'_>) -> Self {
        ledger.get(Slot::sole()).unwrap_or_default()
    }

    pub fn add(channel: Channel, chat: &Chat, ledger: &mut Ledger<'_>) {
        let venue = Venue { channel, id: chat.id.clone(), private: chat.private };
        if let Some(venues) = Self::read(ledger).joined_by(&Self(vec![venue])) {
            ledger.put(Slot::sole(), &venues, Time(u64::MAX));
        }
    }

    /// `None` if it has them all.
    pub(crate) fn joined_by(mut self, other: &Self) -> Option<Self> {
        other.0.iter().find(|venue| !self.0.contains(venue))?;
        other.0.iter().for_each(|venue| include(&mut self.0, venue.clone(), KEPT));
        Some(self)
    }
}

impl Venue {
    pub fn chat(&self) -> Chat {
        Chat { private: self.private, ..Chat::shared(&self.id) }
    }

    /// Where its orders are.
    pub fn scope(&self, keyer: &Keyer) -> Key {
        Place::new(keyer, self.channel, Cow::Owned(self.chat()), "").scope
    }
}

/// A stop in an older one still holds, and is only left out of the list.
const KEPT: usize = 256;
