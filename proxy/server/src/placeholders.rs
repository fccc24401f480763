//! Hands agents their placeholders, and decides which of them a request may have replaced.

use std::sync::Arc;

use http::request::Parts;
use outwarden_rules::file::{AgentSecret, Dialect};
use outwarden_rules::ledger::Keyer;
use outwarden_wire::placeholder::{Keyring, Refusal, Secret, Signer, Token};
use serde_json::{Map, Value};

use crate::config::Config;
use crate::failure::Failure;
use crate::record::{Caller, Recorder};
use crate::route::Route;
use crate::storage::Storage;

pub(crate) struct Placeholders {
    /// Its key signs them, so hosts that share a store take each other's.
    pub(crate) storage: Arc<Storage>,
    /// What this host signed with before it shared a store.
    pub(crate) own_keyer: Keyer,
    pub(crate) recorder: Arc<Recorder>,
}

impl Placeholders {
    /// By the name of the agent's variable.
    pub(crate) async fn of(&self, config: &Config, agent: &str) -> Result<Value, Failure> {
        let mut placeholders = Map::new();
        for (name, secret) in &config.rules.agent(agent).secrets {
            let token = Token::new(config.vault.value(name, secret)?, dialect(config, secret));
            self.storage.has_key().await;
            placeholders.insert(name.clone(), token.placeholder(&self.signer(agent), name).into());
        }
        Ok(placeholders.into())
    }

    /// Those that it may hold now, which look like secrets and are none.
    pub(crate) fn held_by(&self, config: &Config, agent: &str) -> Vec<String> {
        let placeholder = |(name, secret): (&String, &AgentSecret)| {
            let token = Token::new(config.vault.value(name, secret).ok()?, dialect(config, secret));
            Some(token.placeholder(&self.signer(agent), name))
        };
        config.rules.agent(agent).secrets.iter().filter_map(placeholder).collect()
    }

    /// Puts real values in a request's head. Gives the keyring for the rest of the exchange, if the
    /// agent has a secret for this upstream.
    pub(crate) fn fill(
        &self,
        config: &Config,
        agent: &str,
        route: &Route,
        head: &mut Parts,
    ) -> Result<Option<Arc<Keyring>>, Failure> {
        if config.vault.is_empty() {
            return Ok(None);
        }
        let own = &config.rules.agent(agent).secrets;
        let secrets = own.iter().map(|(name, secret)| on_route(config, route, name, secret));
        let mut keyring =
            Keyring::new(self.signer(agent), route.upstream.dialect, secrets.collect());
        keyring.fill_head(head).map_err(|refusal| {
            let (id, upstream) = (self.storage.request_id(), &route.upstream.name);
            self.refuse(Caller { id, agent, upstream, config }, route, refusal)
        })?;
        let has_any = own.values().any(|secret| route.upstream.is_part_of(&secret.upstream));
        Ok(has_any.then(|| Arc::new(keyring)))
    }

    pub(crate) fn refuse(&self, caller: Caller<'_>, route: &Route, refusal: Refusal) -> Failure {
        let (failure, (host, port)) = (refusal.into(), route.host_and_port());
        self.recorder.refusal(caller, (&host, port), &failure);
        failure
    }

    fn signer(&self, agent: &str) -> Signer {
        Signer {
            agent: agent.to_owned(),
            keyer: self.storage.keyer.clone(),
            earlier_keyer: self.own_keyer.clone(),
        }
    }
}

fn on_route(config: &Config, route: &Route, name: &str, secret: &AgentSecret) -> Secret {
    let is_for_it = route.upstream.is_part_of(&secret.upstream);
    let value = if !is_for_it {
        Err(Refusal::OtherUpstream { name: name.to_owned(), upstream: secret.upstream.clone() })
    } else if !route.is_trusted() {
        Err(Refusal::OtherAddress { name: name.to_owned(), upstream: route.upstream.name.clone() })
    } else {
        config.vault.value(name, secret).map(str::to_owned)
    };
    let entry = config.vault.entry(secret).filter(|_| is_for_it);
    let hidden = entry.map(|entry| entry.values.clone()).unwrap_or_default();
    Secret { name: name.to_owned(), dialect: dialect(config, secret), value, hidden }
}

fn dialect(config: &Config, secret: &AgentSecret) -> Dialect {
    config.upstreams.named(&secret.upstream).map_or(Dialect::Opaque, |upstream| upstream.dialect)
}
