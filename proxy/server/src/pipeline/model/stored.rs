//! A history that the provider keeps. It has the calls that we blocked, and wants a result for each.

use std::sync::Arc;

use outwarden_rules::ledger::{Key, Keyer};
use outwarden_rules::owed::Owed;

use crate::pipeline::Exchange;
use crate::storage::Storage;

pub(super) struct StoredHistory {
    storage: Arc<Storage>,
    keyer: Keyer,
    upstream: String,
    predecessor: Option<String>,
    conversation: Option<String>,
}

impl StoredHistory {
    pub(super) fn new(
        exchange: &Exchange,
        predecessor: Option<String>,
        conversation: Option<String>,
    ) -> Self {
        Self {
            storage: exchange.pipeline.storage.clone(),
            keyer: exchange.pipeline.tool_guard.keyer.clone(),
            upstream: exchange.route.upstream.name.clone(),
            predecessor,
            conversation,
        }
    }

    /// The results that this request must bring.
    pub(super) async fn owed(&self) -> Vec<String> {
        match self.conversation.as_ref().or(self.predecessor.as_ref()) {
            Some(id) => self.storage.read(self.scope(id), Owed::read).await,
            None => Vec::new(),
        }
    }

    /// A conversation now has them. A response does not change, and may be gone on from again.
    pub(super) async fn paid(&self) {
        if let Some(id) = &self.conversation {
            let _ = self.storage.transact_degraded(self.scope(id), Owed::clear).await;
        }
    }

    /// The calls stay blocked if this fails. The provider then refuses to go on from that response.
    pub(super) async fn owe(&self, response_id: &str, results: &[String]) {
        let ids = [response_id, self.conversation.as_deref().unwrap_or_default()];
        for id in ids.into_iter().filter(|id| !id.is_empty() && !results.is_empty()) {
            let noted = self.storage.transact_degraded(self.scope(id), |it| Owed::add(results, it));
            if let Err(error) = noted.await {
                tracing::warn!(
                    "a stored model response will lack a blocked call's result: {error}"
                );
            }
        }
    }

    fn scope(&self, id: &str) -> Key {
        Owed::scope(&self.keyer, &self.upstream, id)
    }
}
