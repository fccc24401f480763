//! JSON that every server reads as we do. What two parsers could read differently is unreadable.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::unreadable::{Result, Unreadable};

const DEEPEST_ARGUMENT: usize = 64;

/// A call's arguments, which are an empty object where it gives none.
pub(super) fn arguments(json: Option<&RawValue>) -> Result<Value> {
    let arguments = match json.map(|json| value(json, 0)).transpose()? {
        None | Some(Value::Null) => Value::Object(Map::new()),
        Some(arguments) => arguments,
    };
    // Go reads `Path` as `path`. Further down are maps, where `no_proxy` and `NO_PROXY` are usual.
    let mut folded = HashSet::new();
    let mut names = arguments.as_object().into_iter().flat_map(Map::keys);
    if names.all(|name| folded.insert(name.to_uppercase())) {
        Ok(arguments)
    } else {
        Err(Unreadable::Conflict)
    }
}

fn value(json: &RawValue, depth: usize) -> Result<Value> {
    let json = json.get();
    match json.as_bytes().first() {
        Some(b'{' | b'[') if depth == DEEPEST_ARGUMENT => Err(Unreadable::TooDeep),
        Some(b'{') => {
            let mut object = Map::new();
            for (key, member) in parse::<Members<'_>>(json)?.0 {
                if object.insert(key, value(member, depth + 1)?).is_some() {
                    return Err(Unreadable::Conflict);
                }
            }
            Ok(object.into())
        }
        Some(b'[') => {
            parse::<Vec<&RawValue>>(json)?.iter().map(|item| value(item, depth + 1)).collect()
        }
        Some(b'"') => serde_json::Deserializer::from_str(json)
            .deserialize_bytes(LossyString)
            .map_err(|_| Unreadable::Json),
        _ => parse(json),
    }
}

/// Takes half of a surrogate pair, which JavaScript leaves when it cuts a string short.
struct LossyString;

impl Visitor<'_> for LossyString {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Value, E> {
        Ok(String::from_utf8_lossy(bytes).into())
    }
}

/// An object's members, repeated keys included.
#[derive(Default)]
pub(super) struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Members<'a> {
    /// A scalar has no members. An array is unreadable, since a lenient server might look inside.
    pub(super) fn of(value: &'a RawValue) -> Result<Self> {
        if value.get().starts_with(['{', '[']) { parse(value.get()) } else { Ok(Self::default()) }
    }

    /// Servers disagree on which of two keys wins, and Go's ignore case, even taking `ſ` for `s`.
    pub(super) fn get(&self, key: &str) -> Result<Option<&'a RawValue>> {
        let folded = key.to_uppercase();
        let mut alike = self.0.iter().filter(|(other, _)| other.to_uppercase() == folded);
        match (alike.next(), alike.next()) {
            (None, _) => Ok(None),
            (Some((spelling, value)), None) if spelling == key => Ok(Some(value)),
            _ => Err(Unreadable::AmbiguousKey),
        }
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|_| Unreadable::Json)
}
