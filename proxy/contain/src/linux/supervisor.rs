//! The process between `run` and the command. It sets up the namespaces, and then answers the
//! command's system calls for as long as it or any of its children lives.
//!
//! The command is one user namespace below the supervisor. That locks the supervisor's mounts, and
//! lets the supervisor look into the command but not the other way round.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::{process, thread};

use landlock::{
    CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, PidfdFlags, PidfdGetfdFlags, Signal, WaitOptions, getpid, getppid, pidfd_getfd,
    pidfd_open, pidfd_send_signal, set_child_subreaper, set_parent_process_death_signal, setsid,
    wait,
};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::thread::UnshareFlags;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};

use super::calls::Calls;
use super::channel::{self, Channel, Order, Report};
use super::mounts::{self, Mounts};
use super::network::Network;
use super::notify::Listener;
use super::remedy::Required;
use super::{filter, ids, sys};
use crate::error::Error;

/// One for each connection that is being made.
const THREADS: usize = 4096;
const OPEN_FILES: u64 = 65_536;

/// Call this before any thread starts. `cannot_run` reports a failure, and gives its exit code.
pub fn supervise(
    mut command: Command,
    cannot_run: impl FnOnce(io::Error) -> u8,
) -> Result<(), Error> {
    let channel = Channel::inherited()?;
    let exec = || cannot_run(command.env_remove(channel::VARIABLE).exec());
    if let Err(error) = contain(channel.try_clone()?, exec) {
        channel.report(&Report::Failed(error));
    }
    Ok(())
}

fn contain(mut channel: Channel, exec: impl FnOnce() -> u8) -> Result<(), Error> {
    // Landlock keeps signals in, and leaves process ids as they are. Before Linux 6.12 that takes a
    // PID namespace.
    let signals = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let signals = signals.scope(Scope::Signal).and_then(Ruleset::create).ok();
    let pids = if signals.is_some() { UnshareFlags::empty() } else { UnshareFlags::NEWPID };
    sys::unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS | pids).required("make namespaces")?;
    channel.report(&Report::Unshared);
    let Some(Order::Prepare(plan)) = channel.order() else { return Ok(()) };
    if signals.is_none() {
        if sys::fork()?.is_some() {
            return Ok(());
        }
        mounts::mount_proc().required("mount /proc")?;
    }
    let mounts = Arc::new(Mounts::new(&plan)?);

    set_child_subreaper(Some(getpid())).map_err(io::Error::from)?;
    let mut command = Child::fork(plan.sandbox.is_some(), signals, exec)?;
    let listener = command.confine()?;
    let run = getppid().and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    let runtime = detach()?;
    let _entered = runtime.enter();
    let network = Network::of(command.pid, plan.sandbox.is_some()).required("set up a network")?;
    let calls = Arc::new(Calls::new(*plan, network)?);
    listener.answer_with(calls.clone(), Calls::answer);
    let warnings = channel.try_clone()?;
    mounts.clone().watch(move |cause| warnings.report(&Report::Uncovered(cause.to_string())))?;

    channel.report(&Report::Ready);
    let Some(Order::Start) = channel.order() else { return Ok(()) };
    command.channel.write_all(&[0])?;
    let (reports, command_fd, tcp) = (channel.try_clone()?, command.pidfd, calls.tcp.clone());
    thread::spawn(move || {
        while let Some(order) = channel.order() {
            match order {
                Order::Signal(signal) => send(Some(&command_fd), Signal::from_named_raw(signal)),
                Order::Protect(protected) => {
                    tcp.localhost.guard(&protected);
                    if let Err(cause) = mounts.protect(&protected) {
                        channel.report(&Report::Uncovered(cause.to_string()));
                    }
                }
                Order::Prepare(_) | Order::Start => {}
            }
        }
    });
    runtime.block_on(async {
        let reaping = move || reap(command.pid, run.as_ref(), &reports);
        let _ = tokio::task::spawn_blocking(reaping).await;
        calls.tcp.sent().await;
    });
    process::exit(0)
}

/// The process that becomes the command.
struct Child {
    pid: Pid,
    pidfd: OwnedFd,
    channel: UnixStream,
}

impl Child {
    fn fork(
        is_sandboxed: bool,
        signals: Option<RulesetCreated>,
        exec: impl FnOnce() -> u8,
    ) -> Result<Self, Error> {
        let (channel, mut own) = UnixStream::pair()?;
        let Some(pid) = sys::fork()? else {
            drop(channel);
            if let Err(error) = Self::enter(&mut own, is_sandboxed, signals) {
                let _ =
                    own.write_all(&(-error.raw_os_error().unwrap_or(libc::EPERM)).to_ne_bytes());
                process::exit(1);
            }
            process::exit(exec().into());
        };
        let pidfd = pidfd_open(pid, PidfdFlags::empty()).required("open a pidfd")?;
        Ok(Self { pid, pidfd, channel })
    }

    /// The child's side of [`Self::confine`]. After each step it sends a number, and waits.
    fn enter(
        channel: &mut UnixStream,
        is_sandboxed: bool,
        signals: Option<RulesetCreated>,
    ) -> io::Result<()> {
        let mut tell = |number: i32| {
            channel.write_all(&number.to_ne_bytes())?;
            channel.read_exact(&mut [0])
        };
        if is_sandboxed {
            // First, so that the network belongs to the supervisor's user namespace.
            sys::unshare(UnshareFlags::NEWNET)?;
        }
        sys::unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
        set_parent_process_death_signal(Some(Signal::KILL))?;
        tell(0)?;
        if let Some(signals) = signals {
            signals.no_new_privs(false).restrict_self().map_err(io::Error::other)?;
        }
        let listener = sys::install_filter(&filter::program(is_sandboxed))?;
        tell(listener.as_raw_fd())
    }

    fn confine(&mut self) -> Result<Listener, Error> {
        self.number().required("make nested namespaces")?;
        ids::map(self.pid.as_raw_pid().cast_unsigned()).required("map user ids")?;
        self.channel.write_all(&[0])?;
        let number = self.number().required("filter system calls")?;
        let listener = pidfd_getfd(&self.pidfd, number, PidfdGetfdFlags::empty());
        Ok(Listener::new(listener.required("inspect its own children")?))
    }

    fn number(&mut self) -> io::Result<i32> {
        let mut bytes = [0; 4];
        self.channel.read_exact(&mut bytes).map_err(|_| ErrorKind::Interrupted)?;
        let number = i32::from_ne_bytes(bytes);
        if number < 0 { Err(io::Error::from_raw_os_error(-number)) } else { Ok(number) }
    }
}

/// Lets go of the terminal and its pipes, and stays through the signals that stop a service, since
/// the command needs its network while it shuts down.
fn detach() -> io::Result<Runtime> {
    setsid()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null).and(dup2_stdout(&null)).and(dup2_stderr(&null))?;
    rlimit::increase_nofile_limit(OPEN_FILES)?;
    let runtime =
        Builder::new_current_thread().enable_all().max_blocking_threads(THREADS).build()?;
    let _entered = runtime.enter();
    for ignored in [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM] {
        drop(signal(SignalKind::from_raw(ignored.as_raw()))?);
    }
    Ok(runtime)
}

/// Until no process is left. `run` stops and goes on with the command, for a shell's job control.
fn reap(command: Pid, run: Option<&OwnedFd>, channel: &Channel) {
    let mut has_stopped_run = false;
    let changes = WaitOptions::UNTRACED | WaitOptions::CONTINUED;
    while let Ok(Some((pid, status))) = retry_on_intr(|| wait(changes)) {
        if pid != command {
            continue;
        }
        if status.stopped() != has_stopped_run {
            has_stopped_run = status.stopped();
            send(run, Some(if has_stopped_run { Signal::STOP } else { Signal::CONT }));
        }
        if status.exited() || status.signaled() {
            channel.report(&Report::Ended(status.as_raw()));
        }
    }
}

fn send(process: Option<&OwnedFd>, signal: Option<Signal>) {
    if let Some((process, signal)) = process.zip(signal) {
        // It may have ended.
        let _ = pidfd_send_signal(process, signal);
    }
}
