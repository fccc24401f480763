//! The ledger in Redis, shared among hosts.
//!
//! Each host keeps a copy of it in its embedded store, which the news of every commit keeps up to
//! date. The copy is what a decision is first tried on, what the host goes on with if Redis is
//! lost, and what refills a Redis that comes back empty. Only Redis says what is committed.
//!
//! - `transact` decides and commits, with Redis or without it.
//! - `keeper` holds the connection, and `rejoin` reconciles the copy with Redis.

mod address;
mod clock;
mod format;
mod keeper;
mod link;
mod rejoin;
mod transact;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use outwarden_rules::Time;
use outwarden_rules::ledger::{Change, Entry, Key, Keyer};
use outwarden_rules::reunion::is_lasting;
use parking_lot::Mutex;
use redis::RedisError;
use tokio::sync::{Notify, RwLock, watch};

pub use self::address::{Address, JoinError};
pub use self::clock::Clock;
pub(crate) use self::keeper::Keeper;
use self::link::Link;
use crate::embedded::Embedded;

#[derive(Clone)]
pub struct Sharing {
    pub address: Address,
    /// Whether to fail transactions while Redis is lost, rather than decide them here.
    pub refuses: bool,
    pub timing: Timing,
}

#[derive(Clone, Copy)]
pub struct Timing {
    /// Redis is lost once an answer takes this long.
    pub answer: Duration,
    /// How often a host says that it is alive, or tries to rejoin.
    pub beat: Duration,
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

    pub fn request_id(self) -> u64 {
        (u64::from(self.0) << Self::ID_BITS) | fastrand::u64(..1 << Self::ID_BITS)
    }

    pub fn owns(self, request: u64) -> bool {
        request >> Self::ID_BITS == u64::from(self.0)
    }
}

pub struct Shared {
    settings: Sharing,
    copy: Arc<Embedded>,
    host: Host,
    previous: Option<Host>,
    clock: Arc<Clock>,
    keyer: Keyer,
    /// The connection, or why there is none.
    link: Mutex<Result<Arc<Link>, String>>,
    broken: Notify,
    /// Held for each try at a transaction, and held alone for the last step of rejoining.
    deciding: RwLock<()>,
    /// The records changed without Redis, each with the values in Redis that it may replace.
    unshared: Mutex<Unshared>,
    /// This host's writers to one scope take turns, so that only hosts can collide.
    turns: Box<[tokio::sync::Mutex<()>]>,
    gone: watch::Sender<Vec<Host>>,
}

type Unshared = HashMap<(Key, Key), Vec<Entry>>;

impl Shared {
    fn new(copy: Arc<Embedded>, settings: Sharing, now: Time) -> Result<Self, JoinError> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)?;
        let host = Host(getrandom::u32()? >> (Host::ID_BITS - 32));
        let previous = copy.get(PRIVATE, LAST_HOST).and_then(|last| (*last.value).try_into().ok());
        let orders = copy.get(PRIVATE, UNSHARED_ORDERS);
        let unshared = orders.and_then(|kept| postcard::from_bytes(&kept.value).ok());
        let shared = Self {
            settings,
            copy,
            host,
            previous: previous.map(u32::from_le_bytes).map(Host),
            clock: Arc::new(Clock::new(now)),
            keyer: Keyer::new(secret),
            link: Mutex::new(Err("it has not been reached yet".into())),
            broken: Notify::new(),
            deciding: RwLock::default(),
            unshared: Mutex::new(unshared.unwrap_or_default()),
            turns: (0..1024).map(|_| Default::default()).collect(),
            gone: watch::Sender::default(),
        };
        shared.keep_private(LAST_HOST, &host.0.to_le_bytes());
        Ok(shared)
    }

    pub fn address(&self) -> &Address {
        &self.settings.address
    }

    /// Why Redis is lost, while it is.
    pub fn loss(&self) -> Option<String> {
        self.link.lock().as_ref().err().cloned()
    }

    pub fn clock(&self) -> Arc<Clock> {
        self.clock.clone()
    }

    /// It follows the key that the hosts agree on.
    pub fn keyer(&self) -> Keyer {
        self.keyer.clone()
    }

    pub fn host(&self) -> Host {
        self.host
    }

    /// The run before this one in the same folder.
    pub fn previous_host(&self) -> Option<Host> {
        self.previous
    }

    /// The hosts that have fallen silent.
    pub fn gone(&self) -> watch::Receiver<Vec<Host>> {
        self.gone.subscribe()
    }

    fn link(&self) -> Option<Arc<Link>> {
        self.link.lock().as_ref().ok().cloned()
    }

    /// Does nothing if `link` has been given up already.
    fn lose(&self, link: &Arc<Link>, cause: &RedisError) {
        let mut current = self.link.lock();
        if current.as_ref().is_ok_and(|current| Arc::ptr_eq(current, link)) {
            *current = Err(cause.to_string());
            drop(current);
            self.raise_alarm(cause);
            self.broken.notify_one();
            self.copy.ring_all();
        }
    }

    fn raise_alarm(&self, cause: &RedisError) {
        let meanwhile = match self.settings.refuses {
            true => "Sends and claims are refused",
            false => "Locks hold on this host alone",
        };
        tracing::error!(
            "lost the store at {}: {cause}. {meanwhile} until it is back",
            self.address()
        );
    }

    /// Takes in what Redis says, but not over a change that Redis has yet to be given.
    fn take_in(&self, scope: Key, changes: impl IntoIterator<Item = Change>) {
        let unshared = self.unshared.lock();
        self.copy.set(scope, changes, |key, _| !unshared.contains_key(&(scope, key)));
    }

    /// After a change to `key`. A restart would otherwise take a halt or a resume that Redis has
    /// yet to be given for an old copy, and drop it.
    fn keep_unshared(&self, key: Key, unshared: &Unshared) {
        if is_lasting(key) {
            let orders: Vec<_> = unshared.iter().filter(|((_, key), _)| is_lasting(*key)).collect();
            let value = postcard::to_stdvec(&orders).expect("entries are plain data");
            self.keep_private(UNSHARED_ORDERS, &value);
        }
    }

    fn keep_private(&self, key: Key, value: &[u8]) {
        let entry = Some(Entry { expires: Time(u64::MAX), value: value.into() });
        self.copy.set(PRIVATE, [Change { key, entry }], |_, _| true);
    }
}

pub(crate) fn is_copy(store: &Embedded) -> bool {
    store.get(PRIVATE, LAST_HOST).is_some()
}

fn late() -> RedisError {
    io::Error::new(io::ErrorKind::TimedOut, "it does not answer").into()
}

/// A scope of the copy that never goes to Redis.
const PRIVATE: Key = Key([0xff; 16]);
const LAST_HOST: Key = Key([0xff; 16]);
const FINGERPRINT_KEY: Key = Key([0xfe; 16]);
const UNSHARED_ORDERS: Key = Key([0xfd; 16]);
/// How many records are read or restored at once.
const BATCH: usize = 500;
