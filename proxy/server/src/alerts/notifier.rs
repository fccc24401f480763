//! Posts the outbox in the operator's chat, one alert at a time.

use std::sync::Arc;
use std::time::Duration;

use outwarden_rules::alert::{RateLimiter, roughly};
use tokio::time::{Instant, sleep};

use super::post::{Undelivered, post};
use super::queue::Waiting;
use super::{Alerts, Outbox, throttle};
use crate::clock::now;
use crate::limits;
use crate::shutdown::Shutdown;
use crate::upstream::Clients;

/// May be dropped at any point. Unsent alerts are then saved for the next start.
pub(super) async fn run(
    alerts: Arc<Alerts>,
    outbox: Arc<Outbox>,
    clients: Arc<Clients>,
    shutdown: Shutdown,
) {
    let (started, mut pause) = (Instant::now(), limits::ALERT_FIRST_PAUSE);
    let mut notifier = Notifier { alerts, outbox, clients, shutdown, started, in_flight: None };
    while let Some(waiting) = notifier.outbox.queue.next().await {
        if let Some(wait) = notifier.deliver(waiting, pause).await {
            sleep(wait).await;
            pause = limits::ALERT_LONGEST_PAUSE.min(pause * 2);
        } else {
            pause = limits::ALERT_FIRST_PAUSE;
        }
    }
}

struct Notifier {
    alerts: Arc<Alerts>,
    outbox: Arc<Outbox>,
    clients: Arc<Clients>,
    shutdown: Shutdown,
    started: Instant,
    /// The alert that is being posted. It is off the disk meanwhile, so a crash repeats nothing.
    in_flight: Option<Waiting>,
}

impl Notifier {
    /// Tries once. If the alert is put back for a retry, returns how long to wait.
    async fn deliver(&mut self, waiting: Waiting, pause: Duration) -> Option<Duration> {
        let Waiting { alert, raised, .. } = &waiting;
        self.in_flight = Some(waiting.clone());
        self.outbox.clone().save().await;
        let posted = self.post(&waiting).await;
        self.in_flight = None;
        *self.alerts.failure.lock() = posted.as_ref().err().map(|why| why.cause.clone());
        let Err(Undelivered { cause, retry_after, may_have_arrived }) = posted else {
            self.alerts.metrics.alerted(alert.lane, "sent");
            return None;
        };

        let tried_for = now().since(*raised).min(self.started.elapsed());
        let time_left = limits::ALERT_RETRIES.saturating_sub(tried_for);
        let wait = match retry_after.map(|wait| wait.max(pause)) {
            Some(wait) if wait < time_left => wait,
            // During shutdown, keep the alert for the next start instead of giving up.
            _ if self.shutdown.is_draining() => limits::DRAIN,
            _ => {
                tracing::error!("cannot tell the operator of {:?}: {cause}", alert.topic);
                throttle::decide(&self.alerts, alert, RateLimiter::forget).await;
                self.alerts.metrics.alerted(alert.lane, "failed");
                return None;
            }
        };
        let may_have_arrived = waiting.may_have_arrived || may_have_arrived;
        self.outbox.queue.put_back(Waiting { may_have_arrived, ..waiting });
        self.outbox.clone().save().await;
        Some(wait)
    }

    async fn post(&self, waiting: &Waiting) -> Result<(), Undelivered> {
        let (age, mut text) = (now().since(waiting.raised), String::new());
        if age >= LATE {
            text += &format!("(This is from {} ago.)\n", roughly(age));
        }
        if waiting.may_have_arrived {
            text += "(An earlier try got no receipt, so this may be a repeat.)\n";
        }
        text += &waiting.alert.text;
        let config = self.alerts.config.snapshot();
        match &config.notify {
            Some(target) => {
                post(target, &self.clients, (&config, &self.alerts.storage), &text).await
            }
            None => Err(Undelivered::for_good("`operator.notify` has no token".into())),
        }
    }
}

impl Drop for Notifier {
    fn drop(&mut self) {
        let outbox = &self.outbox.queue;
        if let Some(waiting) = self.in_flight.take() {
            outbox.put_back(Waiting { may_have_arrived: true, ..waiting });
        }
        if self.outbox.write() && !outbox.all().is_empty() {
            tracing::warn!("the alerts that were not sent go out after the next start");
        }
    }
}

/// An alert this old is sent with its age, since the problem may be over.
const LATE: Duration = Duration::from_secs(60);
