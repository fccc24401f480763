//! Several proxies on one Redis.

use std::fs;

use super::{Channels, Proxy, Redis, eventually};

/// `N` proxies with `rules` and folders of their own, in front of the same mocks.
pub(crate) async fn start_hosts<const N: usize>(rules: &str) -> (Redis, [Proxy; N], Channels) {
    let redis = Redis::start().await;
    let (hosts, channels) = start_hosts_on(&redis.url(), rules).await;
    (redis, hosts, channels)
}

pub(crate) async fn start_hosts_on<const N: usize>(
    store: &str,
    rules: &str,
) -> ([Proxy; N], Channels) {
    let channels = Channels::start().await;
    let rules = format!("{rules}\n{}", channels.upstreams());
    let mut hosts = Vec::new();
    for _ in 0..N {
        hosts.push(Proxy::start_on(&rules, &["--store", store]).await);
    }
    (hosts.try_into().ok().unwrap(), channels)
}

impl Proxy {
    /// `args` go to `serve`, after a restart too.
    pub(crate) async fn start_on(rules: &str, args: &[&str]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("rules.toml"), rules).unwrap();
        fs::write(dir.path().join("args"), args.join("\n")).unwrap();
        Self::start_in(dir).await
    }

    pub(crate) async fn until_store_is(&self, state: StoreState) {
        let holds = async || self.metric(&["outwarden_store_lost"]).await == state as u64;
        eventually(&format!("its store is {state:?}"), holds).await;
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum StoreState {
    Joined = 0,
    Lost = 1,
}
