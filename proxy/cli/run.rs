//! `outwarden run`

mod contain;
mod host;
mod lease;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{bail, ensure};
use outwarden_contain::Error;
use outwarden_rules::file::Runtime;
use outwarden_rules::pii::SHORTEST_SECRET;
use outwarden_server::{Config, Containment, RuleSource, Setup};
use serde_json::json;
use tokio::process::Command;

pub(crate) use self::contain::Supervise;
use self::contain::Supervised;
pub(crate) use self::host::host;
use self::lease::Lease;
use crate::client::Client;
use crate::job::{self, cannot_run, say};
use crate::serve::ServerArgs;
use crate::sign_in::{Applicant, ServerArg, unlisted};
use crate::values::DEFAULT_LISTEN;
use crate::variables::AgentEnv;
use crate::{runtime, values};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent's name. Its token, if one is needed, comes from OUTWARDEN_TOKEN or the rule file
    /// [default: the runtime's name, or else the command's]
    #[arg(long, env = "OUTWARDEN_AGENT", value_name = "NAME", value_parser = values::name)]
    agent: Option<String>,
    /// The runtime, if the command does not show it
    #[arg(long, value_parser = runtime::parser(), ignore_case = true)]
    runtime: Option<Runtime>,
    /// Only set the variables, as for a command that needs sudo
    #[arg(long)]
    no_contain: bool,
    #[command(flatten)]
    other_server: ServerArg,
    #[command(flatten)]
    own_server: ServerArgs,
    /// The agent's command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    if outwarden_contain::is_inside() {
        return run_as_same_agent(&args).await.map(ExitCode::from);
    }
    let lease = Lease::acquire(args.other_server.given()?, &args.own_server).await?;
    let Some(mut lease) = lease else { return Ok(ExitCode::FAILURE) };
    let code = guard(&args, &lease).await;
    lease.release().await?;
    code.map(ExitCode::from)
}

async fn guard(args: &Args, lease: &Lease) -> anyhow::Result<u8> {
    let runtime = args.runtime.or_else(|| runtime::started_by(&args.command));
    let agent = args.agent.clone().or(runtime.map(|runtime| runtime.name().to_owned()));
    let agent = agent.unwrap_or_else(|| runtime::name_for(&args.command));
    let (state_dir, rules) = (&args.own_server.state_dir.path()?, args.own_server.rules.clone());
    let applicant = Applicant { agent, runtime, state_dir, rules };
    let source = applicant.source();
    let (env, setup) = applicant.sign_in(lease.server.clone()).await?;

    let agent = &env.agent;
    if let Some(rules) = &args.own_server.rules {
        ensure!(
            has_rules(&setup, rules, &source)?,
            "{lease} has other rules than {}. Leave out --rules to use the server's, or start a \
             server of your own with --state-dir and --listen",
            rules.display()
        );
    }
    if let Some(instead) = &setup.unlisted {
        bail!(unlisted(agent, instead));
    }

    let (mut supervised, mut obstacle) = (None, None);
    if setup.contain && !args.no_contain {
        match Supervised::prepare(&args.command, &env, &setup, state_dir).await {
            Ok(ready) => supervised = Some(ready),
            Err(Error::Unavailable { cause, remedy }) if !setup.sandboxed => {
                obstacle = Some(format!("{cause}. {remedy}"));
            }
            Err(Error::Unavailable { cause, remedy }) => bail!(
                "`{agent}` is sandboxed and cannot be contained, since {cause}. {remedy}. To start \
                 it with the variables alone, set `contain = false` under [agent.{agent}]"
            ),
            Err(Error::Failed(cause)) => bail!("cannot contain `{agent}`: {cause}"),
        }
    }
    let (containment, how) = match (&supervised, setup.sandboxed) {
        (Some(_), true) => (Containment::Isolated, "contained and sandboxed"),
        (Some(_), false) => (Containment::Contained, "contained"),
        (None, _) => (Containment::None, "NOT contained: only its variables are set"),
    };
    greet(&env, containment).await;
    say(&format!("guarding `{agent}` through {lease}, {how}"));
    obstacle.iter().for_each(|obstacle| say(obstacle));
    if lease.is_host() {
        let config = source.read().and_then(|text| Config::parse(&source, &text));
        config.iter().flat_map(|config| &config.warnings).for_each(|warning| say(warning));
    }

    match supervised {
        Some(supervised) => supervised.run().await,
        None => {
            let mut command = job::command(&args.command);
            withhold_secrets(&mut command, &env, &setup, env.token.as_deref());
            Ok(run_to_end(args, command.envs(env.variables())).await)
        }
    }
}

/// The server's own file counts whatever is in it, since an edit may be about to apply.
fn has_rules(setup: &Setup, rules: &Path, source: &RuleSource) -> anyhow::Result<bool> {
    let in_force = setup.host.as_ref().and_then(|host| host.rules.canonicalize().ok());
    let is_same_file = in_force.is_some() && in_force == rules.canonicalize().ok();
    Ok(is_same_file || RuleSource::digest(&source.read()?) == setup.rules_digest)
}

/// Removes each variable that the server reads a token from, and any other that holds the same.
fn withhold_secrets(command: &mut Command, env: &AgentEnv, setup: &Setup, kept: Option<&str>) {
    let secrets = setup.secret_variables.iter().flat_map(std::env::var);
    let secrets: Vec<_> = secrets.chain(env.token.clone()).map(|it| it.trim().to_owned()).collect();
    let withheld = || secrets.iter().filter(|secret| Some(secret.as_str()) != kept);
    let replaced = env.variables();
    for (name, value) in std::env::vars_os() {
        let value = String::from_utf8_lossy(value.as_bytes());
        let is_source = setup.secret_variables.iter().any(|source| name == source.as_str());
        if is_source && Some(value.trim()) != kept {
            command.env_remove(name);
        } else if withheld().any(|it| it.len() >= SHORTEST_SECRET && value.contains(it)) {
            if !replaced.iter().any(|(own, _)| name == own.as_str()) {
                say(&format!(
                    "{} holds one of the server's tokens, so it is left out",
                    name.display()
                ));
            }
            command.env_remove(name);
        }
    }
}

/// Only hints: the agent is guarded without them.
async fn greet(env: &AgentEnv, containment: Containment) {
    let client = Client::new(env.server.clone(), env.agent.clone(), env.token.clone());
    let (uid, runtime) = (rustix::process::getuid().as_raw(), env.runtime.map(Runtime::name));
    let hello = json!({ "uid": uid, "runtime": runtime, "containment": containment });
    let _ = client.post("hello", &hello, Duration::ZERO).await;
}

/// A `run` inside a contained agent. All that it starts is that agent.
async fn run_as_same_agent(args: &Args) -> anyhow::Result<u8> {
    let client = Client::new(DEFAULT_LISTEN.to_owned(), String::new(), None);
    let known = client.get("whoami").await?.into_body()?;
    let agent = known["agent"].as_str().unwrap_or_default();
    ensure!(
        args.agent.as_ref().is_none_or(|asked| asked.eq_ignore_ascii_case(agent)),
        "this runs inside `{agent}`, which cannot start another agent. Start that one from outside"
    );
    say(&format!("guarding `{agent}` already, contained"));
    Ok(run_to_end(args, &mut job::command(&args.command)).await)
}

async fn run_to_end(args: &Args, command: &mut Command) -> u8 {
    job::run(command).await.unwrap_or_else(|error| cannot_run(&args.command[0], &error))
}
