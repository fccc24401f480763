//! Settles the sends that a process left under way when it died.

use std::sync::Arc;

use outwarden_rules::conversation;
use outwarden_rules::ledger::Ledger;
use outwarden_store::{Host, Index};

use crate::limits;
use crate::record::Recorder;
use crate::storage::Storage;

/// Puts the sends that the last process left in flight on record as unknown.
pub(crate) async fn at_start(storage: &Storage, recorder: &Recorder) {
    if let Some(shared) = storage.store.shared() {
        // Otherwise that run is soon found silent, like any other.
        if shared.is_joined() {
            settle_sends(storage, recorder, shared.previous_host.as_slice()).await;
        }
        return;
    }
    for (scope, key) in storage.store.find(conversation::is_unsettled) {
        // Recorded before it is changed, so that a crash in between cannot lose the record.
        let preview = |ledger: &mut Ledger<'_>| conversation::recover(key, &mut ledger.draft());
        for late in storage.transact(scope, preview).await.unwrap_or_default() {
            tracing::warn!(
                "a send from {} was under way at the last stop, and may have arrived",
                late.note.agent
            );
            recorder.late(&late);
        }
        let _ = storage.transact(scope, |ledger| conversation::recover(key, ledger)).await;
    }
}

/// Ends the sends of each host that falls silent, so that their copies stop waiting.
pub(crate) async fn watch_hosts(storage: Arc<Storage>, recorder: Arc<Recorder>) {
    let Some(mut gone) = storage.store.shared().map(|shared| shared.gone()) else { return };
    while gone.changed().await.is_ok() {
        let hosts = gone.borrow_and_update().clone();
        while !settle_sends(&storage, &recorder, &hosts).await {
            tokio::time::sleep(limits::STORE.gone).await;
        }
    }
}

/// Puts them on record as unknown, on whichever host comes first. False if the store failed.
async fn settle_sends(storage: &Storage, recorder: &Recorder, hosts: &[Host]) -> bool {
    let is_theirs = |request| hosts.iter().any(|host| host.owns(request));
    for (scope, key) in storage.store.list(Index::Unsettled, usize::from(u16::MAX)).await {
        let end = |ledger: &mut Ledger<'_>| conversation::recover_sends(key, &is_theirs, ledger);
        let Ok(ended) = storage.transact(scope, end).await else { return false };
        for late in ended {
            tracing::warn!(
                "a send from {} was under way when its proxy stopped, and may have arrived",
                late.note.agent
            );
            recorder.late(&late);
        }
    }
    !storage.is_lost()
}
