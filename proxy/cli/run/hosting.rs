//! Finds or starts the server for one `run`.
//!
//! A `run` that finds no server starts one in its own process. Every `run` holds a shared lock on
//! one file, and the first stops its server only once it can take that lock exclusively.

use std::fmt;
use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Context;
use outwarden_server::{Options, Server, StartError, StateError};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use crate::client::{reachable, running_server};
use crate::job::say;
use crate::serve::{ServerArgs, log_panics, survive_file_size_limit};

const GUESTS: &str = "guests.lock";
const LOG: &str = "server.log";
/// A log past this size is emptied when the next `run` starts.
const LOG_BYTES: u64 = 4 << 20;
const PAUSE: Duration = Duration::from_millis(50);
/// For a server that holds the state folder but is still starting or stopping.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// Keeps a server that a `run` started alive until `release`.
pub(super) struct Lease {
    pub(super) server: SocketAddr,
    hosted: Option<Server>,
    guests: File,
    log: PathBuf,
}

impl Lease {
    pub(super) async fn acquire(args: &ServerArgs) -> anyhow::Result<Self> {
        let folder = args.state_dir.path()?;
        let unusable = || format!("cannot use {} (see --state-dir)", folder.display());
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).with_context(unusable)?;
        let guests = File::create(folder.join(GUESTS)).with_context(unusable)?;
        let log = folder.join(LOG);
        log_to(&log).with_context(unusable)?;
        log_panics();
        survive_file_size_limit()?;

        // Locked first, so that a server that is found cannot stop before we hold the lock.
        wait_for_lock(|| guests.try_lock_shared()).await.with_context(unusable)?;
        let (server, hosted) = find_or_start(args).await?;
        Ok(Self { server, hosted, guests, log })
    }

    pub(super) fn is_host(&self) -> bool {
        self.hosted.is_some()
    }

    pub(super) async fn release(self) -> io::Result<()> {
        let Some(server) = self.hosted else { return Ok(()) };
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut stop =
            async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };

        self.guests.unlock()?;
        if self.guests.try_lock().is_err() {
            say("waiting for the other agents that use this server. Interrupt to cut them off");
            tokio::select! {
                alone = wait_for_lock(|| self.guests.try_lock()) => alone?,
                () = stop() => {}
            }
        }
        tokio::select! { _ = server.drain() => {}, () = stop() => {} }
        Ok(())
    }
}

impl fmt::Display for Lease {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.hosted {
            Some(_) => write!(out, "a new server at {} (log: {})", self.server, self.log.display()),
            None => write!(out, "the server at {}", self.server),
        }
    }
}

async fn find_or_start(args: &ServerArgs) -> anyhow::Result<(SocketAddr, Option<Server>)> {
    let (mut listen, mut admin) = (args.listen, args.admin);
    let deadline = Instant::now() + START_TIMEOUT;
    loop {
        match Server::start(Options { listen, admin, ..args.options()? }).await {
            Ok(server) => return Ok((reachable(server.addresses().listen), Some(server))),
            Err(StartError::State(StateError::InUse(folder))) if Instant::now() < deadline => {
                match running_server(&folder) {
                    Some(server) => return Ok((server, None)),
                    None => sleep(PAUSE).await,
                }
            }
            Err(StartError::Bind { address, cause, .. })
                if cause.kind() == ErrorKind::AddrInUse && address.port() != 0 =>
            {
                let taken = if address == listen { &mut listen } else { &mut admin };
                taken.set_port(0);
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// Logs to a file, since the command may be drawing on the terminal.
fn log_to(path: &Path) -> io::Result<()> {
    let log = File::options().create(true).append(true).open(path)?;
    if log.metadata()?.len() > LOG_BYTES {
        log.set_len(0)?;
    }
    tracing_subscriber::fmt().with_writer(log).with_target(false).log_internal_errors(false).init();
    Ok(())
}

/// Polls, since a blocking wait could not be given up on a signal.
async fn wait_for_lock(try_lock: impl Fn() -> Result<(), TryLockError>) -> io::Result<()> {
    loop {
        match try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => sleep(PAUSE).await,
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
    }
}
