//! The rule file together with what it points at: tokens, roots to trust, upstreams.

mod credentials;
mod hints;
mod labels;
mod live;
mod outflows;
mod source;
mod vault;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use outwarden_rules::checks::masked;
use outwarden_rules::conversation::Rulebook;
use outwarden_rules::file::{Auth, DEFAULT_AGENT, Problem, Severity};
use outwarden_rules::pii::Secrets;
use outwarden_rules::{Channel, Chat, Markup, Policy, Role, RuleFile, Text};

pub(crate) use self::credentials::Target;
use self::credentials::{notify_target, secret_values, token};
use self::hints::Hints;
pub(crate) use self::live::LiveConfig;
pub use self::source::{InvalidRules, RuleSource};
pub(crate) use self::vault::Readings;
use self::vault::Vault;
use crate::upstream::Upstreams;

/// Everything that a reload replaces.
pub struct Config {
    pub rules: RuleFile,
    pub(crate) upstreams: Upstreams,
    /// Hashes, which compare in constant time.
    pub(crate) tokens: HashMap<String, blake3::Hash>,
    /// Every value that is masked in logs and blocked in messages.
    pub(crate) secrets: Secrets,
    /// Those of them that are not in the vault.
    other_secrets: Vec<String>,
    pub(crate) vault: Vault,
    /// Where alerts go, if that is set and its token can be read.
    pub(crate) notify: Option<Target>,
    /// Carried over on each reload.
    pub(crate) hints: Arc<Hints>,
    pub(crate) path: PathBuf,
    pub(crate) loaded: jiff::Timestamp,
    pub(crate) text: String,
    /// Reports on what is allowed, but probably not meant.
    pub warnings: Vec<String>,
    /// Reports on the `[[test]]` tables that fail. They do not keep the rules from loading.
    pub test_failures: Vec<String>,
}

impl Config {
    /// Does not run the `[[test]]` tables, as [`crate::load_rules`] does.
    pub fn parse(source: &RuleSource, text: &str) -> Result<Self, InvalidRules> {
        let render = |problems: &[Problem]| -> Vec<String> {
            let name = source.path.display().to_string();
            problems.iter().map(|problem| problem.render(&name, text)).collect()
        };
        let invalid = |problems: Vec<Problem>| InvalidRules(render(&problems).join("\n\n"));

        let rules = RuleFile::parse(text).map_err(invalid)?;
        let mut problems = rules.warnings.clone();
        let upstreams = Upstreams::new(&rules.upstreams, source.folder(), &mut problems);
        let (mut tokens, mut secrets) = (HashMap::new(), Vec::new());
        for (name, agent) in rules.agents() {
            match token(name, agent, source.folder()) {
                Ok(token) => {
                    tokens.insert(name.to_owned(), blake3::hash(token.as_bytes()));
                    secrets.extend((rules.server.auth == Auth::Tokens).then_some(token));
                }
                Err(problem) if rules.server.auth == Auth::Tokens => problems.push(problem),
                Err(_) => {}
            }
        }

        let notify = rules.operator.notify.as_ref().and_then(|notify| {
            notify_target(notify, source.folder()).map_err(|problem| problems.push(problem)).ok()
        });
        secrets.extend(notify.iter().map(|target| target.token.0.clone()));

        for secret in &rules.secrets {
            match secret_values(secret, source.folder()) {
                Ok(values) => secrets.extend(values),
                Err(problem) => problems.push(problem),
            }
        }

        let vault = Vault::open(&rules, &upstreams, source.folder(), &mut problems);

        if problems.iter().any(|problem| problem.severity == Severity::Error) {
            return Err(invalid(problems));
        }
        let (other_secrets, warnings) = (secrets, render(&problems));
        let secrets = Secrets::new(vault.values().chain(other_secrets.iter().cloned()));
        Ok(Self {
            rules,
            upstreams,
            tokens,
            secrets,
            other_secrets,
            vault,
            notify,
            hints: Arc::default(),
            path: source.path.clone(),
            loaded: jiff::Timestamp::now(),
            text: text.to_owned(),
            warnings,
            test_failures: Vec::new(),
        })
    }

    /// The token that `agent` signs in with, if the rules ask for one and it can be read from here.
    pub fn token_of(&self, agent: &str, source: &RuleSource) -> Option<String> {
        let name = self.rules.listed_as(agent)?;
        token(name, self.rules.agent(name), source.folder())
            .ok()
            .filter(|_| self.rules.server.auth == Auth::Tokens)
    }

    /// Takes over what outlasts a reload, and then the secret files that have changed.
    fn succeed(&mut self, old: &Self, changed: &Readings) {
        self.hints = old.hints.clone();
        if !self.vault.is_empty() {
            self.vault.succeed(&old.vault, changed);
            self.secrets = Secrets::new(self.vault.values().chain(self.other_secrets.clone()));
        }
    }

    pub(crate) fn policy(&self, agent: &str) -> &Policy {
        self.rules.hinted_policy(agent, self.hints.of(agent), None, None)
    }

    pub(crate) fn chat_policy(
        &self,
        agent: &str,
        channel: Channel,
        chat: Option<&Chat>,
    ) -> &Policy {
        self.rules.hinted_policy(agent, self.hints.of(agent), Some(channel), chat)
    }

    /// The rule file, without the password of a company proxy or any such value.
    pub(crate) fn masked_text(&self) -> String {
        self.masked(&self.text, self.rules.policy(DEFAULT_AGENT))
    }

    pub(crate) fn masked(&self, text: &str, policy: &Policy) -> String {
        masked(&Text::new("text", Role::Body, text, Markup::Plain), &[], &policy.pii, &self.secrets)
    }

    pub(crate) fn book(&self) -> Rulebook<'_> {
        Rulebook { rules: &self.rules, secrets: &self.secrets }
    }

    pub(crate) fn log_warnings(&self) {
        for report in self.warnings.iter().chain(&self.test_failures) {
            tracing::warn!("\n{report}");
        }
    }
}
