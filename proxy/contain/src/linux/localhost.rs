//! Which ports of the host's loopback a command reaches without the proxy.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader};

use parking_lot::Mutex;
use socket2::{Domain, Socket};

use crate::plan::Protected;

/// Past this many, the command's oldest listener is taken for somebody else's.
const OWN_LISTENERS: usize = 4096;
/// The state of a listening socket in /proc/net/tcp.
const LISTENING: &str = "0A";

#[derive(Default)]
pub(super) struct Localhost(Mutex<State>);

#[derive(Default)]
struct State {
    guarded_ports: Vec<u16>,
    guards_all: bool,
    /// By inode, since a port may pass to another program.
    own_listeners: VecDeque<u64>,
}

impl Localhost {
    pub(super) fn guard(&self, protected: &Protected) {
        let mut state = self.0.lock();
        state.guarded_ports.clone_from(&protected.guarded_ports);
        state.guards_all = protected.guards_localhost;
    }

    pub(super) fn note_listener(&self, socket: &Socket) {
        if socket.domain().is_ok_and(|domain| domain != Domain::UNIX)
            && let Ok(status) = rustix::fs::fstat(socket)
        {
            let own = &mut self.0.lock().own_listeners;
            own.truncate(OWN_LISTENERS - 1);
            own.push_front(status.st_ino);
        }
    }

    /// The command's own servers stay direct, or its tests would meet the proxy's HTTP and TLS.
    pub(super) fn is_direct(&self, port: u16) -> bool {
        let state = self.0.lock();
        if state.guarded_ports.contains(&port) {
            return false;
        } else if !state.guards_all {
            return true;
        }
        let listeners = if state.own_listeners.is_empty() { vec![] } else { listeners_at(port) };
        !listeners.is_empty() && listeners.iter().all(|it| state.own_listeners.contains(it))
    }
}

/// The inodes of the sockets that listen at a port. The kernel lists those before any other.
fn listeners_at(port: u16) -> Vec<u64> {
    let (mut inodes, port) = (Vec::new(), format!(":{port:04X}"));
    for table in ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open) {
        for line in BufReader::new(table).lines().skip(1).map_while(Result::ok) {
            let fields: Vec<_> = line.split_whitespace().collect();
            let [_, address, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..] else { break };
            inodes.extend(inode.parse::<u64>().ok().filter(|_| address.ends_with(&port)));
        }
    }
    inodes
}
