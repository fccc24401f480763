//! Where a request is going, whichever way it came in.

mod resolved;

use std::net::IpAddr;
use std::sync::Arc;

use http::request::Parts;
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{Uri, header};
use outwarden_rules::file::{self, Auth, Dialect};
use outwarden_rules::ledger::Keyer;
use outwarden_wire::climbs_out;

pub(crate) use self::resolved::{Route, is_same_server};
use crate::failure::Failure;
use crate::identity::Credentials;
use crate::upstream::{AGENT_API, Detour, Upstreams, default_port, host_and_port};

/// What a request asks for.
pub(crate) enum Target<'a> {
    /// An absolute URL, or a request inside an intercepted tunnel.
    Forward { scheme: Scheme, authority: Authority, path: &'a str },
    /// `/[@AGENT[:TOKEN]/]UPSTREAM/...`
    Reverse { upstream: &'a str, path: &'a str },
}

/// An intercepted CONNECT. Nothing inside it can change these.
#[derive(Clone)]
pub(crate) struct Tunnel {
    pub(crate) credentials: Credentials,
    pub(crate) scheme: Scheme,
    pub(crate) authority: Authority,
    /// What a captured client calls that address.
    pub(crate) alias: Option<String>,
    /// Present where it leads to a host that is no upstream.
    pub(crate) detour: Option<Arc<Detour>>,
}

impl<'a> Target<'a> {
    pub(crate) fn in_tunnel(
        tunnel: &Tunnel,
        head: &'a Parts,
        upstreams: &Upstreams,
    ) -> Result<Self, Failure> {
        let Tunnel { scheme, authority, alias, detour, .. } = tunnel;
        let port = authority.port_u16().unwrap_or(default_port(scheme));
        let name = |authority: &Authority| host_and_port(scheme, authority).0;
        let is_own = |named: &Authority| {
            // An unknown server may go by any name but an upstream's.
            detour.is_some() && upstreams.by_server_name(&name(named), port).is_none()
                || (named.host() == authority.host()
                    || name(named) == name(authority)
                    || alias.as_ref() == Some(&name(named)))
                    && named.port_u16().is_none_or(|named| named == port)
        };
        let hosts = head.headers.get_all(header::HOST).into_iter();
        let mut hosts = hosts.map(|host| Authority::try_from(host.as_bytes()));
        if !head.uri.authority().is_none_or(is_own)
            || !hosts.all(|host| host.as_ref().is_ok_and(is_own))
        {
            return Err(Failure::WrongHost);
        }
        let (scheme, authority) = (scheme.clone(), authority.clone());
        Ok(Self::Forward { scheme, authority, path: path_and_query(head) })
    }

    pub(crate) fn at_listener(
        head: &'a Parts,
        settings: &file::Server,
        upstreams: &Upstreams,
        leads_here: impl Fn(&Authority) -> bool,
    ) -> Result<(Self, Credentials), Failure> {
        let (path, asked) =
            (path_and_query(head), head.uri.authority().filter(|_| is_forward(head)));
        // Clients that ignore a port in NO_PROXY, such as curl, call base URLs through their proxy.
        if let Some(authority) = asked.filter(|asked| !leads_here(asked)) {
            let scheme = match head.uri.scheme_str() {
                Some("http" | "ws") => Scheme::HTTP,
                Some("https" | "wss") => Scheme::HTTPS,
                _ => return Err(Failure::BadTarget),
            };
            let credentials = Credentials::of_proxy_user(&head.headers);
            let authority = named_authority(&scheme, authority, head, upstreams);
            return Ok((Self::Forward { scheme, authority, path }, credentials));
        }

        if could_be_from_a_page(head, settings) {
            return Err(Failure::FromWebPage);
        }
        let (agent, path) = agent_prefix(path);
        let (upstream, path) = first_segment(path);
        let proxy_user = asked.map(|_| Credentials::of_proxy_user(&head.headers));
        let credentials = proxy_user.filter(Credentials::is_named);
        let credentials =
            credentials.unwrap_or_else(|| Credentials::of_base_url(agent, &head.headers));
        Ok((Self::Reverse { upstream, path }, credentials))
    }

    /// What the caller asked for, where it named a host.
    pub(crate) fn host_and_port(&self) -> Option<(String, u16)> {
        match self {
            Self::Forward { scheme, authority, .. } => Some(host_and_port(scheme, authority)),
            Self::Reverse { .. } => None,
        }
    }

    /// Its route, or none for the agent API, and the path and query as that service knows them.
    pub(crate) fn route(
        &self,
        upstreams: &Upstreams,
        keyer: &Keyer,
    ) -> Result<(Option<Route>, Uri), Failure> {
        let (mut route, path) = match self {
            Self::Forward { scheme, authority, path } => {
                Route::forward(upstreams, scheme, authority, path)?
            }
            Self::Reverse { upstream: AGENT_API, path } => return Ok((None, origin_form(path)?)),
            Self::Reverse { upstream, path } => Route::reverse(upstreams, keyer, upstream, path)?,
        };
        let path = origin_form(path)?;
        // The dialect would read one path, and the server another.
        if !route.url.prefix().is_empty() && climbs_out(path.path()) {
            return Err(Failure::AmbiguousPath);
        }
        let ((host, port), upstream) = (route.host_and_port(), &route.upstream);
        let is_whole = !route.url.prefix().is_empty() || upstream.dialect != Dialect::Model;
        if !is_whole && !upstream.serves(&host, port, path.path()) {
            route.upstream = upstreams.unknown.clone();
        }
        Ok((Some(route), path))
    }
}

/// The host of `name[:port]`, as upstreams are looked up by.
pub(crate) fn host_in(authority: &[u8]) -> Option<String> {
    Some(host_and_port(&Scheme::HTTP, &Authority::try_from(authority).ok()?).0)
}

/// A client that finds addresses by itself puts one in the URL, and the name in `Host`.
fn named_authority(
    scheme: &Scheme,
    asked: &Authority,
    head: &Parts,
    upstreams: &Upstreams,
) -> Authority {
    let (host, port) = host_and_port(scheme, asked);
    let named = head.headers.get_all(header::HOST).into_iter();
    let mut others = named.filter_map(|name| host_in(name.as_bytes())).filter(|it| *it != host);
    let is_known = || {
        upstreams.owning(&host, port).is_some()
            || upstreams.served_at(scheme, &host, port).next().is_some()
    };
    let called =
        others.find_map(|name| upstreams.by_server_name(&name, port)).filter(|_| !is_known());
    called.map_or_else(|| asked.clone(), |(_, authority)| authority)
}

/// HTTP/2 gives every request an authority, so there only the proxy's credentials tell.
pub(crate) fn is_forward(head: &Parts) -> bool {
    head.uri.authority().is_some()
        && (head.version != http::Version::HTTP_2
            || head.method == http::Method::CONNECT
            || head.headers.contains_key(header::PROXY_AUTHORIZATION))
}

/// Any web page can make a browser call loopback, and can point a name of its own there.
fn could_be_from_a_page(head: &Parts, settings: &file::Server) -> bool {
    let host = match (head.uri.authority(), head.headers.get(header::HOST)) {
        (Some(authority), _) => Some(authority.as_str().as_bytes()),
        (None, host) => host.map(|host| host.as_bytes()),
    };
    let is_ours = |host: &[u8]| {
        let Some(name) = host_in(host) else { return false };
        name == "localhost"
            || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
            || settings.hosts.iter().any(|own| own.eq_ignore_ascii_case(&name))
    };
    // With tokens a page gains nothing by a name, and a server on a network has many.
    let foreign_host = settings.auth == Auth::Names && !host.is_none_or(is_ours);
    let foreign_origin = head.headers.get(header::ORIGIN).is_some_and(|origin| {
        origin.as_bytes().strip_prefix(b"http://").is_none_or(|origin| Some(origin) != host)
    });
    // An image or a script tag sends no `Origin`, and a GET is enough to send a Telegram message.
    let cross_site = head.headers.get("sec-fetch-site").is_some_and(|site| site != "none");
    foreign_host || foreign_origin || cross_site
}

fn path_and_query(head: &Parts) -> &str {
    head.uri.path_and_query().map_or("/", PathAndQuery::as_str)
}

/// The `AGENT[:TOKEN]` that a path begins with, if it does, and the rest.
pub(crate) fn agent_prefix(path: &str) -> (Option<&str>, &str) {
    let (first, rest) = first_segment(path);
    let agent = first.strip_prefix('@').or(first.strip_prefix("%40"));
    (agent, if agent.is_some() { rest } else { path })
}

fn first_segment(path: &str) -> (&str, &str) {
    let path = path.strip_prefix('/').unwrap_or(path);
    path.split_at(path.find(['/', '?']).unwrap_or(path.len()))
}

fn origin_form(path: &str) -> Result<Uri, Failure> {
    let path: PathAndQuery = match path.starts_with('/') {
        true => path.parse()?,
        false => format!("/{path}").try_into()?,
    };
    Ok(path.into())
}
