//! The upstream and the URL that a request is sent to.

use std::sync::Arc;

use http::request::Parts;
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{Uri, header};
use outwarden_rules::file::UpstreamUrl;
use outwarden_rules::ledger::Keyer;
use outwarden_wire::is_below;

use super::{Tunnel, first_segment, origin_form};
use crate::failure::Failure;
use crate::links;
use crate::upstream::{Detour, Upstream, Upstreams, default_port, host_and_port, is_loopback};

#[derive(Clone)]
pub(crate) struct Route {
    pub(crate) upstream: Arc<Upstream>,
    pub(super) url: UpstreamUrl,
    /// Whether the request has no path of its own, and so is for `url` exactly as it is written.
    is_bare: bool,
    /// Present where `url` only has the name that the request gave its server.
    pub(crate) detour: Option<Arc<Detour>>,
}

impl Route {
    /// The route to an upstream's own `url`.
    pub(crate) fn home(upstream: &Arc<Upstream>) -> Option<Self> {
        Some(Self::new(upstream, upstream.url.clone()?, ""))
    }

    /// The route to a URL that `source` named. On its own server, that is still `source`.
    pub(crate) fn named_by(
        source: &Arc<Upstream>,
        url: &Uri,
        upstreams: &Upstreams,
    ) -> Result<(Self, Uri), Failure> {
        let (scheme, authority) = url.scheme().zip(url.authority()).ok_or(Failure::BadTarget)?;
        let path = url.path_and_query().map_or("/", PathAndQuery::as_str);
        let (route, path) = match source.url.as_ref().filter(|own| is_same_server(own, url)) {
            Some(own) => {
                (Self::new(source, UpstreamUrl { path: String::new(), ..own.clone() }, "/"), path)
            }
            None => Self::forward(upstreams, scheme, authority, path)?,
        };
        Ok((route, origin_form(path)?))
    }

    /// In a tunnel to an unknown host, a request keeps the name that it gives its server.
    pub(crate) fn in_tunnel(mut self, tunnel: &Tunnel, head: &Parts) -> Self {
        if tunnel.detour.is_some() && self.upstream.is_unknown() {
            let host = || Authority::try_from(head.headers.get(header::HOST)?.as_bytes()).ok();
            let named = head.uri.authority().cloned().or_else(host);
            self.url.authority = named.unwrap_or(self.url.authority);
            self.detour.clone_from(&tunnel.detour);
        }
        self
    }

    /// The full URL to request for `path`.
    pub(crate) fn uri(&self, path: &Uri) -> Result<Uri, Failure> {
        let path = match (self.url.path.as_str(), path.path_and_query()) {
            ("", Some(path)) => path.clone(),
            (endpoint, _) if self.is_bare => {
                PathAndQuery::try_from(format!("{endpoint}{}", &path.to_string()[1..]))?
            }
            _ => PathAndQuery::try_from(format!("{}{path}", self.url.prefix()))?,
        };
        let uri =
            Uri::builder().scheme(self.url.scheme.clone()).authority(self.url.authority.clone());
        uri.path_and_query(path).build().map_err(|_| Failure::BadTarget)
    }

    pub(crate) fn host_and_port(&self) -> (String, u16) {
        host_and_port(&self.url.scheme, &self.url.authority)
    }

    /// Whether a real token may go this way. The caller may have chosen the host and the scheme.
    pub(crate) fn is_trusted(&self) -> bool {
        self.upstream.is_surely_at(&self.url)
    }

    fn new(upstream: &Arc<Upstream>, url: UpstreamUrl, path: &str) -> Self {
        Self { upstream: upstream.clone(), url, is_bare: !path.starts_with('/'), detour: None }
    }

    pub(super) fn reverse<'a>(
        upstreams: &Upstreams,
        keyer: &Keyer,
        name: &str,
        path: &'a str,
    ) -> Result<(Self, &'a str), Failure> {
        let unknown = || Failure::NoSuchUpstream(upstreams.names().collect::<Vec<_>>().join(", "));
        let upstream = upstreams.named(name).ok_or_else(unknown)?;
        let (first, rest) = first_segment(path);
        let Some(sealed) = first.strip_prefix(links::MARK) else {
            let url = upstream.url.clone().ok_or_else(unknown)?;
            return Ok((Self::new(upstream, url, path), path));
        };

        let origin = links::unseal(keyer, name, sealed).ok_or_else(|| {
            Failure::BadApiCall("This server gave out no such URL. Ask for a new one.".into())
        })?;
        let (host, port) = host_and_port(&origin.scheme, &origin.authority);
        let is_own = upstreams.owning(&host, port).is_some_and(|owner| owner.name == name);
        let url = upstream.url.clone().filter(|_| is_own && upstream.redirected).unwrap_or(origin);
        Ok((Self::new(upstream, url, rest), rest))
    }

    pub(super) fn forward<'a>(
        upstreams: &Upstreams,
        scheme: &Scheme,
        authority: &Authority,
        path: &'a str,
    ) -> Result<(Self, &'a str), Failure> {
        let (host, port) = host_and_port(scheme, authority);
        let as_asked = |prefix: &str| {
            let authority = match port == default_port(scheme) {
                true => authority.host().trim_end_matches('.').parse()?,
                false => format!("{}:{port}", authority.host().trim_end_matches('.')).parse()?,
            };
            Ok::<_, Failure>(UpstreamUrl { scheme: scheme.clone(), authority, path: prefix.into() })
        };

        let owner = upstreams.owning(&host, port);
        if let Some(upstream) = owner {
            match upstream.url.as_ref().filter(|_| upstream.redirected) {
                // A caller who names the real server gives the whole path, so none goes in front.
                Some(url) if !url.prefix().is_empty() && is_at(url, scheme, authority) => {}
                Some(url) => return Ok((Self::new(upstream, url.clone(), path), path)),
                None => return Ok((Self::new(upstream, as_asked("")?, path), path)),
            }
        }
        let below = |prefix: &str| {
            path.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
        };
        let direct = upstreams.served_at(scheme, &host, port).rev();
        let direct = direct
            .filter_map(|(upstream, url)| Some((upstream, url.prefix(), below(url.prefix())?)));
        let (upstream, prefix, rest) = direct
            .max_by_key(|(_, prefix, _)| prefix.len())
            .unwrap_or((owner.unwrap_or(&upstreams.unknown), "", path));
        let bare = path.split('?').next().unwrap_or(path);
        let is_nearer = |other: &str| other.len() > prefix.len() && is_below(bare, other);
        if upstreams.served_at(scheme, &host, port).any(|(_, url)| is_nearer(url.prefix())) {
            return Err(Failure::AmbiguousPath);
        }
        Ok((Self::new(upstream, as_asked(prefix)?, rest), rest))
    }
}

pub(crate) fn is_same_server(own: &UpstreamUrl, url: &Uri) -> bool {
    url.scheme().zip(url.authority()).is_some_and(|(scheme, named)| is_at(own, scheme, named))
}

/// All loopback addresses count as one.
fn is_at(own: &UpstreamUrl, scheme: &Scheme, authority: &Authority) -> bool {
    let (own_host, own_port) = host_and_port(&own.scheme, &own.authority);
    let (host, port) = host_and_port(scheme, authority);
    (scheme, port) == (&own.scheme, own_port)
        && (host == own_host || is_loopback(&host) && is_loopback(&own_host))
}
