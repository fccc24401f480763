//! `outwarden run`

mod hosting;
mod runtime;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use http::{Method, StatusCode};
use outwarden_server::{CaFiles, Config, RuleSource, load_rules};
use serde_json::json;

use self::hosting::Stay;
pub(crate) use self::runtime::Runtime;
use crate::client::{Client, token_from_environment};
use crate::env::{Route, agent_name};
use crate::job::{self, cannot_run, say};
use crate::serve::ServerArgs;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent's name. Its token, if one is needed, comes from OUTWARDEN_TOKEN or the rule file
    /// [default: the runtime's name, or else the command's]
    #[arg(long, env = "OUTWARDEN_AGENT", value_name = "NAME", value_parser = agent_name)]
    agent: Option<String>,
    /// The runtime, if the command does not show it
    #[arg(long)]
    runtime: Option<Runtime>,
    #[command(flatten)]
    server: ServerArgs,
    /// The agent's command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[tokio::main]
pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let stay = Stay::begin(&args.server).await?;
    let code = guard(&args, &stay).await;
    stay.end().await?;
    code.map(ExitCode::from)
}

async fn guard(args: &Args, stay: &Stay) -> anyhow::Result<u8> {
    let runtime = args.runtime.or_else(|| Runtime::behind(&args.command));
    let agent = args.agent.clone().or(runtime.map(|runtime| runtime.name().to_owned()));
    let agent = agent.unwrap_or_else(|| runtime::name_for(&args.command));

    let folder = args.server.state_dir.path()?;
    let source = RuleSource::given_or_default(args.server.rules.clone(), &folder);
    // A running server outlives a broken rule file, so that is no reason to stop here.
    let config = source.read().and_then(|text| load_rules(&source, &text)).ok();
    let token = token_from_environment().or_else(|| config.as_ref()?.token_of(&agent, &source));
    let ca = CaFiles::prepare(&folder)?;
    let route = Route { server: stay.server, agent, token, runtime, ca };

    introduce(&route).await?;
    say(&format!("guarding `{}` through {stay}", route.agent));
    if stay.is_host() {
        config.iter().flat_map(Config::warnings).for_each(|warning| say(warning));
    } else if let Some(rules) = &args.server.rules {
        say(&format!("that server keeps its own rules, which may not be {}", rules.display()));
    }

    let mut command = job::command(&args.command);
    // With another agent's token, this one could pose as it.
    let others = config.iter().flat_map(|config| config.rules.agents());
    for (_, other) in others.filter(|(name, _)| *name != route.agent) {
        if let Some(variable) = &other.token_env {
            command.env_remove(variable);
        }
    }
    let ended = job::run(command.envs(route.variables())).await;
    Ok(ended.unwrap_or_else(|error| cannot_run(&args.command[0], &error)))
}

/// Makes sure that the server will let the agent in, and tells it what is coming.
async fn introduce(route: &Route) -> anyhow::Result<()> {
    let client = Client::new(route.server, route.agent.clone(), route.token.clone());
    let known = client.call(Method::GET, "whoami", &json!({}), Duration::ZERO).await?;
    ensure!(
        known.status != StatusCode::UNAUTHORIZED,
        "the server does not let `{0}` in. List [agent.{0}] with a token, and give the rule file \
         with --rules or the token in OUTWARDEN_TOKEN",
        route.agent
    );

    let mut hello = json!({ "uid": rustix::process::getuid().as_raw() });
    if let Some(runtime) = route.runtime {
        hello["runtime"] = runtime.name().into();
    }
    // Only a hint: the agent is guarded without it.
    let _ = client.call(Method::POST, "hello", &hello, Duration::ZERO).await;
    Ok(())
}
