//! Hermes, which loads the plugins in its home that its settings list.

use std::path::PathBuf;

use super::{Adapter, EditError, PLUGIN, Plugin, guarded, home, yaml};

const FILES: &[(&str, &str)] = &[
    ("__init__.py", include_str!("../../integrations/hermes/__init__.py")),
    ("plugin.yaml", include_str!("../../integrations/hermes/plugin.yaml")),
];

pub(super) struct Hermes {
    home: PathBuf,
    agent: Option<String>,
}

impl Hermes {
    pub(super) fn find(agent: Option<String>) -> anyhow::Result<Self> {
        Ok(Self { home: home("HERMES_HOME", ".hermes")?, agent })
    }
}

impl Adapter for Hermes {
    fn settings(&self) -> PathBuf {
        self.home.join("config.yaml")
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin { folder: self.home.join("plugins").join(PLUGIN), files: FILES })
    }

    fn add(&self, settings: &str) -> Result<String, EditError> {
        if yaml::lists(settings, ["plugins", "disabled"], PLUGIN).map_err(EditError::Unsafe)? {
            return Err(EditError::SwitchedOff("plugins.disabled"));
        }
        yaml::with(settings, ["plugins", "enabled"], PLUGIN).map_err(EditError::Unsafe)
    }

    fn remove(&self, settings: &str) -> Result<String, EditError> {
        yaml::without(settings, ["plugins", "enabled"], PLUGIN).map_err(EditError::Unsafe)
    }

    fn by_hand(&self) -> String {
        format!("plugins:\n  enabled:\n    - {PLUGIN}")
    }

    fn next_steps(&self) -> String {
        format!(
            "Every tool call is now refused unless a server can check it. The plugin takes the \
             agent's name from its environment, so restart Hermes with:\n  {}",
            guarded(self.agent.as_deref(), "hermes gateway run")
        )
    }
}
