//! The real values behind agents' placeholders.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use outwarden_rules::RuleFile;
use outwarden_rules::file::{AgentSecret, Dialect, Problem};
use outwarden_rules::pii::SHORTEST_SECRET;
use outwarden_wire::placeholder::{self, Refusal, Token};

use crate::limits;
use crate::upstream::Upstreams;

#[derive(Default)]
pub(crate) struct Vault {
    variables: HashMap<String, Entry>,
    /// By the path as the rule file has it.
    files: HashMap<PathBuf, Entry>,
}

/// A value, or why there is none.
type Reading = Result<String, String>;
pub(crate) type Readings = HashMap<PathBuf, Reading>;

impl Vault {
    pub(super) fn open(
        rules: &RuleFile,
        upstreams: &Upstreams,
        folder: &Path,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let mut vault = Self::default();
        for (agent, table) in rules.agents() {
            for (name, secret) in &table.secrets {
                let at = |key| ["agent", agent, "secrets", name, key];
                let Some(upstream) = upstreams.named(&secret.upstream) else {
                    let problem = Problem::error(&at("upstream"), "there is no such upstream");
                    problems.push(problem.suggest(&secret.upstream, upstreams.names()));
                    continue;
                };
                let entry = |reading| Entry::new(reading, upstream.dialect);
                let (key, entry) = match (&secret.env, &secret.file) {
                    (Some(variable), _) => {
                        let read = || entry(read_variable(variable));
                        ("env", vault.variables.entry(variable.clone()).or_insert_with(read))
                    }
                    (None, Some(path)) => {
                        let read = || entry(read_file(&folder.join(path)));
                        ("file", vault.files.entry(path.clone()).or_insert_with(read))
                    }
                    (None, None) => continue,
                };
                // A warning only, as `check` often runs without the service's variables and files.
                if let Err(why) = entry.current() {
                    let message = format!("this {why}, so `{agent}` gets no `{name}`");
                    problems.push(Problem::warning(&at(key), message).help(remedy(secret)));
                }
            }
        }
        vault
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.variables.is_empty() && self.files.is_empty()
    }

    pub(crate) fn entry(&self, secret: &AgentSecret) -> Option<&Entry> {
        match &secret.env {
            Some(variable) => self.variables.get(variable),
            None => self.files.get(secret.file.as_ref()?),
        }
    }

    /// The real value of the agent's variable `name`.
    pub(crate) fn value(&self, name: &str, secret: &AgentSecret) -> Result<&str, Refusal> {
        self.entry(secret).map_or(Err("is unknown"), Entry::current).map_err(|why| {
            let source = match &secret.env {
                Some(_) => "variable",
                None => "file",
            };
            let remedy = remedy(secret);
            Refusal::Unset(format!("{name}, since its {source} {why}: {remedy}"))
        })
    }

    /// Every value, present or earlier, whole and without its public start.
    pub(super) fn values(&self) -> impl Iterator<Item = String> {
        self.variables.values().chain(self.files.values()).flat_map(|entry| {
            let both = |value| [value, Token::new(value, entry.dialect).telltale()];
            entry.values.iter().map(String::as_str).flat_map(both).map(str::to_owned)
        })
    }

    /// Reads every file, and gives those that differ from when they were last taken in.
    pub(crate) fn changed_files(&self, folder: &Path) -> Readings {
        let changed = self.files.iter().filter_map(|(path, entry)| {
            let reading = read_file(&folder.join(path));
            (reading != entry.last_read).then(|| (path.clone(), reading))
        });
        changed.collect()
    }

    /// A file that was known keeps its values, since it may have been half written just now.
    pub(super) fn succeed(&mut self, old: &Self, changed: &Readings) {
        for (path, entry) in &mut self.files {
            if let Some(old) = old.files.get(path) {
                *entry = Entry { dialect: entry.dialect, ..old.clone() };
            }
            let Some(reading) = changed.get(path) else { continue };
            match reading {
                Ok(_) => tracing::info!("took a new value from {}", path.display()),
                Err(why) => tracing::warn!("{} {why}. Its last value stays", path.display()),
            }
            entry.take(reading.clone());
        }
    }
}

/// One variable or file.
#[derive(Clone)]
pub(crate) struct Entry {
    /// The last good value, and then earlier ones, which may still be valid.
    pub(crate) values: Vec<String>,
    last_read: Reading,
    dialect: Dialect,
}

impl Entry {
    fn new(reading: Reading, dialect: Dialect) -> Self {
        Self { values: reading.iter().cloned().collect(), last_read: reading, dialect }
    }

    fn current(&self) -> Result<&str, &str> {
        match (self.values.first(), &self.last_read) {
            (Some(value), _) | (None, Ok(value)) => Ok(value),
            (None, Err(why)) => Err(why),
        }
    }

    fn take(&mut self, reading: Reading) {
        if let Ok(value) = &reading {
            self.values.retain(|earlier| earlier != value);
            self.values.truncate(limits::EARLIER_SECRETS);
            self.values.insert(0, value.clone());
        }
        self.last_read = reading;
    }
}

fn read_variable(name: &str) -> Reading {
    value_in(&std::env::var_os(name).unwrap_or_default().to_string_lossy())
}

fn read_file(path: &Path) -> Reading {
    let unreadable = |cause| format!("cannot be read ({cause})");
    // Opening a pipe would wait for ever.
    if !fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err("is no regular file".into());
    }
    let (file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
    file.take(2 * limits::SECRET_BYTES as u64).read_to_end(&mut bytes).map_err(unreadable)?;
    value_in(&String::from_utf8_lossy(&bytes))
}

fn value_in(text: &str) -> Reading {
    let value = text.trim_start_matches('\u{feff}').trim();
    Err(match value.len() {
        0 => "is empty or unset".into(),
        _ if !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
            "is not one line of ASCII".into()
        }
        _ if placeholder::is_in(value.as_bytes()) => "holds a placeholder".into(),
        SHORTEST_SECRET..=limits::SECRET_BYTES => return Ok(value.to_owned()),
        _ => format!("is not {SHORTEST_SECRET} to {} characters long", limits::SECRET_BYTES),
    })
}

fn remedy(secret: &AgentSecret) -> &'static str {
    match secret.env {
        Some(_) => "start the server with the real value in the variable that `env` names",
        None => {
            "put the real value alone in that file, whose path starts at the rule file's folder"
        }
    }
}
