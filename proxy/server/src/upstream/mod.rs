//! The services that Outwarden knows by name, and which hosts are theirs.

mod built_in;
mod client;
mod dial;
mod host;
mod http1;
mod http2;
mod pool;
mod replay;
mod trust;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use http::uri::{Authority, Scheme};
use outwarden_rules::Channel;
use outwarden_rules::file::{self, Dialect, Problem, UpstreamUrl};
use outwarden_wire::{ChatApi, HttpApi, channels};

pub(crate) use self::client::{Clients, Detour, Traffic};
pub(crate) use self::dial::PinnedIps;
use self::host::HostPattern;
pub(crate) use self::host::{default_port, host_and_port, is_loopback};
pub(crate) use self::replay::ReplayBody;
use self::trust::Trust;
pub(crate) use self::trust::public_roots;

pub(crate) struct Upstream {
    pub(crate) name: String,
    pub(crate) dialect: Dialect,
    /// Where reverse routes go.
    pub(crate) url: Option<UpstreamUrl>,
    /// Whether the operator set `url`, which then takes the traffic of every host.
    pub(crate) redirected: bool,
    /// The channel, if this upstream's own hosts serve nothing but its sockets.
    pub(crate) socket_only: Option<Channel>,
    /// The upstream whose secrets it gets too.
    follows: Option<&'static str>,
    hosts: Vec<HostPattern>,
    trust: Trust,
    /// What the `http` dialect goes by.
    described: HttpApi,
}

impl Upstream {
    pub(crate) fn chat_api(&self) -> Option<&dyn ChatApi> {
        match self.dialect {
            Dialect::Http => Some(&self.described),
            dialect => Some(channels::speaking(dialect)?.1),
        }
    }

    pub(crate) fn channel(&self) -> Option<Channel> {
        match self.dialect {
            Dialect::Http => Some(Channel::Http),
            dialect => Some(channels::speaking(dialect)?.0.channel),
        }
    }

    /// The channel whose messages a socket to this upstream would carry.
    pub(crate) fn socket_channel(&self) -> Option<Channel> {
        let spoken =
            channels::speaking(self.dialect).filter(|(it, _)| it.has_socket_on(self.dialect));
        spoken.map(|(descriptor, _)| descriptor.channel).or(self.socket_only)
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.name == UNKNOWN
    }

    /// False for the rest of a host of which only some paths are this upstream's.
    pub(crate) fn serves(&self, host: &str, port: u16, path: &str) -> bool {
        let mut own = self.hosts.iter().filter(|pattern| pattern.matches(host, port)).peekable();
        own.peek().is_none() || own.any(|pattern| pattern.covers(path))
    }

    /// Whether a secret whose `upstream` is `name` is for this one.
    pub(crate) fn is_part_of(&self, name: &str) -> bool {
        self.name == name || self.follows == Some(name)
    }

    /// Whether nobody but this upstream can be at `url`, or on the way to it. A wildcard may cover
    /// a vendor's customers and contractors, except where it covers only a channel's sockets.
    pub(crate) fn is_surely_at(&self, url: &UpstreamUrl) -> bool {
        let address = |url: &UpstreamUrl| host_and_port(&url.scheme, &url.authority);
        let (host, port) = address(url);
        let is_named = |pattern: &HostPattern| {
            let is_private = match url.scheme == Scheme::HTTPS {
                true => pattern.port.is_some() || port == default_port(&url.scheme),
                false => pattern.port.is_some() && is_loopback(&host),
            };
            pattern.matches(&host, port)
                && is_private
                && (pattern.is_exact() || self.socket_only.is_some())
        };
        let is_own = |own: &UpstreamUrl| own.scheme == url.scheme && address(own) == address(url);
        self.url.as_ref().is_some_and(is_own) || self.hosts.iter().any(is_named)
    }

    fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            dialect: Dialect::Opaque,
            url: None,
            redirected: false,
            socket_only: None,
            follows: None,
            hosts: Vec::new(),
            trust: Trust::default(),
            described: HttpApi { name: name.to_owned(), sends: Vec::new() },
        }
    }

    fn configure(&mut self, given: &file::Upstream, folder: &Path) -> Result<(), Problem> {
        let at = |key| ["upstream", self.name.as_str(), key];
        for host in &given.hosts {
            self.hosts.push(HostPattern::parse(host).ok_or_else(|| {
                Problem::error(&at("hosts"), format!("{host:?} is no host"))
                    .help("write `name`, `*.name` or `name:port`, with no scheme or path")
            })?);
        }
        if let Some(path) = &given.ca_file {
            self.trust = Trust::with_roots_from(&folder.join(path)).map_err(|cause| {
                Problem::error(&at("ca_file"), format!("cannot read certificates here: {cause}"))
                    .help("name a PEM file; a relative path starts at the rule file's folder")
            })?;
        }
        self.dialect = given.dialect.unwrap_or(self.dialect);
        self.redirected = given.url.is_some();
        self.url = given.url.clone().or(self.url.take());

        if self.dialect == Dialect::Http && given.sends.is_empty() {
            let help =
                r#"list the requests that post: sends = [{ path = "/emails", text = "/body" }]"#;
            let message = "this dialect needs `sends`, or it checks nothing";
            return Err(Problem::error(&at("dialect"), message).help(help));
        }
        if self.dialect != Dialect::Http && !given.sends.is_empty() {
            return Err(Problem::error(&at("sends"), "only the `http` dialect takes `sends`")
                .help(r#"set dialect = "http", or remove `sends`"#));
        }
        self.described.sends.clone_from(&given.sends);
        Ok(())
    }
}

pub(crate) struct Upstreams {
    known: Vec<Arc<Upstream>>,
    /// Stands for every other host.
    pub(crate) unknown: Arc<Upstream>,
}

impl Upstreams {
    pub(crate) fn new(
        given: &BTreeMap<String, file::Upstream>,
        folder: &Path,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let (mut known, built_in) = (Vec::new(), built_in::beside(given));
        let is_new = |name: &String| built_in.iter().all(|upstream| upstream.name != *name);
        for (name, settings) in given.iter().filter(|(name, _)| is_new(name)) {
            let mut upstream = Upstream::new(name);
            problems.extend(check_new(name, settings).err());
            problems.extend(upstream.configure(settings, folder).err());
            known.push(Arc::new(upstream));
        }
        for mut upstream in built_in {
            if let Some(settings) = given.get(&upstream.name) {
                problems.extend(upstream.configure(settings, folder).err());
            } else if let Some(parent) = upstream.follows.and_then(|name| given.get(name)) {
                let shared = file::Upstream {
                    hosts: Vec::new(),
                    dialect: None,
                    sends: Vec::new(),
                    ..parent.clone()
                };
                // The parent reports what is wrong with them.
                let _ = upstream.configure(&shared, folder);
            }
            known.push(Arc::new(upstream));
        }
        Self { known, unknown: Arc::new(Upstream::new(UNKNOWN)) }
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Arc<Upstream>> {
        self.known.iter().find(|upstream| upstream.name == name)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.known.iter().map(|upstream| upstream.name.as_str())
    }

    /// The upstream that intercepts this host. Among equal patterns, the operator's own wins.
    pub(crate) fn owning(&self, host: &str, port: u16) -> Option<&Arc<Upstream>> {
        let matches = self.known.iter().rev().flat_map(|upstream| {
            let patterns = upstream.hosts.iter().filter(move |pattern| pattern.matches(host, port));
            patterns.map(move |pattern| (pattern.rank(), upstream))
        });
        matches.max_by_key(|(rank, _)| *rank).map(|(_, upstream)| upstream)
    }

    /// The upstream that a `Host` or an SNI names, and where that is, if it is dialled at `port`.
    /// An IP address or `localhost` is ignored, since it identifies no server.
    pub(crate) fn by_server_name(
        &self,
        host: &str,
        port: u16,
    ) -> Option<(&Arc<Upstream>, Authority)> {
        let is_name = !is_loopback(host) && host.parse::<IpAddr>().is_err();
        let owner = self.intercepting(host, port).filter(|_| is_name)?;
        Some((owner, format!("{host}:{port}").parse().ok()?))
    }

    /// The upstream that a tunnel to this host is read for. Some clients CONNECT for plain HTTP
    /// too, which can be read with no certificate.
    pub(crate) fn intercepting(&self, host: &str, port: u16) -> Option<&Arc<Upstream>> {
        self.owning(host, port)
            .or_else(|| Some(self.served_at(&Scheme::HTTP, host, port).next()?.0))
    }

    /// The ports of loopback at which traffic is read.
    pub(crate) fn local_ports(&self) -> impl Iterator<Item = u16> {
        let ports = self.known.iter().flat_map(|upstream| {
            let url = upstream.url.as_ref().map(|url| host_and_port(&url.scheme, &url.authority).1);
            upstream.hosts.iter().filter_map(|host| host.port).chain(url)
        });
        let hosts = ["localhost", "127.0.0.1", "::1"];
        ports.filter(move |port| hosts.iter().any(|host| self.intercepting(host, *port).is_some()))
    }

    /// The upstreams whose own `url` is at this address, for a caller who goes there directly.
    pub(crate) fn served_at<'a>(
        &'a self,
        scheme: &Scheme,
        host: &str,
        port: u16,
    ) -> impl DoubleEndedIterator<Item = (&'a Arc<Upstream>, &'a UpstreamUrl)> {
        let read = self.known.iter().filter(|upstream| upstream.dialect != Dialect::Opaque);
        let urls = read.filter_map(|upstream| Some((upstream, upstream.url.as_ref()?)));
        urls.filter(move |(_, url)| url.scheme == *scheme).filter(move |(_, url)| {
            let (own_host, own_port) = host_and_port(&url.scheme, &url.authority);
            own_port == port && (own_host == host || is_loopback(&own_host) && is_loopback(host))
        })
    }
}

fn check_new(name: &str, settings: &file::Upstream) -> Result<(), Problem> {
    let path = ["upstream", name];
    if [AGENT_API, UNKNOWN].contains(&name) {
        return Err(
            Problem::error(&path, format!("`{name}` is reserved")).help("choose another name")
        );
    }
    if settings.url.is_none() && settings.hosts.is_empty() {
        return Err(Problem::error(&path, "a new upstream needs a `url` or `hosts`")
            .suggest(name, built_in::names()));
    }
    let mut reserved = built_in::names().filter(|it| !built_in::gives_way(it));
    if let Some(built_in) = reserved.find(|it| it.eq_ignore_ascii_case(name)) {
        return Err(Problem::error(&path, "names are case-sensitive").suggest(name, [built_in]));
    }
    // A misspelt `telegram` would otherwise be a new upstream that checks nothing.
    if settings.dialect.is_none() {
        let message =
            format!("`{name}` is not built in and has no `dialect`, so it is relayed unread");
        return Err(Problem::warning(&path, message)
            .help("correct the name, or add a `dialect`; \"opaque\" says that this is meant"));
    }
    let is_tls = settings.url.as_ref().is_some_and(|url| url.scheme == Scheme::HTTPS);
    if matches!(settings.dialect, Some(Dialect::Mcp | Dialect::Http))
        && is_tls
        && settings.hosts.is_empty()
    {
        return Err(Problem::warning(&path, "this server is guarded by base URL only")
            .help("to check callers that use HTTPS_PROXY too, list its host in `hosts`"));
    }
    Ok(())
}

/// The reserved upstream that Outwarden serves itself.
pub(crate) const AGENT_API: &str = "outwarden";
const UNKNOWN: &str = "other";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_narrowest_host_pattern_wins() {
        let upstreams = Upstreams::new(&BTreeMap::new(), Path::new(""), &mut Vec::new());
        for (host, port, name) in [
            ("api.telegram.org", 8443, Some("telegram")),
            ("acme.slack.com", 443, Some("slack")),
            ("hooks.slack.com", 443, Some("slack-hooks")),
            ("wss-primary.slack.com", 443, Some("slack-socket")),
            ("api.dublin.ie1.twilio.com", 443, Some("twilio")),
            ("bedrock-runtime.eu-west-1.amazonaws.com", 443, Some("bedrock")),
            ("localhost", 11434, Some("ollama")),
            ("localhost", 3000, None),
            ("notslack.com", 443, None),
            ("web.whatsapp.com", 443, None),
        ] {
            assert_eq!(upstreams.owning(host, port).map(|found| &*found.name), name, "{host}");
        }
    }

    #[test]
    fn only_an_address_that_is_surely_the_upstreams_may_get_its_secrets() {
        let hosts = ["acme.openai.azure.com", "llm.example:8443", "*.llm.example"];
        let azure = file::Upstream { hosts: hosts.map(Into::into).into(), ..Default::default() };
        let given = BTreeMap::from([("azure".to_owned(), azure)]);
        let upstreams = Upstreams::new(&given, Path::new(""), &mut Vec::new());
        for (name, url, is_sure) in [
            ("telegram", "https://API.telegram.org.:443", true),
            ("telegram", "http://api.telegram.org", false),
            ("telegram", "http://api.telegram.org:443", false),
            ("telegram", "https://api.telegram.org:8443", false),
            ("discord", "https://discordapp.com", true),
            ("discord", "https://support.discord.com", false),
            ("discord-gateway", "wss://gateway-us-east1-b.discord.gg", true),
            ("discord-gateway", "ws://gateway.discord.gg", false),
            ("discord-gateway", "wss://named-by-a-link.example", false),
            ("bedrock", "https://bedrock-runtime.s3.amazonaws.com", false),
            ("azure", "https://acme.openai.azure.com", true),
            ("azure", "https://other.openai.azure.com", false),
            ("azure", "https://llm.example:8443", true),
            ("azure", "http://llm.example:8443", false),
            ("azure", "https://a.llm.example", false),
            ("ollama", "http://localhost:11434", true),
            ("ollama", "http://127.0.0.2:11434", false),
        ] {
            let parsed = UpstreamUrl::try_from(url.to_owned()).unwrap();
            assert_eq!(upstreams.named(name).unwrap().is_surely_at(&parsed), is_sure, "{url}");
        }
    }
}
