//! From a held request to the message in it.

use http::Response;
use http::request::Parts;
use outwarden_rules::checks::{Context, judge_message, judge_unreadable};
use outwarden_rules::policy::RefusalStyle;
use outwarden_rules::{Act, Outcome};
use outwarden_wire::{ChatApi, Envelope, Interest};
use tokio::task::spawn_blocking;

use super::unjudged;
use crate::answer;
use crate::body::{self, Body};
use crate::payload::{Payload, UNKNOWN_COMPRESSION};
use crate::pipeline::Exchange;
use crate::record::Subject;
use crate::shares::{Resource, SharePermit};

/// A request that carries a message.
pub(super) struct Request {
    pub(super) head: Parts,
    /// As it was sent.
    pub(super) payload: Payload,
    /// Decompressed, which is what a rewrite refers to.
    pub(super) plain: Payload,
    pub(super) envelope: Envelope,
    _memory: SharePermit,
}

/// A request with no message to judge is served here, and its response is returned as the error.
pub(super) async fn request(
    exchange: &Exchange,
    head: Parts,
    payload: Payload,
) -> Result<Request, Response<Body>> {
    let failed = |failure| exchange.fail(&failure);
    let plain = payload.decompress(&head.headers, &exchange.account).await.map_err(failed)?;
    let read = match plain {
        Some(plain) => read(exchange, &head, plain.clone()).await.map(|read| (plain, read)),
        None => Err(UNKNOWN_COMPRESSION.to_owned()),
    };
    match read {
        Ok((plain, Some(envelope))) if needs_guard(exchange, &envelope).await => {
            let memory = exchange.account.take(Resource::Memory, envelope.weight());
            Ok(Request { head, payload, plain, envelope, _memory: memory.map_err(failed)? })
        }
        Err(reason) if api_of(exchange).interest(&head) == Interest::Message => {
            Err(Box::pin(unreadable(exchange, reason, head, payload)).await)
        }
        other => {
            let envelope = other.ok().and_then(|(_, envelope)| envelope);
            Err(Box::pin(unjudged::forward(exchange, head, payload, envelope.as_ref())).await)
        }
    }
}

async fn read(
    exchange: &Exchange,
    head: &Parts,
    mut plain: Payload,
) -> Result<Option<Envelope>, String> {
    let _permit = exchange.account.cpu_permit(plain.len()).await;
    let decoded = if matches!(plain, Payload::Memory(_)) {
        api_of(exchange).decode(head, &mut plain)
    } else {
        let (upstream, head) = (exchange.route.upstream.clone(), head.clone());
        let decode =
            move || upstream.chat_api().map_or(Ok(None), |api| api.decode(&head, &mut plain));
        spawn_blocking(decode).await.map_err(|_| "The request could not be read.")?
    };
    decoded.map_err(|why| why.to_string())
}

async fn unreadable(
    exchange: &Exchange,
    reason: String,
    head: Parts,
    payload: Payload,
) -> Response<Body> {
    let Exchange { config, agent, route, .. } = exchange;
    let policy = match route.upstream.channel() {
        Some(channel) => config.chat_policy(agent, channel, None),
        None => config.policy(agent),
    };
    let halted = exchange.pipeline.guard.steering.verdict(agent, RefusalStyle::Error);
    let verdict = halted.unwrap_or_else(|| judge_unreadable(reason, policy));
    let (outcome, response) = match verdict.refusal() {
        Some(refusal) => {
            let response = api_of(exchange).error(None, refusal.rule.name(), &refusal.reason);
            (Outcome::NotSent, answer::by_rule(response, refusal).map(body::full))
        }
        None => (Outcome::Unknown, unjudged::forward(exchange, head, payload, None).await),
    };
    let recorder = &exchange.pipeline.recorder;
    recorder.decision(exchange.caller(), Subject::Unreadable, &verdict, &outcome);
    response
}

pub(super) fn api_of(exchange: &Exchange) -> &dyn ChatApi {
    exchange.route.upstream.chat_api().expect("only a chat upstream's requests come here")
}

/// A write that is no message passes without the store and the log, unless it could name a
/// synthetic id, has a file to put on record, or holds something that a rule or a halt objects to.
async fn needs_guard(exchange: &Exchange, envelope: &Envelope) -> bool {
    let Exchange { pipeline, config, agent, account, .. } = exchange;
    let message = &envelope.message;
    if message.act != Act::Gesture
        || !message.targets.is_empty()
        || message.thread.is_some()
        || !message.unscanned.is_empty()
        || message.says_anything() && pipeline.guard.steering.is_halted(agent)
    {
        return true;
    }
    // Only the store knows which chat a name stands for, and so whose rules apply.
    if message.texts.is_empty() || message.chat.alias && !message.chat.label.is_empty() {
        return !message.texts.is_empty();
    }
    let _permit = account.cpu_permit(envelope.weight()).await;
    let policy = config.chat_policy(agent, message.channel, Some(&message.chat));
    let (secrets, operator) = (&config.secrets, &config.rules.operator);
    let context = Context { chat: &message.chat, secrets, operator, earlier: "" };
    !judge_message(message, policy, context).0.findings.is_empty()
}
