//! The upstreams that need no line in the rule file: each channel's own, and the model providers.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use outwarden_rules::file::{self, Dialect};
use outwarden_wire::channels;
use serde::Deserialize;

use super::Upstream;
use super::host::HostPattern;

static PROVIDERS: LazyLock<BTreeMap<String, Provider>> = LazyLock::new(|| {
    toml::from_str(include_str!("providers.toml")).expect("a test reads providers.toml")
});

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Provider {
    url: String,
    reserved: Vec<String>,
    hosts: Vec<String>,
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    let channels = channels::ALL.iter().flat_map(|channel| channel.upstreams);
    channels.map(|built_in| built_in.name).chain(PROVIDERS.keys().map(String::as_str))
}

/// Whether the operator may give this built-in name to an upstream of their own.
pub(super) fn gives_way(name: &str) -> bool {
    PROVIDERS.get(name).is_some_and(|provider| provider.reserved.is_empty())
}

/// All but the providers that the operator's own upstreams replace.
pub(super) fn beside(given: &BTreeMap<String, file::Upstream>) -> Vec<Upstream> {
    let channels = channels::ALL.iter().flat_map(|channel| channel.upstreams);
    let channels = channels.map(|built_in| Upstream {
        socket_only: channels::speaking(built_in.dialect)
            .filter(|_| built_in.url.starts_with("wss:"))
            .map(|(descriptor, _)| descriptor.channel),
        follows: built_in.follows,
        ..upstream(built_in.name, built_in.dialect, built_in.url, built_in.hosts)
    });
    let is_whole = |own: &file::Upstream| {
        own.dialect.is_some() && (own.url.is_some() || !own.hosts.is_empty())
    };
    let is_replaced = |name: &str| gives_way(name) && given.get(name).is_some_and(is_whole);
    let providers = PROVIDERS.iter().filter(|(name, _)| !is_replaced(name)).map(|(name, it)| {
        let mut provider = upstream(name, Dialect::Model, &it.url, &it.reserved);
        let hosts = it.hosts.iter().filter_map(|host| HostPattern::built_in(host));
        provider.hosts.extend(hosts.map(HostPattern::giving_way));
        provider
    });
    channels.chain(providers).collect()
}

fn upstream(name: &str, dialect: Dialect, url: &str, hosts: &[impl AsRef<str>]) -> Upstream {
    Upstream {
        dialect,
        url: url.to_owned().try_into().ok(),
        hosts: hosts.iter().filter_map(|host| HostPattern::built_in(host.as_ref())).collect(),
        ..Upstream::new(name)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use outwarden_rules::file::UpstreamUrl;

    use super::*;
    use crate::upstream::{Upstreams, host_and_port};

    const SAMPLES: &str = include_str!("../../../../tests/samples/provider-urls.txt");

    fn samples() -> impl Iterator<Item = (&'static str, (String, u16), String)> {
        SAMPLES.lines().skip(1).map(|line| {
            let (name, url) = line.split_once(' ').unwrap();
            let url = UpstreamUrl::try_from(url.to_owned()).unwrap();
            (name, host_and_port(&url.scheme, &url.authority), url.path)
        })
    }

    #[test]
    fn each_sample_belongs_to_its_provider() {
        let upstreams = Upstreams::new(&BTreeMap::new(), Path::new(""), &mut Vec::new());
        for (name, (host, port), path) in samples() {
            let owner = upstreams.owning(&host, port).filter(|it| it.serves(&host, port, &path));
            assert_eq!(owner.unwrap_or(&upstreams.unknown).name, name, "{host}{path}");
        }
    }

    #[test]
    fn every_host_has_a_sample_and_every_url_is_its_providers_own() {
        let upstreams = Upstreams::new(&BTreeMap::new(), Path::new(""), &mut Vec::new());
        for (name, provider) in &*PROVIDERS {
            for text in provider.reserved.iter().chain(&provider.hosts) {
                let pattern = HostPattern::built_in(text).unwrap();
                let mut own = samples().filter(|(owner, ..)| owner == name);
                let fits = |(_, (host, port), path): (_, (String, u16), String)| {
                    pattern.matches(&host, port) && pattern.covers(&path)
                };
                assert!(own.any(fits), "{text} has no sample");
            }
            let url = upstreams.named(name).unwrap().url.clone();
            let (host, port) = match url {
                Some(url) => host_and_port(&url.scheme, &url.authority),
                None if provider.url.is_empty() => continue,
                None => panic!("the url of {name} does not parse"),
            };
            assert_eq!(upstreams.owning(&host, port).unwrap().name, *name);
        }
    }

    #[test]
    fn every_url_and_host_of_a_channel_parses() {
        let built_in = channels::ALL.iter().flat_map(|channel| channel.upstreams);
        for (written, read) in built_in.zip(beside(&BTreeMap::new())) {
            assert_eq!(read.url.is_none(), written.url.is_empty(), "{}", written.name);
            assert_eq!(read.hosts.len(), written.hosts.len(), "{}", written.name);
        }
    }

    #[test]
    fn only_what_is_reserved_stands_against_the_operators_own_upstream() {
        let url = "url = 'http://127.0.0.1:9000'";
        for (name, settings, host, owner) in [
            ("cerebras", format!("{url}, dialect = 'model'"), "api.cerebras.ai", None),
            ("cerebras", format!("{url}, dialect = 'opaque'"), "api.cerebras.ai", None),
            (
                "nvidia",
                "hosts = ['a.test'], dialect = 'mcp'".into(),
                "integrate.api.nvidia.com",
                None,
            ),
            ("cerebras", url.into(), "api.cerebras.ai", Some("cerebras")),
            ("cerebras", "dialect = 'opaque'".into(), "api.cerebras.ai", Some("cerebras")),
            ("Cerebras", url.into(), "api.cerebras.ai", Some("cerebras")),
            ("groq", format!("{url}, dialect = 'model'"), "api.groq.com", Some("groq")),
            ("own", "hosts = ['*.cerebras.ai']".into(), "api.cerebras.ai", Some("own")),
            ("own", "hosts = ['*.openai.com']".into(), "eu.api.openai.com", Some("own")),
            ("own", "hosts = ['*.openai.com']".into(), "api.openai.com", Some("openai")),
        ] {
            let (given, mut problems) = (format!("{name} = {{ {settings} }}"), Vec::new());
            let upstreams =
                Upstreams::new(&toml::from_str(&given).unwrap(), Path::new(""), &mut problems);
            assert_eq!(upstreams.owning(host, 443).map(|it| &*it.name), owner, "{given}");
            assert!(!problems.iter().any(|it| it.severity == file::Severity::Error), "{given}");
        }
    }
}
