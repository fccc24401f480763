//! One file's change: showing it, and making it.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::Context;
use serde_json::Value;

/// An empty text stands for a missing file.
pub(super) struct Change {
    path: PathBuf,
    before: String,
    after: String,
    is_shown_in_detail: bool,
}

impl Change {
    pub(super) fn of_settings(path: PathBuf, before: String, after: String) -> Self {
        Self { path, before, after, is_shown_in_detail: true }
    }

    pub(super) fn of_own_file(path: PathBuf, after: &str) -> anyhow::Result<Self> {
        Ok(Self { before: read(&path)?, path, after: after.into(), is_shown_in_detail: false })
    }

    pub(super) fn is_needed(&self) -> bool {
        self.before != self.after
    }

    pub(super) fn apply(&self) -> anyhow::Result<()> {
        let applied = match self.after.as_str() {
            "" if !self.path.is_symlink() => fs::remove_file(&self.path),
            "" if self.before.starts_with('{') => replace(&self.path, "{}\n"),
            after => replace(&self.path, after),
        };
        applied.with_context(|| format!("cannot change {}", self.path.display()))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match (self.before.as_str(), self.after.as_str()) {
            ("", _) => "create",
            (_, "") => "remove",
            _ => "change",
        };
        writeln!(out, "{verb} {}", self.path.display())?;
        if !self.is_shown_in_detail {
            return Ok(());
        }
        // No context is shown, since the user's other settings hold keys.
        let (mut removed, mut added) = (diff_lines(&self.before), Vec::new());
        for line in diff_lines(&self.after) {
            match removed.iter().position(|old| *old == line) {
                Some(kept) => drop(removed.remove(kept)),
                None => added.push(line),
            }
        }
        removed.iter().try_for_each(|line| writeln!(out, "  - {line}"))?;
        added.iter().try_for_each(|line| writeln!(out, "  + {line}"))
    }
}

pub(super) fn read(path: &Path) -> anyhow::Result<String> {
    match fs::read_to_string(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(String::new()),
        other => other.with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Whole or not at all, keeping the file's mode and any link to it.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(&path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

/// A line for each value of a JSON text, however it is laid out, or else the text's own lines.
fn diff_lines(text: &str) -> Vec<String> {
    match serde_json::from_str(text) {
        Ok(json) => values_below("", &json),
        Err(_) => text.lines().map(str::to_owned).collect(),
    }
}

fn values_below(path: &str, json: &Value) -> Vec<String> {
    match json {
        Value::Object(map) => map
            .iter()
            .flat_map(|(key, json)| values_below(&format!("{path}.{key}"), json))
            .collect(),
        Value::Array(list) => {
            list.iter().flat_map(|json| values_below(&format!("{path}[]"), json)).collect()
        }
        value => vec![format!("{} = {value}", path.trim_start_matches('.'))],
    }
}
