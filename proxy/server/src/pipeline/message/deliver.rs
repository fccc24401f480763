//! Forwards a message, and reads its outcome from the channel's answer.

use http::request::Parts;
use http::{HeaderValue, Response, StatusCode, header};
use outwarden_rules::checks::Repair;
use outwarden_rules::conversation::{Intent, Plan};
use outwarden_rules::{Act, Chat, Outcome};
use outwarden_wire::{Amendment, Rewritten};
use tokio::time::{Instant, timeout_at};

use super::{Post, Request};
use crate::answer::Failure;
use crate::payload::Payload;
use crate::{limits, now};

/// How a message ended, and what its caller is told.
pub(super) struct Delivery {
    pub(super) outcome: Outcome,
    pub(super) response: Response<Payload>,
}

/// The channel has no way to say what a repair calls for.
pub(super) struct Unwritable;

impl Post {
    /// Sends the request as it is, or as the plan and the repair have it.
    pub(super) async fn carry_out(
        &self,
        request: &Request,
        repair: &Repair<'_>,
        (intent, plan): (&Intent<'_>, &Plan),
    ) -> Result<Delivery, Unwritable> {
        let as_it_is = || self.deliver(request, request.head.clone(), request.payload.clone());
        if !repair.changes_anything() && !plan.differs_from(&request.envelope.message) {
            return Ok(as_it_is().await);
        }
        let mut targets = plan.targets.iter().map(String::as_str);
        let (reply_to, thread) = (plan.reply_to.as_deref(), plan.thread.as_deref());
        let texts = &repair.message.texts;
        let mut to = Amendment {
            act: plan.act,
            target: targets.next(),
            reply_to,
            thread,
            texts,
            part: None,
        };
        if let Some(split) = &repair.split {
            return Box::pin(self.deliver_parts(request, to, split, (intent, plan))).await;
        }

        // A delete is sent once for each message that it has come to stand for.
        loop {
            let delivery = match self.rewritten(request, &to) {
                Ok((head, payload)) => self.deliver(request, head, payload).await,
                Err(Unwritable) if repair.changes_anything() => return Err(Unwritable),
                Err(Unwritable) => return Ok(as_it_is().await),
            };
            to.target = targets.next().filter(|_| plan.act == Act::Delete);
            if to.target.is_none() || !matches!(delivery.outcome, Outcome::Delivered(_)) {
                return Ok(delivery);
            }
        }
    }

    /// Removes messages that nobody holds any more. If that fails they stay, which loses nothing.
    pub(super) async fn delete(&self, request: &Request, orphans: &[String]) {
        for orphan in orphans {
            if let Ok((head, payload)) =
                self.rewritten(request, &request.amended(Act::Delete, Some(orphan)))
            {
                Box::pin(self.deliver(request, head, payload)).await;
            }
        }
    }

    /// A success of our own making.
    pub(super) fn accept(
        &self,
        request: &Request,
        chat: &Chat,
        id: Option<&str>,
    ) -> Response<Payload> {
        self.api()
            .acceptance(&request.envelope, &request.head, chat, id, now())
            .map(Payload::Memory)
    }

    pub(super) fn failed(&self, failure: &Failure) -> Delivery {
        self.exchange.proxy().recorder.failure(self.exchange.caller(), failure);
        let response = failure.answer(Some(&self.exchange.route.upstream)).map(Payload::Memory);
        Delivery { outcome: failure.outcome(), response }
    }

    pub(super) fn rewritten(
        &self,
        request: &Request,
        to: &Amendment<'_>,
    ) -> Result<(Parts, Payload), Unwritable> {
        let Rewritten { head, body } =
            self.api().rewrite(&request.envelope, &request.head, to).ok_or(Unwritable)?;
        Ok((head, request.plain.assemble(body)))
    }

    pub(super) async fn deliver(
        &self,
        request: &Request,
        mut head: Parts,
        payload: Payload,
    ) -> Delivery {
        if let Some(offer) = head.headers.get_mut(header::ACCEPT_ENCODING) {
            *offer = HeaderValue::from_static("identity");
        }
        let patience = limits::send_deadline(payload.len());
        let deadline = Instant::now() + patience;
        let (head, body) = match self.exchange.forward(head, payload, patience).await {
            Ok(response) => response.into_parts(),
            Err(failure) => return self.failed(&failure),
        };

        // A gateway that gave up waiting says nothing of what happened behind it.
        let refused = !head.status.is_success() && head.status != StatusCode::GATEWAY_TIMEOUT;
        let unproven = if refused { Outcome::Rejected } else { Outcome::Unknown };
        let Ok(Ok(answer)) =
            timeout_at(deadline, self.exchange.intake().receive(body, limits::RECEIPT)).await
        else {
            return Delivery { outcome: unproven, ..self.failed(&Failure::NoAnswer) };
        };
        let outcome = match self.exchange.readable(&answer, &head.headers).await {
            Some(body) if head.status.is_success() => {
                let receipt = self.api().receipt(&request.envelope, head.status, &body);
                receipt.map_or(Outcome::Rejected, Outcome::Delivered)
            }
            _ => unproven,
        };
        Delivery { outcome, response: Response::from_parts(head, answer) }
    }
}

impl Request {
    /// Another act on the same chat, with the texts as they came.
    pub(super) fn amended<'a>(&'a self, act: Act, target: Option<&'a str>) -> Amendment<'a> {
        let message = &self.envelope.message;
        Amendment {
            act,
            target,
            reply_to: None,
            thread: message.thread.as_deref(),
            texts: &message.texts,
            part: None,
        }
    }
}
