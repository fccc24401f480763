//! Hermes, which loads the plugins in its home that its settings list.

use std::path::PathBuf;

use super::{Adapter, EditError, PLUGIN, Plugin, guarded, home, yaml};

const FILES: &[(&str, &str)] = &[
    ("__init__.py", include_str!("../../integrations/hermes/__init__.py")),
    ("plugin.yaml", include_str!("../../integrations/hermes/plugin.yaml")),
];

pub(super) fn adapter(agent: Option<&str>, undo: bool) -> anyhow::Result<Adapter> {
    let settings = settings()?;
    let folder = settings.with_file_name("plugins").join(PLUGIN);
    Ok(Adapter {
        settings,
        switch: None,
        plugin: Some(Plugin { folder, files: FILES }),
        edit: Box::new(if undo { remove } else { add }),
        by_hand: format!("plugins:\n  enabled:\n    - {PLUGIN}"),
        next_steps: format!(
            "Every tool call is now refused unless a server can check it. The plugin takes the \
             agent's name from its environment, so restart Hermes with:\n  {}",
            guarded(agent, "hermes gateway run")
        ),
    })
}

pub(super) fn settings() -> anyhow::Result<PathBuf> {
    Ok(home("HERMES_HOME", ".hermes")?.join("config.yaml"))
}

fn add(settings: &str) -> Result<String, EditError> {
    if yaml::lists(settings, ["plugins", "disabled"], PLUGIN).map_err(EditError::Unsafe)? {
        return Err(EditError::SwitchedOff("plugins.disabled"));
    }
    yaml::with(settings, ["plugins", "enabled"], PLUGIN).map_err(EditError::Unsafe)
}

fn remove(settings: &str) -> Result<String, EditError> {
    yaml::without(settings, ["plugins", "enabled"], PLUGIN).map_err(EditError::Unsafe)
}
