//! `outwarden run`

mod hosting;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use http::{Method, StatusCode};
use outwarden_rules::file::Runtime;
use outwarden_server::{CaFiles, Config, RuleSource};
use serde_json::json;

use self::hosting::Lease;
use crate::client::{Client, token_from_environment};
use crate::job::{self, cannot_run, say};
use crate::serve::ServerArgs;
use crate::variables::AgentEnv;
use crate::{runtime, values};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent's name. Its token, if one is needed, comes from OUTWARDEN_TOKEN or the rule file
    /// [default: the runtime's name, or else the command's]
    #[arg(long, env = "OUTWARDEN_AGENT", value_name = "NAME", value_parser = values::name)]
    agent: Option<String>,
    /// The runtime, if the command does not show it
    #[arg(long, value_parser = runtime::parser())]
    runtime: Option<Runtime>,
    #[command(flatten)]
    server: ServerArgs,
    /// The agent's command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[tokio::main]
pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let lease = Lease::acquire(&args.server).await?;
    let code = guard(&args, &lease).await;
    lease.release().await?;
    code.map(ExitCode::from)
}

async fn guard(args: &Args, lease: &Lease) -> anyhow::Result<u8> {
    let runtime = args.runtime.or_else(|| runtime::started_by(&args.command));
    let agent = args.agent.clone().or(runtime.map(|runtime| runtime.name().to_owned()));
    let agent = agent.unwrap_or_else(|| runtime::name_for(&args.command));

    let folder = args.server.state_dir.path()?;
    let source = RuleSource::given_or_default(args.server.rules.clone(), &folder);
    // A running server outlives a broken rule file, so that is no reason to stop here.
    let config = source.read().and_then(|text| Config::parse(&source, &text)).ok();
    let token = token_from_environment().or_else(|| config.as_ref()?.token_of(&agent, &source));
    let ca = CaFiles::prepare(&folder)?;
    let env = AgentEnv { server: lease.server, agent, token, runtime, ca };

    register(&env).await?;
    say(&format!("guarding `{}` through {lease}", env.agent));
    if lease.is_host() {
        config.iter().flat_map(|config| &config.warnings).for_each(|warning| say(warning));
    } else if let Some(rules) = &args.server.rules {
        say(&format!("that server keeps its own rules, which may not be {}", rules.display()));
    }

    let mut command = job::command(&args.command);
    // With another agent's token, this one could pose as it.
    let others = config.iter().flat_map(|config| config.rules.agents());
    for (_, other) in others.filter(|(name, _)| *name != env.agent) {
        if let Some(variable) = &other.token_env {
            command.env_remove(variable);
        }
    }
    let ended = job::run(command.envs(env.variables())).await;
    Ok(ended.unwrap_or_else(|error| cannot_run(&args.command[0], &error)))
}

/// Checks that the server accepts the agent, and reports the agent's runtime and user id.
async fn register(env: &AgentEnv) -> anyhow::Result<()> {
    let client = Client::new(env.server, env.agent.clone(), env.token.clone());
    let known = client.call(Method::GET, "whoami", &json!({}), Duration::ZERO).await?;
    ensure!(
        known.status != StatusCode::UNAUTHORIZED,
        "the server does not let `{0}` in. List [agent.{0}] with a token, and give the rule file \
         with --rules or the token in OUTWARDEN_TOKEN",
        env.agent
    );

    let mut hello = json!({ "uid": rustix::process::getuid().as_raw() });
    if let Some(runtime) = env.runtime {
        hello["runtime"] = runtime.name().into();
    }
    // Only a hint: the agent is guarded without it.
    let _ = client.call(Method::POST, "hello", &hello, Duration::ZERO).await;
    Ok(())
}
