//! `outwarden env`

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::ensure;
use outwarden_rules::file::{Auth, Runtime};
use outwarden_server::{CaFiles, Config};

use crate::client::{reachable, running_server, token_from_environment};
use crate::job::say;
use crate::runtime;
use crate::sign_in::{Applicant, ServerArg, refuse_another_server, unlisted};
use crate::state_dir::StateDirArg;
use crate::values::{self, DEFAULT_LISTEN, address};
use crate::variables::{AgentEnv, Format};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent's name. Its token, if one is needed, comes from OUTWARDEN_TOKEN or the rule file
    #[arg(long, env = "OUTWARDEN_AGENT", value_name = "NAME", value_parser = values::name)]
    agent: String,
    /// What will read the variables
    #[arg(long, default_value = "shell")]
    format: Format,
    /// Add the variables that only this runtime should get
    #[arg(long, value_parser = runtime::parser(), ignore_case = true)]
    runtime: Option<Runtime>,
    /// The rule file that names the agent's token [default: rules.toml in the state folder]
    #[arg(long, env = "OUTWARDEN_RULES", value_name = "FILE")]
    rules: Option<PathBuf>,
    #[command(flatten)]
    server: ServerArg,
    #[command(flatten)]
    state_dir: StateDirArg,
    /// Where the server will listen, if none is running yet
    #[arg(long, env = "OUTWARDEN_LISTEN", value_name = "ADDR", default_value = DEFAULT_LISTEN, value_parser = address)]
    listen: SocketAddr,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let Args { agent, format, runtime, rules, listen, .. } = args;
    let state_dir = &args.state_dir.path()?;
    let applicant = Applicant { agent, runtime, state_dir, rules };
    let running = || running_server(state_dir).map(|server| server.to_string());
    let (env, instead) = match args.server.given()?.or_else(running) {
        Some(server) => applicant.sign_in(server).await.map(|(env, it)| (env, it.unlisted))?,
        None => {
            refuse_another_server(listen).await?;
            for_a_later_server(applicant, reachable(listen))?
        }
    };
    instead.iter().for_each(|instead| say(&unlisted(&env.agent, instead)));
    io::stdout().write_all(format.write(&env.variables()).as_bytes())?;
    Ok(())
}

/// The variables, and the names to use instead if this one would leave a sandbox.
fn for_a_later_server(
    applicant: Applicant<'_>,
    server: SocketAddr,
) -> anyhow::Result<(AgentEnv, Option<String>)> {
    ensure!(server.port() != 0, "no server is running, so give the port it will use with --listen");
    let (source, Applicant { agent, runtime, state_dir, .. }) = (applicant.source(), applicant);
    let config = Config::parse(&source, &source.read()?)?;
    let agent = config.rules.spelling_of(&agent).to_owned();
    let token = token_from_environment().or_else(|| config.token_of(&agent, &source));
    ensure!(
        token.is_some() || config.rules.server.auth != Auth::Tokens,
        "the rules ask for tokens, and none was found for `{agent}`. Set OUTWARDEN_TOKEN, or give \
         [agent.{agent}] a `token_file`"
    );
    ensure!(
        config.rules.agent(&agent).secrets.is_empty(),
        "only the server can make the placeholders of `{agent}`. Start `outwarden serve` first"
    );
    let (server, ca) = (server.to_string(), CaFiles::prepare(state_dir)?);
    let instead = config.rules.instead_of_unlisted(&agent);
    Ok((AgentEnv { server, agent, token, runtime, ca, placeholders: [].into() }, instead))
}
