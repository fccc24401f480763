//! The seccomp filter: which system calls go to the supervisor, and which ways round it are closed.

use std::mem::offset_of;

use libc::*;

/// A rule applies to a system call if all of its tests hold. The first that applies decides.
type Rule<'a> = (c_long, &'a [Test], u32);

/// A test of one 32-bit word of the arguments.
#[derive(Clone, Copy)]
struct Test {
    offset: usize,
    mask: u32,
    value: u32,
    is_equal: bool,
}

const ALLOW: u32 = SECCOMP_RET_ALLOW;
const ASK: u32 = SECCOMP_RET_USER_NOTIF;
const SYS_OPEN_TREE_ATTR: c_long = 467;
/// `OPEN_TREE_NAMESPACE` and `FSMOUNT_NAMESPACE`.
const NEW_NAMESPACE: c_int = 2;
const UNSHARE_EMPTY_MNTNS: c_int = 0x10_0000;

#[rustfmt::skip]
const RULES: &[Rule] = &[
    (SYS_connect, &[], ASK),
    (SYS_getpeername, &[], ASK),
    (SYS_listen, &[], ASK),
    (SYS_prlimit64, &[is(0, 0).not()], ASK),

    // Other families and protocols, such as SCTP and vsock, can reach a host with no `connect`.
    (SYS_socket, &[is(0, AF_UNIX)], ALLOW),
    (SYS_socket, &[is(0, AF_NETLINK)], ALLOW),
    (SYS_socket, &[is(0, AF_INET).not(), is(0, AF_INET6).not()], fail(EAFNOSUPPORT)),
    (SYS_socket, &[kind(SOCK_STREAM), is(2, 0)], ALLOW),
    (SYS_socket, &[kind(SOCK_STREAM), is(2, IPPROTO_TCP)], ALLOW),
    (SYS_socket, &[kind(SOCK_DGRAM)], ASK),
    // The kernel grants these only in a network namespace that the command made itself.
    (SYS_socket, &[kind(SOCK_RAW)], ALLOW),
    (SYS_socket, &[], fail(EPROTONOSUPPORT)),

    // So can TCP Fast Open and io_uring. Programs do without where a kernel lacks them.
    (SYS_sendto, &[has(3, MSG_FASTOPEN)], fail(EOPNOTSUPP)),
    (SYS_sendmsg, &[has(2, MSG_FASTOPEN)], fail(EOPNOTSUPP)),
    (SYS_sendmmsg, &[has(3, MSG_FASTOPEN)], fail(EOPNOTSUPP)),
    (SYS_setsockopt, &[is(1, IPPROTO_TCP), is(2, TCP_FASTOPEN_CONNECT)], fail(EOPNOTSUPP)),
    (SYS_io_uring_setup, &[], fail(ENOSYS)),

    // These make a mount namespace that lacks our mounts, from which a covered file can be removed.
    // The flags of `clone3` are out of a filter's sight, and programs fall back to `clone`.
    (SYS_open_tree, &[has(2, NEW_NAMESPACE)], fail(EINVAL)),
    (SYS_OPEN_TREE_ATTR, &[has(2, NEW_NAMESPACE)], fail(EINVAL)),
    (SYS_fsmount, &[has(1, NEW_NAMESPACE)], fail(EINVAL)),
    (SYS_unshare, &[has(0, UNSHARE_EMPTY_MNTNS)], fail(EINVAL)),
    (SYS_clone3, &[], fail(ENOSYS)),

    // If the supervisor died, a listener of the command's own could answer in its place.
    (SYS_seccomp, &[has(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int)], fail(EBUSY)),
    // These type into the terminal, and so into the operator's shell.
    (SYS_ioctl, &[is(1, TIOCSTI as c_int)], fail(EPERM)),
    (SYS_ioctl, &[is(1, TIOCLINUX as c_int)], fail(EPERM)),
];

/// A Unix datagram can go to any of the host's sockets, with no `connect`.
#[rustfmt::skip]
const SANDBOX_RULES: &[Rule] = &[
    (SYS_socket, &[is(0, AF_UNIX), kind(SOCK_STREAM).not(), kind(SOCK_SEQPACKET).not()], fail(EACCES)),
    (SYS_socketpair, &[kind(SOCK_STREAM).not(), kind(SOCK_SEQPACKET).not()], ASK),
];

/// `AUDIT_ARCH_*`, or none on a machine whose system calls these rules may not cover.
const ARCH: Option<u32> = match () {
    () if cfg!(target_arch = "x86_64") => Some(0xc000_003e),
    () if cfg!(all(target_arch = "aarch64", target_endian = "little")) => Some(0xc000_00b7),
    () => None,
};
const X32_CALL: u32 = 0x4000_0000;

/// It is empty on a machine that is not supported, and the kernel refuses that.
pub(super) fn program(is_sandboxed: bool) -> Vec<sock_filter> {
    let Some(arch) = ARCH else { return Vec::new() };
    let number = offset_of!(seccomp_data, nr);
    let word = |offset, mask, value| Test { offset, mask, value, is_equal: true };

    // The 32-bit tables number their calls differently.
    let mut program =
        compile(&[word(offset_of!(seccomp_data, arch), !0, arch).not()], fail(ENOSYS));
    program.extend(compile(&[word(number, X32_CALL, X32_CALL)], fail(ENOSYS)));
    for (call, tests, action) in SANDBOX_RULES.iter().filter(|_| is_sandboxed).chain(RULES) {
        program.extend(compile(&[&[word(number, !0, *call as u32)], *tests].concat(), *action));
    }
    program.extend(compile(&[], ALLOW));
    program
}

/// Returns `action` if every test holds, and otherwise goes on after its own last instruction.
fn compile(tests: &[Test], action: u32) -> Vec<sock_filter> {
    let op = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let mut code = Vec::new();
    for (index, test) in tests.iter().enumerate() {
        let skip = (3 * (tests.len() - index) - 2) as u8;
        let (if_equal, if_not) = if test.is_equal { (0, skip) } else { (skip, 0) };
        code.push(op(BPF_LD | BPF_W | BPF_ABS, test.offset as u32, 0, 0));
        code.push(op(BPF_ALU | BPF_AND | BPF_K, test.mask, 0, 0));
        code.push(op(BPF_JMP | BPF_JEQ | BPF_K, test.value, if_equal, if_not));
    }
    code.push(op(BPF_RET | BPF_K, action, 0, 0));
    code
}

const fn fail(errno: c_int) -> u32 {
    SECCOMP_RET_ERRNO | errno.cast_unsigned()
}

/// Only the low word counts, as for every `int` that the kernel takes.
const fn is(argument: usize, value: c_int) -> Test {
    let offset = offset_of!(seccomp_data, args) + 8 * argument;
    Test { offset, mask: !0, value: value.cast_unsigned(), is_equal: true }
}

const fn has(argument: usize, flag: c_int) -> Test {
    Test { mask: flag.cast_unsigned(), ..is(argument, flag) }
}

/// A socket's type, without its flags.
const fn kind(value: c_int) -> Test {
    Test { mask: 0xf, ..is(1, value) }
}

impl Test {
    const fn not(self) -> Self {
        Self { is_equal: !self.is_equal, ..self }
    }
}
