//! Hermes, which loads the plugins in its home that its settings list.

use std::path::PathBuf;

use super::yaml::Document;
use super::{Adapter, Obstacle, PLUGIN, Plugin, guarded, home};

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

    fn add(&self, settings: &str) -> Result<String, Obstacle> {
        let document = Document::read(settings)?;
        if document.lists(["plugins", "disabled"], PLUGIN)? {
            return Err(Obstacle::SwitchedOff("plugins.disabled"));
        }
        document.with(["plugins", "enabled"], PLUGIN)
    }

    fn remove(&self, settings: &str) -> Result<String, Obstacle> {
        Document::read(settings)?.without(["plugins", "enabled"], PLUGIN)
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
