//! The command's network: the host's, or in a sandbox one that has loopback alone.

use std::fs::{self, File};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use rustix::io::Errno;
use rustix::process::Pid;
use rustix::thread::move_into_link_name_space;
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpSocket, TcpStream};

use super::notify::Call;
use super::relay::relay;
use super::sys;

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
/// Resolvers ask for no IPv4 address unless the host has one besides 127.0.0.1.
const ALIAS: Ipv4Addr = Ipv4Addr::new(198, 19, 255, 1);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

pub(super) struct Network {
    /// `None` where it is the host's.
    namespace: Option<File>,
    /// As /proc shows it.
    name: PathBuf,
    /// As sockets show it, and then the host's.
    cookies: [u64; 2],
}

impl Network {
    pub(super) fn of(command: Pid, is_sandboxed: bool) -> io::Result<Self> {
        let link = format!("/proc/{}/ns/net", command.as_raw_pid());
        let namespace = is_sandboxed.then(|| File::open(&link)).transpose()?;
        let mut network = Self { namespace, name: fs::read_link(link)?, cookies: [0; 2] };
        let inside = network.socket(Domain::IPV4, Type::DGRAM)?;
        let outside = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
        network.cookies = [sys::network_of(&inside)?, sys::network_of(outside)?];
        if is_sandboxed {
            sys::bring_up_loopback(inside, ALIAS)?;
        }
        Ok(network)
    }

    pub(super) fn is_isolated(&self) -> bool {
        self.namespace.is_some()
    }

    /// Whether `address` leads to this network itself. The kernel takes 0.0.0.0 for loopback too.
    pub(super) fn is_local(&self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        ip.is_loopback() || ip.is_unspecified() || self.is_isolated() && ip == ALIAS
    }

    pub(super) fn socket(&self, domain: Domain, kind: Type) -> io::Result<Socket> {
        let Some(namespace) = &self.namespace else { return Socket::new(domain, kind, None) };
        // A thread that has entered cannot come back.
        on_own_thread(|| {
            move_into_link_name_space(namespace.as_fd(), None)?;
            Socket::new(domain, kind, None)
        })
    }

    /// False for a caller in a network that the command made, for a sandbox of its own.
    pub(super) fn holds(&self, call: &Call) -> io::Result<bool> {
        Ok(fs::read_link(call.proc("ns/net"))? == self.name)
    }

    /// Whether a socket is in such a network, from which nothing leads out.
    pub(super) fn is_nested(&self, socket: &Socket) -> io::Result<bool> {
        match sys::network_of(socket)? {
            own if own == self.cookies[0] => Ok(false),
            host if host == self.cookies[1] => Err(Errno::ACCESS.into()),
            _ => Ok(true),
        }
    }

    /// Whether something in this network listens at `to`, or at that port of loopback.
    pub(super) fn listens_at(&self, to: SocketAddr) -> bool {
        let is_taken = |ip| {
            let address = SocketAddr::new(ip, to.port());
            let socket = self.socket(Domain::for_address(address), Type::STREAM)?;
            socket.set_reuse_address(true)?;
            io::Result::Ok(
                socket.bind(&address.into()).is_err_and(|it| it.kind() == io::ErrorKind::AddrInUse),
            )
        };
        [to.ip()].into_iter().chain(LOOPBACK).any(|ip| is_taken(ip).unwrap_or(false))
    }

    /// Leads a port of the host's loopback to the same port in here.
    pub(super) fn publish(self: Arc<Self>, port: u16) -> io::Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((caller, _)) => drop(tokio::spawn(self.clone().lead_in(caller, port))),
                    Err(_) => tokio::time::sleep(ACCEPT_BACKOFF).await,
                }
            }
        });
        Ok(())
    }

    async fn lead_in(self: Arc<Self>, caller: TcpStream, port: u16) -> io::Result<()> {
        for address in LOOPBACK.map(|ip| SocketAddr::new(ip, port)) {
            let socket = self.socket(Domain::for_address(address), Type::STREAM.nonblocking())?;
            if let Ok(inside) = TcpSocket::from_std_stream(socket.into()).connect(address).await {
                return relay(inside, caller, ()).await;
            }
        }
        Ok(())
    }
}

/// For work that changes its thread for good.
pub(super) fn on_own_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|_| Err(Errno::AGAIN.into()))
    })
}
