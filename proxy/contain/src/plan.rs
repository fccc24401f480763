//! What a contained command may reach and see.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, Serialize)]
pub struct Plan {
    pub proxy: Proxy,
    /// Added to the system's trust store, as the command sees it.
    pub ca: Certificate,
    /// With none, the command shares this host's network and sockets.
    pub sandbox: Option<Sandbox>,
    /// A folder that exists and is to be hidden. The supervisor keeps its own mounts beneath it.
    pub state_dir: PathBuf,
    pub protected: Protected,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Proxy {
    pub address: SocketAddr,
    /// As the command's variables spell it.
    pub authority: String,
    /// The value of `Proxy-Authorization`, which the command never sees.
    pub authorization: String,
    /// A port on loopback that leads to the proxy too, wherever that really is.
    pub usual_port: u16,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Certificate {
    pub pem: String,
    /// What OpenSSL looks it up by in a folder of roots.
    pub subject_hash: u32,
}

/// What a sandboxed command has besides the proxy.
#[derive(Debug, Deserialize, Serialize)]
pub struct Sandbox {
    pub udp: bool,
    /// Its own ports that this host may connect to.
    pub ports: Vec<u16>,
    /// This host's Unix sockets that it may connect to.
    pub sockets: Vec<PathBuf>,
}

/// What follows the rule file while the command runs. Paths are absolute, and need not exist.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
pub struct Protected {
    /// Files and folders that look empty.
    pub hidden: Vec<PathBuf>,
    /// Files in hidden folders that stay in sight.
    pub visible: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    /// Ports on loopback that the command reaches only through the proxy.
    pub guarded_ports: Vec<u16>,
    /// Whether that goes for every port of loopback but those that the command listens on.
    pub guards_localhost: bool,
}
