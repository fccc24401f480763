//! `--state-dir`, by which every command finds the same server.

use std::path::PathBuf;

use anyhow::Context;
use etcetera::BaseStrategy;

#[derive(clap::Args, Default)]
pub(crate) struct StateDirArg {
    /// Where the CA, the locks and the audit log are kept [default: ~/.local/state/outwarden, or
    /// on macOS ~/Library/Application Support/outwarden]
    #[arg(long, env = "OUTWARDEN_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

impl StateDirArg {
    pub(crate) fn path(&self) -> anyhow::Result<PathBuf> {
        if let Some(path) = &self.state_dir {
            return Ok(path.clone());
        }
        let platform = etcetera::base_strategy::choose_native_strategy()
            .context("this user has no home folder, so choose a state folder with --state-dir")?;
        Ok(platform.state_dir().unwrap_or_else(|| platform.data_dir()).join("outwarden"))
    }
}
