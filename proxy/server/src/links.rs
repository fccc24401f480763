//! Keeps a caller that came by base URL on the proxy when a channel hands it a URL.
//!
//! The new URL is `BASE/UPSTREAM/~via-SEAL/PATH`. The seal holds the origin that the channel named,
//! under a MAC, so it needs no memory, outlives a restart, and cannot be aimed at another host.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::uri::Authority;
use http::{HeaderMap, Uri, header};
use outwarden_rules::file::UpstreamUrl;
use outwarden_rules::ledger::Keyer;
use outwarden_wire::inbound::Link;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::config::LiveConfig;
use crate::upstream::{Upstream, host_and_port};

/// How a caller reaches us, up to the upstream's name. It may hold the caller's token.
#[derive(Clone)]
pub(crate) struct BaseUrl {
    is_tls: bool,
    address: String,
}

impl BaseUrl {
    /// `prefix` is the request's `AGENT[:TOKEN]`, as it was written.
    pub(crate) fn of(
        uri: &Uri,
        headers: &HeaderMap,
        prefix: Option<&str>,
        own_port: u16,
    ) -> Option<Self> {
        let host = match uri.authority() {
            Some(authority) => authority.clone(),
            None => Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()?,
        };
        let front = headers.get("x-forwarded-proto");
        // slack_sdk leaves the port out of a socket's `Host`.
        let lost_port =
            host.port().is_none() && front.is_none() && headers.contains_key(header::UPGRADE);
        let port = if lost_port { format!(":{own_port}") } else { String::new() };
        let agent = match (prefix, headers.get("outwarden-agent")) {
            (Some(pair), _) => format!("/@{pair}"),
            (None, Some(pair)) => format!("/@{}", percent_encode(pair.as_bytes(), ESCAPED)),
            (None, None) => String::new(),
        };
        let is_tls = front.is_some_and(|scheme| scheme == "https" || scheme == "wss");
        Some(Self { is_tls, address: format!("{host}{port}{agent}") })
    }

    /// With no agent, and so with no token.
    pub(crate) fn origin(&self) -> String {
        let host = self.address.split('/').next().unwrap_or_default();
        format!("http{}://{host}", if self.is_tls { "s" } else { "" })
    }
}

pub(crate) struct Links {
    pub(crate) config: Arc<LiveConfig>,
    /// Makes the seals. Its secret never leaves this host.
    pub(crate) keyer: Keyer,
    /// The port that agents connect to.
    pub(crate) port: u16,
}

impl Links {
    /// Points a link that `source` hands out at us.
    pub(crate) fn rewrite(
        &self,
        base: &BaseUrl,
        source: &Upstream,
        link: &Link,
        url: &str,
    ) -> Option<String> {
        let start = url.find("://")? + "://".len();
        let end = url[start..].find(['/', '?', '#']).map_or(url.len(), |len| start + len);
        let (origin, rest) = url.split_at(end);
        let target = UpstreamUrl::try_from(origin.to_owned()).ok()?;

        let config = self.config.load();
        let (host, port) = host_and_port(&target.scheme, &target.authority);
        let is_own = source.url.as_ref().is_some_and(|own| own.authority == target.authority);
        let upstream = match config.upstreams.owning(&host, port) {
            Some(owner) => &owner.name,
            // A server that names itself keeps its own `ca_file` and its checks.
            None if is_own && !link.changes_api => &source.name,
            None => link.upstream,
        };
        let (scheme, tls) = (link.scheme, if base.is_tls { "s" } else { "" });
        let seal = seal(&self.keyer, upstream, origin.as_bytes());
        Some(format!("{scheme}{tls}://{}/{upstream}/{MARK}{seal}{rest}", base.address))
    }
}

/// Starts the path segment that holds a seal.
pub(crate) const MARK: &str = "~via-";

/// The origin in a seal that we made for `upstream`.
pub(crate) fn unseal(keyer: &Keyer, upstream: &str, sealed: &str) -> Option<UpstreamUrl> {
    String::from_utf8(open(keyer, upstream, sealed)?).ok()?.try_into().ok()
}

/// What a seal holds, if we made it for `owner`.
pub(crate) fn open(keyer: &Keyer, owner: &str, sealed: &str) -> Option<Vec<u8>> {
    let bytes = URL_SAFE_NO_PAD.decode(sealed).ok()?;
    let (_mac, content) = bytes.split_first_chunk::<16>()?;
    // Hashes compare in constant time.
    let is_ours =
        blake3::hash(seal(keyer, owner, content).as_bytes()) == blake3::hash(sealed.as_bytes());
    is_ours.then(|| content.to_vec())
}

pub(crate) fn seal(keyer: &Keyer, owner: &str, content: &[u8]) -> String {
    let mac = keyer.key([&b"link"[..], owner.as_bytes(), content]);
    URL_SAFE_NO_PAD.encode([&mac.0[..], content].concat())
}

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b':').remove(b'-').remove(b'_').remove(b'.');
