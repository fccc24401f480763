//! Requests to a channel that hold no message to judge. Its rate limits cover them all the same.

use http::request::Parts;
use http::{Response, StatusCode};
use outwarden_rules::rate_limit::Pause;
use outwarden_rules::{Outcome, Receipt, Verdict};
use outwarden_wire::{ChatApi, Envelope};

use crate::body::{self, Body};
use crate::failure::Failure;
use crate::limits;
use crate::payload::Payload;
use crate::pipeline::Exchange;
use crate::rate_limit::Gate;
use crate::record::Subject;

/// Forwards a request that was held, such as typing. `sent` tells its chat.
pub(super) async fn forward(
    exchange: &Exchange,
    head: Parts,
    payload: Payload,
    sent: Option<&Envelope>,
) -> Response<Body> {
    let forward = |head| exchange.forward(head, payload, limits::STREAM_IDLE);
    let send = exchange.with_links_rewritten(head.clone(), forward);
    exchange.within_limits(&head, sent, send).await.unwrap_or_else(|it| exchange.fail(&it))
}

impl Exchange {
    /// Awaits `send` unless a rate limit forbids it, and notes any that its response tells of.
    pub(in crate::pipeline) async fn within_limits(
        &self,
        head: &Parts,
        sent: Option<&Envelope>,
        send: impl Future<Output = Result<Response<Body>, Failure>>,
    ) -> Result<Response<Body>, Failure> {
        let (Self { pipeline, config, agent, route, .. }, upstream) = (self, &*self.route.upstream);
        let Some((api, channel)) = upstream.chat_api().zip(upstream.channel()) else {
            return send.await;
        };
        let policy = config.chat_policy(agent, channel, sent.map(|sent| &sent.message.chat));
        let mut gate = Gate::new(&pipeline.storage, (upstream, api), policy, sent, self.arrived);

        let (outcome, response) = match gate.enter(head).await {
            Err(refusal) => (Outcome::NotSent, Ok(refusal.map(body::full))),
            Ok(_) => match async { self.read_pause(api, send.await?).await }.await {
                Ok((response, pause)) => {
                    if let Some(pause) = pause {
                        gate.note(head, pause).await;
                    }
                    (outcome_of(response.status()), Ok(response))
                }
                Err(failure) => (failure.outcome(), Err(failure)),
            },
        };
        if let Some(finding) = gate.leave().await {
            let (host, port) = route.host_and_port();
            let subject = match sent {
                Some(sent) => Subject::Message(&sent.message, None),
                None => Subject::Connection(&host, port),
            };
            let verdict = Verdict { mode: policy.mode, findings: vec![finding] };
            pipeline.recorder.decision(self.caller(), subject, &verdict, &outcome);
        }
        response
    }

    /// Holds only a response whose body may tell of a limit. Meta's comes with status 400.
    async fn read_pause(
        &self,
        api: &dyn ChatApi,
        response: Response<Body>,
    ) -> Result<(Response<Body>, Option<Pause>), Failure> {
        let (head, mut body) = response.into_parts();
        let mut read = None;
        if matches!(head.status, StatusCode::BAD_REQUEST | StatusCode::TOO_MANY_REQUESTS) {
            let answer = Payload::receive(body, limits::RECEIPT, &self.account).await;
            let answer = answer.map_err(|_| Failure::NoAnswer)?;
            read = self.readable(&answer, &head.headers).await;
            body = answer.into_body();
        }
        let pause = api.pause(head.status, &head.headers, &read.unwrap_or_default());
        Ok((Response::from_parts(head, body), pause))
    }
}

fn outcome_of(status: StatusCode) -> Outcome {
    match status.as_u16() {
        200..300 => Outcome::Delivered(Receipt::default()),
        500.. => Outcome::Inconclusive,
        _ => Outcome::Rejected,
    }
}
