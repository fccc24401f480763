//! The store with the key that its records are named by, at the time that the rules go by.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use outwarden_rules::conversation::Alias;
use outwarden_rules::file::{self, OnStoreLoss};
use outwarden_rules::ledger::{Key, Keyer, Ledger};
use outwarden_rules::rate_limit::Penalties;
use outwarden_rules::{Channel, Chat};
use outwarden_store::{Address, Error, JoinError, Purpose, Sharing, Store};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use crate::clock::{self, now};
use crate::limits;

pub(crate) struct Storage {
    pub(crate) store: Store,
    pub(crate) keyer: Keyer,
    /// When the last read of the penalties from Redis began.
    penalties_read: Mutex<Option<Instant>>,
}

impl Storage {
    /// With an `address` the store is shared, and the hosts' common key replaces `own_keyer`.
    pub(crate) async fn open(
        mut store: Store,
        own_keyer: Keyer,
        address: Option<Address>,
        settings: &file::Server,
    ) -> Result<Self, JoinError> {
        match address {
            Some(address) => {
                let refuses = settings.on_store_loss == OnStoreLoss::Refuse;
                let sharing = Sharing { address, refuses, timing: limits::STORE };
                store = store.share(sharing, &own_keyer, now()).await?;
            }
            None => store.unshare(&own_keyer, now()),
        }
        let keyer = store.shared().map_or(own_keyer, |shared| {
            clock::SHARED.get_or_init(|| shared.clock.clone());
            shared.keyer.clone()
        });
        Ok(Self { store, keyer, penalties_read: Mutex::default() })
    }

    /// A [`Purpose::Decision`]: whether something may happen.
    pub(crate) fn transact<T>(
        &self,
        scope: Key,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> impl Future<Output = Result<T, Error>> {
        self.transact_as(Purpose::Decision, scope, decide)
    }

    /// A [`Purpose::Outcome`]: what has happened already, which is noted even without Redis.
    pub(crate) fn transact_degraded<T>(
        &self,
        scope: Key,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> impl Future<Output = Result<T, Error>> {
        self.transact_as(Purpose::Outcome, scope, decide)
    }

    /// See [`Store::transact`].
    pub(crate) fn transact_as<T>(
        &self,
        purpose: Purpose,
        scope: Key,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> impl Future<Output = Result<T, Error>> {
        self.store.transact((scope, purpose), now(), decide)
    }

    /// Reads the ledger, or what this host holds of it if Redis fails. Like an order, it waits
    /// for no outage.
    pub(crate) async fn read<T>(&self, scope: Key, read: impl Fn(&Ledger<'_>) -> T) -> T {
        let fresh = self.transact_as(Purpose::Order, scope, |ledger| read(ledger)).await;
        fresh.unwrap_or_else(|_| self.read_local(scope, read))
    }

    /// Reads what this host holds, with no round trip.
    pub(crate) fn read_local<T>(&self, scope: Key, read: impl FnOnce(&Ledger<'_>) -> T) -> T {
        self.store.read_local(scope, now(), read)
    }

    /// Makes this host hold every penalty that another noted more than a moment ago. Requests that
    /// come together share one round trip.
    pub(crate) async fn catch_up_on_penalties(&self) {
        if self.store.shared().is_none() {
            return;
        }
        let asked = Instant::now();
        let mut read = self.penalties_read.lock().await;
        if read.is_none_or(|began| began + limits::PENALTIES_FRESH < asked) {
            let began = Instant::now();
            // A slot of a Cluster that is being moved must not hold up the sends of all the others.
            let reading = Box::pin(self.read(Penalties::SCOPE, Penalties::exist));
            let is_read = timeout(limits::STORE.answer, reading).await.is_ok();
            *read = Some(if is_read { began } else { Instant::now() });
        }
    }

    /// To be awaited before a scope is named for a decision.
    pub(crate) async fn has_key(&self) {
        if let Some(shared) = self.store.shared() {
            Box::pin(shared.has_key()).await;
        }
    }

    /// The real chat, where `chat` is a name that a receipt has explained.
    pub(crate) async fn real_chat<'a>(
        &self,
        purpose: Purpose,
        channel: Channel,
        chat: &'a Chat,
        account: &str,
    ) -> Cow<'a, Chat> {
        let Some(alias) = Alias::of(channel, chat, account, &self.keyer) else {
            return Cow::Borrowed(chat);
        };
        let real = self.transact_as(purpose, alias.scope(), |it| alias.resolve(it)).await;
        real.ok().flatten().map_or(Cow::Borrowed(chat), Cow::Owned)
    }

    /// On a shared store it also tells which host the request is on.
    pub(crate) fn request_id(&self) -> u64 {
        self.store.shared().map_or_else(|| fastrand::u64(..), |shared| shared.host.request_id())
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.store.shared().is_some_and(|shared| !shared.is_joined())
    }

    /// Whether it has been lost for so long that `on_store_loss` applies.
    pub(crate) fn is_given_up(&self) -> bool {
        self.store.shared().is_some_and(|shared| shared.is_given_up())
    }

    pub(crate) fn status(&self) -> Value {
        let Some(shared) = self.store.shared() else { return json!({ "address": "embedded" }) };
        json!({
            "address": shared.settings.address.to_string(),
            "lost": shared.loss(),
            "refuses": shared.settings.refuses,
        })
    }

    /// Whether all that the store holds is on the disk.
    pub(crate) async fn save(self: Arc<Self>) -> bool {
        let saving = spawn_blocking(move || self.store.save(now()));
        matches!(timeout(limits::SAVE_ORDER, saving).await, Ok(Ok(true)))
    }

    /// Runs a chore that blocks, such as a sweep, for ever and off the request path.
    pub(crate) async fn every(self: Arc<Self>, pause: Duration, chore: fn(&Store)) {
        loop {
            sleep(pause).await;
            let storage = self.clone();
            let _ = spawn_blocking(move || chore(&storage.store)).await;
        }
    }
}
