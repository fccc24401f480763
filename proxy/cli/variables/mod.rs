//! The variables that lead an agent through the proxy.

mod format;

use std::collections::BTreeMap;

use outwarden_rules::file::Runtime;
use outwarden_server::CaFiles;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub(crate) use self::format::Format;

const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Programs differ on which case they read, and on which wins.
const PROXY: &[&str] = &[
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
    "GLOBAL_AGENT_HTTP_PROXY",
];
/// Hermes prefers these, so a stray one would lead it around the proxy.
const HERMES_PROXY: &[&str] = &["TELEGRAM_PROXY", "DISCORD_PROXY"];
const DIRECT: &[&str] = &["NO_PROXY", "no_proxy", "GLOBAL_AGENT_NO_PROXY"];
/// Each of these replaces a trust store, and so needs the public roots too.
const BUNDLE: &[&str] = &[
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "HERMES_CA_BUNDLE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
];
const EXTRA_ROOT: &[&str] = &["NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"];
/// Hermes would otherwise dial Telegram by address, which the proxy does not know as Telegram.
const SWITCHED_ON: &[&str] = &["NODE_USE_ENV_PROXY", "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS"];

pub(crate) type Variable = (String, String);

/// What one agent needs to reach one server.
#[derive(Clone)]
pub(crate) struct AgentEnv {
    /// Its host and port.
    pub(crate) server: String,
    pub(crate) agent: String,
    pub(crate) token: Option<String>,
    pub(crate) runtime: Option<Runtime>,
    pub(crate) ca: CaFiles,
    pub(crate) placeholders: BTreeMap<String, String>,
}

impl AgentEnv {
    pub(crate) fn variables(&self) -> Vec<Variable> {
        let mut variables = Vec::from_iter(self.placeholders.clone());
        let mut set = |names: &[&str], value: &str| {
            variables.extend(names.iter().map(|&name| (name.to_owned(), value.to_owned())));
        };
        set(PROXY, &self.proxy_url());
        if self.runtime == Some(Runtime::Hermes) {
            set(HERMES_PROXY, &self.proxy_url());
        }
        set(DIRECT, &self.reached_directly());
        set(BUNDLE, &self.ca.bundle.to_string_lossy());
        set(EXTRA_ROOT, &self.ca.certificate.to_string_lossy());
        set(SWITCHED_ON, "1");
        set(&["OUTWARDEN_SERVER"], &format!("http://{}", self.server));
        set(&["OUTWARDEN_AGENT"], &self.agent);
        if let Some(token) = &self.token {
            set(&["OUTWARDEN_TOKEN"], token);
        }
        variables
    }

    /// For a contained agent whose localhost is not the server's. Its supervisor still sends the
    /// ports that the rules have a say about to the proxy.
    pub(crate) fn without_localhost(&self) -> impl Iterator<Item = (&str, String)> {
        let direct = format!("localhost,127.0.0.1,::1,{}", self.reached_directly());
        DIRECT.iter().map(move |name| (*name, direct.trim_end_matches(',').to_owned()))
    }

    fn proxy_url(&self) -> String {
        // Some clients send no name unless there is a password too.
        let password = utf8_percent_encode(self.token.as_deref().unwrap_or("x"), ESCAPED_IN_URLS);
        format!("http://{}:{password}@{}", self.agent, self.server)
    }

    /// The proxy's own port alone, so that a model server on this host is still guarded.
    fn reached_directly(&self) -> String {
        // An IPv6 address with a port makes httpx fail at start.
        if self.server.starts_with('[') { String::new() } else { self.server.clone() }
    }
}
