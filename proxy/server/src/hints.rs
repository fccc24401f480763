//! Which runtime an agent seems to be, where the rule file does not say.
//!
//! A hint picks a preset, and presets only choose how refusals are delivered and repaired. So an
//! agent that gives a false one gains nothing.

use dashmap::DashMap;
use http::HeaderMap;
use memchr::memmem;
use outwarden_rules::file::{DEFAULT_AGENT, Runtime};

use crate::limits;

#[derive(Default)]
pub(crate) struct Hints(DashMap<String, Runtime>);

impl Hints {
    pub(crate) fn of(&self, agent: &str) -> Option<Runtime> {
        self.0.get(agent).map(|runtime| *runtime)
    }

    /// Never for `default`, which is every caller that gives no name.
    pub(crate) fn remember(&self, agent: &str, runtime: Runtime, is_listed: bool) {
        let has_room = is_listed || self.0.contains_key(agent) || self.0.len() < limits::HINTS;
        if agent != DEFAULT_AGENT && has_room {
            self.0.insert(agent.to_owned(), runtime);
        }
    }
}

/// From a model request: its headers, or else how its prompt introduces the runtime.
pub(crate) fn recognise(headers: &HeaderMap, body: &[u8]) -> Option<Runtime> {
    let by_header = HEADERS.iter().find(|(name, _)| headers.contains_key(*name));
    by_header.map(|(_, runtime)| *runtime).or_else(|| {
        let start = &body[..body.len().min(limits::PROMPT_START)];
        let found = PHRASES.iter().filter_map(|(phrase, runtime)| {
            Some((memmem::find(start, phrase.as_bytes())?, *runtime))
        });
        found.min_by_key(|(at, _)| *at).map(|(_, runtime)| runtime)
    })
}

const HEADERS: [(&str, Runtime); 3] = [
    ("x-claude-code-session-id", Runtime::ClaudeCode),
    ("x-codex-turn-metadata", Runtime::Codex),
    ("x-openclaw-session-id", Runtime::OpenClaw),
];
const PHRASES: [(&str, Runtime); 6] = [
    ("running inside OpenClaw", Runtime::OpenClaw),
    ("Runtime: agent=", Runtime::OpenClaw),
    ("BEGIN_OPENCLAW_INTERNAL_CONTEXT", Runtime::OpenClaw),
    ("You are Hermes", Runtime::Hermes),
    ("You run on Hermes Agent", Runtime::Hermes),
    ("You are ZeroClaw", Runtime::ZeroClaw),
];
