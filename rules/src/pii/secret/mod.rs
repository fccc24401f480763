//! Secrets: keys of known formats, private keys, named values, passwords in URLs and exact values.
//!
//! Nothing is a secret only for looking random, since hashes and ids look the same. It takes a
//! prefix, a name or a place as well.

mod command;
mod exact;
mod formats;
mod join;
mod keys;
mod name;
mod named;
mod password;
mod pem;
mod placeholder;
mod prefixed;
mod random;
mod value;
mod vocabulary;

use std::ops::Range;

pub(super) use exact::find_credentials;
pub use exact::{SHORTEST_SECRET, Secrets};
pub use formats::key_prefix;
pub(crate) use named::{Sort, named_values};
pub(super) use prefixed::begun_key;

/// Finds the secrets that their own form gives away.
pub(super) fn find_keys(text: &str, found: &mut impl FnMut(Range<usize>)) {
    keys::find(text, found);
    pem::find(text).for_each(found);
}

/// Finds the secrets that are known by what stands before them.
pub(super) fn find_by_place(text: &str, found: &mut impl FnMut(Range<usize>)) {
    named::find(text, &mut |range, _| found(range));
    password::in_addresses(text).for_each(found);
}
