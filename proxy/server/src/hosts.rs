//! Several hosts on one store: joining it, and settling what a dead host left under way.

use std::sync::{Arc, OnceLock};

use outwarden_rules::conversation;
use outwarden_rules::file::{self, OnStoreLoss};
use outwarden_rules::ledger::Ledger;
use outwarden_store::{Address, Clock, Host, JoinError, Sharing, Store};
use serde_json::{Value, json};

use crate::{Proxy, limits, now};

/// Set once a store is shared. All of the process then goes by it, so no time of this host's own
/// can be compared with one from the ledger.
pub(crate) static CLOCK: OnceLock<Arc<Clock>> = OnceLock::new();

pub(crate) async fn join(
    store: Store,
    address: Option<Address>,
    settings: &file::Server,
) -> Result<Store, JoinError> {
    let Some(address) = address else { return Ok(store) };
    let refuses = settings.on_store_loss == OnStoreLoss::Refuse;
    let store = store.share(Sharing { address, refuses, timing: limits::STORE }, now()).await?;
    if let Some(shared) = store.shared() {
        CLOCK.get_or_init(|| shared.clock());
    }
    Ok(store)
}

/// Ends the sends of each host that falls silent, so that their copies stop waiting.
pub(crate) async fn watch(proxy: Arc<Proxy>) {
    let Some(mut gone) = proxy.store.shared().map(|shared| shared.gone()) else { return };
    while gone.changed().await.is_ok() {
        let hosts = gone.borrow_and_update().clone();
        while !settle_sends(&proxy, &hosts).await {
            tokio::time::sleep(limits::STORE.gone).await;
        }
    }
}

/// Puts them on record as unknown, on whichever host comes first. False if the store failed.
pub(crate) async fn settle_sends(proxy: &Proxy, hosts: &[Host]) -> bool {
    let is_theirs = |request| hosts.iter().any(|host| host.owns(request));
    for (scope, key) in proxy.store.find(conversation::is_unsettled) {
        let end = |ledger: &mut Ledger<'_>| conversation::recover_sends(key, &is_theirs, ledger);
        let Ok(ended) = proxy.store.transact(scope, now(), end).await else { return false };
        for late in ended {
            tracing::warn!(
                "a send from {} was under way when its proxy stopped, and may have arrived",
                late.note.agent
            );
            proxy.record_late(&late);
        }
    }
    true
}

impl Proxy {
    /// On a shared store it also tells whose request it is.
    pub(crate) fn request_id(&self) -> u64 {
        self.store.shared().map_or_else(|| fastrand::u64(..), |shared| shared.host().request_id())
    }

    pub(crate) fn store_is_lost(&self) -> bool {
        self.store.shared().is_some_and(|shared| shared.loss().is_some())
    }

    pub(crate) fn store_status(&self) -> Value {
        let Some(shared) = self.store.shared() else { return json!({ "address": "embedded" }) };
        json!({
            "address": shared.address().to_string(),
            "lost": shared.loss(),
            "refuses": self.settings.on_store_loss == OnStoreLoss::Refuse,
        })
    }
}
