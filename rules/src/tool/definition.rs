//! What the schema and annotations that a tool was offered with say of it.

use std::sync::LazyLock;

use regex::RegexSet;
use serde_json::Value;

use super::catalogue::{CATALOGUE, Category, Key};
use crate::ToolDefinition;

/// The arguments that a schema describes as holding these, whatever it calls them.
#[derive(Default)]
pub(super) struct Described {
    pub(super) commands: Vec<Key>,
    pub(super) paths: Vec<Key>,
    pub(super) urls: Vec<Key>,
    /// The categories that the schema as a whole points to.
    pub(super) categories: Vec<Category>,
}

impl ToolDefinition {
    /// `runs` says that the tool's name speaks of running things. With `only_code`, its paths, URLs
    /// and SQL count only in a call that gives some.
    pub(super) fn described(&self, runs: bool, only_code: bool) -> Described {
        let (common, mut found) = (&CATALOGUE.arguments, Described::default());
        for (key, property) in self.properties().filter(|(_, it)| choices(it).is_none()) {
            let kinds = DESCRIPTIONS.matches(property["description"].as_str().unwrap_or_default());
            let [command, code, sql, url, path] = [0, 1, 2, 3, 4].map(|kind| kinds.matched(kind));
            let is_command = common.command.contains(&key) || common.commands.contains(&key);
            let is_url = matches!(property["format"].as_str(), Some("uri" | "url"));
            let category = if command || is_command && runs {
                found.commands.extend(Some(key).filter(|it| !common.commands.contains(it)));
                Category::CodeExecution
            } else if code {
                Category::CodeExecution
            } else if only_code {
                continue;
            } else if sql || common.sql.contains(&key) {
                Category::Database
            } else if url || is_url || common.urls.contains(&key) {
                found.urls.push(key);
                Category::Network
            } else if path || common.paths.contains(&key) {
                found.paths.push(key);
                Category::FileSystem
            } else {
                continue;
            };
            found.categories.push(category);
        }
        found
    }

    /// Whether `text` is one of the few values that this argument is limited to.
    pub(super) fn is_choice(&self, key: &Key, text: &str) -> bool {
        let own = self.properties().filter(|(name, _)| name == key);
        own.filter_map(|(_, property)| choices(property)).flatten().any(|choice| choice == text)
    }

    pub(super) fn properties(&self) -> impl Iterator<Item = (Key, &Value)> {
        let properties = self.schema["properties"].as_object().into_iter().flatten();
        properties.map(|(name, property)| (Key::from(name.clone()), property))
    }
}

fn choices(property: &Value) -> Option<&Vec<Value>> {
    let alternatives = property["anyOf"].as_array().into_iter().flatten();
    let mut schemas = [property, &property["items"]].into_iter().chain(alternatives);
    schemas.find_map(|schema| schema["enum"].as_array())
}

/// How the description of a command, code, SQL, a URL and a path starts.
static DESCRIPTIONS: LazyLock<RegexSet> = LazyLock::new(|| {
    let starts = [
        r"{0,2}(?:(?:shell|bash|terminal) (?:command|script)s?\b|commands?(?: line)? to (?:be )?(?:run|execute))",
        r"{0,3}(?:code|script|snippet|program) to (?:be )?(?:run|execute|evaluate)",
        r"{0,4}sql (?:query|statement)",
        r"{0,2}urls?\b",
        r"{0,2}(?:path (?:to|of) (?:the |a )?(?:file|directory|folder)|(?:file|directory|folder) ?path)",
    ];
    RegexSet::new(starts.map(|it| format!(r"(?i-u)^(?:\w+ ){it}")))
        .expect("the patterns are tested")
});
