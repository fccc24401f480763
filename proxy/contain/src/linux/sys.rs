//! The system calls that have no safe wrapper in a library. All of Outwarden's unsafe code is here.

#![allow(unsafe_code)]

use std::io::{self, ErrorKind};
use std::mem;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::ptr;

use libc::{c_int, c_long, c_ulong};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::Pid;
use rustix::thread::{UnshareFlags, unshare_unsafe};

fn checked(result: impl Into<c_long>) -> io::Result<c_long> {
    Some(result.into()).filter(|result| *result >= 0).ok_or_else(io::Error::last_os_error)
}

/// Takes over a descriptor that this process was started with.
pub(super) fn inherit(number: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: F_GETFD touches no memory.
    let flags = checked(unsafe { libc::fcntl(number, libc::F_GETFD) })?;
    if number <= 2 || flags != 0 {
        return Err(ErrorKind::InvalidInput.into());
    }
    // SAFETY: It is open, and has no owner: all that this process opens is close-on-exec.
    let fd = unsafe { OwnedFd::from_raw_fd(number) };
    fcntl_setfd(&fd, FdFlags::CLOEXEC)?;
    Ok(fd)
}

pub(super) fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: Only a table of descriptors is unsafe to unshare.
    Ok(unsafe { unshare_unsafe(flags - UnshareFlags::FILES) }?)
}

/// The child's id, or `None` in the child. It fails if this process has other threads.
pub(super) fn fork() -> io::Result<Option<Pid>> {
    // The kernel refuses this where there are threads, and otherwise does nothing.
    unshare(UnshareFlags::from_bits_retain(libc::CLONE_VM.cast_unsigned()))?;
    // SAFETY: No other thread can hold a lock.
    Ok(Pid::from_raw(checked(unsafe { libc::fork() })? as i32))
}

/// Returns the descriptor on which the filter asks.
pub(super) fn install_filter(program: &[libc::sock_filter]) -> io::Result<OwnedFd> {
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    let install = |flags: c_ulong| {
        // Without SPEC_ALLOW, older kernels slow the command down with Spectre mitigations.
        let flags =
            flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        let mode = libc::SECCOMP_SET_MODE_FILTER;
        // SAFETY: The kernel only reads `program`, which points at `len` instructions.
        checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) })
    };
    // Since Linux 5.19, a signal need not interrupt a call that is being answered.
    let fd = install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?;
    // SAFETY: The kernel has just opened it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

pub(super) fn receive_call(listener: BorrowedFd<'_>) -> io::Result<libc::seccomp_notif> {
    // SAFETY: It holds only integers, and is the type that this request writes.
    unsafe {
        let mut call: libc::seccomp_notif = mem::zeroed();
        checked(libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call))?;
        Ok(call)
    }
}

pub(super) fn is_waiting(listener: BorrowedFd<'_>, id: u64) -> io::Result<()> {
    let request = libc::SECCOMP_IOCTL_NOTIF_ID_VALID;
    // SAFETY: This request reads a `u64`.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), request, &id) }).map(drop)
}

pub(super) fn answer(listener: BorrowedFd<'_>, answer: libc::seccomp_notif_resp) -> io::Result<()> {
    let request = libc::SECCOMP_IOCTL_NOTIF_SEND;
    // SAFETY: This request reads that type.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), request, &answer) }).map(drop)
}

/// Returns the descriptor's number in the caller.
pub(super) fn add_fd(listener: BorrowedFd<'_>, fd: libc::seccomp_notif_addfd) -> io::Result<c_int> {
    let request = libc::SECCOMP_IOCTL_NOTIF_ADDFD;
    // SAFETY: This request reads that type.
    Ok(checked(unsafe { libc::ioctl(listener.as_raw_fd(), request, &fd) })? as c_int)
}

pub(super) fn read_memory(pid: Pid, address: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0_u8; length];
    let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let theirs = libc::iovec { iov_base: address as *mut _, iov_len: length };
    // SAFETY: Of our memory it writes only `bytes`.
    let read = unsafe { libc::process_vm_readv(pid.as_raw_pid(), &ours, 1, &theirs, 1, 0) };
    whole(read, length).map(|()| bytes)
}

pub(super) fn write_memory(pid: Pid, address: u64, bytes: &[u8]) -> io::Result<()> {
    let ours = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    let theirs = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
    // SAFETY: Of our memory it reads only `bytes`, and `pid` is another process.
    whole(
        unsafe { libc::process_vm_writev(pid.as_raw_pid(), &ours, 1, &theirs, 1, 0) },
        bytes.len(),
    )
}

fn whole(copied: isize, length: usize) -> io::Result<()> {
    match checked(copied as c_long)? as usize == length {
        true => Ok(()),
        false => Err(io::Error::from_raw_os_error(libc::EFAULT)),
    }
}

/// Connects to a `sockaddr` of any family.
pub(super) fn connect(socket: impl AsFd, address: &[u8]) -> io::Result<()> {
    let (fd, length) = (socket.as_fd().as_raw_fd(), address.len() as libc::socklen_t);
    // SAFETY: The kernel copies `length` bytes, at any alignment.
    checked(unsafe { libc::connect(fd, address.as_ptr().cast(), length) }).map(drop)
}

/// Tells the network namespaces that sockets belong to apart.
pub(super) fn network_of(socket: impl AsFd) -> io::Result<u64> {
    let (fd, mut cookie, mut length) = (socket.as_fd().as_raw_fd(), 0_u64, 8);
    let (level, name, value) = (libc::SOL_SOCKET, libc::SO_NETNS_COOKIE, &raw mut cookie);
    // SAFETY: It writes at most `length` bytes.
    checked(unsafe { libc::getsockopt(fd, level, name, value.cast(), &mut length) })?;
    Ok(cookie)
}

pub(super) fn set_option(
    socket: impl AsFd,
    (level, name): (c_int, c_int),
    value: c_int,
) -> io::Result<()> {
    let (fd, value) = (socket.as_fd().as_raw_fd(), ptr::from_ref(&value).cast());
    // SAFETY: It reads at most one `int`.
    checked(unsafe { libc::setsockopt(fd, level, name, value, 4) }).map(drop)
}

/// The file that a Unix socket is bound to, wherever that has been moved.
pub(super) fn file_of(socket: impl AsFd) -> io::Result<OwnedFd> {
    const SIOCUNIXFILE: libc::Ioctl = 0x89e0;
    // SAFETY: This request takes no argument, and opens a descriptor.
    unsafe {
        let fd = checked(libc::ioctl(socket.as_fd().as_raw_fd(), SIOCUNIXFILE))?;
        Ok(OwnedFd::from_raw_fd(fd as RawFd))
    }
}

/// For a mount and all below it. Unlike a remount, this keeps the flags that are locked.
pub(super) fn make_read_only(mount: impl AsFd) -> io::Result<()> {
    let (fd, flags) = (mount.as_fd().as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    let attr_set = libc::MOUNT_ATTR_RDONLY;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (path, size) = (c"".as_ptr(), size_of_val(&change));
    // SAFETY: It reads an empty string, and `size` bytes of `change`.
    checked(unsafe { libc::syscall(libc::SYS_mount_setattr, fd, path, flags, &change, size) })
        .map(drop)
}

/// Brings up loopback in the network of `socket`, with a second address.
pub(super) fn bring_up_loopback(socket: impl AsFd, alias: Ipv4Addr) -> io::Result<()> {
    let set = |name: &[u8], request: c_ulong, value: &[u8]| {
        // An `ifreq`: the interface's name, and then the value.
        let mut bytes = [0; size_of::<libc::ifreq>()];
        bytes[..name.len()].copy_from_slice(name);
        bytes[libc::IFNAMSIZ..][..value.len()].copy_from_slice(value);
        // SAFETY: Both requests take an `ifreq` that holds no pointer.
        checked(unsafe { libc::ioctl(socket.as_fd().as_raw_fd(), request as _, &mut bytes) })
    };
    set(b"lo", libc::SIOCSIFFLAGS, &(libc::IFF_UP as i16).to_ne_bytes())?;
    let address = [&(libc::AF_INET as u16).to_ne_bytes()[..], &[0, 0], &alias.octets()].concat();
    set(b"lo:1", libc::SIOCSIFADDR, &address).map(drop)
}
