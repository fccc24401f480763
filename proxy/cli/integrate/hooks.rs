//! Claude Code and Codex, which run `outwarden hook` around each tool call.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use super::{Adapter, EditError, guarded, home, json};

const BEFORE: &str = "PreToolUse";
/// Leaves the operator two minutes to answer.
const TIMEOUT_SECONDS: u32 = 150;
const CODEX_TRUST: &str = "Codex skips a hook without warning until you trust it, and again after it \
                           changes. Start codex, trust both hooks, and try a forbidden call.\n";

pub(super) fn claude_code(agent: Option<&str>, undo: bool) -> anyhow::Result<Adapter> {
    let settings = home("CLAUDE_CONFIG_DIR", ".claude")?.join("settings.json");
    adapter(settings, &[BEFORE, "PostToolUse", "PostToolUseFailure"], "claude", agent, undo)
}

pub(super) fn codex(agent: Option<&str>, undo: bool) -> anyhow::Result<Adapter> {
    let settings = home("CODEX_HOME", ".codex")?.join("hooks.json");
    let mut adapter = adapter(settings, &[BEFORE, "PostToolUse"], "codex", agent, undo)?;
    adapter.switch = Some(adapter.settings.with_file_name("config.toml"));
    adapter.next_steps.insert_str(0, CODEX_TRUST);
    Ok(adapter)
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
        // Only this code blocks, and a missing binary would give another.
        hook["command"] = format!("{command} || exit 2").into();
        hook["timeout"] = TIMEOUT_SECONDS.into();
    }
    json!({ "hooks": [hook] })
}

fn add(root: &mut Value, (event, group): &(&str, Value)) -> Result<(), EditError> {
    if root["disableAllHooks"] == true {
        return Err(EditError::SwitchedOff("disableAllHooks"));
    }
    let groups = json::list(root, &["hooks", event])?;
    // One that is right stays in its place, which Codex's trust may depend on.
    if !groups.contains(group) {
        drop_own_hooks(groups);
        groups.push(group.clone());
    }
    Ok(())
}

fn remove(root: &mut Value, (event, _): &(&str, Value)) -> Result<(), EditError> {
    json::take_from(root, &["hooks", event], |it| it.as_array_mut().is_some_and(drop_own_hooks));
    Ok(())
}

/// With the binary's whole path, since a runtime's PATH is often not the user's.
fn hook_command(agent: Option<&str>) -> anyhow::Result<String> {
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

pub(super) fn are_in(settings: &str) -> bool {
    let root: Value =
        serde_json::from_str(settings.trim_start_matches('\u{feff}')).unwrap_or_default();
    let groups = root["hooks"][BEFORE].as_array().into_iter().flatten();
    groups.filter_map(|group| group["hooks"].as_array()).flatten().any(is_own)
}

fn is_own(hook: &Value) -> bool {
    let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let [program, subcommand, ..] = words.as_slice() else { return false };
    let name = Path::new(program).file_name().unwrap_or_default();
    let is_this_program = std::env::current_exe().is_ok_and(|it| it.file_name() == Some(name));
    (is_this_program || name.to_string_lossy().starts_with("outwarden")) && subcommand == "hook"
}
