//! Claude Code and Codex, which run `outwarden hook` around each tool call.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use super::{Adapter, EditError, Plugin, guarded, home, json};

const BEFORE: &str = "PreToolUse";
/// Leaves the operator two minutes to answer.
const TIMEOUT_SECONDS: u32 = 150;
const CODEX_TRUST: &str = "Codex skips a hook without warning until you trust it, and again after it \
                           changes. Start codex, trust both hooks, and try a forbidden call.\n";

pub(super) struct Hooks {
    settings: PathBuf,
    events: &'static [&'static str],
    command: String,
    next_steps: String,
}

impl Hooks {
    pub(super) fn of_claude_code(agent: Option<String>) -> anyhow::Result<Self> {
        Ok(Self {
            settings: home("CLAUDE_CONFIG_DIR", ".claude")?.join("settings.json"),
            events: &[BEFORE, "PostToolUse", "PostToolUseFailure"],
            command: hook_command(agent.as_deref())?,
            next_steps: how_to_start(agent.as_deref(), "claude"),
        })
    }

    pub(super) fn of_codex(agent: Option<String>) -> anyhow::Result<Self> {
        Ok(Self {
            settings: home("CODEX_HOME", ".codex")?.join("hooks.json"),
            events: &[BEFORE, "PostToolUse"],
            command: hook_command(agent.as_deref())?,
            next_steps: format!("{CODEX_TRUST}{}", how_to_start(agent.as_deref(), "codex")),
        })
    }

    fn group(&self, event: &str) -> Value {
        let mut hook = json!({ "type": "command", "command": self.command });
        if event == BEFORE {
            // Only this code blocks, and a missing binary would give another.
            hook["command"] = format!("{} || exit 2", self.command).into();
            hook["timeout"] = TIMEOUT_SECONDS.into();
        }
        json!({ "hooks": [hook] })
    }
}

impl Adapter for Hooks {
    fn settings(&self) -> PathBuf {
        self.settings.clone()
    }

    fn plugin(&self) -> Option<Plugin> {
        None
    }

    fn add(&self, settings: &str) -> Result<String, EditError> {
        json::edit(settings, |root| {
            if root["disableAllHooks"] == true {
                return Err(EditError::SwitchedOff("disableAllHooks"));
            }
            for event in self.events {
                let (groups, wanted) = (json::list(root, &["hooks", event])?, self.group(event));
                // One that is right stays in its place, which Codex's trust may depend on.
                if !groups.contains(&wanted) {
                    drop_own_hooks(groups);
                    groups.push(wanted);
                }
            }
            Ok(())
        })
    }

    fn remove(&self, settings: &str) -> Result<String, EditError> {
        json::edit(settings, |root| {
            for event in self.events {
                json::take_from(root, &["hooks", event], |groups| {
                    groups.as_array_mut().is_some_and(drop_own_hooks)
                });
            }
            Ok(())
        })
    }

    fn by_hand(&self) -> String {
        let events = self.events.iter().map(|&event| (event, json!([self.group(event)])));
        format!("{:#}", json!({ "hooks": events.collect::<Value>() }))
    }

    fn next_steps(&self) -> String {
        self.next_steps.clone()
    }
}

/// With the binary's whole path, since a runtime's PATH is often not the user's.
fn hook_command(agent: Option<&str>) -> anyhow::Result<String> {
    let binary = std::env::current_exe().context("cannot find this program's own path")?;
    let binary = binary.to_str().context("this program's path is not UTF-8, so move it")?;
    let flag = agent.into_iter().flat_map(|agent| ["--agent", agent]);
    Ok(shlex::try_join([binary, "hook"].into_iter().chain(flag))?)
}

fn how_to_start(agent: Option<&str>, runtime: &str) -> String {
    format!(
        "Every tool call is now refused unless a server can check it. Keep `outwarden serve` \
         running, or start with:\n  {}",
        guarded(agent, runtime)
    )
}

/// Whether there were any. A group that held nothing else goes with them.
fn drop_own_hooks(groups: &mut Vec<Value>) -> bool {
    let mut found = false;
    groups.retain_mut(|group| {
        let took = group.get_mut("hooks").is_some_and(|hooks| json::drop_items(hooks, is_own));
        found |= took;
        !(took && group["hooks"] == json!([]))
    });
    found
}

fn is_own(hook: &Value) -> bool {
    let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let [program, subcommand, ..] = words.as_slice() else { return false };
    let name = Path::new(program).file_name().unwrap_or_default();
    name.to_string_lossy().starts_with("outwarden") && subcommand == "hook"
}
