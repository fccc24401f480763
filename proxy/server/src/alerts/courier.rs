//! Takes the outbox to the operator's chat, one alert at a time, and keeps the rest on the disk.

use std::sync::Arc;
use std::time::Duration;

use outwarden_rules::alert::roughly;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::queue::Waiting;
use super::target::Undelivered;
use crate::{Proxy, limits, now};

/// May be dropped at any point, which leaves all that is unsent for the next start.
pub(super) async fn carry(proxy: Arc<Proxy>) {
    let mut courier = Courier { proxy, started: Instant::now(), in_hand: None };
    let mut pause = limits::ALERT_FIRST_PAUSE;
    while let Some(waiting) = courier.proxy.alerts.outbox.next().await {
        if let Some(wait) = courier.deliver(waiting, pause).await {
            sleep(wait).await;
            pause = limits::ALERT_LONGEST_PAUSE.min(pause * 2);
        } else {
            pause = limits::ALERT_FIRST_PAUSE;
        }
    }
}

struct Courier {
    proxy: Arc<Proxy>,
    started: Instant,
    /// The alert that is being posted. It is off the disk meanwhile, so a crash repeats nothing.
    in_hand: Option<Waiting>,
}

impl Courier {
    /// One try. Returns how long to wait, where the alert is back in the outbox for another.
    async fn deliver(&mut self, waiting: Waiting, pause: Duration) -> Option<Duration> {
        let (proxy, Waiting { alert, raised, .. }) = (&self.proxy, &waiting);
        self.in_hand = Some(waiting.clone());
        proxy.save_outbox().await;
        let posted = self.post(&waiting).await;
        self.in_hand = None;
        *proxy.alerts.failure.lock() = posted.as_ref().err().map(|why| why.cause.clone());
        let Err(Undelivered { cause, retry_after, may_have_arrived }) = posted else {
            proxy.metrics.alerted(alert.lane, "sent");
            return None;
        };

        let tried_for = now().since(*raised).min(self.started.elapsed());
        let time_left = limits::ALERT_RETRIES.saturating_sub(tried_for);
        let wait = match retry_after.map(|wait| wait.max(pause)) {
            Some(wait) if wait < time_left => wait,
            // The chat may be down for the very reason that we stop, so the next start tries again.
            _ if proxy.draining.is_cancelled() => limits::DRAIN,
            _ => {
                tracing::error!("cannot tell the operator of {:?}: {cause}", alert.topic);
                proxy.forget(alert).await;
                proxy.metrics.alerted(alert.lane, "failed");
                return None;
            }
        };
        let may_have_arrived = waiting.may_have_arrived || may_have_arrived;
        proxy.alerts.outbox.put_back(Waiting { may_have_arrived, ..waiting });
        proxy.save_outbox().await;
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
        let config = self.proxy.config.load_full();
        match &config.notify {
            Some(target) => target.post(&self.proxy.clients, &config.upstreams, &text).await,
            None => Err(Undelivered::for_good("`operator.notify` has no token".into())),
        }
    }
}

impl Drop for Courier {
    fn drop(&mut self) {
        let outbox = &self.proxy.alerts.outbox;
        if let Some(waiting) = self.in_hand.take() {
            outbox.put_back(Waiting { may_have_arrived: true, ..waiting });
        }
        if self.proxy.write_outbox() && !outbox.all().is_empty() {
            tracing::warn!("the alerts that were not sent go out after the next start");
        }
    }
}

impl Proxy {
    pub(super) async fn save_outbox(self: &Arc<Self>) {
        let proxy = self.clone();
        let _ = spawn_blocking(move || proxy.write_outbox()).await;
    }

    /// False if that fails. Blocks.
    fn write_outbox(&self) -> bool {
        // Held throughout, so that the last to write has the newest list.
        let mut was_failing = self.alerts.is_unsaved.lock();
        let saved = self.state_dir.save_outbox(&self.alerts.outbox.all());
        if let (Err(error), false) = (&saved, *was_failing) {
            tracing::error!("a restart would lose the alerts that wait: {error}");
        }
        *was_failing = saved.is_err();
        saved.is_ok()
    }
}

/// An alert that is this old says so, since what it tells of may be over.
const LATE: Duration = Duration::from_secs(60);
