//! Which runtime an agent seems to be, where the rule file does not say.
//!
//! A hint picks a preset, and presets only choose how refusals are delivered and repaired. So an
//! agent that gives a false one gains nothing.

use dashmap::DashMap;
use outwarden_rules::file::{DEFAULT_AGENT, Runtime};

use crate::limits;

#[derive(Default)]
pub(crate) struct Hints(DashMap<String, Runtime>);

impl Hints {
    pub(crate) fn of(&self, agent: &str) -> Option<Runtime> {
        self.0.get(agent).map(|runtime| *runtime)
    }

    /// Ignores `default`, since many different callers share that name.
    pub(crate) fn remember(&self, agent: &str, runtime: Runtime, is_listed: bool) {
        let has_room = is_listed || self.0.contains_key(agent) || self.0.len() < limits::HINTS;
        if agent != DEFAULT_AGENT && has_room {
            self.0.insert(agent.to_owned(), runtime);
        }
    }
}
