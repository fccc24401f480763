//! Model APIs: a request loses the tools that the provider may not run, and its response the calls
//! that are forbidden.

mod filter;
mod hosted;
mod request;
mod stored;
mod stream;
mod whole;

use http::request::Parts;
use http::{HeaderMap, Method, Response, StatusCode, header};
use outwarden_rules::policy::OnBlock;
use outwarden_rules::{Action, Door, Finding, Mode, RuleId, SessionInfo};
use outwarden_wire::compression::{Coding, Decompressor};
use outwarden_wire::model::answer::Client;
use outwarden_wire::model::request::{Request, Route};
use outwarden_wire::model::{self, Format};

use self::filter::{CallFilter, Terms};
use self::hosted::Offers;
use self::request::{Document, Parsed};
use self::stored::StoredHistory;
use super::Exchange;
use super::forward::{decline_compression, media_type, streamed, wants_websocket};
use crate::answer;
use crate::body::{self, Body, Source};
use crate::failure::Failure;
use crate::limits;
use crate::payload::Payload;
use crate::shares::Resource;
use crate::tool_guard::{self, Judge};

const UNREADABLE_ROUTE: &str =
    "Tool calls on this route cannot be checked, so use the provider's plain HTTP API.";
const UNREADABLE_REQUEST: &str = "The request cannot be checked, so send it as plain JSON.";
const UNKNOWN_ENCODING: &str = "The answer is compressed in a way that cannot be checked.";

pub(super) async fn handle(
    exchange: &Exchange,
    head: Parts,
    body: impl Source + Send + 'static,
) -> Response<Body> {
    exchange.pipeline.agents.saw(&exchange.agent);
    let route = Route::of(&head.method, head.uri.path(), wants_websocket(&head.headers));
    let handled = match route {
        Route::Ask(format) | Route::Stream(format) | Route::Collect(format) => {
            guard(exchange, route, format, head, body).await
        }
        Route::Search => Box::pin(hosted::search(exchange, head, body)).await,
        Route::ResponsesSocket | Route::Tool(_) | Route::Unreadable(_) | Route::Harmless => {
            Ok(Box::pin(pass_unread(exchange, route, head, body)).await)
        }
    };
    handled.unwrap_or_else(|failure| exchange.fail(&failure))
}

async fn guard(
    exchange: &Exchange,
    route: Route,
    format: Format,
    mut head: Parts,
    body: impl Source,
) -> Result<Response<Body>, Failure> {
    let payload = Payload::receive(body, limits::MODEL_REQUEST, &exchange.account).await?;
    let mut document = Document::of(exchange, &head.headers, payload).await?;
    let mut judge = exchange.judge(Door::Model, SessionInfo::default());
    let parsed = document.parse(&head.headers, format, judge.is_watched()).await;
    let parsed = parsed.filter(|parsed| parsed.provider_tools.len() <= hosted::MAX_TOOLS);
    if parsed.is_none()
        && judge.is_watched()
        && let Some(refusal) = refuse_unreadable(&judge, format, UNREADABLE_REQUEST)
    {
        return Ok(refusal);
    }
    let unread =
        || Parsed { session: Request::default().session(&head.headers), ..Parsed::default() };
    let parsed = parsed.unwrap_or_else(unread);
    let on_block = on_block(exchange, route, &parsed, &head.headers);
    judge.session = parsed.session;

    let (request, opens_turn) = ((&mut head, &mut document), parsed.results.is_empty());
    let offers = hosted::withdraw(exchange, request, &parsed.provider_tools, opens_turn).await?;
    if let Offers::Refused(finding) = &offers {
        return Ok(refuse(format, finding));
    }
    parsed.results.into_iter().for_each(|result| judge.result(&result));

    let stored = (parsed.is_answer_stored)
        .then(|| StoredHistory::new(exchange, parsed.predecessor, parsed.conversation));
    let owed = if let Some(stored) = &stored { stored.owed().await } else { Vec::new() };
    let pays = !owed.is_empty()
        && document.edit(&mut head, move |it| it.with_results(format, &owed)).await?;
    if parsed.replays_rewrite {
        document.edit(&mut head, |it| it.with_rewrites_unlinked()).await?;
    }
    decline_compression(&mut head.headers);

    let terms = Terms {
        format,
        client: Client::of(&head.headers, parsed.runtime),
        judge,
        on_block,
        reads_calls_in_text: parsed.acts_on_text,
        context_memory: exchange.account.take(Resource::Memory, parsed.context.size() as u64)?,
        context: parsed.context,
        stored,
    };
    let response = exchange.forward(head, document.into_payload(), limits::STREAM_IDLE).await?;
    if let Some(stored) = terms.stored.as_ref().filter(|_| pays && response.status().is_success()) {
        stored.paid().await;
    }
    let is_streamed = parsed.asks_for_stream || matches!(route, Route::Stream(_));
    let response = check(exchange, response, terms, is_streamed).await?;
    Ok(match offers {
        Offers::TakenOut(finding) if !response.headers().contains_key(answer::RULE) => {
            answer::marked(response, finding.rule.name(), Action::Strip.name())
        }
        _ => response,
    })
}

async fn check(
    exchange: &Exchange,
    response: Response<Body>,
    terms: Terms,
    is_streamed: bool,
) -> Result<Response<Body>, Failure> {
    if !response.status().is_success() || response.status() == StatusCode::NO_CONTENT {
        return Ok(streamed(response));
    }
    let decoder = |coding| Decompressor::new(coding, Vec::new(), limits::MODEL_ANSWER);
    let Some(decoder) = Coding::of(response.headers()).and_then(decoder) else {
        let refusal = refuse_unreadable(&terms.judge, terms.format, UNKNOWN_ENCODING);
        return Ok(refusal.unwrap_or_else(|| until_halted(streamed(response), terms.judge)));
    };
    let content_type = media_type(response.headers());
    let filter = CallFilter::new(terms, &content_type);
    if content_type == "application/json" && !is_streamed {
        whole::check(response, decoder, filter).await
    } else {
        Ok(stream::check(&exchange.pipeline.shutdown, response, decoder, filter))
    }
}

fn on_block(exchange: &Exchange, route: Route, parsed: &Parsed, headers: &HeaderMap) -> OnBlock {
    // The OpenAI Agents SDK raises an error at a call to a tool that it does not have.
    let raises =
        headers.get(header::USER_AGENT).is_some_and(|it| it.as_bytes().starts_with(b"Agents/"));
    // A client that works through a stored history expects calls until the task is done.
    if (parsed.is_history_held || matches!(route, Route::Collect(_))) && !raises {
        return OnBlock::Stub;
    }
    let Exchange { config, agent, .. } = exchange;
    let hint = config.hints.of(agent).or(parsed.runtime);
    config.rules.hinted_policy(agent, hint, None, None).tools.on_block
}

/// A route whose answers are not read. Any of them may turn out to stream a model's events.
async fn pass_unread(
    exchange: &Exchange,
    route: Route,
    head: Parts,
    body: impl Source + Send + 'static,
) -> Response<Body> {
    let judge = exchange.judge(Door::Model, SessionInfo::default());
    let refusal =
        |format| judge.is_watched().then(|| refuse_unreadable(&judge, format, UNREADABLE_ROUTE))?;
    let at_once = match route {
        Route::ResponsesSocket if judge.policy().mode == Mode::Enforce || judge.is_halted() => {
            Some(send_back_to_http())
        }
        Route::Tool(name) => {
            hosted::block(exchange, name).map(|finding| refuse(Format::OpenAiChat, &finding))
        }
        Route::Unreadable(format) => refusal(format),
        _ => None,
    };
    if let Some(refusal) = at_once {
        return refusal;
    }
    let is_fetch = route == Route::Harmless && head.method == Method::GET;
    let response = exchange.pass(head, body).await;
    let is_feed = is_fetch && media_type(response.headers()) == "text/event-stream";
    match is_feed.then(|| refusal(Format::Anthropic)).flatten() {
        Some(refusal) => refusal,
        None if is_feed || route != Route::Harmless => until_halted(response, judge),
        None => response,
    }
}

/// For a body that is not read.
fn until_halted(response: Response<Body>, judge: Judge) -> Response<Body> {
    response.map(|it| body::until(it, move || judge.is_halted()))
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
