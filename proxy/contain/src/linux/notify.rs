//! System calls that the filter has paused, and the threads that made them.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;
use std::{fs, io, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use socket2::Socket;
use tokio::runtime::Handle;

use super::sys;

pub(super) struct Listener(Arc<OwnedFd>);

impl Listener {
    pub(super) fn new(fd: OwnedFd) -> Self {
        Self(Arc::new(fd))
    }

    /// Gives each call a thread, since a `connect` can take long.
    pub(super) fn answer_with<T: Send + Sync + 'static>(
        self,
        state: Arc<T>,
        answer: fn(&T, &mut Call) -> io::Result<Answer>,
    ) {
        let runtime = Handle::current();
        thread::spawn(move || {
            // Once no process is left, receiving would fail at once and for ever.
            while has_callers(&self.0) {
                // An error means that the caller was interrupted or killed meanwhile.
                let Ok(received) = sys::receive_call(self.0.as_fd()) else { continue };
                let Some(thread) = Pid::from_raw(received.pid.cast_signed()) else { continue };
                let (number, arguments) = (received.data.nr.into(), received.data.args);
                let (listener, id, state) = (self.0.clone(), Some(received.id), state.clone());
                let mut call = Call { listener, id, thread, number, arguments };
                runtime.spawn_blocking(move || {
                    let answer = answer(&state, &mut call);
                    call.finish(answer);
                });
            }
        });
    }
}

fn has_callers(listener: &OwnedFd) -> bool {
    let mut polled = [PollFd::new(listener, PollFlags::IN)];
    poll(&mut polled, Some(&Timespec::default())).is_err()
        || !polled[0].revents().contains(PollFlags::HUP)
}

pub(super) enum Answer {
    Value(i32),
    /// The kernel runs the call, and reads its pointers and descriptors anew. Another thread may
    /// have changed those, so this is only for calls that are harmless with any.
    Continue,
}

pub(super) struct Call {
    listener: Arc<OwnedFd>,
    /// `None` once it is answered.
    id: Option<u64>,
    pub(super) thread: Pid,
    pub(super) number: libc::c_long,
    pub(super) arguments: [u64; 6],
}

impl Call {
    /// Lets the caller go on. Only the first answer counts.
    pub(super) fn finish(&mut self, answer: io::Result<Answer>) {
        let Some(id) = self.id.take() else { return };
        let (val, error, flags) = match answer {
            Ok(Answer::Value(value)) => (value.into(), 0, 0),
            Ok(Answer::Continue) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Err(error) => (0, -error.raw_os_error().unwrap_or(libc::ECONNREFUSED), 0),
        };
        // The caller may have been killed.
        let _ =
            sys::answer(self.listener.as_fd(), libc::seccomp_notif_resp { id, val, error, flags });
    }

    pub(super) fn int(&self, argument: usize) -> i32 {
        self.arguments[argument] as i32
    }

    /// The very socket that the first argument names.
    pub(super) fn socket(&self) -> io::Result<Socket> {
        // Before Linux 6.9, only a whole process has a pidfd.
        let caller = match pidfd_open(self.thread, PidfdFlags::from_bits_retain(libc::PIDFD_THREAD))
        {
            Ok(thread) => thread,
            Err(_) => {
                let process = self.status("Tgid")?.first().and_then(|id| Pid::from_raw(*id as i32));
                pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty())?
            }
        };
        self.is_waiting()?;
        Ok(pidfd_getfd(caller, self.int(0), PidfdGetfdFlags::empty())?.into())
    }

    /// Gives the caller a descriptor, and returns its number there.
    pub(super) fn give(&self, fd: impl AsFd, socket_flags: i32) -> io::Result<i32> {
        let (id, srcfd) = (self.id.ok_or(Errno::SRCH)?, fd.as_fd().as_raw_fd().cast_unsigned());
        let newfd_flags = (socket_flags & libc::SOCK_CLOEXEC).cast_unsigned();
        let fd = libc::seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
        sys::add_fd(self.listener.as_fd(), fd)
    }

    /// What the pointer in `argument` points at.
    pub(super) fn read(&self, argument: usize, length: usize) -> io::Result<Vec<u8>> {
        sys::read_memory(self.thread, self.arguments[argument], length)
    }

    pub(super) fn write(&self, argument: usize, bytes: &[u8]) -> io::Result<()> {
        self.is_waiting()?;
        sys::write_memory(self.thread, self.arguments[argument], bytes)
    }

    /// The path of one of the caller's entries in /proc.
    pub(super) fn proc(&self, entry: &str) -> String {
        format!("/proc/{}/{entry}", self.thread.as_raw_pid())
    }

    /// The numbers on one line of the caller's status.
    pub(super) fn status(&self, key: &str) -> io::Result<Vec<u32>> {
        // The thread's name comes first, and need not be UTF-8.
        let status = fs::read(self.proc("status"))?;
        let status = String::from_utf8_lossy(&status);
        let line = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        Ok(line.unwrap_or_default().split_whitespace().flat_map(str::parse).collect())
    }

    /// While the call waits, its thread's id cannot have passed to another.
    fn is_waiting(&self) -> io::Result<()> {
        sys::is_waiting(self.listener.as_fd(), self.id.ok_or(Errno::SRCH)?)
    }
}

/// A call that could not be handled fails, rather than waiting for ever.
impl Drop for Call {
    fn drop(&mut self) {
        self.finish(Err(Errno::AGAIN.into()));
    }
}
