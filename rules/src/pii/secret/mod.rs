//! Secrets: keys of known formats, private keys, passwords in URLs and exact values.
//!
//! Nothing is a secret for looking random, since hashes and ids look the same.

mod exact;
mod formats;
pub(super) mod keys;
mod password;
pub(super) mod pem;
mod placeholder;

pub(super) use exact::find_credentials;
pub use exact::{SHORTEST_SECRET, Secrets};
pub use formats::key_prefix;
pub(super) use password::url_passwords;
