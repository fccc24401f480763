//! MCP's OAuth for a caller that uses a base URL.
//!
//! A client takes only metadata for the URL that it called, and asks for a token for that URL. The
//! server takes only tokens for its own. So we stand in front of the metadata and the authorization
//! server, and turn the one URL into the other. Every URL that we hand out holds a [`Ticket`].

mod issuer;
mod resource;
mod ticket;

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode, Uri, header};
use hyper::body::Incoming;
use outwarden_rules::file::{Auth, Dialect};
use outwarden_wire::json_response;
use outwarden_wire::mcp::oauth::{Form, ISSUER_METADATA, RESOURCE_METADATA};
use serde_json::{Map, Value};

pub(in crate::pipeline) use self::resource::Resource;
use self::ticket::{CALLBACK, PREFIX, Step, Ticket};
use crate::body::{self, Body};
use crate::clock::now;
use crate::connection::Connection;
use crate::failure::Failure;
use crate::links::BaseUrl;
use crate::payload::Payload;
use crate::pipeline::{Exchange, Pipeline, Routed, Way};
use crate::route::Route;
use crate::{answer, limits};

type Document = Map<String, Value>;
type Answer = Result<Response<Body>, Failure>;

pub(in crate::pipeline) fn is_own(path: &str) -> bool {
    after_prefix(path).is_some() || described(path).is_some()
}

/// Serves a path that [`is_own`].
pub(in crate::pipeline) async fn serve(
    pipeline: &Arc<Pipeline>,
    connection: Arc<Connection>,
    mut head: Parts,
    body: Incoming,
) -> Answer {
    let Some(path) = described(head.uri.path()) else {
        return step(pipeline, connection, head, body).await;
    };
    let mut url = head.uri.clone().into_parts();
    url.path_and_query = Some(path.parse()?);
    head.uri = Uri::from_parts(url).map_err(|_| Failure::BadTarget)?;
    match &pipeline.identify_and_route(&connection, Way::BaseUrl, &mut head)? {
        Routed::Upstream(exchange @ Exchange { resource: Some(resource), .. }, _) => {
            resource.describe(exchange, &head).await
        }
        _ => Err(Failure::NoSuchRoute),
    }
}

/// Serves a URL that we handed out. A browser comes here too, so the ticket is all that it needs.
async fn step(
    pipeline: &Arc<Pipeline>,
    connection: Arc<Connection>,
    head: Parts,
    body: Incoming,
) -> Answer {
    let config = pipeline.config.snapshot();
    let query = Form::parse(head.uri.query().unwrap_or_default().as_bytes());
    let sealed = after_prefix(head.uri.path()).and_then(|rest| match rest {
        CALLBACK => query.get("state"),
        _ => rest.split('/').next(),
    });
    let ticket = sealed.and_then(|sealed| Ticket::open(&pipeline.links.keyer, sealed));
    let unknown = || Failure::BadApiCall("This server gave out no such URL. Sign in again.".into());
    let Ticket { agent, upstream, step } = ticket.ok_or_else(unknown)?;

    let auth = pipeline.config.settings.auth;
    let agent = match connection.signed_in.as_ref().and_then(|it| it.credentials.as_ref()) {
        Some(own) => own.verify(auth, &config)?,
        None if auth == Auth::Tokens && !config.tokens.contains_key(&agent) => {
            return Err(Failure::NotSignedIn);
        }
        None => agent,
    };
    let upstream = config.upstreams.named(&upstream).filter(|it| it.dialect == Dialect::Mcp);
    let exchange = Exchange {
        route: upstream.and_then(Route::home).ok_or_else(unknown)?,
        account: connection.admit(&pipeline.agents, &agent)?,
        base: BaseUrl::of(&head.uri, &head.headers, None, pipeline.links.port),
        id: pipeline.storage.request_id(),
        arrived: now(),
        pipeline: pipeline.clone(),
        way: Way::BaseUrl,
        pinned: None,
        resource: None,
        keyring: None,
        connection,
        config,
        agent,
    };
    let front = Front::of(&exchange, &head)?;
    let payload = Payload::receive(body, limits::LINKED_ANSWER, &exchange.account).await?;
    let body = payload.into_bytes().await.map_err(|_| Failure::BodyCut)?;
    match (step, &head.method) {
        (Step::Resource(resource), &Method::GET) => resource.describe(&exchange, &head).await,
        (Step::Issuer(issuer), &Method::GET) => issuer.describe(&front).await,
        (Step::Authorize(endpoint), &Method::GET) => endpoint.authorize(&front, query),
        (Step::Return(visit), &Method::GET) => visit.finish(&front, query),
        (Step::Token(endpoint), &Method::POST) => endpoint.token(&front, &body).await,
        (Step::Register(endpoint), &Method::POST) => endpoint.register(&front, &body).await,
        _ => Err(Failure::NoSuchRoute),
    }
}

/// The base URL's path, if this is the path of its metadata.
fn described(path: &str) -> Option<&str> {
    path.strip_prefix(RESOURCE_METADATA).filter(|rest| rest.starts_with('/'))
}

/// Clients put a well-known path in front of an issuer's own, or behind it.
fn after_prefix(path: &str) -> Option<&str> {
    let own = ISSUER_METADATA.iter().find_map(|known| path.strip_prefix(known));
    own.unwrap_or(path).strip_prefix(PREFIX)
}

/// One request to us, on behalf of which we ask the real servers.
struct Front<'a> {
    exchange: &'a Exchange,
    head: &'a Parts,
    /// Ours, as the caller knows it.
    origin: String,
}

impl<'a> Front<'a> {
    fn of(exchange: &'a Exchange, head: &'a Parts) -> Result<Self, Failure> {
        let origin = exchange.base.as_ref().ok_or(Failure::BadTarget)?.origin();
        Ok(Self { exchange, head, origin })
    }

    fn seal(&self, step: Step) -> String {
        let Exchange { pipeline, agent, route, .. } = self.exchange;
        let (agent, upstream) = (agent.clone(), route.upstream.name.clone());
        Ticket { agent, upstream, step }.seal(&pipeline.links.keyer)
    }

    fn url(&self, rest: &str) -> String {
        format!("{}{PREFIX}{rest}", self.origin)
    }

    /// The first of `urls` that has a document. The error is a refusal to pass on.
    async fn find(&self, urls: Vec<String>) -> Result<Option<Document>, Answer> {
        for url in urls {
            let response = self.send(&url, Bytes::new()).await.map_err(Err)?;
            let status = response.status();
            if response.headers().contains_key(answer::RULE) || status.is_server_error() {
                return Err(Ok(response));
            } else if status == StatusCode::OK
                && let Some(document) = self.read(response).await
            {
                return Ok(Some(document));
            }
        }
        Ok(None)
    }

    /// A server chose `url`, so the request meets every rule that the agent's own would.
    async fn send(&self, url: &str, body: Bytes) -> Answer {
        let Exchange { route, config, .. } = self.exchange;
        let (route, path) = Route::named_by(&route.upstream, &web_url(url)?, &config.upstreams)?;
        let (mut head, ()) = Request::new(()).into_parts();
        (head.method, head.uri) = (self.head.method.clone(), path);
        let is_kept = |name: &str| match name {
            "accept" | "user-agent" | "mcp-protocol-version" => true,
            "authorization" | "content-type" => self.head.method == Method::POST,
            _ => false,
        };
        let kept = self.head.headers.iter().filter(|(name, _)| is_kept(name.as_str()));
        head.headers.extend(kept.map(|(name, value)| (name.clone(), value.clone())));
        if !body.is_empty() {
            head.headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        let exchange = Exchange { route, base: None, resource: None, ..self.exchange.clone() };
        Box::pin(exchange.run(None, head, body::full(body))).await
    }

    async fn read(&self, response: Response<Body>) -> Option<Document> {
        let (head, body) = response.into_parts();
        let payload = Payload::receive(body, limits::LINKED_ANSWER, &self.exchange.account).await;
        serde_json::from_slice(&self.exchange.readable(&payload.ok()?, &head.headers).await?).ok()
    }
}

fn web_url(text: &str) -> Result<Uri, Failure> {
    let url: Uri = text.parse()?;
    matches!(url.scheme_str(), Some("http" | "https")).then_some(url).ok_or(Failure::BadTarget)
}

fn rewritten(status: StatusCode, document: Document) -> Answer {
    let response = json_response(status, Value::from(document));
    Ok(answer::marked(response, "route", "rewrite").map(body::full))
}
