//! What the runtime that started `outwarden hook` does not say in its event.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use yaml_rust2::{Yaml, YamlLoader};

use super::{hermes, hooks};

/// The shortest of the runtimes' own defaults.
const DEFAULT_SECONDS: f64 = 60.0;
/// No question stays open for longer.
const LONGEST_SECONDS: f64 = 3600.0;
const SETTINGS_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) enum HookHost {
    ClaudeCode,
    Codex,
    Hermes,
}

impl HookHost {
    pub(crate) const ALL: [Self; 3] = [Self::ClaudeCode, Self::Codex, Self::Hermes];

    /// The folder that the session began in. A call's own moves with each `cd`.
    pub(crate) fn project(self) -> Option<PathBuf> {
        match self {
            Self::ClaudeCode => std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from),
            Self::Codex => std::env::current_dir().ok(),
            Self::Hermes => None,
        }
    }

    /// How long it waits for our hook before it runs the tool regardless. The agent can write a
    /// project's settings, so those only shorten it.
    pub(crate) fn timeout(self) -> Duration {
        let (users, in_project): (_, &[&str]) = match self {
            Self::ClaudeCode => (
                hooks::claude_code_settings(),
                &[".claude/settings.json", ".claude/settings.local.json"],
            ),
            Self::Codex => (hooks::codex_settings(), &[".codex/hooks.json"]),
            Self::Hermes => (hermes::settings(), &[]),
        };
        let users = users.ok().and_then(|file| self.seconds_in(&file)).unwrap_or(DEFAULT_SECONDS);
        let in_project = in_project.iter().filter_map(|file| Some(self.project()?.join(file)));
        let seconds = in_project.filter_map(|file| self.seconds_in(&file)).fold(users, f64::min);
        Duration::from_secs_f64(seconds.min(LONGEST_SECONDS))
    }

    /// The least that any entry for our hook allows.
    fn seconds_in(self, file: &Path) -> Option<f64> {
        let text = read(file)?;
        let given = match self {
            Self::Hermes => hermes_timeouts(&text)?,
            _ => hooks::own_before_a_call(&text).iter().map(|it| it["timeout"].as_f64()).collect(),
        };
        let or_default = |it: Option<f64>| it.filter(|it| *it > 0.0).unwrap_or(DEFAULT_SECONDS);
        given.into_iter().map(or_default).reduce(f64::min)
    }
}

/// As Hermes reads them: whole seconds, also from a string, up to its own limit.
fn hermes_timeouts(settings: &str) -> Option<Vec<Option<f64>>> {
    let root = YamlLoader::load_from_str(settings).ok()?.into_iter().next()?;
    let entries = root["hooks"]["pre_tool_call"].as_vec()?.iter();
    let own = entries.filter(|it| it["command"].as_str().is_some_and(hooks::is_own_command));
    let seconds = |entry: &Yaml| match &entry["timeout"] {
        Yaml::Integer(seconds) => Some(*seconds as f64),
        Yaml::Real(seconds) | Yaml::String(seconds) => seconds.trim().parse().ok(),
        _ => None,
    };
    Some(own.map(|entry| seconds(entry).map(|it| it.trunc().clamp(0.0, 300.0))).collect())
}

/// Opening a named pipe could otherwise hang.
fn read(file: &Path) -> Option<String> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(file, flags, Mode::empty()).ok()?);
    io::read_to_string(file.take(SETTINGS_BYTES)).ok()
}
