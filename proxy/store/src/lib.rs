//! What Outwarden remembers: the ledger that locks live in, and the audit log.

mod audit;
mod embedded;
mod journal;
mod records;
mod shared;

use std::path::PathBuf;
use std::sync::Arc;

use outwarden_rules::Time;
use outwarden_rules::ledger::{Entry, Key, Ledger};
use tokio::sync::futures::Notified;
use tokio_util::task::AbortOnDropHandle;

pub use self::audit::{AuditLog, Rotation, Unwritten};
use self::embedded::Embedded;
pub use self::journal::OpenError;
use self::shared::Keeper;
pub use self::shared::{Address, Clock, Host, JoinError, Shared, Sharing, Timing};

/// Keeps the ledger. It offers one operation, and knows nothing of what the records mean.
pub struct Store {
    /// The ledger itself, or this host's copy of a shared one.
    embedded: Arc<Embedded>,
    shared: Option<(Arc<Shared>, AbortOnDropHandle<()>)>,
}

impl Store {
    /// A store of at most `capacity` records, with what the journal in `folder` still holds.
    /// The caller sees to it that no other process uses that folder.
    pub fn open(folder: PathBuf, capacity: usize, now: Time) -> Result<Self, OpenError> {
        Ok(Self { embedded: Arc::new(Embedded::open(folder, capacity, now)?), shared: None })
    }

    /// Shares the ledger with other hosts through Redis. From then on the time is Redis's, whatever
    /// `now` a caller passes.
    pub async fn share(self, sharing: Sharing, now: Time) -> Result<Self, JoinError> {
        let shared = Keeper::start(self.embedded.clone(), sharing, now).await?;
        Ok(Self { shared: Some(shared), ..self })
    }

    pub fn shared(&self) -> Option<&Shared> {
        self.shared.as_ref().map(|(shared, _)| &**shared)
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
        self.run(scope, now, true, decide).await
    }

    /// A transaction for what has happened already, such as an outcome or the operator's word. It
    /// goes on while a shared store is lost, even on a host that refuses the others.
    pub async fn note<T>(
        &self,
        scope: Key,
        now: Time,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> Result<T, Error> {
        self.run(scope, now, false, decide).await
    }

    async fn run<T>(
        &self,
        scope: Key,
        now: Time,
        may_refuse: bool,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> Result<T, Error> {
        match self.shared() {
            // Boxed, so that no caller's future grows by what only Redis needs.
            Some(shared) => Box::pin(shared.transact(scope, may_refuse, decide)).await,
            None => {
                let decision = self.embedded.transact(scope, now, decide);
                // One write serves every request that is ready now. Even one that changed nothing
                // waits for it, since it may have read another's change.
                if self.embedded.journal.has_backlog() {
                    tokio::task::yield_now().await;
                    self.embedded.journal.flush();
                }
                decision
            }
        }
    }

    /// Reads without a round trip, and never fails. Another host's change shows once the news of
    /// it has arrived.
    pub fn glance<T>(&self, scope: Key, now: Time, read: impl FnOnce(&Ledger<'_>) -> T) -> T {
        self.embedded.inspect(scope, |records| read(&Ledger::new(records, self.time(now))))
    }

    /// Completes after any change to `scope` that follows this call, and now and then for nothing.
    pub fn changed(&self, scope: Key) -> Notified<'_> {
        self.embedded.bell(scope).notified()
    }

    /// The scope and key of each record that is `wanted`, as of a [glance](Self::glance).
    pub fn find(&self, wanted: impl Fn(Key, Entry<&[u8]>) -> bool) -> Vec<(Key, Key)> {
        self.embedded.find(wanted)
    }

    /// Frees what has expired, and compacts the journal if it has grown or is failing. Blocks.
    pub fn sweep(&self, now: Time) {
        self.embedded.sweep(self.time(now));
        if self.shared.is_some() {
            // So that no waiter depends on the news alone.
            self.embedded.ring_all();
        }
    }

    /// Makes the changes so far outlive a loss of power. Blocks.
    pub fn sync(&self) {
        self.embedded.journal.sync();
    }

    /// The same, with one more try at a journal that is failing. False if they are still in memory
    /// alone. Blocks.
    pub fn save(&self, now: Time) -> bool {
        self.sync();
        if self.journal_is_failing() {
            self.sweep(now);
        }
        !self.journal_is_failing()
    }

    /// Whether the journal is a copy of a shared ledger, and so holds the key to its own hashes.
    pub fn was_shared(&self) -> bool {
        shared::is_copy(&self.embedded)
    }

    /// Whether changes are kept in memory alone. The first sweep that can write mends that.
    pub fn journal_is_failing(&self) -> bool {
        self.embedded.journal.is_failing()
    }

    /// How many records are held, counting expired ones until the next sweep.
    pub fn records(&self) -> usize {
        self.embedded.records()
    }

    fn time(&self, now: Time) -> Time {
        self.shared().map_or(now, |shared| shared.clock().now())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store holds as many records as it may")]
    Full,
    #[error("the shared store is lost")]
    Lost,
    #[error("other hosts keep changing the same records")]
    Contended,
}
