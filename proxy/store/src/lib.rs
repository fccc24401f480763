//! What Outwarden remembers: the ledger that locks live in, and the audit log.

mod audit;
mod embedded;
mod journal;

use std::path::PathBuf;

use outwarden_rules::Time;
use outwarden_rules::ledger::{Entry, Key, Ledger};
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

pub use self::audit::{AuditLog, Rotation};
use self::embedded::Embedded;
pub use self::journal::OpenError;

/// Keeps the ledger. It offers one operation, and knows nothing of what the records mean.
pub struct Store {
    embedded: Embedded,
    /// Shared among scopes, so a waiter may be woken for nothing, but never missed.
    bells: Box<[Notify]>,
}

impl Store {
    /// A store of at most `capacity` records, with what the journal in `folder` still holds.
    /// The caller sees to it that no other process uses that folder.
    pub fn open(folder: PathBuf, capacity: usize, now: Time) -> Result<Self, OpenError> {
        Ok(Self {
            embedded: Embedded::open(folder, capacity, now)?,
            bells: (0..1024).map(|_| Notify::new()).collect(),
        })
    }

    /// Runs `decide` on one scope, and applies all of its changes or none. Nothing else changes
    /// that scope in between. Once it returns, the changes outlive a killed process, unless
    /// [`journal_is_failing`](Self::journal_is_failing).
    ///
    /// `decide` must have no effect but on the ledger, since a store that others share can only
    /// keep this promise by running it again.
    pub async fn transact<T>(
        &self,
        scope: Key,
        now: Time,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> Result<T, Error> {
        let (decision, changed) = self.embedded.transact(scope, now, decide)?;
        if changed {
            self.bell(scope).notify_waiters();
        }
        Ok(decision)
    }

    /// Completes after any change to `scope` that follows this call.
    pub fn changed(&self, scope: Key) -> Notified<'_> {
        self.bell(scope).notified()
    }

    /// The scope and key of each record that is `wanted`.
    pub fn find(&self, wanted: impl Fn(Key, &Entry) -> bool) -> Vec<(Key, Key)> {
        self.embedded.find(wanted)
    }

    /// Frees what has expired, and compacts the journal if it has grown or is failing. Blocks.
    pub fn sweep(&self, now: Time) {
        self.embedded.sweep(now);
    }

    /// Makes the changes so far outlive a loss of power. Blocks.
    pub fn sync(&self) {
        self.embedded.journal.sync();
    }

    /// Whether changes are kept in memory alone. The first sweep that can write mends that.
    pub fn journal_is_failing(&self) -> bool {
        self.embedded.journal.is_failing()
    }

    /// How many records are held, counting expired ones until the next sweep.
    pub fn records(&self) -> usize {
        self.embedded.records()
    }

    fn bell(&self, scope: Key) -> &Notify {
        &self.bells[usize::from(u16::from_le_bytes([scope.0[1], scope.0[2]])) % self.bells.len()]
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store holds as many records as it may")]
    Full,
}
