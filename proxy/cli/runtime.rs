//! Tells from a command line which runtime it starts.

use std::ffi::OsString;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use outwarden_rules::file::Runtime::{self, ClaudeCode, Codex, Hermes, OpenClaw, ZeroClaw};
use outwarden_rules::file::{DEFAULT_AGENT, is_valid_name};

/// Programs that start what a later word names, with the words that they take before it.
const LAUNCHERS: &[&str] = &[
    "bash", "bun", "bunx", "deno", "dlx", "env", "exec", "nice", "node", "nodejs", "nohup", "npm",
    "npx", "pipx", "pnpm", "pnpx", "poetry", "python", "run", "sh", "timeout", "tool", "tsx", "uv",
    "uvx", "x", "yarn", "zsh",
];
/// Launchers' flags whose value is the next word.
const FLAGS_WITH_VALUES: &[&str] = &[
    "--directory",
    "--env-file",
    "--from",
    "--import",
    "--package",
    "--project",
    "--python",
    "--require",
    "--spec",
    "--with",
    "-C",
    "-W",
    "-X",
    "-p",
    "-r",
];

/// For `--runtime`.
pub(crate) fn parser() -> impl TypedValueParser<Value = Runtime> {
    let names = [OpenClaw, Hermes, ZeroClaw, ClaudeCode, Codex].map(Runtime::name);
    PossibleValuesParser::new(names)
        .try_map(|name| called(&name.to_lowercase()).ok_or("unknown runtime"))
}

pub(crate) fn started_by(command: &[OsString]) -> Option<Runtime> {
    let program = program(command)?;
    // An entry point such as `dist/index.js` says nothing, but its package does.
    let package = program
        .rsplit_once("node_modules/")
        .and_then(|(_, inside)| inside.split('/').find(|folder| !folder.starts_with('@')));
    called(stem(&program)).or_else(|| called(package?))
}

fn called(name: &str) -> Option<Runtime> {
    match name {
        "openclaw" => Some(OpenClaw),
        "hermes" | "hermes-agent" | "hermes_cli" => Some(Hermes),
        "zeroclaw" => Some(ZeroClaw),
        "claude" | "claude-code" => Some(ClaudeCode),
        "codex" => Some(Codex),
        _ => None,
    }
}

/// An agent's name for a command that starts no known runtime.
pub(crate) fn name_for(command: &[OsString]) -> String {
    let words = program(command).into_iter().chain([command[0].to_string_lossy().into_owned()]);
    let mut names = words.map(|word| stem(&word).to_owned());
    names.find(|name| is_valid_name(name)).unwrap_or_else(|| DEFAULT_AGENT.to_owned())
}

/// The first word that is neither a launcher nor one of its settings.
fn program(command: &[OsString]) -> Option<String> {
    let mut words = command.iter().map(|word| word.to_string_lossy());
    while let Some(word) = words.next() {
        let is_assignment = word.contains('=') && !word.contains("==");
        let is_setting = word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        let unversioned = stem(&word).trim_end_matches(|c: char| c.is_ascii_digit());
        if word == "-c" || word == "-e" {
            // Code follows, and not a name.
            return None;
        } else if FLAGS_WITH_VALUES.contains(&&*word) {
            words.next();
        } else if !(is_assignment || is_setting || LAUNCHERS.contains(&unversioned)) {
            return Some(word.into_owned());
        }
    }
    None
}

/// Without folders, scope, extension, submodule, extras or version.
fn stem(word: &str) -> &str {
    let file = word.rsplit_once('/').map_or(word, |(_, file)| file);
    file.split_once(['.', '@', '[', '=']).map_or(file, |(stem, _)| stem)
}
