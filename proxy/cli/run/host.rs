//! The server that a `run` starts where there is none. It serves until that `run` closes its input,
//! and no other uses it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use outwarden_server::{Options, Server, StartError, StateError};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use super::lease::{LOG, PAUSE, guests_in, wait_for_lock};
use crate::client::{reachable, running_server};
use crate::serve::{ServerArgs, log_panics, survive_file_size_limit};
use crate::sign_in::refuse_another_server;
use crate::terminal::print;

/// A log past this size is emptied when the next server starts.
const LOG_BYTES: u64 = 4 << 20;
/// For a server that holds the state folder but is still starting or stopping.
const START_TIMEOUT: Duration = Duration::from_secs(30);

#[tokio::main]
pub(crate) async fn host(args: &ServerArgs) -> anyhow::Result<()> {
    let folder = args.state_dir.path()?;
    let unusable = || format!("cannot use {} (see --state-dir)", folder.display());
    let log = log_to(&folder.join(LOG)).with_context(unusable)?;
    let guests = guests_in(&folder).with_context(unusable)?;
    log_panics();
    survive_file_size_limit()?;
    // A service manager signals every process, and the agent needs its server while it shuts down.
    for ignored in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        drop(signal(ignored)?);
    }

    let server = match find_or_start(args).await? {
        Ok(server) => server,
        Err(other) => return print(&other.to_string()).map(drop),
    };
    rustix::stdio::dup2_stderr(log)?;
    print(&format!("started {}", reachable(server.addresses().listen)))?;
    tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;

    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        alone = wait_for_lock(|| guests.try_lock()) => alone?,
        _ = terminate.recv() => {}
    }
    tokio::select! { _ = server.drain() => {}, _ = terminate.recv() => {} }
    Ok(())
}

/// The new server, or else where another `run` has just started one.
async fn find_or_start(args: &ServerArgs) -> anyhow::Result<Result<Server, SocketAddr>> {
    let (mut listen, mut admin) = (args.listen, args.admin);
    let deadline = Instant::now() + START_TIMEOUT;
    // On macOS the bind succeeds beside a server that has the port on every address.
    let alone =
        if cfg!(target_os = "linux") { Ok(()) } else { refuse_another_server(listen).await };
    loop {
        match Server::start(Options { listen, admin, ..args.options()? }).await {
            Ok(server) => return alone.map(|()| Ok(server)),
            Err(StartError::State(StateError::InUse(folder))) if Instant::now() < deadline => {
                match running_server(&folder) {
                    Some(server) => return Ok(Err(server)),
                    None => sleep(PAUSE).await,
                }
            }
            Err(StartError::Bind { address, cause, .. })
                if cause.kind() == ErrorKind::AddrInUse && address.port() != 0 =>
            {
                if address == listen {
                    refuse_another_server(listen).await?;
                }
                let taken = if address == listen { &mut listen } else { &mut admin };
                taken.set_port(0);
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// Logs to a file, since the command may be drawing on the terminal.
fn log_to(path: &Path) -> io::Result<File> {
    let log = File::options().create(true).append(true).open(path)?;
    if log.metadata()?.len() > LOG_BYTES {
        log.set_len(0)?;
    }
    let lines = tracing_subscriber::fmt().with_writer(log.try_clone()?);
    lines.with_target(false).log_internal_errors(false).init();
    Ok(log)
}
