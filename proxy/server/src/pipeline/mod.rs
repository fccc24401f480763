//! The path of one request: identify the agent, route the request, and hand it to its guard.
//!
//! [`message`] takes a chat message to [`crate::guard`], and [`model`] and [`mcp`] take tool calls to
//! [`crate::tool_guard`]. Everything else is forwarded as it comes, and [`crate::inbound`] reads
//! what the channels say in return.

mod forward;
mod mcp;
mod message;
mod model;
mod stopping;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use http::request::Parts;
use http::{HeaderMap, Response};
use hyper::body::Incoming;
use outwarden_rules::file::Dialect;
use outwarden_rules::{Door, SessionInfo};
use outwarden_wire::Interest;

pub(crate) use self::message::ResponseCache;
use crate::agent_api::AgentApi;
use crate::agents::Agents;
use crate::alerts::Alerts;
use crate::answer;
use crate::body::Body;
use crate::config::{Config, LiveConfig};
use crate::connection::Connection;
use crate::egress::Egress;
use crate::failure::Failure;
use crate::guard::Guard;
use crate::inbound::Observer;
use crate::links::{Base, Links};
use crate::payload::{Intake, Payload};
use crate::record::{Caller, Recorder};
use crate::route::{Destination, Route, WayIn};
use crate::shares::Account;
use crate::shutdown::Shutdown;
use crate::storage::Storage;
use crate::tool_guard::{Judge, ToolGuard};
use crate::upstream::{Clients, Pinned};

/// The parts that a request may pass through.
pub(crate) struct Pipeline {
    pub(crate) config: Arc<LiveConfig>,
    pub(crate) agents: Arc<Agents>,
    pub(crate) links: Arc<Links>,
    pub(crate) egress: Egress,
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

        let way_in = match &connection.tunnel {
            Some(tunnel) => WayIn::in_tunnel(tunnel, &head)?,
            None => WayIn::at_listener(&head, &self.config.settings, &config.upstreams)?,
        };
        let agent = way_in.credentials().verify(self.config.settings.auth, &config)?;
        let account = connection.admit(&self.agents, &agent)?;
        let (destination, path) = way_in.route(&config.upstreams, &self.links.keyer)?;
        let base = match &destination {
            Destination::Upstream(route) if route.upstream.socket_channel().is_some() => {
                way_in.base(&head, self.links.port)
            }
            _ => None,
        };
        let asked = way_in.host_and_port();
        head.uri = path;
        self.alerts.counters.note_request(&agent, &config.rules, || forward::only_listens(&head));
        let route = match destination {
            Destination::Upstream(route) => route,
            Destination::AgentApi => {
                return Box::pin(self.agent_api.clone().serve(config, agent, head, body)).await;
            }
        };

        let (host, port) = asked.unwrap_or_else(|| route.host_and_port());
        let pinned = match self
            .egress
            .admit(&connection, &config, &agent, &route.upstream, (&host, port))
            .await
        {
            Err(refusal @ Failure::Egress(_)) => {
                return Ok(answer::failed(&refusal, Some(&route.upstream)));
            }
            admitted => admitted?,
        };

        let (pipeline, id) = (self.clone(), self.storage.request_id());
        // Never the path, which holds the token on several channels.
        tracing::debug!("{id:016x} is from {agent} to {}", route.upstream.name);
        let exchange =
            Exchange { pipeline, connection, config, agent, account, route, pinned, base, id };
        Ok(match exchange.route.upstream.chat_api() {
            Some(api) if api.interest(&head) != Interest::None => {
                let _sending = self.shutdown.sending();
                message::handle(exchange, head, body).await
            }
            _ => Box::pin(exchange.handle_other(head, body)).await,
        })
    }
}

/// A request whose caller and destination are known.
struct Exchange {
    pipeline: Arc<Pipeline>,
    connection: Arc<Connection>,
    config: Arc<Config>,
    agent: String,
    account: Arc<Account>,
    route: Route,
    pinned: Pinned,
    /// Present where the upstream may hand out URLs that would lead this caller around us.
    base: Option<Base>,
    /// Names it in the audit log, and owns the locks that it takes.
    id: u64,
}

impl Exchange {
    /// Everything but a chat message.
    async fn handle_other(&self, head: Parts, body: Incoming) -> Response<Body> {
        let kind = stopping::Kind::of(self, &head);
        let handling = match self.route.upstream.chat_api() {
            None if self.route.upstream.dialect == Dialect::Model => {
                model::handle(self, head, body).boxed()
            }
            None if mcp::may_carry(self, &head) => mcp::handle(self, head, body).boxed(),
            _ => self.pass(head, body).boxed(),
        };
        kind.answer(self, handling).await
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

    fn intake(&self) -> Intake<'_> {
        self.pipeline.agents.intake(&self.account)
    }

    /// An upstream's answer, with its compression undone.
    async fn readable(&self, answer: &Payload, headers: &HeaderMap) -> Option<Bytes> {
        self.intake().decompress(answer, headers).await.ok()??.into_bytes().await.ok()
    }

    /// Answers a request that failed outside any message or tool call.
    fn fail(&self, failure: &Failure) -> Response<Body> {
        self.pipeline.recorder.failure(self.caller(), failure);
        answer::failed(failure, Some(&self.route.upstream))
    }
}
