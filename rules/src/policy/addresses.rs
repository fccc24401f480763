//! The settings of `destination` and `egress`: lists of chats and of hosts.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::{DenyList, Shared};
use crate::parse::plain_id;
use crate::{Action, Channel, Chat};

#[derive(Clone, Debug, Deserialize)]
pub struct Destination {
    pub action: Action,
    pub allow: Shared<Vec<Address>>,
    /// Wins over `allow`.
    pub deny: DenyList<Address>,
}

/// `CHANNEL`, `CHANNEL:CHAT` or `*`. A `*` in the chat stands for any run of characters.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Address {
    pub(crate) channel: Option<Channel>,
    chat: Option<String>,
}

impl Address {
    pub(crate) fn covers(&self, channel: Channel, chat: &Chat) -> bool {
        self.channel.is_none_or(|own| own == channel)
            && self.chat.as_ref().is_none_or(|name| chat.is_called(name))
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (name, chat) = match text.split_once(':') {
            Some((name, chat)) => (name.trim(), Some(plain_id(chat)?)),
            None => (text.trim(), None),
        };
        match name.parse().ok() {
            None if name != "*" => {
                Err(r#"expected a channel or a chat on one, such as "slack" or "telegram:-100500""#)
            }
            channel => Ok(Self { channel, chat }),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Egress {
    pub action: Action,
    pub allow: Shared<Vec<Host>>,
    /// Wins over `allow`, and over known upstreams.
    pub deny: DenyList<Host>,
    /// Relayed unread, even for an agent that is restricted or halted.
    pub tunnel: Shared<Vec<Host>>,
}

impl Egress {
    /// Whether `tunnel` has this host. For a known upstream's it must be named outright, so that a
    /// wide entry switches off no channel's checks.
    pub fn tunnels(&self, host: &str, port: u16, is_known_upstream: bool) -> bool {
        let address = host.parse().ok();
        let is_exact = |entry: &Host| match &entry.matcher {
            HostMatcher::Name(_) => !entry.is_wildcard(),
            HostMatcher::Network(network) => network.prefix_len() == network.max_prefix_len(),
        };
        self.tunnel.iter().filter(|entry| !is_known_upstream || is_exact(entry)).any(|entry| {
            entry.has_name(host, port) || address.is_some_and(|ip| entry.has_address(ip, port))
        })
    }

    /// The hosts that the lists name outright for `port`, the denied ones first.
    pub fn names_at(&self, port: u16) -> impl Iterator<Item = String> {
        let hosts = self.deny.iter().chain(self.allow.iter()).chain(self.tunnel.iter());
        let at_port = hosts.filter(move |host| host.port.is_none_or(|own| own == port));
        at_port.filter(|host| !host.is_wildcard()).filter_map(|host| match &host.matcher {
            HostMatcher::Name(name) => Some(name.pattern()),
            HostMatcher::Network(_) => None,
        })
    }

    /// The ports of loopback that `deny` names.
    pub fn denied_local_ports(&self) -> impl Iterator<Item = u16> {
        let is_local = |host: &&Host| match &host.matcher {
            HostMatcher::Name(name) => name.matches("localhost"),
            HostMatcher::Network(network) => {
                network.addr().is_loopback() || network.prefix_len() == 0
            }
        };
        self.deny.iter().filter(is_local).filter_map(|host| host.port)
    }
}

/// `name`, `*.name`, an address or a network, each with or without `:port`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Host {
    matcher: HostMatcher,
    port: Option<u16>,
}

#[derive(Clone, Debug)]
enum HostMatcher {
    Name(WildMatch),
    Network(IpNet),
}

impl Host {
    pub(crate) fn has_name(&self, host: &str, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
            && matches!(&self.matcher, HostMatcher::Name(name) if name.matches(host))
    }

    pub(crate) fn has_address(&self, address: IpAddr, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
            && matches!(self.matcher, HostMatcher::Network(network) if network.contains(&address))
    }

    pub(crate) fn is_network(&self) -> bool {
        matches!(self.matcher, HostMatcher::Network(_))
    }

    pub(crate) fn is_wildcard(&self) -> bool {
        matches!(&self.matcher, HostMatcher::Name(name) if name.pattern_chars().contains(&'*'))
    }
}

impl TryFrom<String> for Host {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim().to_ascii_lowercase();
        let with_port =
            text.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
        let (host, port) = match with_port.and_then(|(host, port)| Some((host, port.parse().ok()?)))
        {
            Some((host, port)) => (host, Some(port)),
            None => (text.as_str(), None),
        };
        let host = host.trim_matches(['[', ']']).trim_end_matches('.');
        let is_name = !host.is_empty()
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "*.-_".contains(c));
        let matcher = match host.parse().or_else(|_| host.parse::<IpAddr>().map(IpNet::from)) {
            Ok(network) => HostMatcher::Network(network),
            Err(_) if is_name => HostMatcher::Name(WildMatch::new(host)),
            Err(_) => {
                return Err(
                    r#"expected a host or a network, such as "*.example.org", "localhost:3000" or "10.0.0.0/8""#,
                );
            }
        };
        Ok(Self { matcher, port })
    }
}
