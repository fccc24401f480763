//! Placeholders, which an agent holds in place of real tokens.
//!
//! A [`Token`] gives the placeholder for a real value. On the way out, a [`Keyring`] and a
//! [`SocketFiller`] put the real value where a credential goes, and nowhere else. On the way back, a
//! [`Scrubber`] and a [`SocketScrubber`] take it out wherever it is.

mod format;
mod keyring;
mod places;
mod scrubber;
mod socket;
mod token;

pub use self::format::{Signer, is_in};
pub use self::keyring::{Keyring, Refusal, Secret};
pub use self::scrubber::Scrubber;
pub use self::socket::{SocketFiller, SocketScrubber};
pub use self::token::Token;
