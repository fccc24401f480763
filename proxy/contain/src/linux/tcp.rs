//! Leads the command's TCP connections through the proxy.

use std::collections::HashMap;
use std::io;
use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::io::Errno;
use socket2::Socket;
use tokio_util::task::TaskTracker;

use super::dns::{self, Names};
use super::gate::{self, Gates, canonical};
use super::localhost::Localhost;
use super::network::Network;
use super::notify::Call;
use super::relay::relay;
use super::tunnel::Tunnel;
use crate::plan::Proxy;

/// How long a non-blocking `connect` is held, so that a prompt refusal gives the usual error.
const PROMPT: Duration = Duration::from_millis(2);
/// The same for loopback, where programs probe ports and the answer is always prompt.
const PROMPT_ON_LOOPBACK: Duration = Duration::from_secs(1);

pub(super) struct Tcp {
    proxy: Proxy,
    network: Arc<Network>,
    gates: Gates,
    names: Arc<Mutex<Names>>,
    pub(super) localhost: Localhost,
    /// Where each captured socket asked to go, by its cookie.
    peers: Arc<Mutex<HashMap<u64, SocketAddr>>>,
    sending: TaskTracker,
}

enum Route {
    Direct,
    Proxy,
    /// Through the proxy, to this host and port.
    Tunnel(String),
}

impl Tcp {
    pub(super) fn new(proxy: Proxy, network: Arc<Network>, serves_dns: bool) -> io::Result<Self> {
        let (gates, names) = (Gates::new(&network)?, Arc::<Mutex<Names>>::default());
        if serves_dns {
            dns::serve(&network, names.clone())?;
        }
        let (localhost, peers, sending) = Default::default();
        Ok(Self { proxy, network, gates, names, localhost, peers, sending })
    }

    pub(super) fn connect(
        &self,
        call: &mut Call,
        socket: Socket,
        to: SocketAddr,
    ) -> io::Result<()> {
        let cookie = socket.cookie()?;
        // Some programs call again to learn how the first call went.
        let earlier = self.peers.lock().get(&cookie).copied();
        if let Some(earlier) = earlier {
            return socket.connect(&self.gates.address_for(earlier)?.into());
        }
        let target = match self.route(canonical(to)) {
            Route::Direct => return socket.connect(&to.into()),
            Route::Proxy => None,
            Route::Tunnel(target) => Some(target),
        };
        if let Some(failure) = socket.take_error()? {
            return Err(failure);
        }

        let gate = self.gates.address_for(to)?;
        let tunnel = Tunnel::ask(&self.proxy, target.as_deref(), self.network.is_isolated())?;
        let captured = Captured::new(self.peers.clone(), cookie, to);
        let is_blocking = !socket.nonblocking()?;
        let prompt = if self.network.is_local(to) { PROMPT_ON_LOOPBACK } else { PROMPT };
        let admit = |stream| Ok((gate::admit(&self.network, &socket, gate)?, stream));
        let joined = if is_blocking || tunnel.is_answered_within(prompt) {
            let stream = tunnel.opened()?;
            gate::approach(&socket, gate)?;
            admit(stream)
        } else {
            gate::approach(&socket, gate)?;
            call.finish(Err(Errno::INPROGRESS.into()));
            tunnel.opened().and_then(admit)
        };
        // On a socket that is still connecting, this makes the attempt fail.
        let (inside, outside) = joined.inspect_err(|_| drop(socket.shutdown(Shutdown::Both)))?;
        let (inside, outside) = (asynchronous(inside.into())?, asynchronous(outside)?);
        let sending = self.sending.token();
        tokio::spawn(async move {
            let _captured = captured;
            relay(inside, outside, sending).await
        });
        if is_blocking { socket.connect(&gate.into()) } else { Err(Errno::INPROGRESS.into()) }
    }

    /// Where a captured socket believes that it is connected to.
    pub(super) fn peer_of(&self, socket: &Socket) -> Option<SocketAddr> {
        let peer = self.peers.lock().get(&socket.cookie().ok()?).copied();
        peer.filter(|_| socket.peer_addr().is_ok())
    }

    /// Completes once all that the command wrote has been passed on.
    pub(super) async fn sent(&self) {
        self.sending.close();
        self.sending.wait().await;
    }

    fn route(&self, to: SocketAddr) -> Route {
        let (proxy, port) = (canonical(self.proxy.address), to.port());
        if !self.network.is_local(to) {
            return match self.names.lock().name_of(to.ip()) {
                Some(name) if format!("{name}:{port}") == self.proxy.authority => Route::Proxy,
                Some(name) => Route::Tunnel(format!("{name}:{port}")),
                None if to == proxy => Route::Proxy,
                None => Route::Tunnel(to.to_string()),
            };
        }
        if port == self.proxy.usual_port || self.network.is_local(proxy) && port == proxy.port() {
            return Route::Proxy;
        }
        let is_direct = match self.network.is_isolated() {
            true => self.network.listens_at(to),
            false => self.localhost.is_direct(port),
        };
        if is_direct { Route::Direct } else { Route::Tunnel(to.to_string()) }
    }
}

/// An entry of `peers`, for as long as its connection lasts.
struct Captured(Arc<Mutex<HashMap<u64, SocketAddr>>>, u64);

impl Captured {
    fn new(peers: Arc<Mutex<HashMap<u64, SocketAddr>>>, cookie: u64, to: SocketAddr) -> Self {
        peers.lock().insert(cookie, to);
        Self(peers, cookie)
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

fn asynchronous(stream: std::net::TcpStream) -> io::Result<tokio::net::TcpStream> {
    stream.set_nonblocking(true)?;
    tokio::net::TcpStream::from_std(stream)
}
