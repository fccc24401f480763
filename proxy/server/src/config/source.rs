//! Finds and reads the rule file.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::state_dir::RULES;

/// Where the rule file is.
#[derive(Clone)]
pub struct RuleSource {
    pub(crate) path: PathBuf,
    required: bool,
}

impl RuleSource {
    pub fn required(path: PathBuf) -> Self {
        Self { path, required: true }
    }

    /// The default is a file in the state folder. If that is missing, the built-in rules apply.
    pub fn given_or_default(given: Option<PathBuf>, state_dir: &Path) -> Self {
        Self { required: given.is_some(), path: given.unwrap_or_else(|| state_dir.join(RULES)) }
    }

    pub fn read(&self) -> Result<String, InvalidRules> {
        fs::read_to_string(&self.path).or_else(|cause| {
            let remedy = match cause.kind() {
                ErrorKind::NotFound if !self.required => return Ok(String::new()),
                ErrorKind::InvalidData => "Save it as UTF-8",
                _ => "Check its path and its permissions",
            };
            Err(InvalidRules(format!(
                "error: cannot read {}: {cause}. {remedy}",
                self.path.display()
            )))
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The same for two copies of a file, whatever their line ends.
    pub fn digest(text: &str) -> String {
        let lines: Vec<_> = text.trim_start_matches('\u{feff}').trim_end().lines().collect();
        blake3::hash(lines.join("\n").as_bytes()).to_string()
    }

    /// What paths in the file are relative to.
    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}

/// A full report on a rule file, ready to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidRules(pub(super) String);
