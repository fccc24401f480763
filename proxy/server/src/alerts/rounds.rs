//! Takes what this host has seen to the store, where all hosts' views meet.

use std::sync::Arc;

use outwarden_rules::alert::{Lane, Run};
use outwarden_rules::ledger::Ledger;

use crate::answer::Failure;
use crate::{Proxy, now};

pub(super) async fn make(proxy: Arc<Proxy>) {
    let pause = || tokio::time::sleep(proxy.fleet(&proxy.config.load()).round_every());
    // Only the pause gives way to a drain, since an alert that is decided must be raised.
    while proxy.draining.run_until_cancelled(pause()).await.is_some() {
        proxy.round().await;
    }
}

impl Proxy {
    pub(super) async fn round(&self) {
        if !self.alerts.pulses.are_on() {
            return;
        }
        let (config, halts) = (self.config.load_full(), self.halts());
        let (fleet, seen) = (self.fleet(&config), self.alerts.pulses.take());
        let decide = |ledger: &mut Ledger<'_>| {
            [fleet.round(ledger, &seen), fleet.digest(ledger, &halts)].concat()
        };
        // A store that fails has an alarm of its own.
        let alerts = self.store.note(fleet.scope(), now(), decide).await.unwrap_or_default();
        alerts.into_iter().for_each(|alert| self.alerts.raised.push(alert));
    }

    /// Returns how many bad runs there have been in a row, or `None` if nothing is watched.
    pub(crate) async fn report_run(&self, run: Run<'_>) -> Result<Option<u32>, Failure> {
        if !self.alerts.pulses.are_on() {
            return Ok(None);
        }
        // The failures that explain this run may still be in memory.
        let (config, seen) = (self.config.load_full(), self.alerts.pulses.take());
        let fleet = self.fleet(&config);
        let decide =
            |ledger: &mut Ledger<'_>| (fleet.round(ledger, &seen), fleet.report(ledger, run));
        let (alerts, reported) = self.store.note(fleet.scope(), now(), decide).await?;
        if reported.is_covered {
            self.metrics.alerted(Lane::Health, "suppressed");
        }
        alerts.into_iter().chain(reported.alerts).for_each(|alert| self.alerts.raised.push(alert));
        Ok(Some(reported.streak))
    }
}
