//! Hands agents their placeholders.

use std::sync::Arc;

use outwarden_rules::file::{AgentSecret, Dialect};
use outwarden_rules::ledger::Keyer;
use outwarden_wire::placeholder::{Signer, Token};
use serde_json::{Map, Value};

use crate::config::Config;
use crate::failure::Failure;
use crate::storage::Storage;

pub(crate) struct Placeholders {
    /// Its key signs them, so hosts that share a store take each other's.
    pub(crate) storage: Arc<Storage>,
    /// What this host signed with before it shared a store.
    pub(crate) own_keyer: Keyer,
}

impl Placeholders {
    /// By the name of the agent's variable.
    pub(crate) async fn of(&self, config: &Config, agent: &str) -> Result<Value, Failure> {
        let mut placeholders = Map::new();
        for (name, secret) in &config.rules.agent(agent).secrets {
            let value = config.vault.value(name, secret).map_err(Failure::SecretUnset)?;
            self.storage.has_key().await;
            let token = Token::new(value, dialect(config, secret));
            placeholders.insert(name.clone(), token.placeholder(&self.signer(agent), name).into());
        }
        Ok(placeholders.into())
    }

    fn signer(&self, agent: &str) -> Signer {
        Signer {
            agent: agent.to_owned(),
            keyer: self.storage.keyer.clone(),
            earlier_keyer: self.own_keyer.clone(),
        }
    }
}

fn dialect(config: &Config, secret: &AgentSecret) -> Dialect {
    config.upstreams.named(&secret.upstream).map_or(Dialect::Opaque, |upstream| upstream.dialect)
}
