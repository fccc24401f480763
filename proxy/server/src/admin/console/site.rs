//! Tells the console's own page from any other that a browser has open.

use std::net::IpAddr;

use http::uri::{Authority, Scheme};
use http::{HeaderMap, header};

use crate::upstream::host_and_port;

/// DNS rebinding needs a name that someone else controls, so every IP address is safe.
pub(super) fn is_own_host(headers: &HeaderMap, listed: &[String]) -> bool {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.is_some_and(|host| {
        let (name, _) = host_and_port(&Scheme::HTTP, &host);
        name == "localhost"
            || name.parse::<IpAddr>().is_ok()
            || listed.iter().any(|own| own.eq_ignore_ascii_case(&name))
    })
}

/// Another port of this host counts as another site, since an agent may be serving it.
pub(super) fn is_cross_site(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).map(|host| host.as_bytes());
    let foreign_origin = headers.get(header::ORIGIN).is_some_and(|origin| {
        let origin = origin.as_bytes();
        // The second is for a reverse admin that adds TLS.
        let named = origin.strip_prefix(b"http://").or_else(|| origin.strip_prefix(b"https://"));
        named.is_none() || named != host
    });
    foreign_origin || headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin")
}
