//! Runs a child process, forwarding signals to it and returning its exit code.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use futures_util::future::select_all;
use rustix::process::{Pid, Signal, getpgrp, kill_process};
use rustix::termios::tcgetpgrp;
use tokio::process::{Child, Command};
use tokio::signal::unix::{self, SignalKind, signal};

/// It may hold a password, so no child inherits it.
pub(crate) const STORE_VARIABLE: &str = "OUTWARDEN_STORE";
const PASSED_ON: [Signal; 6] =
    [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];

/// `words` are a program and its arguments.
pub(crate) fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env_remove(STORE_VARIABLE);
    command
}

pub(crate) async fn run(command: &mut Command) -> io::Result<u8> {
    Job::start(command)?.exit_code().await
}

/// A running child, and the signals to forward to it.
pub(crate) struct Job {
    pub(crate) child: Child,
    signals: Signals,
}

impl Job {
    pub(crate) fn start(command: &mut Command) -> io::Result<Self> {
        // SIGHUP only afterwards, since a child of `nohup` must inherit that it is ignored.
        let mut signals = Signals::of(&PASSED_ON[1..])?;
        let child = command.spawn()?;
        signals.0.extend(Signals::of(&PASSED_ON[..1])?.0);
        Ok(Self { signals, child })
    }

    /// Passes signals on to it until it ends.
    pub(crate) async fn exit_code(mut self) -> io::Result<u8> {
        loop {
            tokio::select! {
                status = self.child.wait() => return status.map(exit_code),
                signal = self.signals.next() => {
                    if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                        // A job that cannot be signalled is still waited for.
                        let _ = kill_process(pid, signal);
                    }
                }
            }
        }
    }
}

/// The signals that are meant for a child.
pub(crate) struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub(crate) fn catch() -> io::Result<Self> {
        Self::of(&PASSED_ON)
    }

    fn of(kinds: &[Signal]) -> io::Result<Self> {
        let catch = |kind: &Signal| Ok((*kind, signal(SignalKind::from_raw(kind.as_raw()))?));
        kinds.iter().map(catch).collect::<io::Result<_>>().map(Self)
    }

    /// The next that the child has not had already.
    pub(crate) async fn next(&mut self) -> Signal {
        loop {
            let arrivals = self.0.iter_mut().map(|(_, caught)| Box::pin(caught.recv()));
            let (_, which, _) = select_all(arrivals).await;
            if !came_from_the_keyboard(self.0[which].0) {
                return self.0[which].0;
            }
        }
    }
}

/// A terminal signals its whole foreground group, so the job has this one already. Many programs
/// take a second interrupt as an order to quit at once.
fn came_from_the_keyboard(signal: Signal) -> bool {
    let foreground = || tcgetpgrp(File::open("/dev/tty").ok()?).ok();
    [Signal::INT, Signal::QUIT].contains(&signal) && foreground() == Some(getpgrp())
}

pub(crate) fn exit_code(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(1)
}

/// Says why `program` did not run, and gives the exit code that a shell would.
pub(crate) fn cannot_run(program: &OsStr, error: &io::Error) -> u8 {
    say(&format!("cannot run {}: {error}", program.display()));
    if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
}

/// Unlike `eprintln!`, this does not panic when the terminal has gone.
pub(crate) fn say(line: &str) {
    let _ = writeln!(io::stderr(), "outwarden: {line}");
}
