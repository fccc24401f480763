//! Secrets: keys of known formats, private keys, passwords in URLs and exact values.
//!
//! Nothing is a secret for looking random, since hashes and ids look the same.

mod exact;
mod formats;
mod keys;
mod password;
mod pem;
mod placeholder;

use std::ops::Range;

pub(super) use exact::find_credentials;
pub use exact::{SHORTEST_SECRET, Secrets};
pub(super) use password::url_passwords;

pub(super) fn find_keys(text: &str, found: &mut impl FnMut(Range<usize>)) {
    keys::find(text, found);
    pem::find(text).for_each(found);
}
