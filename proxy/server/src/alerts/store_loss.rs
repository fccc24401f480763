//! Tells the operator that this host has lost the shared store, and that it is back.

use std::sync::Arc;
use std::time::Duration;

use outwarden_rules::alert::Lane;
use tokio::time::{Instant, sleep};

use super::Alerts;
use crate::agents::Agents;
use crate::limits;

pub(super) async fn watch(alerts: Arc<Alerts>, agents: Arc<Agents>) {
    let storage = &*alerts.storage;
    let Some(shared) = storage.store.shared() else { return };
    let effect = match shared.settings.refuses {
        true => "Its sends and claims are refused",
        false => "Its locks, halts and stops hold on that host alone",
    };
    loop {
        until(|| storage.is_given_up(), Duration::ZERO).await;
        // Each loss has a topic of its own, or a second would go untold after "it is back".
        let (loss, address) = (storage.request_id(), &shared.settings.address);
        let tell = |event: &str, text: String| {
            if alerts.counters.are_on() {
                alerts.raise(Lane::Health, format!("store/{loss:016x}/{event}"), text);
            }
        };
        let host = this_host(&agents);
        tell("lost", format!("{host} has lost the store at {address}. {effect} until it is back."));
        // For a while, so that a store that comes and goes is told of once.
        until(|| !storage.is_lost(), limits::STORE.gone).await;
        tell("back", format!("{host} has rejoined the store at {address}."));
    }
}

/// Waits until `condition` has held for `length`.
async fn until(condition: impl Fn() -> bool, length: Duration) {
    let mut since = None;
    while since.is_none_or(|since: Instant| since.elapsed() < length) {
        sleep(limits::STORE.heartbeat).await;
        since = condition().then(|| since.unwrap_or_else(Instant::now));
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
