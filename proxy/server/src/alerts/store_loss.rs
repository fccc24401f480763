//! Tells the operator that this host has lost the shared store, and that it is back.

use std::sync::Arc;

use outwarden_rules::alert::Lane;
use outwarden_rules::file::OnStoreLoss;
use tokio::time::{Instant, sleep};

use super::Alerts;
use crate::agents::Agents;
use crate::limits;
use crate::storage::Storage;

pub(super) async fn watch(alerts: Arc<Alerts>, agents: Arc<Agents>) {
    let storage = &*alerts.storage;
    let Some(shared) = storage.store.shared() else { return };
    let effect = match storage.on_loss {
        OnStoreLoss::Refuse => "Its sends and claims are refused",
        OnStoreLoss::Local => "Its locks, halts and stops hold on that host alone",
    };
    loop {
        settle(storage, true).await;
        // Each loss has a topic of its own, or a second would go untold after "it is back".
        let (loss, address) = (storage.request_id(), shared.address());
        let tell = |event: &str, text: String| {
            if alerts.counters.are_on() {
                alerts.raise(Lane::Health, format!("store/{loss:016x}/{event}"), text);
            }
        };
        let host = this_host(&agents);
        tell("lost", format!("{host} has lost the store at {address}. {effect} until it is back."));
        settle(storage, false).await;
        tell("back", format!("{host} has rejoined the store at {address}."));
    }
}

/// Waits until the store has been lost, or joined, for long enough to be no mere blip.
async fn settle(storage: &Storage, lost: bool) {
    let mut since = Instant::now();
    while since.elapsed() < limits::STORE.gone {
        sleep(limits::STORE.beat).await;
        if storage.is_lost() != lost {
            since = Instant::now();
        }
    }
}

/// Hosts have no names, and the operator knows one by the agents that it serves.
fn this_host(agents: &Agents) -> String {
    let agents: Vec<_> = agents.activity.agents().into_keys().take(AGENTS_NAMED).collect();
    match agents.is_empty() {
        true => "A proxy that no agent has called yet".to_owned(),
        false => format!("The proxy of {}", agents.join(", ")),
    }
}

const AGENTS_NAMED: usize = 5;
