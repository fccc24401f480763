//! Sends one caller's request to its channel, as it is or rewritten, and reads the outcome.

use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{Response, header};
use outwarden_rules::checks::Repair;
use outwarden_rules::conversation::{Intent, Plan};
use outwarden_rules::ledger::Ledger;
use outwarden_rules::{Act, Chat, Finding, Outcome, Receipt};
use outwarden_wire::{Amendment, ChatApi, Pause, Rewritten, Withheld};
use tokio::time::{Instant, timeout_at};

use super::decode::{Request, api_of};
use super::split;
use crate::clock::now;
use crate::failure::Failure;
use crate::guard::Unwritable;
use crate::payload::Payload;
use crate::pipeline::Exchange;
use crate::pipeline::forward::decline_compression;
use crate::{answer, limits};

#[derive(Clone, Copy)]
pub(super) struct ChannelClient<'a> {
    pub(super) exchange: &'a Exchange,
    pub(super) api: &'a dyn ChatApi,
    pub(super) request: &'a Request,
}

/// How a message ended, and what its caller is told.
pub(super) struct Delivery {
    pub(super) outcome: Outcome,
    pub(super) response: Response<Payload>,
}

impl<'a> ChannelClient<'a> {
    pub(super) fn new(exchange: &'a Exchange, request: &'a Request) -> Self {
        Self { exchange, api: api_of(exchange), request }
    }

    /// Sends the request as it is, or as the plan and the repair have it.
    pub(super) async fn send_planned(
        &self,
        repair: &Repair<'_>,
        intent: &Intent<'_>,
        plan: &Plan,
    ) -> Result<Delivery, Unwritable> {
        let as_it_is = || self.deliver(self.request.head.clone(), self.request.payload.clone());
        let is_changed =
            repair.changes_anything() || plan.differs_from(&self.request.envelope.message);
        if !is_changed && plan.idempotency_key.is_none() {
            return Ok(as_it_is().await);
        }
        let mut to = amendment(plan, repair);
        if let Some(split) = &repair.split {
            return Box::pin(split::deliver(*self, to, split, intent, plan)).await;
        }

        // A delete is sent once for each message that its target was merged or split into.
        let mut index = 0;
        loop {
            let delivery = match self.rewritten(&to) {
                Ok((head, payload)) => self.deliver(head, payload).await,
                Err(Unwritable) if repair.changes_anything() => return Err(Unwritable),
                Err(Unwritable) => return Ok(Box::pin(as_it_is()).await),
            };
            to.target = plan.targets.get(index + 1).map(String::as_str);
            // A permanent refusal, such as for a message that is already gone, does not stop the rest.
            if plan.act != Act::Delete
                || to.target.is_none()
                || self.retry_after(&delivery).await.is_some()
            {
                return Ok(delivery);
            }
            if matches!(delivery.outcome, Outcome::Delivered(_)) {
                let note = |ledger: &mut Ledger<'_>| intent.note_deleted(plan, index, ledger);
                let storage = &self.exchange.pipeline.storage;
                let _ = Box::pin(storage.transact_degraded(intent.scope(), note)).await;
            }
            index += 1;
        }
    }

    /// The least wait before another try, if the request failed for a reason that may pass.
    pub(super) async fn retry_after(&self, delivery: &Delivery) -> Option<Duration> {
        match (&delivery.outcome, Box::pin(self.pause(&delivery.response)).await) {
            (_, Some(Pause::Retry(pause))) => Some(pause),
            (Outcome::Delivered(_) | Outcome::Rejected, _) => None,
            _ => Some(Duration::ZERO),
        }
    }

    pub(super) async fn pause(&self, answer: &Response<Payload>) -> Option<Pause> {
        let body =
            self.exchange.readable(answer.body(), answer.headers()).await.unwrap_or_default();
        self.api.pause(answer.status(), answer.headers(), &body)
    }

    /// A synthetic success.
    pub(super) fn accept(&self, chat: &Chat, id: Option<&str>) -> Response<Payload> {
        let (sent, head) = (&self.request.envelope, &self.request.head);
        self.api
            .synthetic_success(Withheld { sent, head, chat, id, now: now() })
            .map(Payload::Memory)
    }

    pub(super) fn receipt_in(&self, answer: &Response<Payload>) -> Option<Receipt> {
        let Payload::Memory(body) = answer.body() else { return None };
        self.api.receipt(&self.request.envelope, answer.status(), body)
    }

    pub(super) fn refuse(&self, refusal: &Finding) -> Delivery {
        let response =
            self.api.refusal(&self.request.envelope, refusal.rule.name(), &refusal.reason);
        Delivery {
            outcome: Outcome::NotSent,
            response: answer::by_rule(response.map(Payload::Memory), refusal),
        }
    }

    pub(super) fn failed(&self, failure: &Failure) -> Delivery {
        self.exchange.pipeline.recorder.failure(self.exchange.caller(), failure);
        let response =
            answer::error(failure, Some(&self.exchange.route.upstream)).map(Payload::Memory);
        Delivery { outcome: failure.outcome(), response }
    }

    pub(super) fn rewritten(&self, to: &Amendment<'_>) -> Result<(Parts, Payload), Unwritable> {
        let Rewritten { head, body } =
            self.api.rewrite(&self.request.envelope, &self.request.head, to).ok_or(Unwritable)?;
        Ok((head, self.request.plain.assemble(body)))
    }

    pub(super) async fn deliver(&self, mut head: Parts, payload: Payload) -> Delivery {
        decline_compression(&mut head.headers);
        let timeout = limits::send_deadline(payload.len());
        let deadline = Instant::now() + timeout;
        let (mut head, body) = match self.exchange.forward(head, payload, timeout).await {
            Ok(response) => response.into_parts(),
            Err(failure) => return self.failed(&failure),
        };

        let outcome = |body: &[u8]| self.api.outcome(&self.request.envelope, head.status, body);
        let Ok(Ok(answer)) =
            timeout_at(deadline, Payload::receive(body, limits::RECEIPT, &self.exchange.account))
                .await
        else {
            if head.status.is_success() {
                return self.failed(&Failure::NoAnswer);
            }
            // The status is all that a failure needs to say.
            let outcome = outcome(b"");
            head.headers.remove(header::CONTENT_LENGTH);
            head.headers.remove(header::CONTENT_ENCODING);
            let response = Response::from_parts(head, Payload::Memory(Bytes::new()));
            return Delivery { outcome, response };
        };
        let outcome =
            outcome(&self.exchange.readable(&answer, &head.headers).await.unwrap_or_default());
        Delivery { outcome, response: Response::from_parts(head, answer) }
    }

    /// The request as another act on the same chat, with the texts as they came.
    pub(super) fn written_as(
        &self,
        act: Act,
        target: Option<&str>,
    ) -> Result<(Parts, Payload), Unwritable> {
        let message = &self.request.envelope.message;
        self.rewritten(&Amendment {
            act,
            target,
            reply_to: None,
            thread: message.thread.as_deref(),
            texts: &message.texts,
            part: None,
            idempotency_key: None,
        })
    }
}

/// The request as the plan and the repair have it, for the plan's first target.
pub(super) fn amendment<'a>(plan: &'a Plan, repair: &'a Repair<'_>) -> Amendment<'a> {
    Amendment {
        act: plan.act,
        target: plan.targets.first().map(String::as_str),
        reply_to: plan.reply_to.as_deref(),
        thread: plan.thread.as_deref(),
        texts: &repair.message.texts,
        part: None,
        idempotency_key: plan.idempotency_key.as_deref(),
    }
}
