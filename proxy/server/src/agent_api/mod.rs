//! The agent API: the reserved upstream `outwarden`, which agents call directly.

mod check;
mod check_message;
mod claims;
mod deliberations;
mod params;
mod report;
mod rooms;
mod setup;
mod wait;

use std::sync::Arc;

use http::request::Parts;
use http::{Method, Response, StatusCode};
use hyper::body::Incoming;
use outwarden_rules::file::Runtime;
use outwarden_wire::json_response;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use self::check_message::Tickets;
use self::params::Params;
pub use self::setup::{OnThisHost, Setup};
pub(crate) use self::setup::{SETUP, Site};
use crate::activity::Containment;
use crate::agents::Agents;
use crate::alerts::Alerts;
use crate::body::{self, Body};
use crate::clock::now;
use crate::config::Config;
use crate::connection::Connection;
use crate::deliberations::Deliberations;
use crate::failure::Failure;
use crate::guard::Guard;
use crate::inbound::Observer;
use crate::limits;
use crate::metrics::Metrics;
use crate::payload::Payload;
use crate::placeholders::Placeholders;
use crate::shares::Account;
use crate::shutdown::Shutdown;
use crate::storage::Storage;
use crate::tool_guard::ToolGuard;

pub(crate) struct AgentApi {
    pub(crate) agents: Arc<Agents>,
    pub(crate) guard: Arc<Guard>,
    pub(crate) tool_guard: Arc<ToolGuard>,
    pub(crate) observer: Arc<Observer>,
    pub(crate) deliberations: Arc<Deliberations>,
    pub(crate) placeholders: Arc<Placeholders>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) tickets: Tickets,
    pub(crate) site: Site,
    pub(crate) shutdown: Shutdown,
}

/// Who is calling, and under which rules.
#[derive(Clone)]
struct Call {
    api: Arc<AgentApi>,
    config: Arc<Config>,
    agent: String,
    account: Arc<Account>,
}

impl AgentApi {
    pub(crate) async fn serve(
        self: Arc<Self>,
        connection: &Connection,
        config: Arc<Config>,
        agent: String,
        account: Arc<Account>,
        head: Parts,
        body: Incoming,
    ) -> Result<Response<Body>, Failure> {
        let call = &Call { api: self, config, agent, account };
        let (Call { api, config, agent, account }, path) = (call, head.uri.path());
        if !matches!(path, SETUP | "/v1/whoami" | "/v1/placeholders") {
            api.agents.saw(agent);
        }
        let is_large = matches!(path, "/v1/check" | "/v1/result");
        let cap = if is_large { limits::CHECK_BODY } else { limits::API_BODY };
        let (body, _memory) = match Payload::receive(body, cap, account).await {
            Err(Failure::TooLarge(bytes)) => {
                let cap = format!("This route takes bodies of up to {} KiB.", bytes / 1024);
                return Err(Failure::BadApiCall(cap));
            }
            received => received?.into_document(account).await?,
        };
        if ["/v1/claims/", "/v1/rooms/", "/v1/deliberations/"].iter().any(|it| path.starts_with(it))
        {
            api.storage.has_key().await;
        }
        let params = || Params::read(head.uri.query().unwrap_or_default(), &body);
        let json = match (&head.method, path, path.strip_prefix("/v1/claims/")) {
            (&Method::POST, _, Some(topic)) => {
                return Ok(claims::post(call, topic, &params()?).await?.map(body::full));
            }
            (&Method::DELETE, _, Some(topic)) => {
                return Ok(claims::delete(call, topic, &params()?).await?.map(body::full));
            }
            (&Method::GET, "/v1/whoami", _) => {
                let (listed, own) = (config.rules.lists_agent(agent), config.rules.agent(agent));
                json!({ "agent": agent, "listed": listed, "sandboxed": own.sandboxed })
            }
            (&Method::GET, SETUP, _) => {
                let setup = Setup::of(&api.site, config, agent, connection.is_from_another_host);
                let is_watched = api.tool_guard.steering.watches(config, agent);
                json!(Setup { guards_localhost: is_watched && setup.host.is_some(), ..setup })
            }
            // What `run` said of an agent is not that agent's to change.
            (&Method::POST, "/v1/hello", _) if connection.containment() != Containment::None => {
                json!({ "noted": false })
            }
            (&Method::POST, "/v1/hello", _) => hello(call, &body)?,
            (&Method::GET, "/v1/placeholders", _) => api.placeholders.of(config, agent).await?,
            (&Method::POST, "/v1/check", _) => check::check(call, &body).await?,
            (&Method::POST, "/v1/report", _) => report::report(call, &params()?).await?,
            (&Method::POST, "/v1/result", _) => check::result(call, &body)?,
            (&Method::POST, "/v1/outcome", _) => check_message::outcome(call, &body).await?,
            (&Method::POST, "/v1/inbound", _) => report_inbound(call, &body).await?,
            (&Method::GET, ..) if let Some(room) = rooms::name_in(path) => {
                rooms::messages(call, room).await?
            }
            (method, ..) if let Some(route) = path.strip_prefix("/v1/deliberations") => {
                deliberations::serve(call, method, route, &params()?).await?
            }
            _ => return Err(Failure::NoSuchRoute),
        };
        Ok(json_response(StatusCode::OK, &json).map(body::full))
    }
}

/// `outwarden run` reports the agent that it starts: its runtime, its user id and how it is held.
fn hello(Call { api, config, agent, .. }: &Call, body: &[u8]) -> Result<Value, Failure> {
    #[derive(Deserialize)]
    struct Hello {
        runtime: Option<Runtime>,
        uid: Option<u32>,
        containment: Option<Containment>,
    }

    let Hello { runtime, uid, containment } = check::parse(serde_json::from_slice(body))?;
    let is_listed = config.rules.lists_agent(agent);
    runtime.into_iter().for_each(|runtime| config.hints.remember(agent, runtime, is_listed));
    api.agents.activity.note_hello(api.agents.label(agent), uid);
    api.agents.connected(agent, containment.unwrap_or(Containment::None));
    Ok(json!({ "noted": true }))
}

async fn report_inbound(call: &Call, body: &[u8]) -> Result<Value, Failure> {
    let Call { api, config, agent, .. } = call;
    if !config.rules.agent(agent).reports_inbound {
        return Err(Failure::MayNotReport);
    }
    let mut inbound = outwarden_wire::inbound::reported(body).map_err(Failure::BadApiCall)?;
    if config.is_sensitive(agent, &inbound.id) {
        inbound.id.clear();
    }
    inbound.handed = api.observer.listeners.time_of_report(agent, inbound.channel);
    api.observer.observe(agent, &[inbound], now()).await;
    Ok(json!({ "heard": true }))
}
