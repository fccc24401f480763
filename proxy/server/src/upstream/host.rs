//! How hosts are spelt, and the patterns that say which are an upstream's.

use std::net::{IpAddr, Ipv4Addr};

use http::uri::{Authority, Scheme};
use outwarden_rules::tool::canonical_host;
use outwarden_wire::is_below;
use wildmatch::WildMatch;

pub(super) struct HostPattern {
    name: Name,
    pub(super) port: Option<u16>,
    /// Empty, unless only this part of the host is the upstream's.
    path: String,
    /// Whether any other pattern that matches comes first.
    gives_way: bool,
}

enum Name {
    Exact(String),
    Wildcard(WildMatch),
    /// What stands before and after one of AWS's regions. A wildcard there would also match
    /// anybody's S3 bucket.
    Regional(String, String),
}

impl HostPattern {
    /// `name`, `*.name` or `name:port`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let authority: Authority = text.trim().parse().ok()?;
        let (host, _) = host_and_port(&Scheme::HTTPS, &authority);
        let port = authority.port_u16();
        if host.is_empty() || port.is_none() && authority.as_str() != authority.host() {
            return None;
        }
        let is_exact = !host.contains('*');
        let name = if is_exact { Name::Exact(host) } else { Name::Wildcard(WildMatch::new(&host)) };
        Some(Self { name, port, path: String::new(), gives_way: false })
    }

    /// The same, or with `{region}` or a path.
    pub(super) fn built_in(text: &str) -> Option<Self> {
        let (host, path) = text.split_at(text.find('/').unwrap_or(text.len()));
        let path = path.to_owned();
        Some(match host.split_once("{region}") {
            Some((start, end)) => {
                let name = Name::Regional(start.into(), end.into());
                Self { name, port: None, path, gives_way: false }
            }
            None => Self { path, ..Self::parse(host)? },
        })
    }

    pub(super) fn giving_way(self) -> Self {
        Self { gives_way: true, ..self }
    }

    pub(super) fn matches(&self, host: &str, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
            && match &self.name {
                Name::Exact(name) => name == host,
                Name::Wildcard(name) => name.matches(host),
                Name::Regional(start, end) => host
                    .strip_prefix(start)
                    .and_then(|it| it.strip_suffix(end))
                    .is_some_and(is_region),
            }
    }

    pub(super) fn covers(&self, path: &str) -> bool {
        self.path.is_empty() || is_below(path, &self.path)
    }

    pub(super) fn is_exact(&self) -> bool {
        matches!(self.name, Name::Exact(_))
    }

    /// Of those that match a host, the highest wins.
    pub(super) fn rank(&self) -> (bool, bool, usize) {
        let fixed = match &self.name {
            Name::Exact(name) => name.len(),
            Name::Wildcard(name) => name.pattern_chars().iter().filter(|c| **c != '*').count(),
            Name::Regional(start, end) => start.len() + end.len(),
        };
        (!self.gives_way, self.port.is_some(), fixed)
    }
}

/// Such as `us-gov-west-1`.
fn is_region(label: &str) -> bool {
    label.rsplit_once('-').is_some_and(|(place, number)| {
        number.parse::<u8>().is_ok()
            && place.bytes().all(|it| it.is_ascii_lowercase() || it == b'-')
    })
}

/// One spelling for a host: lower case, with no trailing dot and an address in its usual form.
pub(crate) fn host_and_port(scheme: &Scheme, authority: &Authority) -> (String, u16) {
    let host = authority.host().trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
    let may_be_address = host.starts_with(|c: char| c.is_ascii_digit()) || host.contains(':');
    let is_usual = !may_be_address || host.contains('%') || host.parse::<Ipv4Addr>().is_ok();
    let host = if is_usual { host } else { canonical_host(&host) };
    (host, authority.port_u16().unwrap_or(default_port(scheme)))
}

pub(crate) fn is_loopback(host: &str) -> bool {
    let address = host.split('%').next().and_then(|unscoped| unscoped.parse::<IpAddr>().ok());
    host.rsplit('.').next() == Some("localhost")
        || address.is_some_and(|ip| ip.to_canonical().is_loopback() || ip.is_unspecified())
}

pub(crate) fn default_port(scheme: &Scheme) -> u16 {
    if *scheme == Scheme::HTTP { 80 } else { 443 }
}
