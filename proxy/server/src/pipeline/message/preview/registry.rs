//! What is being held back, by message. That is users' text, so it is kept in memory only.

use std::collections::HashMap;
use std::sync::Arc;

use http::request::Parts;
use outwarden_rules::{Chat, Message};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

use crate::payload::Payload;

/// Each entry belongs to a request that is still being served, so the agents' shares cap them.
#[derive(Default)]
pub(in super::super) struct Registry(parking_lot::Mutex<HashMap<MessageId, Arc<Entry>>>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct MessageId {
    account: String,
    chat: String,
    id: String,
}

pub(super) struct Entry {
    /// Whoever writes to the message has this lock, so that an old text never lands on a newer.
    pub(super) held: Arc<Mutex<Option<Held>>>,
    /// Ends the wait for more text.
    pub(super) due: CancellationToken,
    pub(super) done: CancellationToken,
}

pub(super) enum Held {
    /// The end of the message `id` is crossed out.
    CrossedOut { id: String },
    /// A stream lacks `text`, which `append` would add.
    Tail { text: String, append: Box<(Parts, Payload)> },
}

/// An entry, locked by a later request for the same message.
pub(super) struct Locked {
    entry: Arc<Entry>,
    pub(super) held: OwnedMutexGuard<Option<Held>>,
}

impl MessageId {
    pub(super) fn new(message: &Message, chat: &Chat, id: &str) -> Self {
        Self { account: message.account.clone(), chat: chat.id.clone(), id: id.to_owned() }
    }
}

impl Registry {
    pub(super) fn insert(&self, id: MessageId, held: Held) -> Arc<Entry> {
        let (due, done) = Default::default();
        let entry = Arc::new(Entry { held: Arc::new(Mutex::new(Some(held))), due, done });
        self.0.lock().insert(id, entry.clone());
        entry
    }

    pub(super) fn get(&self, id: &MessageId) -> Option<Arc<Entry>> {
        self.0.lock().get(id).cloned()
    }

    /// Waits for whoever is writing to the message, who may leave a newer entry.
    pub(super) async fn lock(&self, id: &MessageId) -> Option<Locked> {
        loop {
            let entry = self.get(id)?;
            let held = entry.held.clone().lock_owned().await;
            if Arc::ptr_eq(&entry, &self.get(id)?) {
                return Some(Locked { entry, held });
            }
        }
    }

    pub(super) fn remove(&self, id: &MessageId, entry: &Arc<Entry>) {
        let mut entries = self.0.lock();
        if entries.get(id).is_some_and(|current| Arc::ptr_eq(current, entry)) {
            entries.remove(id);
        }
        entry.done.cancel();
    }
}

impl Locked {
    /// Relieves the earlier request of releasing it.
    pub(super) fn cancel(&mut self) {
        *self.held = None;
        self.entry.due.cancel();
    }
}
