//! The ledger, whether it is this process's own or shared through Redis.

use std::path::PathBuf;
use std::sync::Arc;

use outwarden_rules::Time;
use outwarden_rules::ledger::{Entry, Key, Keyer, Ledger};
use tokio_util::task::AbortOnDropHandle;

use crate::embedded::Embedded;
use crate::error::Error;
use crate::journal::OpenError;
use crate::private::{self, Private};
use crate::row::Index;
use crate::shared::{JoinError, Membership, Purpose, Shared, Sharing};

/// Keeps the ledger. Its one operation is a transaction, whatever the records mean.
pub struct Store {
    local: Arc<Embedded>,
    shared: Option<(Arc<Shared>, AbortOnDropHandle<()>)>,
}

impl Store {
    /// A store of at most `capacity` records, with what the journal in `folder` still holds.
    /// The caller sees to it that no other process uses that folder.
    pub fn open(folder: PathBuf, capacity: usize, now: Time) -> Result<Self, OpenError> {
        Ok(Self { local: Arc::new(Embedded::open(folder, capacity, now)?), shared: None })
    }

    /// Shares the ledger with other hosts through Redis. From then on the time is Redis's, whatever
    /// `now` a caller passes. `own` becomes the hosts' key if they have none yet.
    pub async fn share(
        mut self,
        sharing: Sharing,
        own: &Keyer,
        now: Time,
    ) -> Result<Self, JoinError> {
        let shared = Membership::start(self.local.clone(), sharing, own.secret(), now).await?;
        self.shared = Some(shared);
        Ok(self)
    }

    /// Keeps the ledger to this process, under its `own` key, even if it was once shared.
    pub fn unshare(&self, own: &Keyer, now: Time) {
        private::change_key(&self.local, own.secret(), None, now);
    }

    pub fn shared(&self) -> Option<&Shared> {
        self.shared.as_ref().map(|(shared, _)| &**shared)
    }

    /// Runs `decide` on one scope, and applies all of its changes or none. Nothing else changes
    /// that scope in between. `purpose` says what the transaction may wait for.
    ///
    /// `decide` must have no effect but on the ledger, since a shared store may run it again.
    pub async fn transact<T>(
        &self,
        (scope, purpose): (Key, Purpose),
        now: Time,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> Result<T, Error> {
        let decision = match self.shared() {
            // Boxed, so that no caller's future grows by what only Redis needs.
            Some(shared) => Box::pin(shared.transact(scope, purpose, decide)).await,
            None => self.local.transact(scope, now, decide),
        };
        match purpose {
            // Even one that changed nothing waits, since it may have read another's change.
            Purpose::Decision | Purpose::Outcome => self.saved().await,
            Purpose::Observation | Purpose::Order => self.local.journal.wake(),
            Purpose::Settlement => {}
        }
        decision
    }

    /// Waits until the changes so far outlive a killed process, unless the journal is failing.
    pub async fn saved(&self) {
        match self.shared().is_some_and(Shared::is_joined) {
            true => self.local.journal.wake(),
            false => self.local.journal.written().await,
        }
    }

    /// Reads what this host holds, with no round trip. On a shared store that is the halts, and
    /// whatever it has lately read or written.
    pub fn read_local<T>(&self, scope: Key, now: Time, read: impl FnOnce(&Ledger<'_>) -> T) -> T {
        self.local.read(scope, self.time(now), read)
    }

    /// Completes after any change to `scope` that follows this call, and now and then for nothing.
    /// Redis tells nobody of changes, so there it also completes when it is time to ask again.
    pub fn changed(&self, scope: Key) -> impl Future<Output = ()> {
        let (changed, shared) = (self.local.notifier(scope).notified(), self.shared());
        async move {
            match shared.map(Shared::poll_pause) {
                Some((pause, _counted)) => _ = tokio::time::timeout(pause, changed).await,
                None => changed.await,
            }
        }
    }

    /// The scope and key of at most `most` records of an index: those that expire last.
    pub async fn list(&self, index: Index, most: usize) -> Vec<(Key, Key)> {
        let shared = async { self.shared()?.list(index, most).await };
        shared.await.unwrap_or_else(|| self.local.list(index, most))
    }

    /// The scope and key of each record on this host that is `wanted`. It reads them all.
    pub fn find(&self, wanted: impl Fn(Key, Entry<&[u8]>) -> bool) -> Vec<(Key, Key)> {
        self.local.find(|_, key, row| row.entry().is_some_and(|entry| wanted(key, entry)))
    }

    /// Frees what has expired, and compacts the journal if it has grown or is failing. Blocks.
    pub fn sweep(&self, now: Time) {
        self.local.sweep(self.time(now));
    }

    /// Makes the changes so far outlive a loss of power. Blocks.
    pub fn sync(&self) {
        self.local.journal.sync();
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

    /// Whether the journal holds the key that its records are named by.
    pub fn has_shared_key(&self) -> bool {
        Private::SharedKey.get(&self.local).is_some()
    }

    /// Whether changes are kept in memory alone, because the disk fails or has stalled.
    pub fn journal_is_failing(&self) -> bool {
        self.local.journal.is_failing()
    }

    /// How many records this host holds, counting expired ones until the next sweep.
    pub fn records(&self) -> usize {
        self.local.records()
    }

    fn time(&self, now: Time) -> Time {
        self.shared().map_or(now, |shared| shared.clock.now())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.local.journal.block_until_written();
    }
}
