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

use std::sync::Arc;

use http::request::Parts;
use http::{Method, Request, Response};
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
use crate::payload::Payload;
use crate::record::Caller;
use crate::route::{Destination, Route, WayIn, is_forward};
use crate::{Proxy, listen, tunnel};

pub(crate) async fn handle(
    connection: Arc<Connection>,
    request: Request<Incoming>,
) -> Response<Body> {
    let (head, body) = request.into_parts();
    let as_proxy = connection.tunnel.is_some() || is_forward(&head);
    let proxy = connection.proxy.clone();
    let served = match head.method {
        Method::CONNECT => tunnel::open(connection, head).await,
        _ => serve(connection, head, body).await,
    };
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
        None => WayIn::at_listener(&head, &proxy.settings)?,
    };
    let agent = way_in.credentials().verify(proxy.settings.auth, &config)?;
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
            return agent_api::serve(
                &agent_api::Call { proxy: proxy.clone(), config, agent },
                head,
                body,
            )
            .await;
        }
    };

    let (host, port) = asked.unwrap_or_else(|| route.host_and_port());
    let pinned =
        match egress::admit(&connection, &config, &agent, &route.upstream, (&host, port)).await {
            Err(refusal @ Failure::Egress(_)) => return Ok(refusal.response(Some(&route.upstream))),
            admitted => admitted?,
        };

    let id = proxy.request_id();
    let exchange = Exchange { connection, config, agent, route, pinned, base, id };
    Ok(match exchange.route.upstream.chat_api() {
        Some(api) if api.interest(&head) != Interest::None => {
            message::handle(exchange, head, body).await
        }
        None if exchange.route.upstream.dialect == Dialect::Model => {
            model::handle(&exchange, head, body).await
        }
        None if mcp::may_carry(&exchange, &head) => mcp::handle(&exchange, head, body).await,
        _ => exchange.pass(head, body).await,
    })
}

/// A request whose caller and destination are known.
struct Exchange {
    connection: Arc<Connection>,
    config: Arc<Config>,
    agent: String,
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
            listed: self.config.rules.lists_agent(&self.agent),
            upstream: &self.route.upstream.name,
        }
    }

    fn judge(&self, door: Door, session: SessionInfo) -> Judge {
        let (proxy, config) = (self.connection.proxy.clone(), self.config.clone());
        let (agent, upstream) = (self.agent.clone(), self.route.upstream.name.clone());
        Judge { proxy, config, agent, upstream, door, session }
    }

    async fn receive(&self, body: Incoming, limit: u64) -> Result<Payload, Failure> {
        Payload::receive(body, limit, self.proxy().state_dir.path()).await
    }

    /// Answers a request that failed outside any message or tool call.
    fn fail(&self, failure: &Failure) -> Response<Body> {
        self.proxy().recorder.failure(self.caller(), failure);
        failure.response(Some(&self.route.upstream))
    }
}
