//! `--state-dir`, by which every command finds the same server.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use etcetera::BaseStrategy;

#[derive(clap::Args, Default)]
pub(crate) struct StateDirArg {
    /// Where the CA, the locks and the audit log are kept [default: ~/.local/state/outwarden, or
    /// on macOS ~/Library/Application Support/outwarden]
    #[arg(long, env = "OUTWARDEN_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

impl StateDirArg {
    pub(crate) fn is_given(&self) -> bool {
        self.state_dir.is_some()
    }

    pub(crate) fn path(&self) -> anyhow::Result<PathBuf> {
        if let Some(path) = &self.state_dir {
            return Ok(path.clone());
        }
        let platform = etcetera::base_strategy::choose_native_strategy()
            .context("this user has no home folder, so choose a state folder with --state-dir")?;
        Ok(platform.state_dir().unwrap_or_else(|| platform.data_dir()).join("outwarden"))
    }
}

/// For a state folder that looks empty or read-only, as its server's does to a contained agent.
pub(crate) fn refuse_contained_agent() -> anyhow::Result<()> {
    ensure!(
        !outwarden_contain::is_inside(),
        "this runs inside a contained agent, which has no operator's powers and cannot see its \
         server's state or rules. Run it in a terminal outside the agent"
    );
    Ok(())
}
