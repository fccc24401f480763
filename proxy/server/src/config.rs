//! The rule file together with what it points at: tokens, roots to trust, upstreams.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use outwarden_rules::checks::masked;
use outwarden_rules::conversation::Rulebook;
use outwarden_rules::file::{Agent, Auth, DEFAULT_AGENT, Problem, SecretSource, Severity};
use outwarden_rules::pii::{SHORTEST_SECRET, Secrets};
use outwarden_rules::{Channel, Chat, Markup, Policy, Role, RuleFile, Text};

use crate::alerts::Target;
use crate::hints::Hints;
use crate::state_dir::RULES;
use crate::upstream::Upstreams;

/// Everything that a reload replaces.
pub struct Config {
    pub rules: RuleFile,
    pub(crate) upstreams: Upstreams,
    /// Hashes, which compare in constant time.
    pub(crate) tokens: HashMap<String, blake3::Hash>,
    pub(crate) secrets: Secrets,
    /// Where alerts go, if that is set and its token can be read.
    pub(crate) notify: Option<Target>,
    /// Handed on from one `Config` to the next.
    pub(crate) hints: Arc<Hints>,
    pub(crate) path: PathBuf,
    pub(crate) loaded: jiff::Timestamp,
    text: String,
    warnings: Vec<String>,
    test_failures: Vec<String>,
}

impl Config {
    pub fn load(source: &RuleSource, text: &str) -> Result<Self, InvalidRules> {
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
            Target::new(notify, source.folder()).map_err(|problem| problems.push(problem)).ok()
        });
        secrets.extend(notify.iter().map(|target| target.token.0.clone()));

        for secret in &rules.secrets {
            match secret_values(secret, source.folder()) {
                Ok(values) => secrets.extend(values),
                Err(problem) => problems.push(problem),
            }
        }

        if problems.iter().any(|problem| problem.severity == Severity::Error) {
            return Err(invalid(problems));
        }
        let (secrets, warnings) = (Secrets::new(secrets), render(&problems));
        let config = Self {
            rules,
            upstreams,
            tokens,
            secrets,
            notify,
            hints: Arc::default(),
            path: source.path.clone(),
            loaded: jiff::Timestamp::now(),
            text: text.to_owned(),
            warnings,
            test_failures: Vec::new(),
        };
        Ok(Self { test_failures: render(&config.failed_tests()), ..config })
    }

    /// The token that `agent` signs in with, if the rules ask for one and it can be read from here.
    pub fn token_of(&self, agent: &str, source: &RuleSource) -> Option<String> {
        let (name, listed) = self.rules.agents().find(|(name, _)| *name == agent)?;
        token(name, listed, source.folder()).ok().filter(|_| self.rules.server.auth == Auth::Tokens)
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

    /// Reports on what is allowed, but probably not meant.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Reports on the `[[test]]` tables that fail. They do not keep the rules from loading.
    pub fn test_failures(&self) -> &[String] {
        &self.test_failures
    }

    pub(crate) fn book(&self) -> Rulebook<'_> {
        Rulebook { rules: &self.rules, secrets: &self.secrets }
    }

    pub(crate) fn log_doubts(&self) {
        self.warnings
            .iter()
            .chain(&self.test_failures)
            .for_each(|report| tracing::warn!("\n{report}"));
    }
}

/// Where the rule file is.
#[derive(Clone)]
pub struct RuleSource {
    pub(crate) path: PathBuf,
    required: bool,
}

impl RuleSource {
    pub fn required(path: PathBuf) -> Self {
        Self { path, required: true }
    }

    /// With none given, it is a file in the state folder whose absence means the built-in rules.
    pub fn given_or_default(given: Option<PathBuf>, state_dir: &Path) -> Self {
        Self { required: given.is_some(), path: given.unwrap_or_else(|| state_dir.join(RULES)) }
    }

    pub fn read(&self) -> Result<String, InvalidRules> {
        fs::read_to_string(&self.path).or_else(|cause| {
            let remedy = match cause.kind() {
                ErrorKind::NotFound if !self.required => return Ok(String::new()),
                ErrorKind::InvalidData => "Save it as UTF-8",
                _ => "Check its path and its permissions",
            };
            Err(InvalidRules(format!(
                "error: cannot read {}: {cause}. {remedy}",
                self.path.display()
            )))
        })
    }

    /// What paths in the file are relative to.
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}

/// A full report on a rule file, ready to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidRules(String);

fn token(name: &str, agent: &Agent, folder: &Path) -> Result<String, Problem> {
    // A warning only, as `check` often runs without the service's variables.
    let locked_out = |key, why: &str| {
        Problem::warning(&["agent", name, key], format!("{why}, so `{name}` cannot sign in"))
    };
    let (key, token) = match (&agent.token_env, &agent.token_file) {
        (Some(variable), None) => ("token_env", std::env::var(variable).unwrap_or_default()),
        (None, Some(path)) => {
            let token = fs::read_to_string(folder.join(path)).map_err(|cause| {
                Problem::error(
                    &["agent", name, "token_file"],
                    format!("cannot read this file: {cause}"),
                )
                .help("a relative path starts at the rule file's folder")
            })?;
            ("token_file", token)
        }
        (Some(_), Some(_)) => {
            return Err(Problem::error(
                &["agent", name, "token_file"],
                "this agent has two tokens",
            )
            .help("keep either `token_env` or `token_file`"));
        }
        (None, None) => {
            return Err(locked_out("", "it has no token").help("add `token_env` or `token_file`"));
        }
    };
    match token.trim_start_matches('\u{feff}').trim() {
        "" => Err(locked_out(key, "this is empty or unset").help("put a long random token there")),
        token => Ok(token.to_owned()),
    }
}

/// A variable holds one value. A file holds one a line, bare or as `NAME=value`.
fn secret_values(source: &SecretSource, folder: &Path) -> Result<Vec<String>, Problem> {
    let path: Vec<&str> = source.path.iter().map(String::as_str).collect();
    let mut values = vec![std::env::var(&source.name).unwrap_or_default().trim().to_owned()];
    if source.is_file {
        let text = fs::read_to_string(folder.join(&source.name)).map_err(|cause| {
            Problem::error(&path, format!("cannot read this file: {cause}"))
                .help("a relative path starts at the rule file's folder")
        })?;
        values = text.trim_start_matches('\u{feff}').lines().filter_map(value_in_line).collect();
    }
    values.retain(|value| value.len() >= SHORTEST_SECRET);
    if values.is_empty() {
        return Err(Problem::warning(&path, "this holds no value to guard").help(format!(
            "it must be set, and a value needs {SHORTEST_SECRET} characters or more"
        )));
    }
    Ok(values)
}

fn value_in_line(line: &str) -> Option<String> {
    let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
    let is_name = |name: &str| {
        name.trim()
            .trim_start_matches("export ")
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    // Base64 can end in `=` too.
    let assigned = line.split_once('=').filter(|(name, value)| {
        is_name(name)
            && !value.starts_with('=')
            && (!value.is_empty() || name.to_uppercase() == *name)
    });
    let value = assigned.map_or(line, |(_, value)| value.trim());
    let quoted = value.strip_prefix(['"', '\'']).and_then(|rest| rest.split(&value[..1]).next());
    Some(quoted.or(value.split(" #").next())?.trim().to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_of_secrets_reads_bare_or_as_dotenv() {
        for (line, value) in [
            ("plain-value\r", Some("plain-value")),
            ("export KEY = 'a # b' # note", Some("a # b")),
            ("KEY=abc=def # note", Some("abc=def")),
            ("c2VjcmV0cw==", Some("c2VjcmV0cw==")),
            ("c2VjcmV0c3M=", Some("c2VjcmV0c3M=")),
            ("UNSET_NAME=", Some("")),
            ("# KEY=old", None),
        ] {
            assert_eq!(super::value_in_line(line).as_deref(), value);
        }
    }
}
