//! Runs the command under a supervisor, with what the server says must be kept from it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::{StreamExt, stream};
use outwarden_contain::{Certificate, Contained, Error, Plan, Protected, Proxy, Sandbox};
use outwarden_server::{Setup, USUAL_PORT};

use super::withhold_secrets;
use crate::client::Client;
use crate::job::{self, Signals, cannot_run, say};
use crate::state_dir::StateDirArg;
use crate::variables::AgentEnv;
use crate::{integrate, values};

/// How soon a change of the rule file reaches the supervisor.
const REFRESH: Duration = Duration::from_secs(2);

/// The arguments of the hidden command that is the supervisor.
#[derive(clap::Args)]
pub(crate) struct Supervise {
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Supervise {
    pub(crate) fn run(self) -> Result<(), Error> {
        let command = job::command(&self.command).into_std();
        outwarden_contain::supervise(command, |error| cannot_run(&self.command[0], &error))
    }
}

/// A command that is contained, and waits to start.
pub(super) struct Supervised {
    contained: Contained,
    client: Client,
    /// What `run` protects of its own accord.
    own: Protected,
}

impl Supervised {
    pub(super) async fn prepare(
        command: &[OsString],
        env: &AgentEnv,
        setup: &Setup,
        state_dir: &Path,
    ) -> Result<Self, Error> {
        let (binary, state_dir) = (std::env::current_exe()?, std::path::absolute(state_dir)?);
        let mut supervisor =
            job::command(&[binary.clone().into(), "supervise".into(), "--".into()]);
        withhold_secrets(supervisor.args(command), env, setup, None);
        // The supervisor signs in, so the agent needs no token.
        let variables = AgentEnv { token: None, ..env.clone() }.variables();
        supervisor.env_remove("OUTWARDEN_TOKEN").envs(variables);
        if setup.sandboxed || setup.host.is_none() {
            supervisor.envs(env.without_localhost());
        }

        let own = Protected {
            hidden: StateDirArg::default().path().into_iter().collect(),
            visible: vec![env.ca.certificate.clone(), env.ca.bundle.clone()],
            read_only: integrate::installed().into_iter().chain([binary]).collect(),
            ..Protected::default()
        };
        let plan = plan(env, setup, state_dir, protected(&own, setup))?;
        let contained = Contained::start(supervisor.into_std(), plan).await?;
        let client = Client::new(env.server.clone(), env.agent.clone(), env.token.clone());
        Ok(Self { contained, client, own })
    }

    pub(super) async fn run(self) -> anyhow::Result<u8> {
        let Self { mut contained, client, own } = self;
        let mut signals = Signals::catch()?;
        let mut setups = pin!(stream::repeat(()).filter_map(async |()| {
            tokio::time::sleep(REFRESH).await;
            serde_json::from_value(client.get("setup").await.ok()?.into_body().ok()?).ok()
        }));
        let mut warned = BTreeSet::new();
        let mut warn = |cause: String| {
            if warned.insert(cause.clone()) {
                say(&format!("{cause}. Restart the agent"));
            }
        };
        contained.release().await?;
        loop {
            tokio::select! {
                status = contained.wait(&mut warn) => return Ok(job::exit_code(status?)),
                signal = signals.next() => contained.signal(signal.as_raw()).await,
                Some(setup) = setups.next() => contained.protect(protected(&own, &setup)).await,
            }
        }
    }
}

fn plan(
    env: &AgentEnv,
    setup: &Setup,
    state_dir: PathBuf,
    protected: Protected,
) -> Result<Plan, Error> {
    let failed = |cause: &dyn ToString| Error::Failed(cause.to_string());
    let credentials = format!("{}:{}", env.agent, env.token.as_deref().unwrap_or_default());
    let proxy = Proxy {
        address: values::address(&env.server).map_err(|cause| failed(&cause))?,
        authority: env.server.clone(),
        authorization: format!("Basic {}", STANDARD.encode(credentials)),
        usual_port: USUAL_PORT,
    };
    let subject_hash = env.ca.summary().map_err(|cause| failed(&cause))?.subject_hash;
    let sandbox = setup.sandboxed.then(|| Sandbox {
        udp: setup.allow_udp,
        ports: setup.allow_ports.clone(),
        sockets: setup.allow_sockets.clone(),
    });
    let ca = Certificate { pem: setup.ca.clone(), subject_hash };
    Ok(Plan { proxy, ca, sandbox, state_dir, protected })
}

fn protected(own: &Protected, setup: &Setup) -> Protected {
    let mut protected = own.clone();
    if let Some(host) = &setup.host {
        protected.hidden.extend(host.secret_files.iter().chain([&host.state_dir]).cloned());
        protected.read_only.extend(host.ca_files.iter().chain([&host.rules]).cloned());
    }
    protected.guarded_ports.extend(&setup.guarded_ports);
    protected.guards_localhost = setup.guards_localhost;
    // The supervisor cannot follow a link that lies in a hidden folder.
    for paths in [&mut protected.hidden, &mut protected.read_only] {
        paths.extend(paths.clone().iter().flat_map(std::fs::canonicalize));
    }
    protected
}
