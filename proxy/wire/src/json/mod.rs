//! The JSON reader that checks rely on.
//!
//! A general parser drops repeated keys, byte offsets and the spelling of numbers, and refuses text
//! that real servers and clients accept. [`Parser`] keeps all of these. A request's parameters,
//! [`Raw`] (read on demand) and [`Json`] (a tree to edit) are built on it.

mod nesting;
mod parser;
mod raw;
mod tree;

pub(crate) use self::nesting::Nesting;
pub(crate) use self::parser::{Grammar, Parser};
pub(crate) use self::raw::Raw;
pub(crate) use self::tree::Json;

/// Nested arrays and objects in a tree. This bounds every recursion over one.
pub(crate) const MAX_DEPTH: usize = 128;

pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

pub(crate) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}
