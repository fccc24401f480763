//! The path of one request: identify, route, decode, judge, reserve, forward, settle, record.
//!
//! The first two steps are here. [`message`] takes a chat message through the rest, and
//! [`model`] and [`mcp`] a tool call. Everything else is forwarded as it comes, and [`crate::listen`]
//! reads what the channels say in return.

mod agent_api;
mod forward;
mod mcp;
mod message;
mod model;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use http::request::Parts;
use http::{HeaderMap, Method, Request, Response};
use hyper::body::Incoming;
use outwarden_rules::file::Dialect;
use outwarden_rules::{Door, SessionInfo};
use outwarden_wire::Interest;

pub(crate) use self::agent_api::Tickets;
use crate::answer::Failure;
use crate::body::Body;
use crate::config::Config;
use crate::egress::{self, Pinned};
use crate::judge::Judge;
use crate::listen::links::Base;
use crate::listener::Connection;
use crate::payload::{Intake, Payload};
use crate::record::Caller;
use crate::route::{Destination, Route, WayIn, is_forward};
use crate::shares::Account;
use crate::{Proxy, listen, tunnel};

pub(crate) async fn handle(
    connection: Arc<Connection>,
    request: Request<Incoming>,
) -> Response<Body> {
    let (head, body) = request.into_parts();
    let as_proxy = connection.tunnel.is_some() || is_forward(&head);
    let proxy = connection.proxy.clone();
    let serving = async {
        match head.method {
            Method::CONNECT => Box::pin(tunnel::open(connection, head)).await,
            _ => serve(connection, head, body).await,
        }
    };
    let served = AssertUnwindSafe(serving).catch_unwind().await.unwrap_or(Err(Failure::Panicked));
    served.unwrap_or_else(|failure| {
        proxy.recorder.turned_away(&failure);
        if as_proxy { failure.response_as_proxy() } else { failure.response(None) }
    })
}

async fn serve(
    connection: Arc<Connection>,
    mut head: Parts,
    body: Incoming,
) -> Result<Response<Body>, Failure> {
    let proxy = &connection.proxy;
    let config = proxy.config.load_full();

    let way_in = match &connection.tunnel {
        Some(tunnel) => WayIn::in_tunnel(tunnel, &head)?,
        None => WayIn::at_listener(&head, &proxy.settings, &config.upstreams)?,
    };
    let agent = way_in.credentials().verify(proxy.settings.auth, &config)?;
    let account = connection.admit(&agent)?;
    let (destination, path) = way_in.route(&config.upstreams, &proxy.own_keyer)?;
    let base = match &destination {
        Destination::Upstream(route) if listen::socket_channel(&route.upstream).is_some() => {
            way_in.base(&head, proxy.addresses.listen.port())
        }
        _ => None,
    };
    let asked = way_in.host_and_port();
    head.uri = path;
    proxy.alerts.pulses.beat(&agent, &config.rules, || forward::only_listens(&head));
    let route = match destination {
        Destination::Upstream(route) => route,
        Destination::AgentApi => {
            let call = agent_api::Call { proxy: proxy.clone(), config, agent };
            return Box::pin(agent_api::serve(&call, head, body)).await;
        }
    };

    let (host, port) = asked.unwrap_or_else(|| route.host_and_port());
    let pinned =
        match egress::admit(&connection, &config, &agent, &route.upstream, (&host, port)).await {
            Err(refusal @ Failure::Egress(_)) => return Ok(refusal.response(Some(&route.upstream))),
            admitted => admitted?,
        };

    let id = proxy.request_id();
    let exchange = Exchange { connection, config, agent, account, route, pinned, base, id };
    Ok(match exchange.route.upstream.chat_api() {
        Some(api) if api.interest(&head) != Interest::None => {
            message::handle(exchange, head, body).await
        }
        None if exchange.route.upstream.dialect == Dialect::Model => {
            Box::pin(model::handle(&exchange, head, body)).await
        }
        None if mcp::may_carry(&exchange, &head) => {
            Box::pin(mcp::handle(&exchange, head, body)).await
        }
        _ => Box::pin(exchange.pass(head, body)).await,
    })
}

/// A request whose caller and destination are known.
struct Exchange {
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
    fn proxy(&self) -> &Proxy {
        &self.connection.proxy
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
        let (proxy, config) = (self.connection.proxy.clone(), self.config.clone());
        let (agent, upstream) = (self.agent.clone(), self.route.upstream.name.clone());
        Judge { proxy, config, agent, upstream, door, session }
    }

    fn intake(&self) -> Intake<'_> {
        Intake { account: &self.account, spool: self.proxy().state_dir.path() }
    }

    /// An upstream's answer, with its compression undone.
    async fn readable(&self, answer: &Payload, headers: &HeaderMap) -> Option<Bytes> {
        self.intake().decompress(answer, headers).await.ok()??.into_bytes().await.ok()
    }

    /// Answers a request that failed outside any message or tool call.
    fn fail(&self, failure: &Failure) -> Response<Body> {
        self.proxy().recorder.failure(self.caller(), failure);
        failure.response(Some(&self.route.upstream))
    }
}
