//! A caller's connection, and what it takes of its agent's share.

use std::sync::{Arc, OnceLock};

use crate::agents::Agents;
use crate::failure::Failure;
use crate::route::Tunnel;
use crate::shares::{Account, Resource, SharePermit};

/// Tunnels, sockets and sends under way hold a clone, which keeps the slot taken.
#[derive(Clone)]
pub(crate) struct Connection {
    pub(crate) tunnel: Option<Tunnel>,
    pub(crate) is_from_another_host: bool,
    pub(crate) slot: Arc<Slot>,
}

impl Connection {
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
}

impl Slot {
    pub(crate) fn for_stream(self: Arc<Self>) -> Arc<Self> {
        Arc::new(Self { taken: OnceLock::new(), parent: Some(self) })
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
