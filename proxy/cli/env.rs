//! `outwarden env`

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::ensure;
use outwarden_rules::file::{Auth, Runtime};
use outwarden_server::{CaFiles, Config, RuleSource};

use crate::client::{reachable, running_server, token_from_environment};
use crate::runtime;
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
    #[arg(long, value_parser = runtime::parser())]
    runtime: Option<Runtime>,
    /// The rule file that names the agent's token [default: rules.toml in the state folder]
    #[arg(long, env = "OUTWARDEN_RULES", value_name = "FILE")]
    rules: Option<PathBuf>,
    #[command(flatten)]
    state_dir: StateDirArg,
    /// Where the server will listen, if none is running yet
    #[arg(long, env = "OUTWARDEN_LISTEN", value_name = "ADDR", default_value = DEFAULT_LISTEN, value_parser = address)]
    listen: SocketAddr,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let folder = args.state_dir.path()?;
    let server = running_server(&folder).unwrap_or_else(|| reachable(args.listen));
    ensure!(server.port() != 0, "no server is running, so give the port it will use with --listen");

    let token = match token_from_environment() {
        Some(token) => Some(token),
        None => token_in_rules(&args.agent, &RuleSource::given_or_default(args.rules, &folder))?,
    };
    let ca = CaFiles::prepare(&folder)?;
    let env = AgentEnv { server, agent: args.agent, token, runtime: args.runtime, ca };
    io::stdout().write_all(args.format.write(&env.variables()).as_bytes())?;
    Ok(())
}

fn token_in_rules(agent: &str, source: &RuleSource) -> anyhow::Result<Option<String>> {
    let config = Config::parse(source, &source.read()?)?;
    let token = config.token_of(agent, source);
    ensure!(
        token.is_some() || config.rules.server.auth != Auth::Tokens,
        "the rules ask for tokens, and none was found for `{agent}`. Set OUTWARDEN_TOKEN, or give \
         [agent.{agent}] a `token_file`"
    );
    Ok(token)
}
