//! The reserved upstream `outwarden`, which agents call on purpose.

mod check;
mod check_message;
mod claims;
mod deliberations;
mod params;
mod report;
mod rooms;

use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{Method, Response, StatusCode};
use hyper::body::Incoming;
use outwarden_rules::file::Runtime;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use self::check_message::Tickets;
use self::params::Params;
use crate::answer::{self, Failure};
use crate::body::{self, Body};
use crate::config::Config;
use crate::limits::BodyCap;
use crate::payload::Intake;
use crate::shares::Taken;
use crate::{Proxy, limits, now, turns};

/// Who is calling, and under which rules.
#[derive(Clone)]
pub(super) struct Call {
    pub(super) proxy: Arc<Proxy>,
    pub(super) config: Arc<Config>,
    pub(super) agent: String,
}

pub(super) async fn serve(
    call: &Call,
    head: Parts,
    body: Incoming,
) -> Result<Response<Body>, Failure> {
    let (Call { proxy, config, agent }, path) = (call, head.uri.path());
    if path != "/v1/whoami" {
        proxy.saw(agent);
    }
    let is_large = matches!(path, "/v1/check" | "/v1/result");
    let (body, _memory) =
        receive(call, body, if is_large { limits::CHECK_BODY } else { limits::API_BODY }).await?;
    let ok = |json| answer::json(StatusCode::OK, &json);
    let params = || Params::read(head.uri.query().unwrap_or_default(), &body);
    if let Some(route) = path.strip_prefix(deliberations::PATH) {
        let response = deliberations::serve(call, &head.method, route, &params()?).await?;
        return Ok(response.map(body::full));
    }
    let response = match (&head.method, path, path.strip_prefix("/v1/claims/")) {
        (&Method::GET, "/v1/whoami", _) => whoami(agent, config),
        (&Method::POST, _, Some(topic)) => claims::post(proxy, agent, topic, &params()?).await?,
        (&Method::DELETE, _, Some(topic)) => {
            claims::delete(proxy, agent, topic, &params()?).await?
        }
        (&Method::POST, "/v1/hello", _) => ok(hello(call, &body)?),
        (&Method::POST, "/v1/check", _) => ok(check::check(call, &body).await?),
        (&Method::POST, "/v1/report", _) => ok(report::report(call, &params()?).await?),
        (&Method::POST, "/v1/result", _) => ok(check::result(call, &body)?),
        (&Method::POST, "/v1/outcome", _) => ok(check_message::outcome(call, &body).await?),
        (&Method::POST, "/v1/inbound", _) => report_inbound(proxy, agent, config, &body).await?,
        (&Method::GET, ..) if let Some(room) = rooms::name_in(path) => {
            ok(rooms::messages(call, room).await?)
        }
        _ => return Err(Failure::NoSuchRoute),
    };
    Ok(response.map(body::full))
}

fn whoami(agent: &str, config: &Config) -> Response<Bytes> {
    let (listed, sandboxed) =
        (config.rules.lists_agent(agent), config.rules.agent(agent).sandboxed);
    answer::json(
        StatusCode::OK,
        &json!({ "agent": agent, "listed": listed, "sandboxed": sandboxed }),
    )
}

/// What `outwarden run` knows of the agent that it starts.
fn hello(Call { proxy, config, agent }: &Call, body: &[u8]) -> Result<Value, Failure> {
    #[derive(Deserialize)]
    struct Hello {
        runtime: Option<Runtime>,
        uid: Option<u32>,
    }

    let Hello { runtime, uid } = check::parse(serde_json::from_slice(body))?;
    let is_listed = config.rules.lists_agent(agent);
    runtime.into_iter().for_each(|runtime| config.hints.remember(agent, runtime, is_listed));
    proxy.recorder.watch.greeted(proxy.agent_label(agent), uid);
    Ok(json!({ "noted": true }))
}

async fn report_inbound(
    proxy: &Arc<Proxy>,
    agent: &str,
    config: &Config,
    body: &[u8],
) -> Result<Response<Bytes>, Failure> {
    if !config.rules.agent(agent).reports_inbound {
        return Err(Failure::MayNotReport);
    }
    let mut inbound = outwarden_wire::inbound::reported(body).map_err(Failure::BadApiCall)?;
    if config.is_sensitive(agent, &inbound.id) {
        inbound.id.clear();
    }
    inbound.handed = proxy.ears.time_of_report(agent, inbound.channel);
    turns::hear(proxy, agent, &inbound, now()).await;
    Ok(answer::json(StatusCode::OK, &json!({ "heard": true })))
}

async fn receive(call: &Call, body: Incoming, cap: BodyCap) -> Result<(Bytes, Taken), Failure> {
    let account = &call.proxy.account(&call.agent);
    let intake = Intake { account, spool: call.proxy.state_dir.path() };
    match intake.receive(body, cap).await {
        Ok(payload) => intake.document(payload).await,
        Err(Failure::TooLarge(_)) => Err(Failure::BadApiCall(format!(
            "This route takes bodies of up to {} KiB.",
            cap.bytes / 1024
        ))),
        Err(failure) => Err(failure),
    }
}
