//! The ledger in Redis, shared among hosts.
//!
//! Redis is the authority. A host keeps the records that it has read or written, as a first guess
//! at what Redis holds, to go on with if Redis is lost, and to put back if Redis forgets them.
//!
//! - `transact` decides and commits.
//! - `membership` joins, sends heartbeats, and rejoins after a loss. `migrate` reads format 1.
//! - `link` is what is said to Redis, `scripts` what it runs, and `format` what it holds.

mod address;
mod clock;
mod format;
mod link;
mod membership;
mod migrate;
mod transact;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use outwarden_rules::Time;
use outwarden_rules::ledger::{Key, Keyer};
use parking_lot::Mutex;
use redis::RedisError;
use tokio::sync::{RwLock, watch};

pub use self::address::{Address, JoinError};
pub use self::clock::Clock;
use self::link::{Commit, Link, Peer};
pub(crate) use self::membership::Membership;
pub use self::transact::Purpose;
use crate::embedded::Embedded;
use crate::private::Private;
use crate::row::Index;

#[derive(Clone)]
pub struct Sharing {
    pub address: Address,
    /// Whether to fail decisions once Redis is given up, rather than make them here.
    pub refuses: bool,
    pub timing: Timing,
}

#[derive(Clone, Copy)]
pub struct Timing {
    /// Redis is lost once an answer takes this long.
    pub answer: Duration,
    /// How long transactions wait for a lost Redis, before it is given up.
    pub outage: Duration,
    /// How often a host says that it is alive and reads the halts, or tries to rejoin.
    pub heartbeat: Duration,
    /// A host that has been silent for this long is gone.
    pub gone: Duration,
    /// How long a transaction may go on losing to those of other hosts.
    pub contention: Duration,
}

/// One run of one proxy. The ids of its requests begin with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host(u32);

impl Host {
    const ID_BITS: u32 = 40;

    fn random() -> Self {
        Self(fastrand::u32(..1 << (64 - Self::ID_BITS)))
    }

    pub fn request_id(self) -> u64 {
        (u64::from(self.0) << Self::ID_BITS) | fastrand::u64(..1 << Self::ID_BITS)
    }

    pub fn owns(self, request: u64) -> bool {
        request >> Self::ID_BITS == u64::from(self.0)
    }
}

pub struct Shared {
    pub settings: Sharing,
    pub host: Host,
    /// The run before this one in the same folder.
    pub previous_host: Option<Host>,
    /// It follows the key that the hosts agree on.
    pub keyer: Keyer,
    pub clock: Arc<Clock>,
    local: Arc<Embedded>,
    state: watch::Sender<State>,
    /// Each try at a transaction holds it to read, so that rejoining can wait for them all.
    deciding: RwLock<()>,
    /// This host's transactions on one scope run in turn, so that only hosts can collide.
    stripes: Box<[tokio::sync::Mutex<()>]>,
    commits: AtomicU64,
    /// Commits that got no answer before Redis was given up. Rejoining undoes them.
    abandoned: Mutex<Vec<Commit>>,
    peers: watch::Sender<Vec<Peer>>,
    gone: watch::Sender<Vec<Host>>,
    /// Counts those who wait for a change.
    pollers: Arc<()>,
}

#[derive(Clone)]
enum State {
    Joined(Arc<Link>),
    /// Transactions wait for Redis to come back. With the cause.
    Lost(String),
    /// `on_store_loss` applies.
    GivenUp(String),
}

impl Shared {
    pub fn is_joined(&self) -> bool {
        matches!(*self.state.borrow(), State::Joined(_))
    }

    pub fn is_given_up(&self) -> bool {
        matches!(*self.state.borrow(), State::GivenUp(_))
    }

    /// Waits through a short outage if this host has yet to learn the key that names the records.
    pub async fn has_key(&self) {
        if !self.is_joined() && Private::SharedKey.get(&self.local).is_none() {
            let _ = self.state.subscribe().wait_for(|it| !matches!(it, State::Lost(_))).await;
        }
    }

    /// Why Redis is lost, while it is.
    pub fn loss(&self) -> Option<String> {
        match &*self.state.borrow() {
            State::Joined(_) => None,
            State::Lost(cause) | State::GivenUp(cause) => Some(cause.clone()),
        }
    }

    /// The hosts that have fallen silent.
    pub fn gone(&self) -> watch::Receiver<Vec<Host>> {
        self.gone.subscribe()
    }

    /// Waits briefly until each host that is alive has read the halts as they are now.
    pub async fn halts_reached_peers(&self) {
        let (now, timing, mut peers) =
            (self.clock.now(), self.settings.timing, self.peers.subscribe());
        let has_them = |peer: &Peer| peer.synced > now || now.since(peer.alive) > timing.gone;
        let wait = async {
            // The list may be older than a host that has just started.
            let _ = peers.changed().await;
            peers.wait_for(|all| all.iter().all(has_them)).await.is_ok()
        };
        let _ = tokio::time::timeout(timing.answer, wait).await;
    }

    /// How long to wait before asking Redis again. It grows with the number of callers that hold
    /// the second value, so that together they ask at most 500 times a second.
    pub(crate) fn poll_pause(&self) -> (Duration, Arc<()>) {
        let pause = 20 + 2 * Arc::strong_count(&self.pollers) as u64;
        (Duration::from_millis(pause), self.pollers.clone())
    }

    /// `None` while Redis is lost.
    pub(crate) async fn list(&self, index: Index, most: usize) -> Option<Vec<(Key, Key)>> {
        self.link()?.list(index, most, self.clock.now()).await.ok()
    }

    fn link(&self) -> Option<Arc<Link>> {
        if let State::Joined(link) = &*self.state.borrow() { Some(link.clone()) } else { None }
    }

    /// Does nothing if another has found `link` broken first.
    fn lose(&self, link: &Arc<Link>, cause: &RedisError) {
        self.state.send_if_modified(|state| {
            let is_current = matches!(state, State::Joined(current) if Arc::ptr_eq(current, link));
            if is_current {
                *state = State::Lost(cause.to_string());
            }
            is_current
        });
    }

    /// The stamp for a new version of a record, given that of the old one.
    fn stamp(old: Option<u64>, now: Time) -> u64 {
        old.map_or(0, |old| old.wrapping_add(1)).max(now.0 * 1000)
    }
}
