//! OpenClaw, which loads a plugin from a folder that its settings name.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Adapter, EditError, PLUGIN, Plugin, guarded, home, json, path_in};

const FILES: &[(&str, &str)] = &[
    ("client.js", include_str!("../../integrations/openclaw/client.js")),
    ("index.js", include_str!("../../integrations/openclaw/index.js")),
    ("openclaw.plugin.json", include_str!("../../integrations/openclaw/openclaw.plugin.json")),
    ("package.json", include_str!("../../integrations/openclaw/package.json")),
];
const PATHS: &[&str] = &["plugins", "load", "paths"];

pub(super) struct OpenClaw {
    settings: PathBuf,
    folder: PathBuf,
    agent: Option<String>,
}

impl OpenClaw {
    pub(super) fn find(agent: Option<String>) -> anyhow::Result<Self> {
        let state = match path_in("OPENCLAW_STATE_DIR")? {
            Some(state) => state,
            None => home("OPENCLAW_HOME", "")?.join(".openclaw"),
        };
        let settings = path_in("OPENCLAW_CONFIG_PATH")?.unwrap_or(state.join("openclaw.json"));
        Ok(Self { settings, folder: state.join("outwarden-plugin"), agent })
    }

    fn folder_in_json(&self) -> Value {
        self.folder.to_string_lossy().into()
    }
}

impl Adapter for OpenClaw {
    fn settings(&self) -> PathBuf {
        self.settings.clone()
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin { folder: self.folder.clone(), files: FILES })
    }

    fn add(&self, settings: &str) -> Result<String, EditError> {
        json::edit(settings, |root| {
            check(root)?;
            add_once(json::list(root, PATHS)?, self.folder_in_json());
            *json::entry(root, &["plugins", "entries", PLUGIN, "enabled"], Value::Null)? =
                true.into();
            if let Some(agent) = &self.agent {
                let path = ["plugins", "entries", PLUGIN, "config", "agent"];
                *json::entry(root, &path, Value::Null)? = agent.as_str().into();
            }
            // Starting an allow list would shut every other plugin out.
            if root["plugins"]["allow"].as_array().is_some_and(|allowed| !allowed.is_empty()) {
                add_once(json::list(root, &["plugins", "allow"])?, PLUGIN.into());
            }
            Ok(())
        })
    }

    fn remove(&self, settings: &str) -> Result<String, EditError> {
        json::edit(settings, |root| {
            let folder = self.folder_in_json();
            json::take_from(root, PATHS, |paths| json::drop_items(paths, |path| *path == folder));
            json::take_from(root, &["plugins", "entries"], |entries| {
                entries.as_object_mut().and_then(|entries| entries.shift_remove(PLUGIN)).is_some()
            });
            // Emptying an allow list would let every other plugin in.
            json::take_from(root, &["plugins", "allow"], |allowed| {
                *allowed != json!([PLUGIN]) && json::drop_items(allowed, |name| name == PLUGIN)
            });
            Ok(())
        })
    }

    fn by_hand(&self) -> String {
        let mut entry = json!({ "enabled": true });
        if let Some(agent) = &self.agent {
            entry["config"] = json!({ "agent": agent });
        }
        let load = json!({ "paths": [self.folder_in_json()] });
        let settings = json!({ "plugins": { "load": load, "entries": { PLUGIN: entry } } });
        format!("{settings:#}\n\nand \"{PLUGIN}\" in `plugins.allow`, if you have that list")
    }

    fn next_steps(&self) -> String {
        format!(
            "Every tool call is now refused unless a server can check it. Restart OpenClaw with:\n  {}",
            guarded(self.agent.as_deref(), "openclaw gateway run")
        )
    }
}

fn check(root: &Value) -> Result<(), EditError> {
    let plugins = &root["plugins"];
    let parts = [root, plugins, &plugins["load"], &plugins["entries"]];
    if parts.iter().any(|part| part.get("$include").is_some()) {
        Err(EditError::Unsafe("`$include` takes some of it from another file".into()))
    } else if plugins["enabled"] == false {
        Err(EditError::SwitchedOff("plugins.enabled"))
    } else if plugins["deny"].as_array().is_some_and(|denied| denied.contains(&PLUGIN.into())) {
        Err(EditError::SwitchedOff("plugins.deny"))
    } else {
        Ok(())
    }
}

fn add_once(list: &mut Vec<Value>, item: Value) {
    if !list.contains(&item) {
        list.push(item);
    }
}
