//! JSON that every server reads as we do. What two parsers could read differently is unreadable.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::{Value, json};

use crate::json::{Grammar, Json, Raw};
use crate::unreadable::{Result, Unreadable};

const DEEPEST_ARGUMENT: usize = 64;

/// A call's arguments, which are an empty object where it gives none.
pub(super) fn arguments(given: Option<Raw<'_>>) -> Result<Value> {
    let Some(given) = given.filter(|given| given.0 != "null") else { return Ok(json!({})) };
    let arguments = Json::parse_to_depth(given.0, DEEPEST_ARGUMENT)?;
    // Go reads `Path` as `path`. Further down are maps, where `no_proxy` and `NO_PROXY` are usual.
    let mut folded = HashSet::new();
    let are_distinct = arguments.members().iter().all(|(key, _)| folded.insert(key.to_uppercase()));
    are_distinct.then(|| arguments.to_value()).ok_or(Unreadable::Conflict)
}

/// An object's members, repeated keys included.
pub(super) struct Members<'a>(Vec<(Cow<'a, str>, Raw<'a>)>);

impl<'a> Members<'a> {
    pub(super) fn parse(message: &'a [u8]) -> Result<Self> {
        Self::of(Raw::parse(message, Grammar::Standard)?)
    }

    /// A scalar has no members. An array is unreadable, since a lenient server might look inside.
    pub(super) fn of(value: Raw<'a>) -> Result<Self> {
        let members = (!value.0.starts_with('[')).then(|| value.members().unwrap_or_default());
        members.map(Self).ok_or(Unreadable::Json)
    }

    /// Servers disagree on which of two keys wins, and Go's ignore case, even taking `ſ` for `s`.
    pub(super) fn get(&self, key: &str) -> Result<Option<Raw<'a>>> {
        let folded = key.to_uppercase();
        let mut alike = self.0.iter().filter(|(other, _)| other.to_uppercase() == folded);
        match (alike.next(), alike.next()) {
            (None, _) => Ok(None),
            (Some((spelling, value)), None) if spelling == key => Ok(Some(*value)),
            _ => Err(Unreadable::AmbiguousKey),
        }
    }
}
