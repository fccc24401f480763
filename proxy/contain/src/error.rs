//! Why a command could not be contained.

use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, Serialize, thiserror::Error)]
pub enum Error {
    /// No command can be contained on this system, as it is set up.
    #[error("{cause}")]
    Unavailable { cause: String, remedy: String },
    #[error("{0}")]
    Failed(String),
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        Self::Failed(cause.to_string())
    }
}
