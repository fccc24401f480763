//! The path of one request: identify the agent, route the request, and hand it to its guard.
//!
//! [`message`] takes a chat message to [`crate::guard`], and [`model`] and [`mcp`] take tool calls to
//! [`crate::tool_guard`]. [`door`] chooses between those two. Everything else is forwarded as it
//! comes, and [`crate::inbound`] reads the inbound messages.

mod door;
mod egress;
mod exchange;
mod forward;
mod hop;
mod mcp;
mod message;
mod model;
mod peek;
mod secrets;
mod signature;
mod socket;

use std::mem;
use std::sync::Arc;

use http::Response;
use http::request::Parts;
use hyper::body::Incoming;
use outwarden_rules::file::Dialect;
use outwarden_wire::{Interest, channels};

use self::exchange::{Exchange, Way};
use self::forward::only_listens;
use self::mcp::oauth;
pub(crate) use self::message::ResponseCache;
use crate::activity::Containment;
use crate::agent_api::{AgentApi, SETUP};
use crate::agents::Agents;
use crate::alerts::Alerts;
use crate::body::{self, Body};
use crate::clock::now;
use crate::config::{Config, LiveConfig};
use crate::connection::Connection;
use crate::failure::Failure;
use crate::guard::Guard;
use crate::inbound::Observer;
use crate::links::{BaseUrl, Links};
use crate::placeholders::Placeholders;
use crate::record::Recorder;
use crate::route::{self, Target};
use crate::shares::Account;
use crate::shutdown::Shutdown;
use crate::storage::Storage;
use crate::tool_guard::ToolGuard;
use crate::upstream::{Clients, Upstream};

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

/// Whom a request is for, once its caller is known.
#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
enum Routed {
    AgentApi {
        config: Arc<Config>,
        agent: String,
        account: Arc<Account>,
    },
    /// With the host that the request named, if it named one.
    Upstream(Exchange, Option<(String, u16)>),
}

impl Pipeline {
    pub(crate) async fn serve(
        self: &Arc<Self>,
        connection: Arc<Connection>,
        mut head: Parts,
        body: Incoming,
    ) -> Result<Response<Body>, Failure> {
        let way = self.way(&connection, &head);
        if way == Way::BaseUrl && oauth::is_own(head.uri.path()) {
            return Box::pin(oauth::serve(self, connection, head, body)).await;
        }
        let (exchange, asked) = match self.identify_and_route(&connection, way, &mut head)? {
            Routed::Upstream(exchange, asked) => (exchange, asked),
            Routed::AgentApi { config, agent, account } => {
                let api = self.agent_api.clone();
                return Box::pin(api.serve(&connection, config, agent, account, head, body)).await;
            }
        };
        exchange.run(asked, head, body::boxed(body)).await
    }

    fn way(&self, connection: &Connection, head: &Parts) -> Way {
        let leads_here = |asked| connection.leads_here(asked, &self.config.settings);
        match connection.tunnel {
            Some(_) => Way::Tunnel,
            None if route::is_forward(head) && !head.uri.authority().is_some_and(leads_here) => {
                Way::Proxy
            }
            None => Way::BaseUrl,
        }
    }

    /// Leaves in `head` the path as its upstream knows it.
    fn identify_and_route(
        self: &Arc<Self>,
        connection: &Arc<Connection>,
        way: Way,
        head: &mut Parts,
    ) -> Result<Routed, Failure> {
        let (config, settings) = (self.config.snapshot(), &self.config.settings);
        let (target, agent) = match &connection.tunnel {
            Some(tunnel) => (
                Target::in_tunnel(tunnel, head, &config.upstreams)?,
                tunnel.credentials.verify(settings.auth, &config)?,
            ),
            None => {
                let leads_here = |asked: &_| connection.leads_here(asked, settings);
                let (target, claimed) =
                    Target::at_listener(head, settings, &config.upstreams, leads_here)?;
                (target, connection.credentials(claimed).verify(settings.auth, &config)?)
            }
        };
        let is_first = !connection.slot.is_taken();
        let account = connection.admit(&self.agents, &agent)?;
        let (mut route, path) = target.route(&config.upstreams, &self.links.keyer)?;
        if let Some(tunnel) = &connection.tunnel {
            route = route.map(|route| route.in_tunnel(tunnel, head));
        }
        let asked = target.host_and_port();
        let uri = mem::replace(&mut head.uri, path);
        let is_idle = || only_listens(head) || route.is_none() && head.uri.path() == SETUP;
        self.alerts.counters.note_request(&agent, &config.rules, is_idle);
        let Some(route) = route else { return Ok(Routed::AgentApi { config, agent, account }) };
        if is_first && connection.signed_in.is_none() {
            self.agents.connected(&agent, Containment::None);
        }

        // A caller that uses us as its proxy needs no base, since every URL brings it here.
        let upstream = &*route.upstream;
        let gives_urls = || {
            upstream.dialect == Dialect::Mcp
                || upstream.socket_channel().is_some() && may_hand_out_links(upstream, head)
        };
        let base = (way == Way::BaseUrl && gives_urls()).then(|| {
            BaseUrl::of(&uri, &head.headers, route::agent_prefix(uri.path()).0, self.links.port)
        });
        let mut exchange = Exchange {
            pipeline: self.clone(),
            connection: connection.clone(),
            config,
            agent,
            account,
            route,
            way,
            pinned: None,
            base: base.flatten(),
            resource: None,
            keyring: None,
            id: self.storage.request_id(),
            arrived: now(),
        };
        exchange.resource = oauth::Resource::of(&exchange, &uri, head).map(Arc::new);
        Ok(Routed::Upstream(exchange, asked))
    }
}

/// Of the writes, only the one that asks Slack where to upload a file does.
fn may_hand_out_links(upstream: &Upstream, head: &Parts) -> bool {
    let links = upstream.channel().and_then(channels::of).map_or(&[][..], |it| it.links);
    !is_message(upstream, head) || links.iter().any(|link| link.is_in_answer_to(head.uri.path()))
}

/// Whether a request writes to a channel, and so is held and read.
fn is_message(upstream: &Upstream, head: &Parts) -> bool {
    upstream.chat_api().is_some_and(|api| api.interest(head) != Interest::None)
}
