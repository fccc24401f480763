//! `GET setup`: what `outwarden run` and `outwarden env` must know to start an agent.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::{Config, RuleSource};

/// `run` asks again every few seconds, so this is no sign that the agent is alive.
pub(crate) const SETUP: &str = "/v1/setup";

/// What does not change while the server runs.
pub(crate) struct Site {
    pub(crate) ca: String,
    pub(crate) state_dir: PathBuf,
    pub(crate) admin_port: u16,
}

#[derive(Deserialize, Serialize)]
pub struct Setup {
    /// As the rule file spells it.
    pub agent: String,
    /// The names to use instead, if this one could be a way out of a sandbox.
    pub unlisted: Option<String>,
    /// Whether this name is unlisted, while the rules restrict the tools of some that are listed.
    #[serde(default)]
    pub escapes_tool_rules: bool,
    pub contain: bool,
    pub sandboxed: bool,
    pub allow_udp: bool,
    pub allow_ports: Vec<u16>,
    pub allow_sockets: Vec<PathBuf>,
    /// The ports of loopback that the rules have a say about.
    pub guarded_ports: BTreeSet<u16>,
    /// Whether they have a say about every other service on loopback too.
    pub guards_localhost: bool,
    pub ca: String,
    /// See [`RuleSource::digest`].
    pub rules_digest: String,
    /// The variables that the server reads tokens from.
    pub secret_variables: BTreeSet<String>,
    /// `None` for a caller on another host.
    pub host: Option<OnThisHost>,
}

#[derive(Deserialize, Serialize)]
pub struct OnThisHost {
    pub state_dir: PathBuf,
    pub rules: PathBuf,
    /// The roots that the rule file names.
    pub ca_files: BTreeSet<PathBuf>,
    pub secret_files: BTreeSet<PathBuf>,
}

impl Setup {
    pub(super) fn of(
        site: &Site,
        config: &Config,
        agent: &str,
        is_from_another_host: bool,
    ) -> Self {
        let own = config.rules.agent(agent);
        let denied = config.policy(agent).egress.denied_local_ports();
        let guarded = config.upstreams.local_ports().chain(denied).chain([site.admin_port]);
        Self {
            agent: agent.to_owned(),
            unlisted: config.rules.instead_of_unlisted(agent),
            escapes_tool_rules: !config.rules.lists_agent(agent)
                && config.rules.agents().any(|(name, _)| config.policy(name).restricts_tools()),
            contain: own.contain.unwrap_or(true),
            sandboxed: own.sandboxed,
            allow_udp: own.allow_udp,
            allow_ports: own.allow_ports.iter().map(|port| port.get()).collect(),
            allow_sockets: own.allow_sockets.clone(),
            guarded_ports: guarded.collect(),
            guards_localhost: false,
            ca: site.ca.clone(),
            rules_digest: RuleSource::digest(&config.text),
            secret_variables: sources(config).filter_map(|(name, _)| name.clone()).collect(),
            host: (!is_from_another_host).then(|| OnThisHost::of(site, config)),
        }
    }
}

impl OnThisHost {
    fn of(site: &Site, config: &Config) -> Self {
        let rules = std::path::absolute(&config.path).unwrap_or_default();
        let whole = |file: &Option<PathBuf>| Some(rules.parent()?.join(file.as_ref()?));
        Self {
            state_dir: lossy(&site.state_dir),
            ca_files: config
                .rules
                .upstreams
                .values()
                .filter_map(|it| whole(&it.ca_file))
                .map(lossy)
                .collect(),
            secret_files: sources(config).filter_map(|(_, file)| whole(file)).map(lossy).collect(),
            rules: lossy(&rules),
        }
    }
}

/// The variable and the file of each token that the rule file names.
fn sources(config: &Config) -> impl Iterator<Item = (&Option<String>, &Option<PathBuf>)> {
    let agents = config.rules.agents().flat_map(|(_, agent)| {
        let secrets = agent.secrets.values().map(|secret| (&secret.env, &secret.file));
        secrets.chain([(&agent.token_env, &agent.token_file)])
    });
    let notify = config.rules.operator.notify.iter();
    agents.chain(notify.map(|notify| (&notify.token_env, &notify.token_file)))
}

/// JSON cannot hold a path that is not UTF-8.
fn lossy(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().to_string_lossy().into_owned().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_on_another_host_learns_none_of_the_servers_paths() {
        let source = RuleSource::required("/private/rules.toml".into());
        let config = Config::parse(&source, "agent.a.token_file = '/private/a.token'").unwrap();
        let site = Site { ca: String::new(), state_dir: "/private/state".into(), admin_port: 1 };
        let paths_told = |is_from_another_host| {
            let setup = Setup::of(&site, &config, "a", is_from_another_host);
            serde_json::to_string(&setup).unwrap().matches("/private/").count()
        };
        assert_eq!([paths_told(false), paths_told(true)], [3, 0]);
    }
}
