//! Parsers for the values that several commands take.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::Context;
use http::Uri;
use outwarden_rules::file::is_valid_name;
use outwarden_rules::parse_duration;

pub(crate) const DEFAULT_LISTEN: &str = "127.0.0.1:8877";

pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("expected HOST:PORT, such as 127.0.0.1:8877")
}

/// The host and port of a server's URL. The error does not repeat it, since it may hold a token.
pub(crate) fn server(url: &str) -> anyhow::Result<String> {
    let plain =
        url.trim().parse::<Uri>().ok().filter(|url| {
            matches!((url.scheme_str(), url.path()), (None | Some("http"), "" | "/"))
        });
    let server = plain.as_ref().and_then(Uri::authority).filter(|it| !it.as_str().contains('@'));
    let server = server.context("--server must be http://HOST:PORT")?;
    Ok(format!("{}:{}", server.host(), server.port_u16().unwrap_or(80)))
}

/// An agent's or a room's.
pub(crate) fn name(text: &str) -> Result<String, &'static str> {
    let name = is_valid_name(text).then(|| text.to_owned());
    name.ok_or("a name has 1 to 64 letters, digits, dots, dashes and underscores")
}

/// A bare number is seconds, as in the agent API.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    parse_duration(text).or_else(|error| parse_duration(&format!("{text}s")).map_err(|_| error))
}
