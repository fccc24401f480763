//! Rules that apply once something has happened often enough.

use serde::Deserialize;

use crate::Action;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub action: Action,
    /// Where the action starts.
    pub limit: usize,
    /// Where flags start, if that is earlier.
    pub flag_limit: Option<usize>,
}

impl Limit {
    pub(super) fn new(action: Action, limit: usize) -> Self {
        Self { action, limit, flag_limit: None }
    }

    pub(super) fn flagging_from(self, flag_limit: usize) -> Self {
        Self { flag_limit: Some(flag_limit), ..self }
    }

    /// For a limit that is the first count to trip the rule.
    pub(super) fn at(self, count: usize) -> Option<Action> {
        if self.action == Action::Off {
            None
        } else if count >= self.limit {
            Some(self.action)
        } else {
            (count >= self.flag_limit?).then_some(Action::Flag)
        }
    }

    /// For a limit that is the last count to pass.
    pub(super) fn past(self, count: usize) -> Option<Action> {
        self.at(count.checked_sub(1)?)
    }
}
