//! JSON that is parsed one level at a time, and borrows everything below that level.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

#[derive(Clone, Copy, Deserialize)]
#[serde(transparent)]
pub(super) struct Json<'a>(#[serde(borrow)] &'a RawValue);

impl<'a> Json<'a> {
    pub(super) fn raw(self) -> &'a str {
        self.0.get()
    }

    pub(super) fn string(self) -> Option<String> {
        let inside = self.raw().strip_prefix('"')?.strip_suffix('"')?;
        // A runtime that truncates text can leave half of a surrogate pair, which no `String` holds.
        Some(serde_json::from_str(self.raw()).unwrap_or_else(|_| inside.to_owned()))
    }

    pub(super) fn object(self) -> Option<Object<'a>> {
        self.raw().starts_with('{').then(|| serde_json::from_str(self.raw()).ok())?
    }

    /// The objects in a list. A lone object counts as a list of one, as it does for Gemini.
    pub(super) fn objects(self) -> Vec<Object<'a>> {
        if !self.raw().starts_with('[') {
            return self.object().into_iter().collect();
        }
        serde_json::from_str(self.raw()).unwrap_or_else(|_| {
            let mixed: Vec<Self> = serde_json::from_str(self.raw()).unwrap_or_default();
            mixed.into_iter().filter_map(Self::object).collect()
        })
    }

    /// The strings in a list, or a lone one.
    pub(super) fn strings(self) -> Vec<String> {
        let items: Vec<Self> = serde_json::from_str(self.raw()).unwrap_or_else(|_| vec![self]);
        items.into_iter().filter_map(Self::string).collect()
    }

    pub(super) fn is_empty(self) -> bool {
        self.raw().strip_prefix('[').is_some_and(|rest| rest.trim_start() == "]")
    }
}

/// Keys match whatever their case and underscores, since some servers take `toolConfig`,
/// `tool_config` and `ToolConfig` alike. A null counts as absent.
#[derive(Clone, Default)]
pub(super) struct Object<'a>(Vec<(Key<'a>, Json<'a>)>);

impl<'a> Object<'a> {
    /// Every value under this key, for where a second one must not hide the first.
    pub(super) fn all(&self, key: &'static str) -> impl Iterator<Item = Json<'a>> {
        self.0.iter().filter(move |(own, _)| own.is(key)).map(|(_, value)| *value)
    }

    pub(super) fn values_except(&self, keys: &[&str]) -> impl Iterator<Item = Json<'a>> {
        let others = self.0.iter().filter(|(own, _)| !keys.iter().any(|key| own.is(key)));
        others.map(|(_, value)| *value)
    }

    pub(super) fn get(&self, key: &'static str) -> Option<Json<'a>> {
        self.all(key).last()
    }

    pub(super) fn first_of(&self, keys: &[&'static str]) -> Option<Json<'a>> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub(super) fn has(&self, key: &'static str) -> bool {
        self.get(key).is_some()
    }

    pub(super) fn is_true(&self, key: &'static str) -> bool {
        self.get(key).is_some_and(|value| value.raw() == "true")
    }

    pub(super) fn string(&self, key: &'static str) -> Option<String> {
        self.get(key)?.string()
    }

    pub(super) fn object(&self, key: &'static str) -> Option<Self> {
        self.get(key)?.object()
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// A body of the usual shape, read in one pass: an object, and the list of objects that it has under
/// just one of `keys`. Nearly all of a large body is in that list.
pub(super) fn with_list<'a>(
    body: &'a [u8],
    keys: &[&str],
) -> Option<(Object<'a>, Vec<Object<'a>>)> {
    let mut input = serde_json::Deserializer::from_slice(body);
    let read = input.deserialize_map(MembersAndList(keys)).ok()?;
    input.end().ok().and(read)
}

#[derive(Clone, Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl Key<'_> {
    fn is(&self, other: &str) -> bool {
        fn letters(key: &str) -> impl Iterator<Item = u8> {
            key.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase())
        }
        letters(&self.0).eq(letters(other))
    }
}

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Members)
    }
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Object<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<Key, Option<Json>>()? {
            members.extend(value.map(|value| (key, value)));
        }
        Ok(Object(members))
    }
}

struct MembersAndList<'k>(&'k [&'k str]);

impl<'a> Visitor<'a> for MembersAndList<'_> {
    type Value = Option<(Object<'a>, Vec<Object<'a>>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let (mut members, mut list) = (Vec::new(), None);
        while let Some(key) = map.next_key::<Key>()? {
            if !self.0.iter().any(|wanted| key.is(wanted)) {
                members.extend(map.next_value::<Option<Json>>()?.map(|value| (key, value)));
            } else if list.replace(map.next_value()?).is_some() {
                return Ok(None);
            }
        }
        Ok(list.map(|list| (Object(members), list)))
    }
}
