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
    pub(crate) arguments: CommonArguments,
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
    pub(crate) urls: Vec<Key>,
    pub(crate) workdir: Vec<Key>,
    pub(crate) command: Vec<Key>,
    pub(crate) beside_command: Vec<Key>,
    pub(crate) channel: Vec<Key>,
    pub(crate) text: Vec<Key>,
    /// Arguments that can ask to leave the sandbox, each with the values that do not.
    pub(crate) escalation: BTreeMap<Key, Vec<String>>,
}

/// What a group of tools has in common. The catalogue explains each key.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Traits {
    names: Vec<Pattern>,
    when: BTreeMap<Key, Vec<String>>,
    pub(crate) category: Option<Category>,
    pub(crate) effect: Effect,
    pub(crate) shell: bool,
    pub(crate) code: bool,
    pub(crate) paths: Vec<Key>,
    pub(crate) urls: Vec<Key>,
    pub(crate) globs: Vec<Key>,
    pub(crate) patches: Vec<Key>,
    pub(crate) scripts: Vec<Key>,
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
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Key(String);

impl From<String> for Key {
    fn from(name: String) -> Self {
        Self(letters(&name))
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

        if let Some(traits) = name.sure_forms().find_map(listed) {
            return (traits, true);
        }
        if let Some(traits) = name.guesses().filter_map(listed).find(is_risky) {
            return (traits, false);
        }
        let guess = || by_pattern(Pattern::may_name).filter(is_risky).unwrap_or(&self.unknown);
        by_pattern(Pattern::surely_names).map_or_else(|| (guess(), false), |traits| (traits, true))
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
