//! `[agent.NAME]`: what an agent is, apart from its rules.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use strum::IntoStaticStr;

use super::schema::OneOf;
use super::secret::AgentSecret;
use crate::parse::phrases;

/// What `[agent.NAME]` says besides rules.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    #[schemars(with = "OneOf<Runtime>")]
    pub runtime: Option<Runtime>,
    pub sandboxed: bool,
    pub elevated: Option<bool>,
    /// Whether it may tell the agent API of inbound messages, as an app that gets webhooks must.
    pub reports_inbound: bool,
    /// Agents with the same workspace share their files, whatever paths they use.
    pub workspace: Option<String>,
    /// Words in a person's message that give it the turn.
    #[serde(deserialize_with = "phrases")]
    pub specialties: Vec<String>,
    /// What people call it besides its name, such as `@dev_bot`. Most are learnt from receipts.
    #[serde(deserialize_with = "phrases")]
    pub handles: Vec<String>,
    /// The operator is told once it has been silent for longer, such as "3h".
    #[serde(deserialize_with = "super::notify::expect_every")]
    #[schemars(with = "Option<String>")]
    pub expect_every: Option<Duration>,
    pub token_env: Option<String>,
    pub token_file: Option<PathBuf>,
    /// The variables in which it gets a placeholder, while the server keeps the real value.
    pub secrets: BTreeMap<String, AgentSecret>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Runtime {
    OpenClaw,
    Hermes,
    ZeroClaw,
    #[serde(rename = "claude-code")]
    #[strum(serialize = "claude-code")]
    ClaudeCode,
    Codex,
}

impl Runtime {
    pub(super) const COUNT: usize = Self::Codex as usize + 1;

    pub fn name(self) -> &'static str {
        self.into()
    }
}
