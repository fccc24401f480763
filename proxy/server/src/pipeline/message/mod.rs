//! A chat message on the wire: it is decoded, passes the [guard](crate::guard), and is answered.

mod cache;
mod client;
mod decode;
mod dispatch;
mod follow_up;
mod preview;
mod split;
mod unjudged;

use std::future;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use http::Response;
use http::request::Parts;
use outwarden_rules::conversation::{Approval, Intent, Plan, Rewrites};
use outwarden_rules::{Act, Outcome, Receipt, Verdict, rate_limit};
use tokio::sync::oneshot;

pub(crate) use self::cache::ResponseCache;
use self::client::{ChannelClient, Delivery};
use self::follow_up::FollowUp;
use self::preview::Preview;
use super::Exchange;
use crate::body::Body;
use crate::clock::now;
use crate::failure::Failure;
use crate::guard::{Conclusion, Ending, Judged, Outgoing, Transport, Unwritable};
use crate::payload::Payload;
use crate::record::Subject;
use crate::shutdown::Shutdown;
use crate::{answer, limits};

pub(super) async fn handle(
    shutdown: &Shutdown,
    mut exchange: Exchange,
    mut head: Parts,
    body: Body,
) -> Response<Body> {
    let payload = match exchange.receive_filled(&mut head, body).await {
        Ok(payload) => payload,
        Err(refusal) => return refusal,
    };
    // hyper drops this future when the caller hangs up, and a send must be seen through.
    let (sender, answer) = oneshot::channel();
    // Boxed, since spawning copies a future several times.
    shutdown.spawn(Box::pin(async move {
        let mut responder = Responder(Some(sender));
        let sending = AssertUnwindSafe(send(&mut exchange, head, payload, &mut responder));
        if sending.catch_unwind().await.is_err() {
            responder.send(panicked(&exchange));
        }
    }));
    answer.await.unwrap_or_else(|_| answer::failed(&Failure::Panicked, None))
}

async fn send(exchange: &mut Exchange, head: Parts, payload: Payload, responder: &mut Responder) {
    let request = match decode::request(exchange, head, payload).await {
        Ok(request) => request,
        Err(answered) => return responder.send(answered),
    };
    let mut approval = Approval::Unasked;
    loop {
        let Exchange { pipeline, agent, account, .. } = &*exchange;
        let (message, weight) = (&request.envelope.message, request.envelope.weight());
        let outgoing = Outgoing { caller: exchange.caller(), account, message, weight, approval };
        let client = ChannelClient::new(exchange, &request);
        let mut wire = Wire { client, preview: Preview::begin(client).await, responder };
        let Some(retry) = pipeline.guard.run(outgoing, &mut wire).await else { return };
        if !Box::pin(pipeline.guard.may_resend(retry, agent)).await {
            return;
        }
        (exchange.config, approval) = (pipeline.config.snapshot(), Approval::Resend);
    }
}

/// Outwarden sends the message itself, and answers as the channel would.
struct Wire<'a> {
    client: ChannelClient<'a>,
    preview: Preview<'a>,
    responder: &'a mut Responder,
}

impl Transport for Wire<'_> {
    type Reply = Response<Payload>;
    const DUPLICATE_WAIT: Duration = limits::DUPLICATE_WAIT;
    const CAN_RESEND: bool = true;

    fn timeout(&self, judged: &Judged<'_>) -> Duration {
        let parts = if judged.repair.split.is_some() { limits::SPLIT } else { Duration::ZERO };
        let queued = limits::RATE_LIMIT_WAIT + rate_limit::LEASE;
        limits::send_deadline(self.client.request.payload.len()) + queued + parts
    }

    fn synthetic_id(&self) -> String {
        self.client.api.synthetic_id(now(), fastrand::u64(..))
    }

    fn rewrites(&self) -> Rewrites {
        let target = self.client.request.envelope.message.targets.first().map(String::as_str);
        Rewrites {
            as_send: self.client.written_as(Act::Send, target).is_ok(),
            as_edit: self.client.written_as(Act::Edit, Some(&self.synthetic_id())).is_ok(),
        }
    }

    fn is_waiting(&self) -> bool {
        self.responder.0.as_ref().is_some_and(|caller| !caller.is_closed())
    }

    /// An approved message is delivered even if its caller has given up.
    async fn abandoned(&mut self) {
        future::pending().await
    }

    async fn forward(
        &mut self,
        judged: &Judged<'_>,
        intent: &Intent<'_>,
        plan: &Plan,
        verdict: &mut Verdict,
    ) -> Result<(Outcome, Self::Reply), Unwritable> {
        let Delivery { outcome, response, .. } =
            self.preview.send(judged, intent, plan, verdict).await?;
        if matches!(outcome, Outcome::Delivered(_)) && !self.is_waiting() {
            let Exchange { pipeline, id, .. } = self.client.exchange;
            pipeline.cache.keep_answer(*id, &response);
        }
        Ok((outcome, response))
    }

    async fn answer(
        &mut self,
        judged: &Judged<'_>,
        intent: &Intent<'_>,
        Conclusion { ending, verdict, cleanup, unfinished }: Conclusion<Self::Reply>,
    ) {
        let (client, pipeline) = (self.client, &self.client.exchange.pipeline);
        self.preview.end(judged, verdict.block().is_some());
        let accept = |id: Option<String>| client.accept(intent.chat(), id.as_deref());
        let mut response = match ending {
            Ending::Forwarded(response) => response,
            Ending::Accepted { id } => {
                let response = accept(id);
                // A request that names only a synthetic id must still find its chat.
                if let Some(alias) = client.receipt_in(&response).and_then(|it| it.alias) {
                    let receipt = Receipt { alias: Some(alias), ..Receipt::default() };
                    Box::pin(pipeline.guard.learn_chat(intent, &receipt)).await;
                }
                response
            }
            Ending::Replayed { id, first } => {
                pipeline.cache.take_answer(first).unwrap_or_else(|| accept(id))
            }
            Ending::Refused(finding) => client.refuse(&finding).response,
            Ending::Failed(failure) => client.failed(&failure).response,
        };
        if let Some(finding) =
            verdict.change().filter(|_| !response.headers().contains_key(answer::RULE))
        {
            response = answer::by_rule(response, finding);
        }

        let mut follow_up = FollowUp::new(client, &judged.repair, intent, &cleanup, unfinished);
        if !follow_up.is_done() {
            Box::pin(follow_up.try_once()).await;
        }
        self.responder.send(response.map(Payload::into_body));
        if self.preview.holds_anything() {
            Box::pin(self.preview.release(judged, intent)).await;
        }
        if !follow_up.is_done() {
            Box::pin(follow_up.complete()).await;
        }
    }
}

/// The way back to the caller. It is used once, after which there may be more to do.
struct Responder(Option<oneshot::Sender<Response<Body>>>);

impl Responder {
    fn send(&mut self, response: Response<Body>) {
        if let Some(caller) = self.0.take() {
            let _ = caller.send(response);
        }
    }
}

/// A lock that the request holds runs out by itself, as one of unknown outcome.
fn panicked(exchange: &Exchange) -> Response<Body> {
    let verdict = Verdict::new(exchange.config.policy(&exchange.agent).mode);
    let recorder = &exchange.pipeline.recorder;
    recorder.decision(exchange.caller(), Subject::Unreadable, &verdict, &Outcome::Unknown);
    exchange.fail(&Failure::Panicked)
}
