//! A caller's connection: whose it is, and what it takes of its agent's share.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use http::HeaderMap;
use http::uri::{Authority, Scheme};
use outwarden_rules::file;

use crate::activity::Containment;
use crate::agents::Agents;
use crate::failure::Failure;
use crate::identity::Credentials;
use crate::route::Tunnel;
use crate::shares::{Account, Resource, SharePermit};
use crate::upstream::{AGENT_API, host_and_port, is_loopback};

/// The proxy's port unless the operator chooses another. For a contained agent it always leads here.
pub const USUAL_PORT: u16 = 8877;

/// Tunnels, sockets and sends under way hold a clone, which keeps the slot taken.
#[derive(Clone)]
pub(crate) struct Connection {
    pub(crate) tunnel: Option<Tunnel>,
    pub(crate) signed_in: Option<Arc<SignedIn>>,
    /// The address that the caller reached.
    pub(crate) local: SocketAddr,
    pub(crate) is_from_another_host: bool,
    pub(crate) slot: Arc<Slot>,
}

/// A CONNECT to this server itself. Nothing inside it can name another agent.
pub(crate) struct SignedIn {
    pub(crate) credentials: Option<Credentials>,
    pub(crate) containment: Containment,
    /// What the caller knows this server as.
    pub(crate) authority: Option<Authority>,
    /// Whether it is inside another such CONNECT.
    pub(crate) is_nested: bool,
}

impl Connection {
    /// `claimed` is what one request says.
    pub(crate) fn credentials(&self, claimed: Credentials) -> Credentials {
        self.signed_in.as_ref().and_then(|it| it.credentials.clone()).unwrap_or(claimed)
    }

    pub(crate) fn containment(&self) -> Containment {
        self.signed_in.as_ref().map_or(Containment::None, |it| it.containment)
    }

    /// How the agent is held, if a CONNECT with these headers comes from its supervisor.
    pub(crate) fn supervised(&self, headers: &HeaderMap) -> Option<Containment> {
        let header = headers.get("outwarden-containment").filter(|_| self.signed_in.is_none())?;
        header.to_str().ok()?.parse().ok()
    }

    /// Whether a caller that uses us as its proxy asks for the proxy's own port.
    pub(crate) fn leads_here(&self, authority: &Authority, settings: &file::Server) -> bool {
        let Some(port) = authority.port_u16() else { return false };
        let known_as = self.signed_in.as_ref().and_then(|it| it.authority.as_ref());
        let host = || host_and_port(&Scheme::HTTP, authority).0;
        let is_ours = |host: String| {
            is_loopback(&host)
                || host.parse::<IpAddr>().is_ok_and(|ip| ip == self.local.ip().to_canonical())
                || settings.hosts.iter().any(|own| own.eq_ignore_ascii_case(&host))
        };
        port == 0 && authority.host() == AGENT_API
            || known_as == Some(authority)
            || port == self.local.port() && is_ours(host())
            || port == USUAL_PORT && self.containment() != Containment::None && is_loopback(&host())
    }

    /// Counts the connection against the first agent that uses it.
    pub(crate) fn admit(&self, agents: &Agents, agent: &str) -> Result<Arc<Account>, Failure> {
        match self.slot.taken.get() {
            Some(SharePermit { account, .. }) if account.agent == agent => Ok(account.clone()),
            _ => {
                let account = agents.account(agent);
                self.slot.take(&account).map(|()| account)
            }
        }
    }
}

/// What a connection, or a stream of an HTTP/2 one, takes of its agent's share.
#[derive(Default)]
pub(crate) struct Slot {
    taken: OnceLock<SharePermit>,
    /// For a stream, the slot of its connection.
    parent: Option<Arc<Self>>,
    is_cut: AtomicBool,
}

impl Slot {
    pub(crate) fn for_stream(self: Arc<Self>) -> Arc<Self> {
        Arc::new(Self { parent: Some(self), ..Self::default() })
    }

    /// Has the connection end in a reset, so that an answer which was cut off does not look whole.
    pub(crate) fn cut(&self) {
        self.is_cut.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.is_cut.load(Ordering::Relaxed)
    }

    fn take(&self, account: &Arc<Account>) -> Result<(), Failure> {
        self.parent.iter().try_for_each(|parent| parent.take(account))?;
        if !self.is_taken() {
            let _ = self.taken.set(account.take(Resource::Connections, 1)?);
        }
        Ok(())
    }

    pub(crate) fn is_taken(&self) -> bool {
        self.taken.get().is_some()
    }
}
