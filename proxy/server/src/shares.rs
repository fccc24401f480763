//! Per-agent quotas on the resources that all agents share.
//!
//! An agent may hold three times as much of a resource as is still free. So one alone can use three
//! quarters, and some is always left for the next agent.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use dashmap::DashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::failure::Failure;
use crate::limits;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Resource {
    /// Each request on an HTTP/2 connection counts as one more.
    Connections,
    Memory,
    Disk,
    Waiters,
    Tickets,
}

const TIMES_THE_FREE: u64 = 3;

type Amounts = [AtomicU64; 5];

pub(crate) struct Shares {
    pool: Arc<Pool>,
    /// By metric label, so their number is bounded.
    accounts: DashMap<String, Arc<Account>>,
}

/// What all accounts draw on.
struct Pool {
    free: Amounts,
    capacity: [u64; 5],
    spool: PathBuf,
}

impl Shares {
    pub(crate) fn new(connections: u64, spool: PathBuf) -> Self {
        let capacity = [
            connections,
            limits::HELD_IN_MEMORY,
            limits::HELD_ON_DISK,
            limits::WAITERS,
            limits::TICKETS,
        ];
        let pool = Arc::new(Pool { free: capacity.map(AtomicU64::new), capacity, spool });
        Self { pool, accounts: DashMap::new() }
    }

    pub(crate) fn of(&self, agent: &str) -> Arc<Account> {
        if let Some(known) = self.accounts.get(agent) {
            return known.clone();
        }
        let account = Account {
            agent: agent.to_owned(),
            held: Amounts::default(),
            pool: self.pool.clone(),
            records: AtomicU64::default(),
            cpu: Arc::new(Semaphore::new(limits::CPU_PERMITS)),
        };
        self.accounts.entry(agent.to_owned()).or_insert(Arc::new(account)).clone()
    }
}

/// What one agent holds.
pub(crate) struct Account {
    pub(crate) agent: String,
    held: Amounts,
    pool: Arc<Pool>,
    /// An estimate of the records that it has added since the store became half full.
    records: AtomicU64,
    cpu: Arc<Semaphore>,
}

impl Account {
    pub(crate) fn take(
        self: &Arc<Self>,
        resource: Resource,
        amount: u64,
    ) -> Result<SharePermit, Failure> {
        let mut taken = self.empty(resource);
        taken.resize(amount).map(|()| taken)
    }

    /// For something that grows.
    pub(crate) fn empty(self: &Arc<Self>, resource: Resource) -> SharePermit {
        SharePermit { account: self.clone(), resource, amount: 0 }
    }

    /// Call before a request that adds records. Records have no owner, so requests are counted
    /// instead, from when the `stored` records fill half of the store.
    pub(crate) fn may_store(&self, stored: usize) -> Result<(), Failure> {
        let free = limits::RECORDS.saturating_sub(stored);
        if free > stored {
            self.records.store(0, Relaxed);
            return Ok(());
        }
        let add = |own| {
            Some(own + limits::RECORDS_A_REQUEST).filter(|own| *own <= free as u64 * TIMES_THE_FREE)
        };
        let added = self.records.fetch_update(Relaxed, Relaxed, add);
        added.map(drop).map_err(|_| self.is_past("records in the store"))
    }

    /// Acquires this agent's CPU permit for a large body. Its heavy work queues behind its own, so
    /// that other agents' requests run in between.
    pub(crate) async fn cpu_permit(&self, bytes: u64) -> Option<OwnedSemaphorePermit> {
        if bytes <= limits::LIGHT_WORK {
            return None;
        }
        let permit = self.cpu.clone().acquire_owned().await.ok();
        tokio::task::yield_now().await;
        permit
    }

    /// The folder for bodies that are too large for memory.
    pub(crate) fn spool(&self) -> &Path {
        &self.pool.spool
    }

    fn is_past(&self, what: &'static str) -> Failure {
        Failure::PastShare { agent: self.agent.clone(), what }
    }
}

/// Part of an agent's share, which is given back when this is dropped.
pub(crate) struct SharePermit {
    pub(crate) account: Arc<Account>,
    resource: Resource,
    amount: u64,
}

impl SharePermit {
    /// Sets the amount. Only growing can fail, and a small body is not counted, so that an agent at
    /// its limit still gets its receipts and its models' text.
    pub(crate) fn resize(&mut self, amount: u64) -> Result<(), Failure> {
        let is_small = matches!(self.resource, Resource::Memory) && amount <= limits::SMALL_BODY;
        let amount = if is_small { 0 } else { amount };
        if amount <= self.amount {
            self.shrink_to(amount);
            return Ok(());
        }
        let (account, index) = (&self.account, self.resource as usize);
        if amount > account.pool.capacity[index] / (TIMES_THE_FREE + 1) * TIMES_THE_FREE {
            return Err(Failure::TooCostly);
        }
        let more = amount - self.amount;
        let own = account.held[index].fetch_add(more, Relaxed) + more;
        let leave = |free: u64| free.checked_sub(more).filter(|left| own <= left * TIMES_THE_FREE);
        if account.pool.free[index].fetch_update(Relaxed, Relaxed, leave).is_err() {
            account.held[index].fetch_sub(more, Relaxed);
            return Err(account.is_past(match self.resource {
                Resource::Connections => "connections",
                Resource::Memory => "memory for bodies",
                Resource::Disk => "disk space for bodies",
                Resource::Waiters => "places to wait",
                Resource::Tickets => "unreported outcomes",
            }));
        }
        self.amount = amount;
        Ok(())
    }

    /// Keeps the amount taken for as long as any of the bytes live.
    pub(crate) fn attach(self, bytes: Vec<u8>) -> Bytes {
        struct Counted(Vec<u8>, #[expect(dead_code, reason = "kept for its drop")] SharePermit);

        impl AsRef<[u8]> for Counted {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }

        Bytes::from_owner(Counted(bytes, self))
    }

    fn shrink_to(&mut self, amount: u64) {
        if let freed @ 1.. = std::mem::replace(&mut self.amount, amount) - amount {
            self.account.held[self.resource as usize].fetch_sub(freed, Relaxed);
            self.account.pool.free[self.resource as usize].fetch_add(freed, Relaxed);
        }
    }
}

impl Drop for SharePermit {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn each_greedy_agent_leaves_a_quarter_of_what_it_found() {
        let shares = Shares::new(1024, PathBuf::new());
        let grab = |agent| {
            let account = shares.of(agent);
            iter::from_fn(|| account.take(Resource::Connections, 1).ok()).collect::<Vec<_>>()
        };
        let held = ["a", "b", "c", "a"].map(grab);
        assert_eq!(held.each_ref().map(Vec::len), [768, 192, 48, 0]);
        drop(held);
        assert_eq!(grab("c").len(), 768);
    }

    #[test]
    fn one_agent_cannot_fill_the_store() {
        let shares = Shares::new(0, PathBuf::new());
        let (greedy, mut stored) = (shares.of("greedy"), 0);
        while greedy.may_store(stored).is_ok() {
            stored += limits::RECORDS_A_REQUEST as usize;
        }
        assert_eq!(stored, limits::RECORDS / 8 * 7);
        assert!(shares.of("other").may_store(stored).is_ok());

        assert!(greedy.may_store(limits::RECORDS / 4).is_ok());
        assert!(greedy.may_store(stored).is_ok());
    }
}
