//! `outwarden serve`

use std::io::{self, ErrorKind, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use clap::builder::FalseyValueParser;
use listenfd::ListenFd;
use outwarden_rules::file::Auth;
use outwarden_server::{Config, Options, RuleSource, Server, StartError, StateError, StoreAddress};
use rustix::process::Signal;
use tokio::process::Command;
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;
use tracing::Level;
use tracing_appender::non_blocking::NonBlockingBuilder;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::client::reachable;
use crate::job::STORE_VARIABLE;
use crate::state_dir::StateDirArg;
use crate::values::{DEFAULT_LISTEN, address};
use crate::variables::{AgentEnv, Format};

/// How often `--wait` tries for the ports and the state folder.
const RETRY: Duration = Duration::from_millis(5);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    server: ServerArgs,
    /// Log each step of each request, under its id in the audit log. No token or text is shown
    #[arg(long, env = "OUTWARDEN_DEBUG", value_parser = FalseyValueParser::new())]
    debug: bool,
    /// Wait for the ports and the state folder, to take over from a server as soon as it stops
    #[arg(long)]
    wait: bool,
}

/// What `serve` and `run` start a server with.
#[derive(clap::Args)]
pub(crate) struct ServerArgs {
    /// The rule file, reloaded when it changes [default: rules.toml in the state folder, or with
    /// none the built-in rules]
    #[arg(long, env = "OUTWARDEN_RULES", value_name = "FILE")]
    pub(crate) rules: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) state_dir: StateDirArg,
    /// Where agents connect
    #[arg(long, env = "OUTWARDEN_LISTEN", value_name = "ADDR", default_value = DEFAULT_LISTEN, value_parser = address)]
    pub(crate) listen: SocketAddr,
    /// Where the console, /metrics and /healthz are served
    #[arg(long, env = "OUTWARDEN_ADMIN", value_name = "ADDR", default_value = "127.0.0.1:8878", value_parser = address)]
    pub(crate) admin: SocketAddr,
    /// Where locks are kept: `embedded`, or a redis[s][+sentinel|+cluster]:// URL to share them
    #[arg(long, env = STORE_VARIABLE, value_name = "URL", default_value = "embedded", hide_env_values = true)]
    store: String,
    /// The roots that a rediss:// store is checked against [default: the system's]
    #[arg(long, env = "OUTWARDEN_STORE_CA", value_name = "FILE")]
    store_ca: Option<PathBuf>,
}

impl ServerArgs {
    pub(crate) fn options(&self) -> anyhow::Result<Options> {
        let (rules, state_dir) = (self.rules.clone(), self.state_dir.path()?);
        Ok(Options {
            rules,
            state_dir,
            listen: self.listen,
            admin: self.admin,
            sockets: [None, None],
            store: self.store()?,
        })
    }

    /// Gives these to a child as variables, since any user can read its arguments.
    pub(crate) fn pass_to(&self, child: &mut Command) -> anyhow::Result<()> {
        child.envs(self.rules.iter().map(|file| ("OUTWARDEN_RULES", file)));
        child.envs(self.store_ca.iter().map(|file| ("OUTWARDEN_STORE_CA", file)));
        child.env("OUTWARDEN_STATE_DIR", self.state_dir.path()?).env(STORE_VARIABLE, &self.store);
        child.env("OUTWARDEN_LISTEN", self.listen.to_string());
        child.env("OUTWARDEN_ADMIN", self.admin.to_string());
        Ok(())
    }

    /// Checked here, since clap would print the value and any password in it.
    fn store(&self) -> anyhow::Result<Option<StoreAddress>> {
        if self.store == "embedded" {
            return Ok(None);
        }
        let roots = self.store_ca.as_ref().map(std::fs::read).transpose();
        let roots = roots.context("cannot read the file that --store-ca names")?;
        Ok(Some(StoreAddress::parse(&self.store, roots)?))
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Before any thread starts, since this changes the environment.
    let mut passed = ListenFd::from_env();
    let mut take = |index| {
        let remedy = "cannot use the sockets in LISTEN_FDS. Give each a ListenStream=HOST:PORT";
        passed.take_tcp_listener(index).context(remedy)
    };
    let sockets = [take(0)?, take(1)?];
    // On one core there is no work to steal, and the simpler scheduler costs less.
    let mut runtime = match std::thread::available_parallelism()?.get() {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    runtime.enable_all().build()?.block_on(serve(args, sockets))
}

async fn serve(args: Args, sockets: [Option<TcpListener>; 2]) -> anyhow::Result<ExitCode> {
    // Lines are dropped rather than let a stalled terminal stall the proxy.
    let (log, _flush_on_exit) =
        NonBlockingBuilder::default().buffered_lines_limit(4096).finish(io::stderr());
    // The libraries' own debug lines would show headers and paths, and so tokens.
    let own_level = if args.debug { Level::DEBUG } else { Level::INFO };
    let levels = Targets::new().with_default(Level::INFO).with_target("outwarden", own_level);
    let lines = tracing_subscriber::fmt::layer().with_writer(log).with_target(false);
    tracing_subscriber::registry().with(lines).with(levels).init();

    log_panics();
    survive_file_size_limit()?;
    let mut hangup = signal(SignalKind::hangup())?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop =
        async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };

    let server = tokio::select! {
        server = start(&args, sockets) => server?,
        () = stop() => return Ok(ExitCode::SUCCESS),
    };
    // Nobody may be reading, which is no reason to stop.
    let _ = io::stdout().write_all(banner(&server, args.server.rules.as_deref()).as_bytes());

    loop {
        tokio::select! {
            _ = hangup.recv() => server.reload(),
            () = stop() => break,
        }
    }
    tracing::info!("finishing the requests under way. Signal again to stop at once");
    let finished = tokio::select! {
        finished = server.drain() => finished,
        () = stop() => false,
    };
    if !finished {
        tracing::warn!("stopped with requests still under way");
    }
    Ok(ExitCode::SUCCESS)
}

async fn start(args: &Args, mut sockets: [Option<TcpListener>; 2]) -> anyhow::Result<Server> {
    if args.wait {
        // A mistake must show while the old server still runs.
        let Options { rules, state_dir, .. } = args.server.options()?;
        let source = RuleSource::given_or_default(rules, &state_dir);
        Config::parse(&source, &source.read()?)?;
        tracing::info!("waiting until the ports and the state folder are free");
        // The ports come free first, and callers then queue in our backlog until we serve.
        for (socket, address) in sockets.iter_mut().zip([args.server.listen, args.server.admin]) {
            while socket.is_none() {
                match TcpListener::bind(address) {
                    Err(error) if error.kind() == ErrorKind::AddrInUse => sleep(RETRY).await,
                    bound => *socket = Some(bound.context(format!("cannot listen on {address}"))?),
                }
            }
        }
    }
    loop {
        let [listen, admin] = sockets.each_ref().map(|it| it.as_ref().map(TcpListener::try_clone));
        let copies = [listen.transpose()?, admin.transpose()?];
        match Server::start(Options { sockets: copies, ..args.server.options()? }).await {
            Err(StartError::State(StateError::InUse(_))) if args.wait => sleep(RETRY).await,
            started => return Ok(started?),
        }
    }
}

/// A panic's own message can quote the text that caused it, so only its place is logged.
pub(crate) fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        tracing::error!("Outwarden has a bug at {place}. Please report it");
    }));
}

/// Catches SIGXFSZ, so that a limit on file size fails the write instead of ending the process.
pub(crate) fn survive_file_size_limit() -> io::Result<()> {
    signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map(drop)
}

fn banner(server: &Server, rules: Option<&Path>) -> String {
    let (addresses, state) = (server.addresses(), server.state_dir());
    let reachable = reachable(addresses.listen);
    let rules = match rules {
        Some(path) => path.display().to_string(),
        None if state.rules().exists() => state.rules().display().to_string(),
        None => format!("built-in, until {} exists", state.rules().display()),
    };
    let token = (server.auth() == Auth::Tokens).then(|| "TOKEN".to_owned());
    let token_in_path = if token.is_some() { ":TOKEN" } else { "" };
    let agent = "AGENT".to_owned();
    let env = AgentEnv {
        server: reachable.to_string(),
        agent,
        token,
        runtime: None,
        ca: state.ca(),
        placeholders: [].into(),
    };
    let exports: String =
        Format::Shell.write(&env.variables()).lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "\
Outwarden {version}
  proxy    http://{listen}
  metrics  http://{admin}/metrics
  rules    {rules}
  audit    {audit}

Start an agent with `outwarden run -- COMMAND`, or export these, with its name for AGENT:
{exports}
Or give it a base URL, which needs no certificate:
  http://{reachable}/@AGENT{token_in_path}/telegram

",
        version = env!("CARGO_PKG_VERSION"),
        listen = addresses.listen,
        admin = addresses.admin,
        audit = state.audit().display(),
    )
}
