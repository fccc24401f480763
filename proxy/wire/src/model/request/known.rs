//! What we know of providers' tools. A tool needs no entry to be stopped.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::object::letters;

pub(super) static KNOWN: LazyLock<Known> =
    LazyLock::new(|| toml::from_str(include_str!("known.toml")).expect("a test reads this file"));

/// For the name of a tool in the catalogue, the signs of it.
type Signs = BTreeMap<String, Vec<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Known {
    pub(super) not_hosted: Vec<String>,
    pub(super) not_hosted_plugins: Vec<String>,
    pub(super) tools: Signs,
    pub(super) settings: Signs,
    pub(super) models: Signs,
    pub(super) acts_on_text: TextSigns,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TextSigns {
    pub(super) stops: Vec<String>,
    pub(super) prompts: Vec<String>,
}

impl Known {
    pub(super) fn is_not_hosted(&self, kind: &str) -> bool {
        self.not_hosted
            .iter()
            .any(|known| letters(unversioned(known)).eq(letters(unversioned(kind))))
    }

    pub(super) fn tool(&self, kind: &str) -> Option<&str> {
        let begins = |start: &str| letters(kind).take(letters(start).count()).eq(letters(start));
        matching(&self.tools, begins).next()
    }

    pub(super) fn setting(&self, key: &str) -> Option<&str> {
        matching(&self.settings, |known| letters(known).eq(letters(key))).next()
    }

    pub(super) fn tools_of_model(&self, model: &str) -> Vec<&str> {
        let model = format!("/{}-", model.to_ascii_lowercase());
        matching(&self.models, |part| model.contains(part)).collect()
    }
}

/// `web_search_preview_2025_03_11` is `web_search`.
pub(super) fn unversioned(mut kind: &str) -> &str {
    while let Some((rest, last)) = kind.rsplit_once('_')
        && (last == "preview" || last.bytes().all(|byte| byte.is_ascii_digit()))
    {
        kind = rest;
    }
    kind
}

fn matching(signs: &Signs, is_shown: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
    let found = signs.iter().filter(move |(_, signs)| signs.iter().any(|sign| is_shown(sign)));
    found.map(|(name, _)| name.as_str())
}
