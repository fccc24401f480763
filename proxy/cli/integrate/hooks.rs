//! Claude Code and Codex, which run `outwarden hook` around each tool call.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use super::{Adapter, EditError, guarded, home, json};

const BEFORE: &str = "PreToolUse";
/// Only this code blocks, and a missing binary would give another.
pub(super) const OR_BLOCK: &str = " || exit 2";
/// Leaves the operator two minutes to answer.
const TIMEOUT_SECONDS: u32 = 150;

pub(super) fn claude_code(agent: Option<&str>, undo: bool) -> anyhow::Result<Adapter> {
    let events = &[BEFORE, "PostToolUse", "PostToolUseFailure"];
    adapter(claude_code_settings()?, events, "claude", agent, undo)
}

pub(super) fn codex(agent: Option<&str>, undo: bool) -> anyhow::Result<Adapter> {
    let mut adapter = adapter(codex_settings()?, &[BEFORE, "PostToolUse"], "codex", agent, undo)?;
    adapter.switch = Some(adapter.settings.with_file_name("config.toml"));
    Ok(adapter)
}

pub(super) fn claude_code_settings() -> anyhow::Result<PathBuf> {
    Ok(home("CLAUDE_CONFIG_DIR", ".claude")?.join("settings.json"))
}

pub(super) fn codex_settings() -> anyhow::Result<PathBuf> {
    Ok(home("CODEX_HOME", ".codex")?.join("hooks.json"))
}

fn adapter(
    settings: PathBuf,
    events: &[&'static str],
    program: &str,
    agent: Option<&str>,
    undo: bool,
) -> anyhow::Result<Adapter> {
    let command = hook_command(agent)?;
    let groups: Vec<_> = events.iter().map(|&event| (event, group(event, &command))).collect();
    let hooks: Value = groups.iter().map(|(event, group)| (*event, json!([group]))).collect();
    let change = if undo { remove } else { add };
    let change = move |root: &mut Value| groups.iter().try_for_each(|it| change(root, it));
    Ok(Adapter {
        settings,
        switch: None,
        plugin: None,
        edit: Box::new(move |settings| json::edit(settings, &change)),
        by_hand: format!("{:#}", json!({ "hooks": hooks })),
        next_steps: format!(
            "Every tool call is now refused unless a server can check it. Keep `outwarden serve` \
             running, or start with:\n  {}",
            guarded(agent, program)
        ),
    })
}

fn group(event: &str, command: &str) -> Value {
    let mut hook = json!({ "type": "command", "command": command });
    if event == BEFORE {
        hook["command"] = format!("{command}{OR_BLOCK}").into();
        hook["timeout"] = TIMEOUT_SECONDS.into();
    }
    json!({ "hooks": [hook] })
}

fn add(root: &mut Value, (event, group): &(&str, Value)) -> Result<(), EditError> {
    if root["disableAllHooks"] == true {
        return Err(EditError::SwitchedOff("disableAllHooks"));
    }
    let groups = json::list(root, &["hooks", event])?;
    let mut group = group.clone();
    // The user may have changed how long an approval can take.
    if let Some(timeout) = own_in(groups).find_map(|hook| hook.get("timeout")) {
        group["hooks"][0]["timeout"] = timeout.clone();
    }
    // One that is right stays in its place, which Codex's trust may depend on.
    if !groups.contains(&group) {
        drop_own_hooks(groups);
        groups.push(group);
    }
    Ok(())
}

fn remove(root: &mut Value, (event, _): &(&str, Value)) -> Result<(), EditError> {
    json::take_from(root, &["hooks", event], |it| it.as_array_mut().is_some_and(drop_own_hooks));
    Ok(())
}

/// With the binary's whole path, since a runtime's PATH is often not the user's.
pub(super) fn hook_command(agent: Option<&str>) -> anyhow::Result<String> {
    let binary = std::env::current_exe().context("cannot find this program's own path")?;
    let binary = binary.to_str().context("this program's path is not UTF-8, so move it")?;
    let flag = agent.into_iter().flat_map(|agent| ["--agent", agent]);
    Ok(shlex::try_join([binary, "hook"].into_iter().chain(flag))?)
}

/// Removes our hooks, and any group that held nothing else. Returns whether there were any.
fn drop_own_hooks(groups: &mut Vec<Value>) -> bool {
    let mut found = false;
    groups.retain_mut(|group| {
        let took = group.get_mut("hooks").is_some_and(|hooks| json::drop_items(hooks, is_own));
        found |= took;
        !(took && group["hooks"] == json!([]))
    });
    found
}

/// Our hooks that the settings run before a call.
pub(super) fn own_before_a_call(settings: &str) -> Vec<Value> {
    let root: Value =
        serde_json::from_str(settings.trim_start_matches('\u{feff}')).unwrap_or_default();
    root["hooks"][BEFORE]
        .as_array()
        .into_iter()
        .flat_map(|groups| own_in(groups))
        .cloned()
        .collect()
}

fn own_in(groups: &[Value]) -> impl Iterator<Item = &Value> {
    groups
        .iter()
        .filter_map(|group| group["hooks"].as_array())
        .flatten()
        .filter(|hook| is_own(hook))
}

fn is_own(hook: &Value) -> bool {
    hook["command"].as_str().is_some_and(is_own_command)
}

pub(super) fn is_own_command(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let [program, subcommand, ..] = words.as_slice() else { return false };
    let name = Path::new(program).file_name().unwrap_or_default();
    let is_this_program = std::env::current_exe().is_ok_and(|it| it.file_name() == Some(name));
    (is_this_program || name.to_string_lossy().starts_with("outwarden")) && subcommand == "hook"
}
