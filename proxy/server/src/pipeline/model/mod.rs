//! Model APIs: a request goes on as it came, and its response loses the calls that are forbidden.

mod filter;
mod request;
mod stream;
mod whole;

use http::request::Parts;
use http::{Response, StatusCode, header};
use hyper::body::Incoming;
use outwarden_rules::checks::judge_tool_call;
use outwarden_rules::policy::OnBlock;
use outwarden_rules::{Action, Door, Finding, Mode, Outcome, RuleId, SessionInfo, ToolCall};
use outwarden_wire::compression::{Coding, Decompressor};
use outwarden_wire::model::request::Route;
use outwarden_wire::model::{self, Format};
use serde_json::json;

use self::filter::CallFilter;
use self::request::Parsed;
use super::Exchange;
use super::forward::{decline_compression, media_type, streamed, wants_websocket};
use crate::answer;
use crate::body::{self, Body};
use crate::failure::Failure;
use crate::limits;
use crate::payload::Payload;
use crate::record::Subject;
use crate::tool_guard::{self, Judge};

const UNREADABLE_ROUTE: &str =
    "Tool calls on this route cannot be checked, so use the provider's plain HTTP API.";
const UNREADABLE_REQUEST: &str = "The request cannot be checked, so send it as plain JSON.";
const UNKNOWN_ENCODING: &str = "The answer is compressed in a way that cannot be checked.";

pub(super) async fn handle(exchange: &Exchange, head: Parts, body: Incoming) -> Response<Body> {
    exchange.pipeline.agents.saw(&exchange.agent);
    let policy = exchange.config.policy(&exchange.agent);
    let route = Route::of(&head.method, head.uri.path(), wants_websocket(&head.headers));
    let refusal = match route {
        Route::Ask(format) | Route::Stream(format) | Route::Collect(format) => {
            let guarded = guard(exchange, route, format, head, body).await;
            return guarded.unwrap_or_else(|failure| exchange.fail(&failure));
        }
        Route::ResponsesSocket if policy.mode == Mode::Enforce => Some(send_back_to_http()),
        Route::Unreadable(format) if policy.restricts_tools() => {
            let judge = exchange.judge(Door::Model, SessionInfo::default());
            refuse_unreadable(&judge, format, UNREADABLE_ROUTE)
        }
        Route::ResponsesSocket | Route::Unreadable(_) | Route::Harmless => None,
    };
    match refusal {
        Some(refusal) => refusal,
        None => exchange.pass(head, body).await,
    }
}

async fn guard(
    exchange: &Exchange,
    route: Route,
    format: Format,
    mut head: Parts,
    body: Incoming,
) -> Result<Response<Body>, Failure> {
    let payload = Payload::receive(body, limits::MODEL_REQUEST, &exchange.account).await?;
    let parsed = Parsed::of(exchange, &head.headers, &payload).await?;
    let Exchange { config, agent, .. } = exchange;
    let policy =
        config.rules.hinted_policy(agent, parsed.hint.or(config.hints.of(agent)), None, None);
    let judge = exchange.judge(Door::Model, parsed.session);

    if parsed.is_unreadable
        && policy.restricts_tools()
        && let Some(refusal) = refuse_unreadable(&judge, format, UNREADABLE_REQUEST)
    {
        return Ok(refusal);
    }
    if let Some(name) = parsed.provider_tools.first()
        && judge.guard.steering.halts().cover(agent)
    {
        let call = ToolCall::new(*name, json!({}));
        let ruling = judge.call(&call).await;
        if let Some(finding) = ruling.verdict.block() {
            judge.record(&call, &ruling, &Outcome::NotSent);
            return Ok(refuse(format, finding));
        }
    }
    if let Some(finding) = parsed.provider_tools.iter().find_map(|name| forbid(exchange, name)) {
        return Ok(refuse(format, &finding));
    }
    for result in &parsed.results {
        judge.result(result);
    }

    if !signs_accept_encoding(&head) {
        decline_compression(&mut head.headers);
    }
    let response = exchange.forward(head, payload, limits::STREAM_IDLE).await?;
    if !response.status().is_success() || response.status() == StatusCode::NO_CONTENT {
        return Ok(streamed(response));
    }
    let decoder = |coding| Decompressor::new(coding, Vec::new(), limits::MODEL_ANSWER);
    let Some(decoder) = Coding::of(response.headers()).and_then(decoder) else {
        let refusal = refuse_unreadable(&judge, format, UNKNOWN_ENCODING);
        return Ok(refusal.unwrap_or_else(|| streamed(response)));
    };

    // A provider that stores the history wants a result for every call, so none may be removed.
    let is_held = parsed.is_history_held || matches!(route, Route::Collect(_));
    let on_block = if is_held { OnBlock::Stub } else { policy.tools.on_block };
    let content_type = media_type(response.headers());
    let is_whole = content_type == "application/json"
        && !(parsed.asks_for_stream || matches!(route, Route::Stream(_)));
    let filter = CallFilter::new(judge, &exchange.account, format, Some(&content_type), on_block);
    if is_whole {
        whole::check(response, decoder, filter).await
    } else {
        Ok(stream::check(&exchange.pipeline.shutdown, response, decoder, filter))
    }
}

/// A tool that the provider runs can only be stopped in the request. Offering a tool is not calling
/// it, so the rules judge it and the detectors do not count it.
fn forbid(exchange: &Exchange, provider_tool: &str) -> Option<Finding> {
    let call = ToolCall::new(provider_tool, json!({}));
    let verdict = judge_tool_call(&call, exchange.config.policy(&exchange.agent));
    verdict.objection()?;
    let outcome = if verdict.refusal().is_some() { Outcome::NotSent } else { Outcome::Unknown };
    let recorder = &exchange.pipeline.recorder;
    recorder.decision(exchange.caller(), Subject::ToolCall(&call), &verdict, &outcome);

    let reason = format!(
        "The request offers a tool that the provider runs itself and that counts as \
         `{provider_tool}`, which this agent may not use, so send it without that tool."
    );
    Some(Finding { reason, ..verdict.refusal()?.clone() })
}

fn refuse_unreadable(judge: &Judge, format: Format, reason: &str) -> Option<Response<Body>> {
    judge.unreadable(reason).refusal().map(|finding| refuse(format, finding))
}

/// Always a 400: runtimes take a 401 or a 403 for a bad key, and stop using it.
fn refuse(format: Format, finding: &Finding) -> Response<Body> {
    let error = model::answer::error(format, &tool_guard::sentence(finding));
    answer::by_rule(error, finding).map(body::full)
}

/// On a 426 Codex changes to HTTP at once. Any other status has it try again for seconds.
fn send_back_to_http() -> Response<Body> {
    let finding = Finding::new(RuleId::Unreadable, Action::Block, UNREADABLE_ROUTE);
    let mut response = refuse(Format::OpenAiResponses, &finding);
    *response.status_mut() = StatusCode::UPGRADE_REQUIRED;
    response
}

/// Whether changing that header would break an AWS signature.
fn signs_accept_encoding(head: &Parts) -> bool {
    let authorization = head.headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok());
    authorization.into_iter().chain(head.uri.query()).any(|text| {
        text.split_once("SignedHeaders=").is_some_and(|(_, list)| list.contains("accept-encoding"))
    })
}
