//! A JSON tree that survives an edit: members keep their order and numbers their spelling.

use std::collections::HashSet;
use std::fmt;
use std::ops::Index;

use serde_json::Value;

use super::{Grammar, MAX_DEPTH, Parser};
use crate::unreadable::{Result, Unreadable};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Json {
    #[default]
    Null,
    Bool(bool),
    Number(String),
    String(String),
    Array(Vec<Self>),
    Object(Vec<(String, Self)>),
}

impl Json {
    /// Refuses an object that repeats a key, because readers differ on which value counts.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::parse_to_depth(text, MAX_DEPTH).ok()
    }

    /// The same, with at most `depth` levels of arrays and objects.
    pub(crate) fn parse_to_depth(text: &str, depth: usize) -> Result<Self> {
        Parser::whole(text, Grammar::Lenient, |json| Self::read(json, depth, false))
    }

    /// Keeps repeated keys. [`Self::to_value`] then takes the last, as Python and JavaScript do.
    pub(crate) fn parse_with_repeats(text: &str) -> Option<Self> {
        Parser::whole(text, Grammar::Lenient, |json| Self::read(json, MAX_DEPTH, true)).ok()
    }

    fn read(json: &mut Parser<'_>, depth: usize, allows_repeats: bool) -> Result<Self> {
        let inner = |json: &mut Parser<'_>| Self::read(json, depth - 1, allows_repeats);
        Ok(match json.peek() {
            Some(b'{' | b'[') if depth == 0 => return Err(Unreadable::TooDeep),
            Some(b'{') => match json.members(|json, key| Ok((key.into_owned(), inner(json)?)))? {
                members if allows_repeats || !repeats_a_key(&members) => Self::Object(members),
                _ => return Err(Unreadable::Conflict),
            },
            Some(b'[') => Self::Array(json.elements(*b"[]", inner)?),
            Some(b'"') => Self::String(json.string()?.into_owned()),
            _ => match json.literal()? {
                "null" => Self::Null,
                word => word.parse().map_or_else(|_| Self::Number(word.to_owned()), Self::Bool),
            },
        })
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether it has nothing in it but nulls and empty strings.
    pub(crate) fn is_blank(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Bool(_) | Self::Number(_) => false,
            Self::String(text) => text.is_empty(),
            Self::Array(items) => items.iter().all(Self::is_blank),
            Self::Object(members) => members.iter().all(|(_, value)| value.is_blank()),
        }
    }

    /// Empty for anything but a string.
    pub(crate) fn text(&self) -> &str {
        if let Self::String(text) = self { text } else { "" }
    }

    pub(crate) fn nonempty_text(&self) -> Option<&str> {
        Some(self.text()).filter(|text| !text.is_empty())
    }

    pub(crate) fn integer(&self) -> Option<u64> {
        if let Self::Number(text) = self { text.parse().ok() } else { None }
    }

    /// Empty for anything but an array.
    pub(crate) fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    /// Empty for anything but an object.
    pub(crate) fn members(&self) -> &[(String, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    pub(crate) fn at(&self, path: &[&str]) -> &Self {
        path.iter().fold(self, |json, key| &json[key])
    }

    pub(crate) fn at_mut(&mut self, path: &[&str]) -> Option<&mut Self> {
        path.iter().try_fold(self, |json, key| match json {
            Self::Object(members) => {
                members.iter_mut().find(|(name, _)| name == key).map(|(_, value)| value)
            }
            _ => None,
        })
    }

    pub(crate) fn list_mut(&mut self, path: &[&str]) -> Option<&mut Vec<Self>> {
        if let Self::Array(items) = self.at_mut(path)? { Some(items) } else { None }
    }

    /// Replaces a member where it stands, or adds it at the end.
    pub(crate) fn set(&mut self, key: &str, value: impl Into<Self>) {
        if let Some(member) = self.at_mut(&[key]) {
            *member = value.into();
        } else if let Self::Object(members) = self {
            members.push((key.to_owned(), value.into()));
        } else {
            *self = Self::Object(vec![(key.to_owned(), value.into())]);
        }
    }

    pub(crate) fn take(&mut self, key: &str) -> Self {
        let Self::Object(members) = self else { return Self::Null };
        let position = members.iter().position(|(name, _)| name == key);
        position.map_or(Self::Null, |position| members.remove(position).1)
    }

    pub(crate) fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Number(text) => text.parse().map_or_else(|_| text.as_str().into(), Value::Number),
            Self::String(text) => text.as_str().into(),
            Self::Array(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(members) => {
                members.iter().map(|(key, value)| (key.as_str(), value.to_value())).collect()
            }
        }
    }
}

/// A member that is missing is null.
impl Index<&str> for Json {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        let found = self.members().iter().find(|(name, _)| name == key);
        found.map_or(&Self::Null, |(_, value)| value)
    }
}

impl<T: Into<Value>> From<T> for Json {
    fn from(value: T) -> Self {
        match value.into() {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(value),
            Value::Number(number) => Self::Number(number.to_string()),
            Value::String(text) => Self::String(text),
            Value::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            Value::Object(members) => {
                Self::Object(members.into_iter().map(|(key, value)| (key, value.into())).collect())
            }
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |position| if position == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(text) => f.write_str(text),
            Self::String(text) => write!(f, "{}", Value::from(text.as_str())),
            Self::Array(items) => {
                f.write_str("[")?;
                for (position, item) in items.iter().enumerate() {
                    write!(f, "{}{item}", comma(position))?;
                }
                f.write_str("]")
            }
            Self::Object(members) => {
                f.write_str("{")?;
                for (position, (key, value)) in members.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(position), Value::from(key.as_str()))?;
                }
                f.write_str("}")
            }
        }
    }
}

fn repeats_a_key(members: &[(String, Json)]) -> bool {
    // Nearly every object is small enough that comparing all pairs beats hashing.
    if members.len() > 32 {
        let mut seen = HashSet::new();
        return !members.iter().all(|(key, _)| seen.insert(key));
    }
    (1..members.len()).any(|at| members[..at].iter().any(|(key, _)| *key == members[at].0))
}
