//! Placeholders, which an agent holds in place of real tokens.

mod format;
mod token;

pub use self::format::{Signer, is_in};
pub use self::token::Token;

/// Why a placeholder is not replaced. Each holds the name of the agent's variable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "This placeholder is not one that this server gave this agent, so nothing was sent. Start \
         the agent with `outwarden run` to get its own."
    )]
    Foreign,
}
