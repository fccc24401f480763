//! What a tool can do, going by its name. The facts are in `presets/catalogue.toml`.

mod name;
mod pattern;
mod vocabulary;

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use serde::Deserialize;
use strum::IntoStaticStr;

pub use self::name::ToolName;
pub(crate) use self::name::letters;
pub use self::pattern::Pattern;
pub(crate) use self::vocabulary::Key;
use self::vocabulary::{CommonArguments, Words};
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

    /// Whether its tools' calls may have such a thing.
    pub(crate) fn takes(self, address: Address) -> bool {
        match address {
            Address::Command => matches!(self, Self::CodeExecution | Self::System),
            Address::Path => true,
            Address::Host => self != Self::FileSystem,
        }
    }
}

/// What a list can ask of a call's arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Address {
    Command,
    Path,
    Host,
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

/// What a group of tools has in common. The catalogue explains each key.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Traits {
    names: Vec<Pattern>,
    when: BTreeMap<Key, Vec<String>>,
    pub(crate) category: Option<Category>,
    also: Vec<String>,
    pub(crate) harmless: bool,
    pub(crate) native: bool,
    pub(crate) answers: bool,
    pub(crate) hands_off: bool,
    pub(crate) own_files: bool,
    pub(crate) verbs: bool,
    pub(crate) resource: bool,
    pub(crate) searches: bool,
    pub(crate) recurses: bool,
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

impl Traits {
    /// Whether its calls may have such a thing.
    pub(crate) fn takes(&self, address: Address) -> bool {
        let has_urls = self.resource || !self.urls.is_empty();
        match (self.category, address) {
            _ if self.no_address => false,
            (Some(category), _) => category.takes(address),
            _ if !self.harmless && !self.resource => true,
            (None, Address::Command) => false,
            (None, Address::Path) => has_urls || self.own_files || self.sends.is_some(),
            (None, Address::Host) => has_urls,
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
