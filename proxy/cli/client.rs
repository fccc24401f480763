//! Finds the running server, and calls its agent API.

mod ancestors;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use http::request::Builder;
use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client as Http;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use outwarden_rules::file::DEFAULT_AGENT;
use outwarden_server::Addresses;
use serde_json::{Value, json};

use crate::state_dir::StateDirArg;
use crate::values::{self, DEFAULT_LISTEN};

/// For connecting, and for an answer that the server has no reason to hold back.
const TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_BYTES: usize = 32 << 20;

#[derive(clap::Args)]
pub(crate) struct Client {
    /// The agent to act as. Its token, if the server asks for one, comes from OUTWARDEN_TOKEN
    /// [default: default]
    #[arg(long, env = "OUTWARDEN_AGENT", value_name = "NAME")]
    agent: Option<String>,
    /// The proxy of another user or host, such as http://10.0.0.5:8877 [default: the one that uses
    /// the state folder]
    #[arg(long, env = "OUTWARDEN_SERVER", value_name = "URL", hide_env_values = true)]
    server: Option<String>,
    #[command(flatten)]
    state_dir: StateDirArg,
    #[arg(skip = token_from_environment())]
    token: Option<String>,
}

pub(crate) struct ApiResponse {
    pub(crate) status: StatusCode,
    pub(crate) body: Value,
}

impl Client {
    pub(crate) fn new(server: String, agent: String, token: Option<String>) -> Self {
        Self { agent: Some(agent), server: Some(server), state_dir: StateDirArg::default(), token }
    }

    /// For a command that a runtime may start without its own variables, as the MCP SDKs do. What
    /// is missing comes from the nearest process above this one that is an agent.
    pub(crate) fn or_as_ancestor(mut self) -> Self {
        if self.agent.is_some() && self.server.is_some() {
            return self;
        }
        let Some(mut theirs) = ancestors::variables_of_agent() else { return self };
        let agent = theirs.remove("OUTWARDEN_AGENT");
        // Their token is for their name, at their server.
        if self.server.is_none() && !self.state_dir.is_given() {
            self.server = theirs.remove("OUTWARDEN_SERVER");
            if self.agent.is_none() || self.agent == agent {
                self.token = self.token.or(theirs.remove("OUTWARDEN_TOKEN"));
            }
        }
        self.agent = self.agent.or(agent);
        self
    }

    /// Fails if nothing names the agent, and that could lift it out of its rules. The server knows
    /// the name of a contained one.
    pub(crate) async fn require_name(&self) -> anyhow::Result<()> {
        if self.agent.as_ref().is_some_and(|name| !name.is_empty()) {
            return Ok(());
        }
        let setup = self.get("setup").await?.into_body()?;
        ensure!(
            setup["agent"] != DEFAULT_AGENT || setup["escapes_tool_rules"] != true,
            "nothing says which agent this is, and the rules restrict the tools of some. Give \
             the name with --agent, or add [agent.default] for callers that have none"
        );
        Ok(())
    }

    /// Asks whether a tool call may run, and if not says why. One that cannot be checked may not.
    /// The server may hold the question for `wait`, while it asks the operator.
    pub(crate) async fn check(&self, mut call: Value, wait: Duration) -> Result<(), String> {
        call["wait"] = wait.as_secs().into();
        let decision = self.post("check", &call, wait).await.map_err(unchecked)?;
        if decision["allow"] == true {
            return Ok(());
        }
        let part = |name| decision[name].as_str().unwrap_or("unknown");
        Err(format!("Blocked by policy ({}): {}", part("rule"), part("reason")))
    }

    /// Tells the server how a tool call ended.
    pub(crate) async fn report(&self, result: &Value) -> anyhow::Result<()> {
        self.post("result", result, Duration::ZERO).await.map(drop)
    }

    /// Calls `route`, below `/outwarden/v1/`. The server may hold its answer back for `wait`.
    pub(crate) async fn call(
        &self,
        method: Method,
        route: &str,
        params: &Value,
        wait: Duration,
    ) -> anyhow::Result<ApiResponse> {
        // Looked up each time, since a server that restarts may move.
        let server = self.find_server()?;
        let request = Request::builder()
            .method(method)
            .uri(format!("http://{server}/outwarden/v1/{route}"))
            .header("outwarden-agent", self.credentials());
        let request = with_json(request, params.to_string())
            .context("cannot make a request with this agent, token and route")?;
        let answer = async {
            let (status, body) = exchange(request, wait).await?;
            let body = serde_json::from_slice(&body).map_err(|_| {
                anyhow!("something else answered {status}. Check that this is the proxy's port")
            })?;
            anyhow::Ok(ApiResponse { status, body })
        };
        answer.await.with_context(|| format!("no Outwarden answers at {server}"))
    }

    pub(crate) async fn get(&self, route: &str) -> anyhow::Result<ApiResponse> {
        self.call(Method::GET, route, &json!({}), Duration::ZERO).await
    }

    /// The body of a successful answer to a POST.
    pub(crate) async fn post(
        &self,
        route: &str,
        params: &Value,
        wait: Duration,
    ) -> anyhow::Result<Value> {
        self.call(Method::POST, route, params, wait).await?.into_body()
    }

    fn find_server(&self) -> anyhow::Result<String> {
        if let Some(url) = &self.server {
            return values::server(url);
        } else if outwarden_contain::is_inside() {
            return Ok(DEFAULT_LISTEN.to_owned());
        }
        let folder = self.state_dir.path()?;
        let announced = Addresses::announced_in(&folder).with_context(|| {
            format!(
                "no Outwarden is running on {} (start `outwarden serve`, or give --state-dir or \
                 --server)",
                folder.display()
            )
        })?;
        Ok(reachable(announced.listen).to_string())
    }

    fn credentials(&self) -> String {
        let agent = self.agent.as_deref().unwrap_or(DEFAULT_AGENT);
        match &self.token {
            Some(token) => format!("{agent}:{token}"),
            None => agent.to_owned(),
        }
    }
}

/// Why a tool call that could not be checked must not run.
pub(crate) fn unchecked(cause: anyhow::Error) -> String {
    format!("Blocked, as Outwarden could not check it: {cause:#}")
}

impl ApiResponse {
    pub(crate) fn into_body(self) -> anyhow::Result<Value> {
        if self.status.is_success() { Ok(self.body) } else { Err(self.into_error()) }
    }

    /// For a status that the command does not expect.
    pub(crate) fn into_error(self) -> anyhow::Error {
        let message = self.body["error"]["message"].as_str().unwrap_or_default();
        anyhow!("the server answered {}. {message}", self.status)
    }
}

pub(crate) fn token_from_environment() -> Option<String> {
    let token = std::env::var("OUTWARDEN_TOKEN").ok()?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

/// Where to dial the server that uses `state_dir`, if it answers. One that was killed leaves its
/// address behind.
pub(crate) fn running_server(state_dir: &Path) -> Option<SocketAddr> {
    let server = reachable(Addresses::announced_in(state_dir).ok()?.listen);
    TcpStream::connect_timeout(&server, TIMEOUT).ok().map(|_| server)
}

/// The address to dial, from this host, for a listener that may be on every address.
pub(crate) fn reachable(mut listen: SocketAddr) -> SocketAddr {
    match listen {
        _ if !listen.ip().is_unspecified() => {}
        SocketAddr::V4(_) => listen.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => listen.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    listen
}

pub(crate) fn with_json(request: Builder, json: String) -> http::Result<Request<Full<Bytes>>> {
    request.header(header::CONTENT_TYPE, "application/json").body(json.into())
}

/// Sends a request to the server, which may hold its answer back for `wait`.
pub(crate) async fn exchange(
    request: Request<Full<Bytes>>,
    wait: Duration,
) -> anyhow::Result<(StatusCode, Bytes)> {
    let mut connector = HttpConnector::new();
    connector.set_connect_timeout(Some(TIMEOUT));
    let answer = async {
        let response = Http::builder(TokioExecutor::new()).build(connector).request(request).await;
        // The layers above the cause only repeat it.
        let response = response.map_err(|error| anyhow!("{}", anyhow!(error).root_cause()))?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, ANSWER_BYTES).collect().await;
        Ok((head.status, body.map_err(anyhow::Error::from_boxed)?.to_bytes()))
    };
    tokio::time::timeout(wait.saturating_add(TIMEOUT), answer).await?
}
