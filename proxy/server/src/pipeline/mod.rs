//! The path of one request: identify the agent, route the request, and hand it to its guard.
//!
//! [`message`] takes a chat message to [`crate::guard`], and [`model`] and [`mcp`] take tool calls to
//! [`crate::tool_guard`]. Everything else is forwarded as it comes, and [`crate::inbound`] reads
//! the inbound messages.

mod egress;
mod forward;
mod mcp;
mod message;
mod model;
mod secrets;

use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Incoming;
use outwarden_rules::file::Dialect;
use outwarden_rules::{Door, SessionInfo};
use outwarden_wire::placeholder::Keyring;
use outwarden_wire::{Interest, json_response};

use self::forward::{accepts_events, media_type, only_listens};
pub(crate) use self::message::ResponseCache;
use crate::activity::Containment;
use crate::agent_api::{AgentApi, SETUP};
use crate::agents::Agents;
use crate::alerts::Alerts;
use crate::answer;
use crate::body::{self, Body};
use crate::config::{Config, LiveConfig};
use crate::connection::Connection;
use crate::failure::Failure;
use crate::guard::Guard;
use crate::inbound::Observer;
use crate::limits;
use crate::links::{BaseUrl, Links};
use crate::payload::Payload;
use crate::placeholders::Placeholders;
use crate::record::{Caller, Recorder};
use crate::route::{self, Route, Target};
use crate::shares::{Account, SharePermit};
use crate::shutdown::Shutdown;
use crate::storage::Storage;
use crate::tool_guard::{Judge, ToolGuard};
use crate::upstream::{Clients, PinnedIps};

/// The parts that a request may pass through.
pub(crate) struct Pipeline {
    pub(crate) config: Arc<LiveConfig>,
    pub(crate) agents: Arc<Agents>,
    pub(crate) links: Arc<Links>,
    pub(crate) placeholders: Arc<Placeholders>,
    pub(crate) guard: Arc<Guard>,
    pub(crate) tool_guard: Arc<ToolGuard>,
    pub(crate) agent_api: Arc<AgentApi>,
    pub(crate) observer: Arc<Observer>,
    pub(crate) clients: Arc<Clients>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) cache: ResponseCache,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) shutdown: Shutdown,
}

impl Pipeline {
    pub(crate) async fn serve(
        self: &Arc<Self>,
        connection: Arc<Connection>,
        mut head: Parts,
        body: Incoming,
    ) -> Result<Response<Body>, Failure> {
        let config = self.config.snapshot();
        let settings = &self.config.settings;
        let (target, agent) = match &connection.tunnel {
            Some(tunnel) => (
                Target::in_tunnel(tunnel, &head)?,
                tunnel.credentials.verify(settings.auth, &config)?,
            ),
            None => {
                let leads_here = |asked: &_| connection.leads_here(asked, settings);
                let (target, claimed) =
                    Target::at_listener(&head, settings, &config.upstreams, leads_here)?;
                (target, connection.credentials(claimed).verify(settings.auth, &config)?)
            }
        };
        let is_first = !connection.slot.is_taken();
        let account = connection.admit(&self.agents, &agent)?;
        let (route, path) = target.route(&config.upstreams, &self.links.keyer)?;
        let asked = target.host_and_port();
        let (is_reverse, uri) = (asked.is_none(), mem::replace(&mut head.uri, path));
        let is_idle = || only_listens(&head) || route.is_none() && head.uri.path() == SETUP;
        self.alerts.counters.note_request(&agent, &config.rules, is_idle);
        let Some(route) = route else {
            let api = self.agent_api.clone();
            return Box::pin(api.serve(&connection, config, agent, account, head, body)).await;
        };
        if is_first && connection.signed_in.is_none() {
            self.agents.connected(&agent, Containment::None);
        }

        let upstream = &*route.upstream;
        // First, so that all that follows is as if the agent held the real token.
        let keyring = match self.placeholders.fill(&config, &agent, &route, &mut head) {
            Ok(keyring) => keyring,
            Err(refusal) => return Ok(answer::failed(&refusal, Some(upstream))),
        };
        let is_message =
            upstream.chat_api().is_some_and(|api| api.interest(&head) != Interest::None);
        // A caller that uses us as its proxy needs no base, since every URL brings it here.
        let base = (is_reverse && !is_message && upstream.socket_channel().is_some())
            .then(|| {
                BaseUrl::of(&uri, &head.headers, route::agent_prefix(uri.path()).0, self.links.port)
            })
            .flatten();
        drop(uri);

        let (host, port) = asked.unwrap_or_else(|| route.host_and_port());
        let pinned =
            match self.check_egress(&connection, &config, &agent, upstream, (&host, port)).await {
                Err(refusal @ Failure::Egress(_)) => {
                    return Ok(answer::failed(&refusal, Some(upstream)));
                }
                checked => checked?,
            };

        let (pipeline, id) = (self.clone(), self.storage.request_id());
        // Never the path, which holds the token on several channels.
        tracing::debug!("{id:016x} is from {agent} to {}", upstream.name);
        let scrubber = keyring.as_ref().map(|keyring| secrets::scrubber(keyring, &mut head));
        let exchange = Exchange {
            pipeline,
            connection,
            config,
            agent,
            account,
            route,
            pinned,
            base,
            keyring,
            id,
        };
        let response = if is_message {
            let _sending = self.shutdown.sending();
            message::handle(&self.shutdown, exchange, head, body).await
        } else {
            Box::pin(exchange.handle_other(head, body)).await
        };
        match scrubber {
            Some(scrubber) => secrets::scrubbed(response, scrubber),
            None => Ok(response),
        }
    }
}

/// A request whose caller and destination are known.
#[derive(Clone)]
struct Exchange {
    pipeline: Arc<Pipeline>,
    connection: Arc<Connection>,
    config: Arc<Config>,
    agent: String,
    account: Arc<Account>,
    route: Route,
    pinned: PinnedIps,
    /// Present where the upstream may hand out URLs that would lead this caller around us.
    base: Option<BaseUrl>,
    /// Present where the agent has a secret for this upstream.
    keyring: Option<Arc<Keyring>>,
    /// Names it in the audit log, and owns the locks that it takes.
    id: u64,
}

impl Exchange {
    /// Everything but a chat message. A stop waits for the whole response, unless the request only
    /// waits for events.
    async fn handle_other(&self, head: Parts, body: Incoming) -> Response<Body> {
        let (shutdown, upstream) = (&self.pipeline.shutdown, &self.route.upstream);
        let is_model = upstream.dialect == Dialect::Model;
        // It could outlast the stop, so its retry is timed to reach the next process.
        let is_call = is_model || head.method != Method::GET && upstream.chat_api().is_none();
        if is_call && shutdown.is_stopping() {
            shutdown.draining().await;
            let mut refusal = self.fail(&Failure::Stopping);
            refusal.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1));
            return refusal;
        }
        if let Some(empty) = self.poll_at(head.uri.path()).map(|poll| poll.empty) {
            let polled = shutdown.until_closing(self.pass(head, body).boxed()).await;
            return polled.unwrap_or_else(|| json_response(StatusCode::OK, empty).map(body::full));
        }

        let may_subscribe = !is_model && head.method == Method::GET;
        let work = shutdown.work().filter(|_| !(may_subscribe && accepts_events(&head.headers)));
        let response = match upstream.chat_api() {
            None if is_model => model::handle(self, head, body).boxed(),
            None if mcp::may_carry(self, &head) => mcp::handle(self, head, body).boxed(),
            _ => self.pass(head, body).boxed(),
        };
        let response = response.await;
        if may_subscribe && media_type(response.headers()) == "text/event-stream" {
            let events = |body| BodyStream::new(body).take_until(shutdown.draining());
            return response.map(|body| StreamBody::new(events(body)).boxed_unsync());
        }
        response.map(|body| body::holding(body, work))
    }

    fn caller(&self) -> Caller<'_> {
        Caller {
            id: self.id,
            agent: &self.agent,
            upstream: &self.route.upstream.name,
            config: &self.config,
        }
    }

    fn judge(&self, door: Door, session: SessionInfo) -> Judge {
        let (guard, config) = (self.pipeline.tool_guard.clone(), self.config.clone());
        let (agent, upstream) = (self.agent.clone(), self.route.upstream.name.clone());
        Judge { guard, config, agent, upstream, door, session }
    }

    /// An upstream's response, decompressed.
    async fn readable(&self, response: &Payload, headers: &HeaderMap) -> Option<Bytes> {
        response.decompress(headers, &self.account).await.ok()??.into_bytes().await.ok()
    }

    /// A request's JSON, decompressed and in memory. `None` if it is undecodable or too large.
    async fn document(
        &self,
        request: &Payload,
        headers: &HeaderMap,
    ) -> Result<Option<(Bytes, SharePermit)>, Failure> {
        match request.decompress(headers, &self.account).await? {
            Some(plain) if plain.len() <= limits::DECOMPRESSED_BODY => {
                plain.into_document(&self.account).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Answers a request that failed outside any message or tool call.
    fn fail(&self, failure: &Failure) -> Response<Body> {
        self.pipeline.recorder.failure(self.caller(), failure);
        answer::failed(failure, Some(&self.route.upstream))
    }
}
