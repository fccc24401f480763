//! A call's arguments, looked up by name whatever its case and separators.

use std::borrow::Cow;
use std::slice;

use serde_json::Value;

use super::unwrap::decoded;
use crate::tool::catalogue::Key;

pub(crate) struct Arguments<'a> {
    /// Without the empty ones, which some models fill in for every argument that they do not use.
    given: Vec<(Key, Cow<'a, Value>)>,
    /// The input, where that is a string.
    pub(super) free_text: Option<&'a str>,
}

impl<'a> Arguments<'a> {
    pub(super) fn of(input: &'a Value) -> Self {
        let mut given: Vec<_> = match decoded(input) {
            Cow::Borrowed(Value::Object(fields)) => {
                fields.iter().map(|(key, it)| (key.clone().into(), Cow::Borrowed(it))).collect()
            }
            Cow::Owned(Value::Object(fields)) => {
                fields.into_iter().map(|(key, it)| (key.into(), Cow::Owned(it))).collect()
            }
            _ => Vec::new(),
        };
        given.retain(|(_, value)| !is_empty(value));
        Self { given, free_text: input.as_str() }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.given.iter().map(|(key, _)| key)
    }

    /// The values of these arguments, in the order of `keys`.
    pub(crate) fn values(&self, keys: &[Key]) -> impl Iterator<Item = &Value> {
        let named = |key| self.given.iter().filter(move |(given, _)| given == key);
        keys.iter().flat_map(named).map(|(_, value)| &**value)
    }

    /// The same, with each list taken apart.
    pub(super) fn items(&self, keys: &[Key]) -> impl Iterator<Item = &Value> {
        self.values(keys)
            .flat_map(|value| value.as_array().map_or(slice::from_ref(value), |all| all))
    }

    pub(super) fn first(&self, keys: &[Key]) -> Option<String> {
        self.values(keys).next().map(|value| text(value).into_owned())
    }

    /// Whether an argument has one of `choices`, where `""` stands for none.
    pub(crate) fn is_any_of(&self, key: &Key, choices: &[String]) -> bool {
        let is_choice =
            |text: &str| choices.iter().any(|one| one.eq_ignore_ascii_case(text.trim()));
        let mut values = self.values(slice::from_ref(key)).peekable();
        match values.peek() {
            Some(_) => values.all(|value| is_choice(&text(value))),
            None => is_choice(""),
        }
    }
}

fn text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
