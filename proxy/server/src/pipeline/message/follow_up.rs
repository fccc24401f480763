//! Our own requests after a message: deleting what nobody holds any more, and finishing a preview.
//!
//! Each is safe to repeat, so one that fails is tried again after the caller has its response.

use std::collections::VecDeque;
use std::time::Duration;

use http::request::Parts;
use outwarden_rules::checks::Repair;
use outwarden_rules::conversation::{Cleanup, Intent, Unfinished};
use outwarden_rules::ledger::Ledger;
use outwarden_rules::{Act, Outcome, Verdict};
use tokio::time::{Instant, sleep, sleep_until};

use super::client::{ChannelClient, amendment};
use crate::limits;
use crate::payload::Payload;
use crate::pipeline::Exchange;

/// What is still to be done.
pub(super) struct FollowUp<'a> {
    client: ChannelClient<'a>,
    repair: &'a Repair<'a>,
    intent: &'a Intent<'a>,
    deletes: VecDeque<(Parts, Payload)>,
    preview: Option<Unfinished>,
    /// How long the channel asked us to wait, if the last try failed.
    retry_after: Option<Duration>,
}

impl<'a> FollowUp<'a> {
    pub(super) fn new(
        client: ChannelClient<'a>,
        repair: &'a Repair<'a>,
        intent: &'a Intent<'a>,
        cleanup: &Cleanup,
        preview: Option<Unfinished>,
    ) -> Self {
        let (cache, upstream) =
            (&client.exchange.pipeline.cache, &client.exchange.route.upstream.name);
        let delete =
            |message: &str| client.written_as(Act::Delete, Some(intent.local_id(message)?)).ok();
        // The last holder may be another bot, which has no right to delete it, or no id for it.
        for message in &cleanup.left {
            if let Some(delete) = delete(message) {
                cache.keep_delete(upstream, intent.message_key(message), delete);
            }
        }
        let deletes = cleanup.orphans.iter().filter_map(|message| {
            // It holds its author's token, and goes the way that this caller chose.
            let authors = cache.take_delete(upstream, intent.message_key(message));
            authors.filter(|_| client.exchange.route.is_trusted()).or_else(|| delete(message))
        });
        Self { client, repair, intent, deletes: deletes.collect(), preview, retry_after: None }
    }

    pub(super) fn is_done(&self) -> bool {
        self.deletes.is_empty() && self.preview.is_none()
    }

    /// Does what is due, up to the first temporary failure.
    pub(super) async fn try_once(&mut self) {
        while let Some((head, payload)) = self.deletes.front().cloned() {
            self.retry_after = self.client.deliver(head, payload).await.retry_after();
            if self.retry_after.is_some() {
                return;
            }
            self.deletes.pop_front();
        }
        if let Some(preview) = self.preview.as_ref().filter(|preview| preview.is_abandoned) {
            self.retry_after = self.finish(preview).await;
            self.preview.take_if(|_| self.retry_after.is_none());
        }
    }

    /// Retries with backoff until all is done or time is up. Giving up loses no message.
    pub(super) async fn complete(mut self) {
        let Exchange { pipeline, agent, route, .. } = self.client.exchange;
        // Its sender usually finishes it, and would get an error if we had done so first.
        if let Some(preview) = self.preview.as_mut().filter(|preview| !preview.is_abandoned) {
            sleep(limits::PREVIEW_GRACE).await;
            preview.is_abandoned = true;
        }
        let (mut pause, mut give_up) =
            (limits::CLEANUP_FIRST_PAUSE, Instant::now() + limits::CLEANUP);
        while !self.is_done() {
            if let Some(asked) = self.retry_after {
                let until = Instant::now() + asked.clamp(pause, limits::CLEANUP);
                pause = (pause * 2).min(limits::CLEANUP_LONGEST_PAUSE);
                if until < give_up
                    && pipeline.shutdown.until_drain(sleep_until(until)).await.is_none()
                {
                    give_up = give_up.min(Instant::now() + limits::CLEANUP_IN_DRAIN);
                }
                if until >= give_up {
                    let upstream = &route.upstream.name;
                    return tracing::warn!("gave up tidying a message from {agent} on {upstream}");
                }
                sleep_until(until).await;
            }
            self.try_once().await;
        }
    }

    /// Writes this request's text over the preview. Returns the wait, if it must be retried.
    async fn finish(&self, preview: &Unfinished) -> Option<Duration> {
        let Self { client, repair, intent, .. } = *self;
        let Exchange { pipeline, agent, route, .. } = client.exchange;
        if pipeline.guard.steering.recheck(agent, intent).await.is_some() {
            return None;
        }
        let reserve = |ledger: &mut Ledger<'_>| intent.reserve_finish(preview, ledger);
        let mut plan = pipeline.storage.transact_degraded(intent.scope(), reserve).await.ok()??;
        let (head, payload) = client.rewritten(&amendment(&plan, repair)).ok()?;
        let delivery = client.deliver(head, payload).await;
        let settle = |ledger: &mut Ledger<'_>| intent.settle(&plan, &delivery.outcome, ledger);
        let _ = pipeline.storage.transact_degraded(intent.scope(), settle).await;
        let retry_after = delivery.retry_after();
        if delivery.outcome == Outcome::Rejected && retry_after.is_none() {
            let upstream = &route.upstream.name;
            tracing::warn!(
                "{upstream} refused to finish a preview, so {agent}'s text is posted anew"
            );
            (plan.act, plan.targets) = (Act::Send, client.request.envelope.message.targets.clone());
            let unrecorded = &mut Verdict::new(intent.policy().mode);
            let _ = client.send_planned(repair, intent, &plan, unrecorded).await;
        }
        retry_after
    }
}
