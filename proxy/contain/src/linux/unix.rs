//! Connects to Unix sockets in the file system, which no network namespace keeps apart.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustix::fs::{Gid, Mode, OFlags, Uid, open};
use rustix::io::Errno;
use rustix::process::{chroot, fchdir, geteuid};
use rustix::thread::{UnshareFlags, set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use socket2::{Domain, SockAddr, Socket, Type};

use super::network::on_own_thread;
use super::notify::Call;
use super::sys;

/// A sandboxed command cannot connect to those that it makes beyond this.
const OWN_SOCKETS: usize = 1024;

pub(super) struct UnixSockets {
    /// The host's sockets that a sandboxed command may use. `None` allows all.
    allowed: Option<Vec<PathBuf>>,
    /// The command's own, held open so that their inode numbers pass to no other file.
    own: Mutex<HashMap<Inode, File>>,
    /// The supervisor's /proc/self/fd.
    descriptors: File,
}

type Inode = (u64, u64);

impl UnixSockets {
    pub(super) fn new(allowed: Option<Vec<PathBuf>>) -> io::Result<Self> {
        Ok(Self { allowed, own: Mutex::default(), descriptors: handle("/proc/self/fd")? })
    }

    pub(super) fn note_listener(&self, socket: &Socket) {
        let is_unix = socket.local_addr().is_ok_and(|address| address.as_pathname().is_some());
        let Some(file) = is_unix.then(|| sys::file_of(socket).ok()).flatten() else { return };
        let (file, mut own) = (File::from(file), self.own.lock());
        own.retain(|_, file| file.metadata().is_ok_and(|it| it.nlink() > 0));
        if let (Ok(metadata), true) = (file.metadata(), own.len() < OWN_SOCKETS) {
            own.insert(inode(&metadata), file);
        }
    }

    pub(super) fn connect(&self, call: &Call, socket: &Socket, path: &Path) -> io::Result<()> {
        let allowed = self.allowed.as_ref().map(|paths| {
            paths.iter().flat_map(fs::metadata).map(|it| inode(&it)).collect::<Vec<_>>()
        });
        // Programs reach a socket whose path is too long through /proc/self/fd.
        let path = match path.strip_prefix("/proc/self") {
            Ok(rest) => Path::new(&call.proc("")).join(rest),
            Err(_) => path.to_owned(),
        };
        on_own_thread(|| {
            become_caller(call)?;
            // The file that is checked is the one that is connected to, whatever the path becomes.
            let file = handle(path)?;
            let found = inode(&file.metadata()?);
            let is_refused = allowed
                .is_some_and(|it| !it.contains(&found) && !self.own.lock().contains_key(&found));
            fchdir(&self.descriptors)?;
            let address = SockAddr::unix(file.as_raw_fd().to_string())?;
            if is_refused { Err(refusal(&address)) } else { socket.connect(&address) }
        })
    }
}

/// Programs replace a socket that refuses connections, so only one that nobody holds may seem to.
fn refusal(address: &SockAddr) -> io::Error {
    // Its holder notices nothing of a datagram socket that sends nothing.
    match Socket::new(Domain::UNIX, Type::DGRAM, None).and_then(|probe| probe.connect(address)) {
        Err(stale) if stale.kind() == io::ErrorKind::ConnectionRefused => stale,
        _ => Errno::ACCESS.into(),
    }
}

/// Gives this thread the caller's root, working folder and user.
fn become_caller(call: &Call) -> io::Result<()> {
    let (root, folder) = (handle(call.proc("root"))?, handle(call.proc("cwd"))?);
    let effective = |key| io::Result::Ok(*call.status(key)?.get(1).ok_or(Errno::SRCH)?);
    // Only root's children can have become another user.
    let user = geteuid().is_root().then(|| effective("Uid")).transpose()?.filter(|it| *it != 0);
    let groups = user.map(|_| io::Result::Ok((effective("Gid")?, call.status("Groups")?)));

    sys::unshare(UnshareFlags::FS)?;
    fchdir(root).and_then(|()| chroot(".")).and_then(|()| fchdir(folder))?;
    if let Some((user, (group, groups))) = user.zip(groups.transpose()?) {
        set_thread_groups(&groups.into_iter().map(Gid::from_raw).collect::<Vec<_>>())?;
        set_thread_res_gid(None, Gid::from_raw(group), None)?;
        set_thread_res_uid(None, Uid::from_raw(user), None)?;
    }
    Ok(())
}

fn handle(path: impl AsRef<Path>) -> io::Result<File> {
    Ok(open(path.as_ref(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?.into())
}

fn inode(metadata: &Metadata) -> Inode {
    (metadata.dev(), metadata.ino())
}
