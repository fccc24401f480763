//! Sends one caller's request to its channel, as it is or rewritten, and reads the outcome.

use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{Response, header};
use outwarden_rules::checks::Repair;
use outwarden_rules::conversation::Plan;
use outwarden_rules::rate_limit::Pause;
use outwarden_rules::{Act, Chat, Finding, Outcome, Policy, Receipt};
use outwarden_wire::{Amendment, ChatApi, Rewritten, Withheld};
use tokio::time::{Instant, timeout_at};

use super::decode::{Request, api_of};
use crate::clock::now;
use crate::failure::Failure;
use crate::guard::Unwritable;
use crate::payload::Payload;
use crate::pipeline::Exchange;
use crate::pipeline::forward::decline_compression;
use crate::rate_limit::Gate;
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
    pub(super) pause: Option<Pause>,
    /// Whether the channel refused it for its formatting.
    pub(super) refuses_markup: bool,
}

impl Delivery {
    pub(super) fn new(outcome: Outcome, response: Response<Payload>) -> Self {
        Self { outcome, response, pause: None, refuses_markup: false }
    }

    /// The least wait before another try, if the request failed for a reason that may pass.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        match (&self.outcome, self.pause) {
            (_, Some(Pause { wait, was_taken: false, .. })) => Some(wait),
            (Outcome::Delivered(_) | Outcome::Rejected, _) => None,
            _ => Some(Duration::ZERO),
        }
    }
}

impl<'a> ChannelClient<'a> {
    pub(super) fn new(exchange: &'a Exchange, request: &'a Request) -> Self {
        Self { exchange, api: api_of(exchange), request }
    }

    /// Sends a request of our own, unless a rate limit forbids it. It waits for none.
    pub(super) async fn deliver(&self, head: Parts, payload: Payload) -> Delivery {
        let (Exchange { config, agent, .. }, message) =
            (self.exchange, &self.request.envelope.message);
        let policy = config.chat_policy(agent, message.channel, Some(&message.chat));
        let mut gate = self.gate(policy).without_waiting();
        if let Err(refusal) = gate.enter(&head).await {
            return self.held(*refusal);
        }
        let delivery = self.send(head.clone(), payload).await;
        if let Some(pause) = delivery.pause {
            gate.note(&head, pause).await;
        }
        delivery
    }

    pub(super) fn gate(&self, policy: &Policy) -> Gate<'a> {
        let Exchange { pipeline, route, arrived, .. } = self.exchange;
        let sent = Some(&self.request.envelope);
        Gate::new(&pipeline.storage, (&route.upstream, self.api), policy, sent, *arrived)
    }

    /// For the gate's 429.
    pub(super) fn held(&self, refusal: Response<Bytes>) -> Delivery {
        let pause = self.api.pause(refusal.status(), refusal.headers(), refusal.body());
        Delivery { pause, ..Delivery::new(Outcome::NotSent, refusal.map(Payload::Memory)) }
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
        Delivery::new(Outcome::NotSent, answer::by_rule(response.map(Payload::Memory), refusal))
    }

    pub(super) fn failed(&self, failure: &Failure) -> Delivery {
        self.exchange.pipeline.recorder.failure(self.exchange.caller(), failure);
        let response =
            answer::error(failure, Some(&self.exchange.route.upstream)).map(Payload::Memory);
        Delivery::new(failure.outcome(), response)
    }

    pub(super) fn rewritten(&self, to: &Amendment<'_>) -> Result<(Parts, Payload), Unwritable> {
        let Rewritten { head, body } =
            self.api.rewrite(&self.request.envelope, &self.request.head, to).ok_or(Unwritable)?;
        Ok((head, self.request.plain.assemble(body)))
    }

    /// For a request that has passed the gate.
    pub(super) async fn send(&self, mut head: Parts, payload: Payload) -> Delivery {
        decline_compression(&mut head.headers);
        let timeout = limits::send_deadline(payload.len());
        let deadline = Instant::now() + timeout;
        let forward = |head| self.exchange.forward(head, payload, timeout);
        let forwarded = match self.exchange.base {
            Some(_) => Box::pin(self.exchange.with_links_rewritten(head, forward)).await,
            None => forward(head).await,
        };
        let (mut head, body) = match forwarded {
            Ok(response) => response.into_parts(),
            Err(failure) => return self.failed(&failure),
        };

        let receiving = Payload::receive(body, limits::RECEIPT, &self.exchange.account);
        let answer = match timeout_at(deadline, receiving).await {
            Ok(Ok(answer)) => answer,
            _ if head.status.is_success() => return self.failed(&Failure::NoAnswer),
            // The status is all that a failure needs to say.
            _ => {
                head.headers.remove(header::CONTENT_LENGTH);
                head.headers.remove(header::CONTENT_ENCODING);
                Payload::Memory(Bytes::new())
            }
        };
        let (sent, status) = (&self.request.envelope, head.status);
        let body = self.exchange.readable(&answer, &head.headers).await.unwrap_or_default();
        let outcome = self.api.outcome(sent, status, &body);
        let error = if matches!(outcome, Outcome::Delivered(_)) { &[][..] } else { &body };
        Delivery {
            pause: self.api.pause(status, &head.headers, error),
            refuses_markup: self.api.refuses_markup(sent, status, error),
            ..Delivery::new(outcome, Response::from_parts(head, answer))
        }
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
