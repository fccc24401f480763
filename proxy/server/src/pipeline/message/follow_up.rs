//! Our own requests after a message: deleting what nobody holds any more, and finishing a preview.
//!
//! Each is safe to repeat, so one that fails is tried again after the caller has its answer.

use std::collections::VecDeque;
use std::time::Duration;

use http::request::Parts;
use outwarden_rules::checks::Repair;
use outwarden_rules::conversation::{Cleanup, Intent, Unfinished};
use outwarden_rules::ledger::Ledger;
use outwarden_rules::{Act, Outcome};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::deliver::amendment;
use super::{Post, Request};
use crate::limits;
use crate::payload::Payload;

/// What is still to be done.
#[derive(Default)]
pub(super) struct FollowUp {
    deletes: VecDeque<(Parts, Payload)>,
    pub(super) preview: Option<Unfinished>,
    /// How long the channel asked us to wait, if the last try failed.
    setback: Option<Duration>,
}

impl FollowUp {
    pub(super) fn is_empty(&self) -> bool {
        self.deletes.is_empty() && self.preview.is_none()
    }
}

impl Post {
    pub(super) fn plan_cleanup(
        &self,
        (request, intent): (&Request, &Intent<'_>),
        cleanup: &Cleanup,
        follow_up: &mut FollowUp,
    ) {
        let (recall, upstream) =
            (&self.exchange.proxy().recall, &self.exchange.route.upstream.name);
        let delete = |message: &str| {
            let id = intent.local_id(message)?;
            self.rewritten(request, &request.amended(Act::Delete, Some(id))).ok()
        };
        // The last holder may be another bot, which has no right to delete it, or no id for it.
        for message in &cleanup.left {
            if let Some(delete) = delete(message) {
                recall.keep_delete(upstream, intent.message_key(message), delete);
            }
        }
        follow_up.deletes.extend(cleanup.orphans.iter().filter_map(|message| {
            recall.take_delete(upstream, intent.message_key(message)).or_else(|| delete(message))
        }));
    }

    /// Does what is due, up to the first setback.
    pub(super) async fn try_follow_up(
        &self,
        (request, intent): (&Request, &Intent<'_>),
        repair: &Repair<'_>,
        follow_up: &mut FollowUp,
    ) {
        while let Some((head, payload)) = follow_up.deletes.front().cloned() {
            follow_up.setback = self.setback(&self.deliver(request, head, payload).await).await;
            if follow_up.setback.is_some() {
                return;
            }
            follow_up.deletes.pop_front();
        }
        if let Some(preview) = follow_up.preview.as_ref().filter(|preview| preview.is_abandoned) {
            follow_up.setback = self.finish((request, intent), repair, preview).await;
            follow_up.preview.take_if(|_| follow_up.setback.is_none());
        }
    }

    /// Goes on until all is done, or it has taken too long. What is left then loses no message.
    pub(super) async fn complete_follow_up(
        &self,
        (request, intent): (&Request, &Intent<'_>),
        repair: &Repair<'_>,
        mut follow_up: FollowUp,
    ) {
        // Its sender usually finishes it, and would get an error if we had done so first.
        if let Some(preview) = follow_up.preview.as_mut().filter(|preview| !preview.is_abandoned) {
            sleep(limits::PREVIEW_GRACE).await;
            preview.is_abandoned = true;
        }
        let mut backoff = Backoff::new(&self.exchange.proxy().draining);
        while !follow_up.is_empty() {
            if let Some(asked) = follow_up.setback
                && !backoff.wait(asked).await
            {
                let (agent, upstream) = (&self.exchange.agent, &self.exchange.route.upstream.name);
                return tracing::warn!("gave up tidying a message from {agent} on {upstream}");
            }
            self.try_follow_up((request, intent), repair, &mut follow_up).await;
        }
    }

    /// Writes this request's text over the preview. Returns the setback, if there is one.
    async fn finish(
        &self,
        (request, intent): (&Request, &Intent<'_>),
        repair: &Repair<'_>,
        preview: &Unfinished,
    ) -> Option<Duration> {
        if self.exchange.proxy().late_halt(&self.exchange.agent, intent).await.is_some() {
            return None;
        }
        let reserve = |ledger: &mut Ledger<'_>| intent.reserve_finish(preview, ledger);
        let mut plan = self.transact(intent.scope(), reserve).await.ok()??;
        let (head, payload) = self.rewritten(request, &amendment(&plan, repair)).ok()?;
        let delivery = self.deliver(request, head, payload).await;
        let settle = |ledger: &mut Ledger<'_>| intent.settle(&plan, &delivery.outcome, ledger);
        let _ = self.transact(intent.scope(), settle).await;
        let setback = self.setback(&delivery).await;
        if delivery.outcome == Outcome::Rejected && setback.is_none() {
            let (agent, upstream) = (&self.exchange.agent, &self.exchange.route.upstream.name);
            tracing::warn!(
                "{upstream} refused to finish a preview, so {agent}'s text is posted anew"
            );
            (plan.act, plan.targets) = (Act::Send, request.envelope.message.targets.clone());
            let _ = self.carry_out(request, repair, (intent, &plan)).await;
        }
        setback
    }
}

struct Backoff<'a> {
    pause: Duration,
    give_up: Instant,
    draining: &'a CancellationToken,
}

impl<'a> Backoff<'a> {
    fn new(draining: &'a CancellationToken) -> Self {
        Self {
            pause: limits::CLEANUP_FIRST_PAUSE,
            give_up: Instant::now() + limits::CLEANUP,
            draining,
        }
    }

    /// Waits for at least `asked`. False if that would take too long.
    async fn wait(&mut self, asked: Duration) -> bool {
        let until = Instant::now() + asked.clamp(self.pause, limits::CLEANUP);
        self.pause = (self.pause * 2).min(limits::CLEANUP_LONGEST_PAUSE);
        if until < self.give_up
            && self.draining.run_until_cancelled(sleep_until(until)).await.is_none()
        {
            self.give_up = self.give_up.min(Instant::now() + limits::CLEANUP_IN_DRAIN);
        }
        if until < self.give_up {
            sleep_until(until).await;
        }
        until < self.give_up
    }
}
