//! What a tool can do, going by its name. The facts are in `presets/catalogue.toml`.

mod name;

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use serde::Deserialize;
use strum::IntoStaticStr;

pub(crate) use self::name::letters;
pub use self::name::{Pattern, ToolName};
use crate::tool::Arguments;

/// A kind of tool that a sandbox can forbid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Category {
    FileSystem,
    Network,
    CodeExecution,
    System,
    Database,
}

impl Category {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether its tools' calls may have a command, a path and a host.
    pub(crate) fn takes(self) -> [bool; 3] {
        match self {
            Self::CodeExecution | Self::System => [true; 3],
            Self::FileSystem => [false, true, false],
            Self::Network | Self::Database => [false, true, true],
        }
    }
}

/// One setting for each category.
#[derive(Clone, Debug, Deserialize)]
pub struct PerCategory<T> {
    pub file_system: T,
    pub network: T,
    pub code_execution: T,
    pub system: T,
    pub database: T,
}

impl<T> PerCategory<T> {
    pub(crate) fn all(&self) -> [(Category, &T); 5] {
        [
            (Category::FileSystem, &self.file_system),
            (Category::Network, &self.network),
            (Category::CodeExecution, &self.code_execution),
            (Category::System, &self.system),
            (Category::Database, &self.database),
        ]
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Catalogue {
    lookalikes: BTreeMap<String, Vec<Key>>,
    /// The tools that a read of an MCP resource counts as, by its category.
    readers: BTreeMap<Category, Vec<String>>,
    pub(crate) arguments: CommonArguments,
    pub(crate) words: Words,
    tools: Vec<Traits>,
    /// The groups that list each whole name.
    #[serde(skip)]
    index: HashMap<String, Vec<usize>>,
    #[serde(skip)]
    unknown: Traits,
}

/// What arguments mean in any tool.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CommonArguments {
    pub(crate) paths: Vec<Key>,
    pub(crate) filters: Vec<Key>,
    pub(crate) urls: Vec<Key>,
    pub(crate) workdir: Vec<Key>,
    pub(crate) command: Vec<Key>,
    pub(crate) commands: Vec<Key>,
    pub(crate) further_words: Vec<Key>,
    pub(crate) beside_command: Vec<Key>,
    pub(crate) typed: Vec<Key>,
    pub(crate) script: Vec<Key>,
    pub(crate) code: Vec<Key>,
    pub(crate) language: Vec<Key>,
    pub(crate) input: Vec<Key>,
    pub(crate) sql: Vec<Key>,
    pub(crate) channel: Vec<Key>,
    pub(crate) chats: Vec<Key>,
    pub(crate) addressees: Vec<Key>,
    pub(crate) text: Vec<Key>,
    /// Arguments that can ask to leave the sandbox, each with the values that do not.
    pub(crate) escalation: BTreeMap<Key, Vec<String>>,
    /// Arguments that can change what a command runs, each with the values that do not.
    pub(crate) usual: BTreeMap<Key, Vec<String>>,
}

/// Words that hint at what a tool does. The catalogue explains each list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Words {
    pub(crate) running: Vec<String>,
    pub(crate) shell: Vec<String>,
    pub(crate) interpreter: Vec<String>,
    pub(crate) typing: Vec<String>,
    pub(crate) quoting: Vec<String>,
    pub(crate) writing: Vec<String>,
    pub(crate) reading: Vec<String>,
    pub(crate) sending: Vec<String>,
    pub(crate) posting: Vec<String>,
    pub(crate) messages: Vec<String>,
    pub(crate) programs: Vec<String>,
}

/// What a group of tools has in common. The catalogue explains each key.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Traits {
    names: Vec<Pattern>,
    when: BTreeMap<Key, Vec<String>>,
    pub(crate) category: Option<Category>,
    also: Vec<String>,
    pub(crate) harmless: bool,
    pub(crate) answers: bool,
    pub(crate) hands_off: bool,
    pub(crate) own_files: bool,
    pub(crate) verbs: bool,
    pub(crate) resource: bool,
    pub(crate) searches: bool,
    pub(crate) relayed: bool,
    no_address: bool,
    pub(crate) effect: Effect,
    pub(crate) shell: bool,
    pub(crate) code: bool,
    pub(crate) paths: Vec<Key>,
    pub(crate) urls: Vec<Key>,
    pub(crate) globs: Vec<Key>,
    pub(crate) patches: Vec<Key>,
    pub(crate) filters: Vec<Key>,
    pub(crate) typed: Vec<Key>,
    pub(crate) within: Vec<Key>,
    pub(crate) spawns: Option<Vec<Key>>,
    pub(crate) sends: Option<Vec<Key>>,
    pub(crate) sends_to_session: Option<Vec<Key>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Effect {
    Reads,
    Polls,
    Writes,
    #[default]
    Changes,
}

/// An argument's name, without case or separators.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Key(String);

impl From<String> for Key {
    fn from(name: String) -> Self {
        Self(letters(&name))
    }
}

impl Traits {
    /// Whether its calls may have a command, a path and a host.
    pub(crate) fn takes(&self) -> [bool; 3] {
        let is_unknown = !self.harmless && !self.resource;
        match self.category {
            _ if self.no_address => [false; 3],
            Some(category) => category.takes(),
            None if is_unknown => [true; 3],
            None => {
                let has_urls = self.resource || !self.urls.is_empty();
                [false, has_urls || self.own_files || self.sends.is_some(), has_urls]
            }
        }
    }
}

impl Catalogue {
    /// The traits of a tool, and whether its name surely means that tool.
    pub(crate) fn look_up(&self, name: &ToolName, arguments: &Arguments) -> (&Traits, bool) {
        let fits = |traits: &&Traits| {
            traits.when.iter().all(|(key, values)| arguments.is_any_of(key, values))
        };
        let listed =
            |form: &str| self.index.get(form)?.iter().map(|&at| &self.tools[at]).find(fits);
        let by_pattern = |covers: fn(&Pattern, &ToolName) -> bool| {
            let covered = |pattern: &Pattern| !pattern.is_whole() && covers(pattern, name);
            self.tools.iter().find(|traits| traits.names.iter().any(covered))
        };
        let is_risky = |traits: &&Traits| traits.category.is_some();
        // A toolset may share its name with a harmless tool.
        let is_meant = |traits: &&Traits| !name.is_action || is_risky(traits);

        if let Some(traits) = name.sure_forms().filter_map(listed).find(is_meant) {
            return (traits, true);
        }
        if let Some(traits) = name.guesses().filter_map(listed).find(is_risky) {
            return (traits, false);
        }
        let guess = || by_pattern(Pattern::may_name).filter(is_risky).unwrap_or(&self.unknown);
        by_pattern(Pattern::surely_names)
            .filter(is_meant)
            .map_or_else(|| (guess(), false), |traits| (traits, true))
    }

    /// The groups that list this very name.
    pub(crate) fn listing(&self, name: &Pattern) -> impl Iterator<Item = &Traits> {
        self.index.get(&name.letters).into_iter().flatten().map(|&at| &self.tools[at])
    }

    /// The tool that a runtime would take a misspelt name for.
    pub(crate) fn lookalike(&self, name: &ToolName, arguments: &Arguments) -> Option<&str> {
        const LEAST_LIKENESS: f64 = 0.7;
        if self.index.contains_key(name.qualified()) {
            return None;
        }
        self.lookalikes
            .iter()
            .filter(|(_, telltales)| arguments.values(telltales).next().is_some())
            .map(|(known, _)| (known.as_str(), name.likeness(known)))
            .filter(|(_, likeness)| *likeness >= LEAST_LIKENESS)
            .max_by(|(_, a), (_, b)| a.total_cmp(b))
            .map(|(known, _)| known)
    }
}

pub(crate) static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let mut catalogue: Catalogue = toml::from_str(include_str!("../../../presets/catalogue.toml"))
        .expect("the catalogue is tested");
    for (group, traits) in catalogue.tools.iter().enumerate() {
        for name in traits.names.iter().filter(|name| name.is_whole()) {
            catalogue.index.entry(name.letters.clone()).or_default().push(group);
        }
    }
    catalogue
});
