//! Where each command runs, following `cd`. A folder that is not known has a `$` in it.

use std::iter::successors;
use std::sync::Arc;

use super::{Command, Script, Word};
use crate::tool::path;

/// No system takes a longer path. Each relative path repeats its folder, so this bounds the work.
pub(in crate::tool) const LONGEST_FOLDER: usize = 4096;
const UNKNOWN: &str = "$OLDPWD";

#[derive(Clone, Debug)]
pub(super) struct Folders {
    now: Arc<str>,
    before: Arc<str>,
}

impl Script {
    /// With no folder, paths stay relative.
    pub(in crate::tool) fn starting_in(folder: Option<&str>) -> Self {
        let folders = Folders { now: folder.unwrap_or(".").into(), before: UNKNOWN.into() };
        Self { folders: [(None, folders)].into(), ..Self::default() }
    }

    pub(super) fn folder(&self) -> Arc<str> {
        self.folders().now
    }

    /// Moves the current shell, if that is what `command` does. Tells where to.
    pub(super) fn follow(&mut self, command: &Command) -> Option<Arc<str>> {
        let (program, rest) = command.as_builtin().split_first()?;
        let Folders { now, before } = self.folders();
        let next = match (&*program.text, rest.last()) {
            ("cd", None) => "~".into(),
            ("cd", Some(target)) if target.text == "-" => before,
            ("popd", _) | ("pushd", None) => before,
            ("cd" | "pushd", Some(target)) => target.place(&now).unwrap_or(UNKNOWN.into()).into(),
            _ => return None,
        };
        self.folders.insert(self.shell, Folders { now: Arc::clone(&next), before: now });
        Some(next)
    }

    /// A subshell inherits its parent's folder until it runs `cd`.
    fn folders(&self) -> Folders {
        let mut shells = successors(Some(self.shell), |shell| Some(self.parents[(*shell)?]));
        let found = shells.find_map(|shell| self.folders.get(&shell)).cloned();
        found.unwrap_or_else(|| Folders { now: ".".into(), before: UNKNOWN.into() })
    }
}

impl Word {
    /// The path that it names. A quoted `~` or `*` is only a file with an odd name.
    pub(super) fn place(&self, folder: &str) -> Option<String> {
        let is_odd_name = self.is_literal() && self.text.contains(['~', '$', '*']);
        let is_path = !(self.text.is_empty() || self.is_option() || is_odd_name);
        let path = is_path.then(|| path::resolve_word(&self.text, folder));
        path.filter(|path| path.len() <= LONGEST_FOLDER)
    }
}
