//! What a host notes about itself in its journal, and never shares.

use outwarden_rules::Time;
use outwarden_rules::conversation::StoppedChats;
use outwarden_rules::ledger::{Entry, Key, Keyer};

use crate::embedded::Embedded;
use crate::journal::PRIVATE;
use crate::row::Row;

#[derive(Clone, Copy)]
pub(crate) enum Private {
    /// The id of the last run that shared a store.
    LastHost = 0xff,
    /// The fingerprint key that the hosts share, as Redis holds it.
    SharedKey = 0xfe,
    /// The ids of the other hosts that were last seen alive.
    Peers = 0xfc,
}

impl Private {
    pub(crate) fn get(self, local: &Embedded) -> Option<Box<[u8]>> {
        local.row(PRIVATE, Key([self as u8; 16])).map(|row| row.value)
    }

    pub(crate) fn set(self, local: &Embedded, value: Option<&[u8]>) {
        if self.get(local).as_deref() != value {
            let row = value.map(|value| Row::own(Entry { expires: Time(u64::MAX), value }, 0));
            local.lock(PRIVATE, |it| it.write([(Key([self as u8; 16]), row)].into_iter()));
            local.journal.wake();
        }
    }
}

/// The key that this host's records are named by: the shared one if it has that, or else `own`.
pub(crate) fn secret(local: &Embedded, own: [u8; 32]) -> [u8; 32] {
    Private::SharedKey.get(local).and_then(|key| key.last_chunk().copied()).unwrap_or(own)
}

/// Changes to the `shared` key, or with none to `own`. Records that are named by the old key are
/// never found again, so the operator's stops are first written under the new one.
pub(crate) fn change_key(local: &Embedded, own: [u8; 32], shared: Option<&[u8]>, now: Time) {
    let new = shared.and_then(|key| key.last_chunk().copied()).unwrap_or(own);
    let [old, new] = [secret(local, own), new].map(Keyer::new);
    if old.secret() != new.secret() {
        let stopped = local.read(StoppedChats::SCOPE, now, StoppedChats::read);
        for chat in &stopped.chats {
            let orders = local.read(chat.scope(&old), now, |it| stopped.rekey(it, &old, &new));
            // An order finds room in a full store, and is never unreadable.
            let _ = local.transact(chat.scope(&new), now, |ledger| orders.add_to(ledger));
        }
    }
    Private::SharedKey.set(local, shared);
}
