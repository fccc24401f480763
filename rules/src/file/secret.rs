//! `[agent.NAME.secrets]`: the values that an agent gets placeholders for.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Problem;

/// Where the server finds a real value, and where it may send it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = r#"a table such as { env = "REAL_TOKEN", upstream = "telegram" }"#
)]
pub struct AgentSecret {
    /// The server's variable that holds it.
    pub env: Option<String>,
    /// Or the file that holds it, relative to the rule file's folder.
    pub file: Option<PathBuf>,
    /// The only upstream that gets it.
    pub upstream: String,
}

impl AgentSecret {
    /// `name` is the agent's variable.
    pub(super) fn fault(&self, name: &str) -> Option<Problem> {
        let no_variable = |path| {
            Problem::error(path, "this is no variable's name")
                .help("use letters, digits and underscores, with no `$` and no digit first")
        };
        match (&self.env, &self.file) {
            _ if !is_variable(name) => Some(no_variable(&[])),
            (Some(env), None) => (!is_variable(env)).then(|| no_variable(&["env"])),
            (None, Some(_)) => None,
            (Some(_), Some(_)) => Some(
                Problem::error(&["file"], "this secret has two sources")
                    .help("keep either `env` or `file`"),
            ),
            (None, None) => Some(
                Problem::error(&[], "this secret has no source")
                    .help("add `env` or `file`, to say where the server finds the real value"),
            ),
        }
    }
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
