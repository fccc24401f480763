//! `outwarden integrate`

mod change;
mod codex_trust;
mod hermes;
mod hook_host;
mod hooks;
mod json;
mod openclaw;
mod yaml;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::ValueEnum;

use self::change::Change;
pub(crate) use self::hook_host::HookHost;
use crate::values;

/// What the runtimes know the plugins by.
const PLUGIN: &str = "outwarden";

#[derive(clap::Args)]
pub(crate) struct Args {
    runtime: Target,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Remove the adapter
    #[arg(long)]
    undo: bool,
    /// The agent that the adapter speaks for [default: whichever `outwarden run` names]
    #[arg(long, value_name = "NAME", value_parser = values::name, conflicts_with = "undo")]
    agent: Option<String>,
}

/// The runtimes that can load an adapter.
#[derive(Clone, Copy, ValueEnum)]
enum Target {
    Openclaw,
    Hermes,
    ClaudeCode,
    Codex,
}

impl Target {
    fn adapter(self, agent: Option<&str>, undo: bool) -> anyhow::Result<Adapter> {
        match self {
            Self::Openclaw => openclaw::adapter(agent, undo),
            Self::Hermes => hermes::adapter(agent, undo),
            Self::ClaudeCode => hooks::claude_code(agent, undo),
            Self::Codex => hooks::codex(agent, undo),
        }
    }
}

/// What it takes to install or remove one runtime's adapter.
struct Adapter {
    /// The runtime's own file, which must name the adapter.
    settings: PathBuf,
    /// Another of its files that could switch the adapter off.
    switch: Option<PathBuf>,
    plugin: Option<Plugin>,
    edit: Box<Edit>,
    /// What an install adds to the settings, for a person to copy.
    by_hand: String,
    next_steps: String,
}

/// Gives the settings as they should be. An empty text stands for a missing file.
type Edit = dyn Fn(&str) -> Result<String, EditError>;

/// A folder of our own files, by name and text.
struct Plugin {
    folder: PathBuf,
    files: &'static [(&'static str, &'static str)],
}

enum EditError {
    /// Why the file cannot be edited safely.
    Unsafe(String),
    /// The setting that would keep the adapter from loading.
    SwitchedOff(&'static str),
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let (agent, undo) = (args.agent.as_deref(), args.undo);
    let adapter = args.runtime.adapter(agent, undo)?;
    let changes = plan(&adapter, undo)?;
    let needs_trust = matches!(args.runtime, Target::Codex) && !args.dry_run;
    if needs_trust && undo && !changes.is_empty() {
        // Trust in a hook that is gone does no harm.
        let _ = codex_trust::revoke(&adapter.settings);
    }
    for change in &changes {
        if !args.dry_run {
            change.apply()?;
        }
        print!("{change}");
    }
    if let Some(plugin) = adapter.plugin.filter(|_| undo && !args.dry_run) {
        // Python leaves a cache there. Anything else is the user's, and keeps the folder.
        let _ = fs::remove_dir_all(plugin.folder.join("__pycache__"));
        let _ = fs::remove_dir(plugin.folder);
    }

    if changes.is_empty() {
        println!("Nothing to change.");
    } else if args.dry_run {
        println!("\nThis was a dry run, so nothing was changed.");
    }
    if needs_trust && !undo {
        match codex_trust::grant(&adapter.settings, agent) {
            Ok(()) => println!("\nCodex trusts the hooks, as noted in its config.toml."),
            Err(cause) => println!(
                "\nTHE HOOKS ARE NOT IN FORCE until Codex trusts them, and it skips them without \
                 warning. That could not be done here: {cause:#}\nMend that and run this again, or \
                 start codex and trust both hooks."
            ),
        }
    }
    if !undo && !args.dry_run {
        println!("\n{}", adapter.next_steps);
    }
    Ok(())
}

/// The files and folders of each adapter that this user has installed.
pub(crate) fn installed() -> Vec<PathBuf> {
    let adapters = Target::value_variants().iter().flat_map(|target| target.adapter(None, false));
    let is_installed = |adapter: &Adapter| {
        let settings = change::read(&adapter.settings).unwrap_or_default();
        if adapter.plugin.is_some() {
            names_the_plugin(&settings)
        } else {
            !hooks::own_before_a_call(&settings).is_empty()
        }
    };
    let paths = |it: Adapter| [Some(it.settings), it.switch, it.plugin.map(|plugin| plugin.folder)];
    adapters.filter(is_installed).flat_map(paths).flatten().collect()
}

/// The changes, ordered so that the settings never name a plugin that is missing.
fn plan(adapter: &Adapter, undo: bool) -> anyhow::Result<Vec<Change>> {
    let mut changes = Vec::new();
    if let Some(Plugin { folder, files }) = &adapter.plugin {
        for (name, text) in *files {
            let after = if undo { "" } else { text };
            changes.push(Change::of_own_file(folder.join(name), after)?);
        }
    }
    let settings = edit_settings(adapter, undo)?;
    changes.insert(if undo { 0 } else { changes.len() }, settings);
    changes.retain(Change::is_needed);
    Ok(changes)
}

fn edit_settings(adapter: &Adapter, undo: bool) -> anyhow::Result<Change> {
    let path = adapter.settings.clone();
    let (name, before) = (path.display(), change::read(&path)?);
    let is_done_by_hand = adapter.plugin.is_some() && names_the_plugin(&before) != undo;
    let after = match (adapter.edit)(&before) {
        Ok(after) => after,
        Err(EditError::Unsafe(_)) if is_done_by_hand => {
            println!("{name} is yours to edit, and seems to be done. It was not checked.");
            before.clone()
        }
        Err(EditError::Unsafe(why)) => bail!(
            "nothing was changed, as {name} cannot be edited safely: {why}. {} it yourself, then \
             run this again:\n\n{}",
            if undo { "Take this out of" } else { "Merge this into" },
            adapter.by_hand
        ),
        Err(EditError::SwitchedOff(setting)) => bail!(
            "nothing was changed, as `{setting}` in {name} would keep the adapter from loading. \
             Change that, then run this again"
        ),
    };
    Ok(Change::of_settings(path, before, after))
}

fn names_the_plugin(settings: &str) -> bool {
    let is_comment = |line: &str| line.starts_with('#') || line.starts_with("//");
    let lines = settings.lines().map(str::trim).filter(|line| !is_comment(line));
    lines.flat_map(|line| line.split(|c| " \t[]{},:'\"".contains(c))).any(|word| word == PLUGIN)
}

/// The path in `variable`, or else `otherwise` in the user's home.
fn home(variable: &str, otherwise: &str) -> anyhow::Result<PathBuf> {
    path_in(variable)?.map_or_else(|| Ok(user_home()?.join(otherwise)), Ok)
}

fn path_in(variable: &str) -> anyhow::Result<Option<PathBuf>> {
    let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()) else {
        return Ok(None);
    };
    let path = PathBuf::from(path);
    Ok(Some(match path.strip_prefix("~") {
        Ok(rest) => user_home()?.join(rest),
        Err(_) => std::path::absolute(&path)?,
    }))
}

fn user_home() -> anyhow::Result<PathBuf> {
    std::env::home_dir().context("this user has no home folder, so set HOME")
}

/// The command that starts `runtime` behind the proxy.
fn guarded(agent: Option<&str>, runtime: &str) -> String {
    let flag = agent.map(|agent| format!(" --agent {agent}")).unwrap_or_default();
    format!("outwarden run{flag} -- {runtime}")
}
