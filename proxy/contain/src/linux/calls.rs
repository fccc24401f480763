//! Answers each system call that the filter asks about.
//!
//! The supervisor makes every `connect` itself, on the caller's socket and from its own copy of the
//! address. If the kernel went on with the caller's, another thread could swap either after the check.

use std::sync::Arc;
use std::{fs, io};

use rustix::io::Errno;
use socket2::{Domain, SockFilter, Socket, Type};

use super::address::Address;
use super::network::Network;
use super::notify::{Answer, Call};
use super::remedy::Required;
use super::sys;
use super::tcp::Tcp;
use super::unix::UnixSockets;
use crate::error::Error;
use crate::plan::Plan;

pub(super) struct Calls {
    pub(super) tcp: Arc<Tcp>,
    unix: UnixSockets,
    network: Arc<Network>,
    has_udp: bool,
}

impl Calls {
    pub(super) fn new(plan: Plan, network: Network) -> Result<Self, Error> {
        let Plan { proxy, sandbox, protected, .. } = plan;
        let (network, has_udp) = (Arc::new(network), sandbox.as_ref().is_none_or(|it| it.udp));
        let tcp =
            Arc::new(Tcp::new(proxy, network.clone(), !has_udp).required("listen on loopback")?);
        tcp.localhost.guard(&protected);
        for port in sandbox.iter().flat_map(|sandbox| &sandbox.ports) {
            network.clone().publish(*port).map_err(|cause| {
                Error::Failed(format!("cannot listen on port {port} of `allow_ports`: {cause}"))
            })?;
        }
        let unix = UnixSockets::new(sandbox.map(|sandbox| sandbox.sockets))?;
        Ok(Self { tcp, unix, network, has_udp })
    }

    pub(super) fn answer(&self, call: &mut Call) -> io::Result<Answer> {
        match call.number {
            libc::SYS_connect => self.connect(call).map(|()| Answer::Value(0)),
            libc::SYS_getpeername => self.peer_name(call),
            libc::SYS_socket => self.datagram_socket(call),
            libc::SYS_socketpair => packet_pair(call),
            libc::SYS_listen => {
                match call.socket() {
                    Ok(socket) if self.network.is_isolated() => self.unix.note_listener(&socket),
                    Ok(socket) => self.tcp.localhost.note_listener(&socket),
                    // The kernel has the right error for it.
                    Err(_) => {}
                }
                Ok(Answer::Continue)
            }
            libc::SYS_prlimit64 => limits(call),
            _ => Err(Errno::NOSYS.into()),
        }
    }

    fn connect(&self, call: &mut Call) -> io::Result<()> {
        let length = usize::try_from(call.int(2)).ok();
        let length = length.filter(|length| *length <= size_of::<libc::sockaddr_storage>());
        let (bytes, socket) = (call.read(1, length.ok_or(Errno::INVAL)?)?, call.socket()?);
        let domain = socket.domain()?;
        let is_tcp = [Domain::IPV4, Domain::IPV6].contains(&domain)
            && socket.r#type()? == Type::STREAM
            && !self.network.is_nested(&socket)?;
        match Address::parse(&bytes) {
            Address::Ip(to) if is_tcp => self.tcp.connect(call, socket, to),
            Address::Path(_) | Address::Other if is_tcp => Err(Errno::AFNOSUPPORT.into()),
            Address::Path(path) if domain == Domain::UNIX => self.unix.connect(call, &socket, path),
            _ => sys::connect(&socket, &bytes),
        }
    }

    /// A captured connection gives the address that was asked for, as FTP and others need.
    fn peer_name(&self, call: &Call) -> io::Result<Answer> {
        let Some(peer) = self.tcp.peer_of(&call.socket()?) else { return Ok(Answer::Continue) };
        let (peer, room) = (Address::bytes_of(peer), call.read(2, 4)?);
        let room = room.first_chunk().copied().map_or(0, u32::from_ne_bytes) as usize;
        call.write(1, &peer[..room.min(peer.len())])?;
        call.write(2, &(peer.len() as u32).to_ne_bytes())?;
        Ok(Answer::Value(0))
    }

    /// A socket in the host's network that hears nothing from port 443. HTTP/3 would go round the
    /// rules, and its clients fall back to TCP.
    fn datagram_socket(&self, call: &Call) -> io::Result<Answer> {
        use libc::{BPF_ABS, BPF_H, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET};

        if !self.has_udp || !self.network.holds(call)? {
            return Ok(Answer::Continue);
        }
        let socket = Socket::new(call.int(0).into(), call.int(1).into(), Some(call.int(2).into()))?;
        socket.attach_filter(&[
            SockFilter::new((BPF_LD | BPF_H | BPF_ABS) as u16, 0, 0, 0),
            SockFilter::new((BPF_JMP | BPF_JEQ) as u16, 0, 1, 443),
            SockFilter::new(BPF_RET as u16, 0, 0, 0),
            SockFilter::new(BPF_RET as u16, 0, 0, u32::MAX),
        ])?;
        sys::set_option(&socket, (libc::SOL_SOCKET, libc::SO_LOCK_FILTER), 1)?;
        call.give(socket, call.int(1)).map(Answer::Value)
    }
}

/// In place of a pair of datagram sockets. It works alike, but cannot send to any other socket.
fn packet_pair(call: &Call) -> io::Result<Answer> {
    let kind = libc::SOCK_SEQPACKET | call.int(1) & libc::SOCK_NONBLOCK;
    let (one, other) = Socket::pair(call.int(0).into(), kind.into(), None)?;
    let numbers = [call.give(one, call.int(1))?, call.give(other, call.int(1))?];
    call.write(3, numbers.map(i32::to_ne_bytes).as_flattened())?;
    Ok(Answer::Value(0))
}

/// A low limit would kill the server as surely as a signal, so only contained processes take one.
fn limits(call: &Call) -> io::Result<Answer> {
    let of = |process: &str, kind: &str| fs::read_link(format!("/proc/{process}/ns/{kind}")).ok();
    let sets_none = call.arguments[2] == 0;
    let has_own_pids = fs::read_link(call.proc("ns/pid")).ok() != of("self", "pid");
    // The supervisor cannot look at the namespaces of any process outside.
    let target = of(&call.int(0).to_string(), "user");
    match sets_none || has_own_pids || target.is_some() && target != of("self", "user") {
        true => Ok(Answer::Continue),
        false => Err(Errno::PERM.into()),
    }
}
