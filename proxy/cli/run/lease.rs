//! Finds or starts the server for one `run`.
//!
//! Every `run` on a state folder holds a shared lock on one file. A server that a `run` started
//! stops only once it can take that lock exclusively.

use std::fmt;
use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use crate::client::running_server;
use crate::job::say;
use crate::serve::ServerArgs;

pub(super) const LOG: &str = "server.log";
pub(super) const PAUSE: Duration = Duration::from_millis(50);

/// Keeps a server that a `run` started alive until `release`.
pub(super) struct Lease {
    /// Its host and port.
    pub(super) server: String,
    /// The server's process, if this `run` started it.
    host: Option<Child>,
    guests: File,
    log: PathBuf,
}

impl Lease {
    /// `None` if no server could be started, which has then said why on our standard error.
    pub(super) async fn acquire(
        given: Option<String>,
        own: &ServerArgs,
    ) -> anyhow::Result<Option<Self>> {
        let folder = own.state_dir.path()?;
        let unusable = || format!("cannot use {} (see --state-dir)", folder.display());
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).with_context(unusable)?;
        let guests = guests_in(&folder).with_context(unusable)?;

        // Locked first, so that a server that is found cannot stop before we hold the lock.
        wait_for_lock(|| guests.try_lock_shared()).await.with_context(unusable)?;
        let found = match given.or_else(|| Some(running_server(&folder)?.to_string())) {
            Some(server) => Some((server, None)),
            None => start(own).await?,
        };
        Ok(found.map(|(server, host)| Self { server, host, guests, log: folder.join(LOG) }))
    }

    pub(super) fn is_host(&self) -> bool {
        self.host.is_some()
    }

    pub(super) async fn release(&mut self) -> io::Result<()> {
        let Some(host) = &mut self.host else { return Ok(()) };
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);

        self.guests.unlock()?;
        match self.guests.try_lock() {
            Ok(()) => self.guests.unlock()?,
            Err(_) => {
                say("waiting for the other agents that use this server. Interrupt to cut them off")
            }
        }
        drop(host.stdin.take());
        loop {
            tokio::select! {
                ended = host.wait() => return ended.map(drop),
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if let Some(pid) = host.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                kill_process(pid, Signal::TERM)?;
            }
        }
    }
}

impl fmt::Display for Lease {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host {
            Some(_) => write!(out, "a new server at {} (log: {})", self.server, self.log.display()),
            None => write!(out, "the server at {}", self.server),
        }
    }
}

/// In a process group of its own, so that neither the agent nor Ctrl-Z can stop it.
async fn start(args: &ServerArgs) -> anyhow::Result<Option<(String, Option<Child>)>> {
    let mut command = Command::new(std::env::current_exe()?);
    args.pass_to(command.arg("host").process_group(0))?;
    let mut host = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut said = BufReader::new(host.stdout.take().context("the server has no output")?).lines();
    let Some(line) = said.next_line().await? else {
        let status = host.wait().await?;
        ensure!(status.code() == Some(1), "the server ended as it started, with {status}");
        return Ok(None);
    };
    Ok(Some(match line.split_once(' ') {
        Some(("started", server)) => (server.to_owned(), Some(host)),
        _ => (line, None),
    }))
}

pub(super) fn guests_in(state_dir: &Path) -> io::Result<File> {
    File::create(state_dir.join("guests.lock"))
}

/// Polls, since a blocking wait could not be given up on a signal.
pub(super) async fn wait_for_lock(
    try_lock: impl Fn() -> Result<(), TryLockError>,
) -> io::Result<()> {
    loop {
        match try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => sleep(PAUSE).await,
            Err(TryLockError::Error(cause)) => return Err(cause),
        }
    }
}
