//! `[agent.NAME]`: what an agent is, apart from its rules.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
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
    /// With `false`, `outwarden run` only sets its variables.
    pub contain: Option<bool>,
    /// Whether it has UDP, and with it real DNS, although it is sandboxed.
    pub allow_udp: bool,
    /// Its own ports that this host may connect to, although it is sandboxed.
    pub allow_ports: Vec<NonZeroU16>,
    /// This host's Unix sockets that it may connect to, although it is sandboxed.
    #[serde(deserialize_with = "absolute_paths")]
    pub allow_sockets: Vec<PathBuf>,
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

fn absolute_paths<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PathBuf>, D::Error> {
    let paths = Vec::<PathBuf>::deserialize(input)?;
    match paths.iter().all(|path| path.is_absolute()) {
        true => Ok(paths),
        false => Err(D::Error::custom(r#"expected whole paths, such as "/run/docker.sock""#)),
    }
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
