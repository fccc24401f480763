//! The names of arguments, and the words in tools' names, that mean the same in any tool.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::letters;

/// What arguments mean in any tool.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CommonArguments {
    pub(crate) paths: Vec<Key>,
    pub(crate) path_endings: Vec<Key>,
    pub(crate) filters: Vec<Key>,
    pub(crate) urls: Vec<Key>,
    pub(crate) workdir: Vec<Key>,
    pub(crate) command: Vec<Key>,
    pub(crate) commands: Vec<Key>,
    pub(crate) further_words: Vec<Key>,
    pub(crate) program: Vec<Key>,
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
    pub(crate) publications: Vec<String>,
    pub(crate) programs: Vec<String>,
}

/// An argument's name, without case or separators.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Key(String);

impl Key {
    pub(crate) fn ends_with(&self, ending: &Self) -> bool {
        self.0.ends_with(&ending.0)
    }
}

impl From<String> for Key {
    fn from(name: String) -> Self {
        Self(letters(&name))
    }
}
