//! MCP over HTTP: a forbidden call is answered here and never leaves the host.

mod answers;
mod legacy;
pub(super) mod oauth;
mod sessions;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Method, Response, StatusCode};
use outwarden_rules::{Outcome, Receipt, ToolCall};
use outwarden_wire::mcp::{self, Calls};

use self::legacy::{NewStream, PostRoute};
use self::sessions::Session;
use super::Exchange;
use super::forward::{decline_compression, has_upload, media_type, streamed, wants_websocket};
use crate::answer;
use crate::body::{self, Body};
use crate::failure::Failure;
use crate::limits;
use crate::payload::{Payload, UNKNOWN_COMPRESSION};
use crate::tool_guard::{Ruling, sentence};

/// Sessions whose unfinished calls are remembered.
const SESSIONS: usize = 4096;
/// What is remembered of all servers' tools, as JSON.
const DEFINITION_BYTES: u64 = 8 << 20;
/// A larger result passes unread.
const RESULT_BYTES: usize = 4 << 20;
const LEGACY_STREAMS: usize = limits::CONNECTIONS;
/// How much of a stream's first event is held back, in case it names an endpoint.
const ENDPOINT_EVENT: usize = 8 << 10;
/// For one legacy stream.
const QUEUED_REFUSALS: usize = 64;

const UNKNOWN: &str = "The request is none that is known to run nothing.";

/// Whether a request is for the endpoint that an open legacy stream has named.
pub(super) fn is_legacy_post(exchange: &Exchange, head: &Parts) -> bool {
    head.method == Method::POST && PostRoute::of(exchange, head).is_some()
}

pub(super) async fn handle(exchange: &Exchange, head: Parts, body: Body) -> Response<Body> {
    match head.method {
        Method::GET if wants_websocket(&head.headers) => socket(exchange, head, body).await,
        Method::GET => stream(exchange, head, body).await,
        // Some servers route by path alone.
        ref method if method == Method::POST || has_upload(method) && exchange.goes_by_shape() => {
            post(exchange, head, body).await.unwrap_or_else(|failure| exchange.fail(&failure))
        }
        _ => exchange.pass(head, body).await,
    }
}

async fn post(exchange: &Exchange, mut head: Parts, body: Body) -> Result<Response<Body>, Failure> {
    let payload = Payload::receive(body, limits::TOOL_CALL_BODY, &exchange.account).await?;
    let (plain, _memory) = exchange.document(&payload, &head.headers).await?.unzip();
    let legacy = PostRoute::of(exchange, &head);
    let session = match &legacy {
        Some(legacy) => Session::new(exchange, &legacy.session, legacy.server),
        None => Session::named_in(exchange, &head),
    };
    let lists_tools =
        plain.as_ref().is_some_and(|body| memchr::memmem::find(body, b"tools/list").is_some());

    // Recorded on drop, so that a caller who hangs up on a running tool leaves a record.
    let mut record = scopeguard::guard((Vec::new(), Outcome::NotSent), |(judged, outcome)| {
        judged.iter().for_each(|(call, ruling)| session.judge.record(call, ruling, &outcome));
    });
    let (judged, outcome) = &mut *record;
    let refuse = |body: &[u8], reason: &str| {
        let found = exchange.refuse_unread(reason)?;
        Some(answer::by_rule(mcp::rejection(body, &sentence(&found)), &found))
    };
    let refusal = match (decode(exchange, &head, plain.as_ref()).await, plain.unwrap_or_default()) {
        (Ok(Some(calls)), _) => judge(&calls, &session, judged).await,
        (Ok(None), body) if exchange.is_halted() && !runs_nothing(&body) => refuse(&body, UNKNOWN),
        (Ok(None), _) => None,
        (Err(reason), body) => refuse(&body, &reason),
    };
    match (refusal, &legacy) {
        (Some(refusal), Some(legacy)) => return Ok(legacy.deliver(refusal).map(body::full)),
        (Some(refusal), None) => return Ok(refusal.map(body::full)),
        (None, _) => {}
    }

    let redirected = legacy.map_or(Ok(None), |legacy| legacy.redirect(exchange, &mut head))?;
    let exchange = redirected.as_ref().unwrap_or(exchange);
    if judged.is_empty() && !lists_tools {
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
async fn stream(exchange: &Exchange, mut head: Parts, body: Body) -> Response<Body> {
    let session = Session::named_in(exchange, &head);
    let new_stream = NewStream::of(exchange, &head);
    decline_compression(&mut head.headers);
    answers::observe(exchange.pass(head, body).await, session, new_stream)
}

async fn socket(exchange: &Exchange, head: Parts, body: Body) -> Response<Body> {
    let reason = "Tool calls on a WebSocket cannot be checked, so use Streamable HTTP.";
    let is_guarded =
        exchange.pipeline.tool_guard.steering.watches(&exchange.config, &exchange.agent);
    let Some(refusal) = is_guarded.then(|| exchange.refuse_unread(reason)).flatten() else {
        return exchange.pass(head, body).await;
    };
    let error = mcp::error(StatusCode::BAD_REQUEST, &sentence(&refusal));
    answer::by_rule(error, &refusal).map(body::full)
}

/// What a halted agent may still post, so that its session and its sign-in outlast the halt.
fn runs_nothing(body: &[u8]) -> bool {
    let is_form = body.first().is_some_and(u8::is_ascii_alphabetic);
    mcp::runs_nothing(body)
        || is_form && form_urlencoded::parse(body).any(|(key, _)| key == "grant_type")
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
    judged.iter_mut().for_each(|(_, ruling)| session.judge.recheck(ruling));
    let refusals = judged.iter().map(|(_, ruling)| ruling.verdict.refusal());
    let first = refusals.clone().flatten().next()?;
    let reasons: Vec<_> = refusals.map(|refusal| refusal.map(sentence)).collect();
    Some(answer::by_rule(calls.refusal(&reasons), first))
}

/// The error is why a body that could hold a call cannot be read.
async fn decode(
    exchange: &Exchange,
    head: &Parts,
    plain: Option<&Bytes>,
) -> Result<Option<Calls>, String> {
    let body = plain.ok_or(UNKNOWN_COMPRESSION)?;
    let _permit = exchange.account.cpu_permit(body.len() as u64).await;
    // An MCP server's host also takes forms, for its sign-in.
    let is_json = says_json(&head.headers)
        || matches!(body.trim_ascii_start().first(), Some(b'{' | b'[' | 0 | 0xef | 0xfe | 0xff));
    match mcp::decode(body) {
        Err(why) if is_json => Err(why.to_string()),
        decoded => Ok(decoded.unwrap_or_default()),
    }
}

fn says_json(headers: &HeaderMap) -> bool {
    let media_type = media_type(headers);
    media_type == "application/json" || media_type.ends_with("+json")
}
