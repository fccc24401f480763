//! MCP over HTTP: a forbidden `tools/call` is answered here and never leaves the host.

mod answers;
mod legacy;
mod sessions;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Method, Response, StatusCode};
use hyper::body::Incoming;
use outwarden_rules::file::Dialect;
use outwarden_rules::{Outcome, Receipt, ToolCall};
use outwarden_wire::mcp::{self, Calls};

use self::legacy::{NewStream, PostRoute};
use self::sessions::Session;
use super::Exchange;
use super::forward::{accepts_events, decline_compression, media_type, streamed, wants_websocket};
use crate::answer;
use crate::body::{self, Body};
use crate::failure::Failure;
use crate::limits;
use crate::payload::{Payload, UNKNOWN_COMPRESSION};
use crate::tool_guard::{Ruling, sentence};

/// Sessions whose unfinished calls are remembered.
const SESSIONS: usize = 4096;
/// A larger result passes unread.
const RESULT_BYTES: usize = 4 << 20;
const LEGACY_STREAMS: usize = limits::CONNECTIONS;
/// How much of a stream's first event is held back, in case it names an endpoint.
const ENDPOINT_EVENT: usize = 8 << 10;
/// For one legacy stream.
const QUEUED_REFUSALS: usize = 64;

pub(super) fn may_carry(exchange: &Exchange, head: &Parts) -> bool {
    let upstream = &exchange.route.upstream;
    let is_mcp = upstream.dialect == Dialect::Mcp;
    let restricted = || exchange.config.policy(&exchange.agent).restricts_tools();
    // An MCP server can be at any address, so a restricted agent's JSON is read wherever it can be.
    let might_be_mcp = || upstream.is_unknown() && restricted();
    match head.method {
        Method::POST => is_mcp || says_json(&head.headers) && might_be_mcp(),
        _ if wants_websocket(&head.headers) => is_mcp && restricted(),
        Method::GET => is_mcp || accepts_events(&head.headers) && might_be_mcp(),
        _ => false,
    }
}

pub(super) async fn handle(exchange: &Exchange, head: Parts, body: Incoming) -> Response<Body> {
    match head.method {
        Method::POST => {
            post(exchange, head, body).await.unwrap_or_else(|failure| exchange.fail(&failure))
        }
        _ if wants_websocket(&head.headers) => socket(exchange, head, body).await,
        _ => stream(exchange, head, body).await,
    }
}

async fn post(
    exchange: &Exchange,
    mut head: Parts,
    body: Incoming,
) -> Result<Response<Body>, Failure> {
    let payload = Payload::receive(body, limits::TOOL_CALL_BODY, &exchange.account).await?;
    let (plain, _memory) = exchange.document(&payload, &head.headers).await?.unzip();
    let legacy = PostRoute::of(exchange, &head);
    let session = match &legacy {
        Some(legacy) => Session::new(exchange, &legacy.session),
        None => Session::named_in(exchange, &head.headers),
    };

    // Recorded on drop, so that a caller who hangs up on a running tool leaves a record.
    let mut record = scopeguard::guard((Vec::new(), Outcome::NotSent), |(judged, outcome)| {
        judged.iter().for_each(|(call, ruling)| session.judge.record(call, ruling, &outcome));
    });
    let (judged, outcome) = &mut *record;
    let refusal = match decode(exchange, &head, plain).await {
        Ok(Some(calls)) => judge(&calls, &session, judged).await,
        Ok(None) => None,
        Err(Unread { body, reason }) => session
            .judge
            .unreadable(&reason)
            .refusal()
            .map(|found| answer::by_rule(mcp::rejection(&body, &sentence(found)), found)),
    };
    match (refusal, &legacy) {
        (Some(refusal), Some(legacy)) => return Ok(legacy.deliver(refusal).map(body::full)),
        (Some(refusal), None) => return Ok(refusal.map(body::full)),
        (None, _) => {}
    }

    let redirected = legacy.map_or(Ok(None), |legacy| legacy.redirect(exchange, &mut head))?;
    let exchange = redirected.as_ref().unwrap_or(exchange);
    if judged.is_empty() {
        return exchange.forward(head, payload, limits::STREAM_IDLE).await.map(streamed);
    }
    decline_compression(&mut head.headers);
    *outcome = Outcome::Unknown;
    let forwarded = exchange.forward(head, payload, limits::STREAM_IDLE).await;
    *outcome = match &forwarded {
        Ok(response) if response.status().is_success() => Outcome::Delivered(Receipt::default()),
        Ok(_) => Outcome::Rejected,
        Err(failure) => failure.outcome(),
    };
    Ok(answers::observe(streamed(forwarded?), session.clone(), None))
}

/// A GET opens a legacy stream, or resumes one on which a result is still due.
async fn stream(exchange: &Exchange, mut head: Parts, body: Incoming) -> Response<Body> {
    let session = Session::named_in(exchange, &head.headers);
    let new_stream = NewStream::of(exchange, &head);
    decline_compression(&mut head.headers);
    answers::observe(exchange.pass(head, body).await, session, new_stream)
}

async fn socket(exchange: &Exchange, head: Parts, body: Incoming) -> Response<Body> {
    let reason = "Tool calls on a WebSocket cannot be checked, so use Streamable HTTP.";
    let verdict = Session::named_in(exchange, &head.headers).judge.unreadable(reason);
    let Some(refusal) = verdict.refusal() else { return exchange.pass(head, body).await };
    let error = mcp::error(StatusCode::BAD_REQUEST, &sentence(refusal));
    answer::by_rule(error, refusal).map(body::full)
}

/// Adds each call to `judged`. Gives the response to the whole body if any of them is refused.
async fn judge(
    calls: &Calls,
    session: &Session,
    judged: &mut Vec<(ToolCall, Ruling)>,
) -> Option<Response<Bytes>> {
    for call in calls.calls() {
        let call = session.open(call);
        let ruling = session.judge.call(&call).await;
        judged.push((call, ruling));
    }
    let refusals = judged.iter().map(|(_, ruling)| ruling.verdict.refusal());
    let first = refusals.clone().flatten().next()?;
    let reasons: Vec<_> = refusals.map(|refusal| refusal.map(sentence)).collect();
    Some(answer::by_rule(calls.refusal(&reasons), first))
}

/// A body that could hold a call, and why it cannot be read.
struct Unread {
    body: Bytes,
    reason: String,
}

async fn decode(
    exchange: &Exchange,
    head: &Parts,
    plain: Option<Bytes>,
) -> Result<Option<Calls>, Unread> {
    let body =
        plain.ok_or_else(|| Unread { body: Bytes::new(), reason: UNKNOWN_COMPRESSION.into() })?;
    let _permit = exchange.account.cpu_permit(body.len() as u64).await;
    // An MCP server's host also takes forms, for its sign-in.
    let is_json =
        says_json(&head.headers) || matches!(body.trim_ascii_start().first(), Some(b'{' | b'['));
    // Most JSON for an unknown host is no JSON-RPC at all, and need not keep to its rules.
    let holds = |bytes: &[u8]| memchr::memmem::find(&body, bytes).is_some();
    let could_be_call =
        || !exchange.route.upstream.is_unknown() || holds(b"jsonrpc") || holds(b"tools/call");
    match mcp::decode(&body) {
        Err(why) if is_json && could_be_call() => Err(Unread { body, reason: why.to_string() }),
        decoded => Ok(decoded.unwrap_or_default()),
    }
}

fn says_json(headers: &HeaderMap) -> bool {
    let media_type = media_type(headers);
    media_type == "application/json" || media_type.ends_with("+json")
}
