//! The background tasks for alerts. They stop after the last request, which may raise more.

use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Alerts, Outbox, notifier, store_loss, throttle};
use crate::agents::Agents;
use crate::shutdown::Shutdown;
use crate::upstream::Clients;

pub(crate) struct AlertTasks {
    alerts: Arc<Alerts>,
    throttling: JoinHandle<()>,
    notifying: JoinHandle<()>,
}

impl AlertTasks {
    pub(crate) fn start(
        alerts: Arc<Alerts>,
        outbox: Outbox,
        clients: Arc<Clients>,
        agents: Arc<Agents>,
        shutdown: &Shutdown,
    ) -> Self {
        shutdown.spawn(check_health(alerts.clone(), shutdown.clone()));
        shutdown.spawn_until_drain(store_loss::watch(alerts.clone(), agents));
        let outbox = Arc::new(outbox);
        let throttling = tokio::spawn(fill(outbox.clone(), alerts.clone()));
        let notifier = notifier::run(alerts.clone(), outbox, clients, shutdown.clone());
        Self { alerts, throttling, notifying: tokio::spawn(notifier) }
    }

    /// Sends what it can by `deadline`, and leaves the rest for the next start.
    pub(crate) async fn finish(mut self, deadline: Instant) {
        self.alerts.check_health().await;
        self.alerts.raised.close();
        let _ = self.throttling.await;
        if timeout_at(deadline, &mut self.notifying).await.is_err() {
            self.notifying.abort();
            let _ = self.notifying.await;
        }
    }
}

async fn check_health(alerts: Arc<Alerts>, shutdown: Shutdown) {
    let pause = || sleep(alerts.monitor(&alerts.config.load()).check_interval());
    // A shutdown interrupts only the pause, since an alert that the store has noted must be raised.
    while shutdown.until_drain(pause()).await.is_some() {
        alerts.check_health().await;
    }
}

async fn fill(outbox: Arc<Outbox>, alerts: Arc<Alerts>) {
    while let Some(waiting) = alerts.raised.next().await {
        if let Some(alert) = throttle::admit(&alerts, waiting.alert).await {
            outbox.queue.push(alert);
            outbox.clone().save().await;
        }
    }
    outbox.queue.close();
}
