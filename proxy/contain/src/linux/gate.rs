//! Holds a socket in the connecting state until the proxy has its answer.
//!
//! A plain listener would accept at once, and a program would then take every host to be up. The
//! gate drops each SYN instead. A socket on the gate's own address later connects back, and TCP
//! joins the two in a simultaneous open.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use rustix::io::Errno;
use socket2::{Domain, Socket, Type};

use super::network::Network;
use super::sys;

/// On loopback, and apart from the addresses that programs use.
const V4: Ipv4Addr = Ipv4Addr::new(127, 88, 77, 1);
const HANDSHAKE: Duration = Duration::from_secs(2);

pub(super) struct Gates {
    v4: Gate,
    /// `None` on a host without IPv6.
    v6: Option<Gate>,
}

impl Gates {
    pub(super) fn new(network: &Network) -> io::Result<Self> {
        let v6 = Gate::new(network, Ipv6Addr::LOCALHOST.into()).ok();
        Ok(Self { v4: Gate::new(network, V4.into())?, v6 })
    }

    /// What a socket that asked for `to` must connect to instead.
    pub(super) fn address_for(&self, to: SocketAddr) -> io::Result<SocketAddr> {
        match (to, to.ip().to_canonical()) {
            (SocketAddr::V4(_), _) => Ok(self.v4.address),
            (_, IpAddr::V4(_)) => Ok((V4.to_ipv6_mapped(), self.v4.address.port()).into()),
            _ => Ok(self.v6.as_ref().ok_or(Errno::NETUNREACH)?.address),
        }
    }
}

struct Gate {
    address: SocketAddr,
    _listener: Socket,
}

impl Gate {
    fn new(network: &Network, ip: IpAddr) -> io::Result<Self> {
        let address = SocketAddr::new(ip, 0);
        let listener = network.socket(Domain::for_address(address), Type::STREAM)?;
        // No ordinary packet has so high a TTL. A packet filter would need a privilege.
        let lowest_ttl = match ip {
            IpAddr::V4(_) => (libc::IPPROTO_IP, libc::IP_MINTTL),
            IpAddr::V6(_) => (libc::IPPROTO_IPV6, libc::IPV6_MINHOPCOUNT),
        };
        sys::set_option(&listener, lowest_ttl, 255)?;
        listener.bind(&address.into())?;
        // Only now, or the kernel could pick the port of another agent's gate.
        listener.set_reuse_port(true)?;
        listener.listen(1)?;
        Ok(Self { address: local_address(&listener)?, _listener: listener })
    }
}

/// Starts to connect `socket` to `gate`, and does not wait.
pub(super) fn approach(socket: &Socket, gate: SocketAddr) -> io::Result<()> {
    let was_nonblocking = socket.nonblocking()?;
    socket.set_nonblocking(true)?;
    let started = socket.connect(&gate.into());
    socket.set_nonblocking(was_nonblocking)?;
    match started {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(()),
    }
}

/// Completes the connection of a socket that waits at `gate`, and returns its other end.
pub(super) fn admit(network: &Network, socket: &Socket, gate: SocketAddr) -> io::Result<Socket> {
    let gate = canonical(gate);
    let other_end = network.socket(Domain::for_address(gate), Type::STREAM)?;
    other_end.set_reuse_port(true)?;
    other_end.bind(&gate.into())?;
    other_end.connect_timeout(&local_address(socket)?.into(), HANDSHAKE)?;
    Ok(other_end)
}

fn local_address(socket: &Socket) -> io::Result<SocketAddr> {
    Ok(canonical(socket.local_addr()?.as_socket().ok_or(Errno::AFNOSUPPORT)?))
}

/// With an IPv4 address as such, and not mapped into IPv6.
pub(super) fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}
