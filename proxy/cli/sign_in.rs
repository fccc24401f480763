//! Asks a server how to start an agent, for `run` and `env`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http::StatusCode;
use outwarden_rules::file::{DEFAULT_AGENT, Runtime};
use outwarden_server::{CaFiles, Config, RuleSource, Setup, USUAL_PORT};

use crate::client::{ApiResponse, Client, reachable, running_server, token_from_environment};
use crate::values;
use crate::variables::AgentEnv;

const PROBE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct ServerArg {
    /// The server of another user or host, such as http://10.0.0.5:8877 [default: the one that uses
    /// the state folder]
    #[arg(long, env = "OUTWARDEN_SERVER", value_name = "URL", hide_env_values = true)]
    server: Option<String>,
}

impl ServerArg {
    /// Its host and port.
    pub(crate) fn given(&self) -> anyhow::Result<Option<String>> {
        self.server.as_deref().filter(|url| !url.is_empty()).map(values::server).transpose()
    }
}

/// An agent that is about to be started.
pub(crate) struct Applicant<'a> {
    pub(crate) agent: String,
    pub(crate) runtime: Option<Runtime>,
    pub(crate) state_dir: &'a Path,
    pub(crate) rules: Option<PathBuf>,
}

impl Applicant<'_> {
    pub(crate) async fn sign_in(self, server: String) -> anyhow::Result<(AgentEnv, Setup)> {
        let token = token_from_environment().or_else(|| self.token_for(&server));
        let client = Client::new(server.clone(), self.agent.clone(), token.clone());
        let (setup, placeholders) = tokio::join!(client.get("setup"), client.get("placeholders"));
        let (setup, agent) = (setup?, &self.agent);
        match setup.status {
            StatusCode::UNAUTHORIZED => bail!(
                "the server does not let `{agent}` in. List [agent.{agent}] with a token, and give \
                 the rule file with --rules or the token in OUTWARDEN_TOKEN"
            ),
            StatusCode::NOT_FOUND => bail!(
                "what answers at {server} is no Outwarden of this release. Upgrade it, or restart it"
            ),
            _ => {}
        }
        let unreadable = || format!("the server at {server} is of another release. Use the same");
        let setup: Setup = serde_json::from_value(setup.into_body()?).with_context(unreadable)?;
        let placeholders = serde_json::from_value(placeholders?.into_body()?)?;

        let own = CaFiles::in_folder(&std::path::absolute(self.state_dir)?);
        let ca = match own.bundle.exists() && own.pem().is_ok_and(|pem| pem == setup.ca) {
            true => own,
            false => CaFiles::of_other_server(self.state_dir, &setup.ca)?,
        };
        let (agent, runtime) = (setup.agent.clone(), self.runtime);
        let env = AgentEnv { server, agent, token, runtime, ca, placeholders };
        // They are printed for a shell to run.
        let is_name =
            |name: &String| name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        ensure!(env.placeholders.keys().all(is_name), "the server names an impossible variable");
        Ok((env, setup))
    }

    pub(crate) fn source(&self) -> RuleSource {
        RuleSource::given_or_default(self.rules.clone(), self.state_dir)
    }

    /// The state folder's tokens are for its own server, and go to no other.
    fn token_for(&self, server: &str) -> Option<String> {
        let is_own = || running_server(self.state_dir).is_some_and(|own| own.to_string() == server);
        let source = Some(self.source()).filter(|_| self.rules.is_some() || is_own())?;
        // A running server outlives a broken rule file, so that is no reason to stop here.
        Config::parse(&source, &source.read().ok()?).ok()?.token_of(&self.agent, &source)
    }
}

/// What is said of a name that would leave a sandbox. `instead` suggests others.
pub(crate) fn unlisted(agent: &str, instead: &str) -> String {
    format!(
        "the rules sandbox some agents, and do not list `{agent}`: {instead}\nGive the right name \
         with --agent, or add [agent.{agent}], or [agent.default] for all other names"
    )
}

/// Fails if a server that is not the state folder's has this address. Going round it would escape
/// its rules, and using it unasked would trust the CA of whoever took the port.
pub(crate) async fn refuse_another_server(listen: SocketAddr) -> anyhow::Result<()> {
    if listen.port() == 0 {
        return Ok(());
    }
    let server = reachable(listen);
    let client = Client::new(server.to_string(), DEFAULT_AGENT.to_owned(), None);
    let is_there = match tokio::time::timeout(PROBE, client.get("whoami")).await {
        Ok(Ok(ApiResponse { body, .. })) => {
            body["agent"].is_string() || body["error"]["type"] == "server.auth"
        }
        Ok(Err(_)) => false,
        // A service that is starting holds its port before it answers.
        Err(_) => listen.port() == USUAL_PORT,
    };
    ensure!(
        !is_there,
        "a server with another state folder is at {server}. To use it and its rules, give `--server \
         http://{server}` or set OUTWARDEN_SERVER. For one of your own, give --listen another port"
    );
    Ok(())
}
