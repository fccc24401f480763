//! OpenClaw, which loads a plugin from a folder that its settings name.

use serde_json::{Value, json};

use super::{Adapter, EditError, PLUGIN, Plugin, guarded, home, json, path_in};

const FILES: &[(&str, &str)] = &[
    ("client.js", include_str!("../../integrations/openclaw/client.js")),
    ("index.js", include_str!("../../integrations/openclaw/index.js")),
    ("openclaw.plugin.json", include_str!("../../integrations/openclaw/openclaw.plugin.json")),
    ("package.json", include_str!("../../integrations/openclaw/package.json")),
];
const PATHS: &[&str] = &["plugins", "load", "paths"];

pub(super) fn adapter(agent: Option<&str>, undo: bool) -> anyhow::Result<Adapter> {
    let state = match path_in("OPENCLAW_STATE_DIR")? {
        Some(state) => state,
        None => home("OPENCLAW_HOME", "")?.join(".openclaw"),
    };
    let folder = state.join("outwarden-plugin");
    let (path, name) = (Value::from(folder.to_string_lossy()), agent.map(Value::from));
    let mut added = json!({});
    _ = add(&mut added, &path, name.as_ref());
    let change = move |root: &mut Value| {
        if undo { remove(root, &path) } else { add(root, &path, name.as_ref()) }
    };
    Ok(Adapter {
        settings: path_in("OPENCLAW_CONFIG_PATH")?.unwrap_or(state.join("openclaw.json")),
        switch: None,
        plugin: Some(Plugin { folder, files: FILES }),
        edit: Box::new(move |settings| json::edit(settings, &change)),
        by_hand: format!("{added:#}\n\nand \"{PLUGIN}\" in `plugins.allow`, if you have that list"),
        next_steps: format!(
            "Every tool call is now refused unless a server can check it. Restart OpenClaw with:\n  {}",
            guarded(agent, "openclaw gateway run")
        ),
    })
}

fn add(root: &mut Value, folder: &Value, agent: Option<&Value>) -> Result<(), EditError> {
    check(root)?;
    add_once(json::list(root, PATHS)?, folder.clone());
    *json::entry(root, &["plugins", "entries", PLUGIN, "enabled"], Value::Null)? = true.into();
    if let Some(agent) = agent {
        let path = ["plugins", "entries", PLUGIN, "config", "agent"];
        *json::entry(root, &path, Value::Null)? = agent.clone();
    }
    // Starting an allow list would shut every other plugin out.
    if root["plugins"]["allow"].as_array().is_some_and(|allowed| !allowed.is_empty()) {
        add_once(json::list(root, &["plugins", "allow"])?, PLUGIN.into());
    }
    Ok(())
}

fn remove(root: &mut Value, folder: &Value) -> Result<(), EditError> {
    json::take_from(root, PATHS, |paths| json::drop_items(paths, |path| path == folder));
    json::take_from(root, &["plugins", "entries"], |entries| {
        entries.as_object_mut().and_then(|entries| entries.shift_remove(PLUGIN)).is_some()
    });
    // Emptying an allow list would let every other plugin in.
    json::take_from(root, &["plugins", "allow"], |allowed| {
        *allowed != json!([PLUGIN]) && json::drop_items(allowed, |name| name == PLUGIN)
    });
    Ok(())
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
