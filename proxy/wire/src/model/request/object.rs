//! The objects in a model request, read as forgivingly as any server reads them.

use std::borrow::Cow;

use crate::json::{Grammar, Parser, Raw};
use crate::unreadable::Result;

/// Keys match whatever their case and underscores, since some servers take `toolConfig`,
/// `tool_config` and `ToolConfig` alike. A null counts as absent.
#[derive(Clone, Default)]
pub(super) struct Object<'a>(Vec<(Cow<'a, str>, Raw<'a>)>);

impl<'a> Object<'a> {
    pub(super) fn of(json: Raw<'a>) -> Option<Self> {
        json.members().map(Self::new)
    }

    fn new(mut members: Vec<(Cow<'a, str>, Raw<'a>)>) -> Self {
        members.retain(|(_, value)| value.0 != "null");
        Self(members)
    }

    /// Every value under this key, for where a second one must not hide the first.
    pub(super) fn all(&self, key: &'static str) -> impl Iterator<Item = Raw<'a>> {
        self.0.iter().filter(move |(own, _)| is_same_key(own, key)).map(|(_, value)| *value)
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (&str, Raw<'a>)> {
        self.0.iter().map(|(key, value)| (&**key, *value))
    }

    pub(super) fn values_except(&self, keys: &[&str]) -> impl Iterator<Item = Raw<'a>> {
        let others = self.0.iter().filter(|(own, _)| !keys.iter().any(|key| is_same_key(own, key)));
        others.map(|(_, value)| *value)
    }

    pub(super) fn get(&self, key: &'static str) -> Option<Raw<'a>> {
        self.all(key).last()
    }

    pub(super) fn first_of(&self, keys: &[&'static str]) -> Option<Raw<'a>> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub(super) fn has(&self, key: &'static str) -> bool {
        self.get(key).is_some()
    }

    pub(super) fn is_true(&self, key: &'static str) -> bool {
        self.get(key).is_some_and(|value| value.0 == "true")
    }

    pub(super) fn string(&self, key: &'static str) -> Option<String> {
        self.get(key)?.string()
    }

    pub(super) fn object(&self, key: &'static str) -> Option<Self> {
        Self::of(self.get(key)?)
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// The objects in a list. A lone object counts as a list of one, as it does for Gemini.
pub(super) fn objects(json: Raw<'_>) -> Vec<Object<'_>> {
    let list = || Parser::whole(json.0, Grammar::Lenient, read_list).unwrap_or_default();
    Object::of(json).map_or_else(list, |object| vec![object])
}

/// The values in a list, or the one that stands in its place.
pub(super) fn listed(json: Raw<'_>) -> Vec<Raw<'_>> {
    json.items().unwrap_or_else(|| vec![json])
}

pub(super) fn is_empty_list(json: Raw<'_>) -> bool {
    json.0.strip_prefix('[').is_some_and(|rest| rest.trim_start() == "]")
}

/// A body, and the objects of its last list under one of `keys`, with that list's text.
///
/// Nearly all of a large body is in that list, so both are read in one pass.
pub(super) fn with_list<'a>(
    body: &'a str,
    keys: &[&str],
) -> Option<(Object<'a>, Raw<'a>, Vec<Object<'a>>)> {
    let (mut text, mut list) = (Raw(""), Vec::new());
    let member = |json: &mut Parser<'a>, key: Cow<'a, str>| {
        if json.peek() != Some(b'[') || !keys.iter().any(|wanted| is_same_key(&key, wanted)) {
            return Ok((key, Raw(json.skip()?)));
        }
        let start = json.position();
        (list, text) = (read_list(json)?, Raw(json.since(start)));
        Ok((key, text))
    };
    let members = Parser::whole(body, Grammar::Lenient, |json| json.members(member)).ok()?;
    Some((Object::new(members), text, list))
}

fn read_list<'a>(json: &mut Parser<'a>) -> Result<Vec<Object<'a>>> {
    let items = json.elements(*b"[]", |json| match json.peek() {
        Some(b'{') => Raw::members_from(json).map(Object::new).map(Some),
        _ => json.skip().map(|_| None),
    });
    Ok(items?.into_iter().flatten().collect())
}

pub(super) fn letters(key: &str) -> impl Iterator<Item = u8> {
    key.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase())
}

pub(super) fn is_same_key(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}
