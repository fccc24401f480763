//! Shows what was held back, once no more text has come.

use std::time::Duration;

use outwarden_rules::conversation::{Intent, Unfinished};
use outwarden_rules::ledger::Ledger;
use outwarden_rules::{Act, Outcome, Verdict};
use tokio::time::{Instant, sleep};

use super::registry::Held;
use super::{Own, Preview};
use crate::guard::Judged;
use crate::limits;
use crate::pipeline::Exchange;

impl Preview<'_> {
    /// A server that is stopping releases at once.
    pub(in super::super) async fn release(&mut self, judged: &Judged<'_>, intent: &Intent<'_>) {
        let Some(Own { id, entry, wait }) = self.own.take().map(|own| *own) else { return };
        let Exchange { pipeline, agent, route, .. } = self.client.exchange;
        scopeguard::defer!(self.registry().remove(&id, &entry));
        pipeline.shutdown.until_drain(entry.due.run_until_cancelled(sleep(wait))).await;

        let (mut pause, give_up) = (limits::CLEANUP_FIRST_PAUSE, Instant::now() + limits::CLEANUP);
        loop {
            let mut held = entry.held.lock().await;
            let retry_after = match &*held {
                None => return,
                _ if pipeline.guard.steering.recheck(agent, intent).await.is_some() => None,
                Some(Held::CrossedOut { id }) => self.reveal(id, judged, intent).await,
                Some(Held::Tail { append, .. }) => {
                    let delivery = self.client.deliver(append.0.clone(), append.1.clone()).await;
                    delivery.retry_after().filter(|_| !delivery.outcome.is_in_doubt())
                }
            };
            let Some(wait) = retry_after.map(|asked| asked.clamp(pause, limits::CLEANUP)) else {
                *held = None;
                return;
            };
            drop(held);
            if pipeline.shutdown.is_draining() || Instant::now() + wait > give_up {
                let upstream = &route.upstream.name;
                return tracing::warn!(
                    "gave up showing the end of {agent}'s message on {upstream}"
                );
            }
            pause = (pause * 2).min(limits::CLEANUP_LONGEST_PAUSE);
            pipeline.shutdown.until_drain(sleep(wait)).await;
        }
    }

    /// Writes the whole text over the message `id`. Returns the wait, if it must be retried.
    async fn reveal(&self, id: &str, judged: &Judged<'_>, intent: &Intent<'_>) -> Option<Duration> {
        let (client, storage) = (self.client, &self.client.exchange.pipeline.storage);
        let preview = Unfinished::crossed_out(id);
        let reserve = |ledger: &mut Ledger<'_>| intent.reserve_finish(&preview, ledger);
        let Ok(plan) = storage.transact_degraded(intent.scope(), reserve).await else {
            return Some(Duration::ZERO);
        };
        let (mut plan, verdict) = (plan?, &mut Verdict::new(judged.policy.mode));
        let delivery = client.send_planned(&judged.repair, intent, &plan, verdict).await.ok();
        let outcome = delivery.as_ref().map_or(&Outcome::Rejected, |it| &it.outcome);
        let settle = |ledger: &mut Ledger<'_>| intent.settle(&plan, outcome, ledger);
        let _ = storage.transact_degraded(intent.scope(), settle).await;

        let retry_after = delivery.as_ref().and_then(|delivery| delivery.retry_after());
        if *outcome == Outcome::Rejected && retry_after.is_none() && self.message().act == Act::Send
        {
            let upstream = &client.exchange.route.upstream.name;
            tracing::warn!("{upstream} refused an edit, so a message is posted anew with its end");
            (plan.act, plan.targets) = (Act::Send, Vec::new());
            let _ = client.send_planned(&judged.repair, intent, &plan, verdict).await;
        }
        retry_after
    }
}
