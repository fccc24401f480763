//! A call's arguments, looked up by name whatever its case and separators.

use std::borrow::Cow;
use std::slice;

use serde_json::Value;

use super::host::Url;
use super::unwrap::decoded;
use crate::tool::catalogue::{CATALOGUE, Category, Key};

const DEEPEST: usize = 8;

pub(crate) struct Arguments<'a> {
    /// Without the empty ones, which some models fill in for every argument that they do not use.
    given: Vec<(Key, Cow<'a, Value>)>,
    /// The input, where that is a string. LangChain passes one as `__arg1`.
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
        Self { given, free_text: input.as_str().or_else(|| input["__arg1"].as_str()) }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.given.iter().map(|(key, _)| key)
    }

    /// The values of these arguments, in the order of `keys`.
    pub(crate) fn values(&self, keys: &[Key]) -> impl Iterator<Item = &Value> {
        self.named(keys).map(|(_, value)| value)
    }

    pub(super) fn named(&self, keys: &[Key]) -> impl Iterator<Item = (&Key, &Value)> {
        let named = |key| self.given.iter().filter(move |(given, _)| given == key);
        keys.iter().flat_map(named).map(|(key, value)| (key, &**value))
    }

    /// The same, with each list taken apart.
    pub(super) fn items(&self, keys: &[Key]) -> impl Iterator<Item = &Value> {
        self.values(keys).flat_map(items)
    }

    pub(super) fn strings(&self, keys: &[Key]) -> impl Iterator<Item = &str> {
        self.items(keys).filter_map(Value::as_str)
    }

    pub(super) fn all_strings(&self) -> impl Iterator<Item = (&Key, &str)> {
        self.given.iter().flat_map(|(key, value)| {
            items(value).iter().filter_map(move |item| Some((key, item.as_str()?)))
        })
    }

    /// Visits each object inside the arguments that `is_wanted` picks.
    pub(super) fn nested(
        &self,
        is_wanted: impl Fn(&Key) -> bool,
        visit: &mut impl FnMut(&Arguments),
    ) {
        for (key, value) in self.given.iter().filter(|(key, _)| is_wanted(key)) {
            let holds_json = CATALOGUE.arguments.further_words.contains(key);
            let value = if holds_json { decoded(value) } else { Cow::Borrowed(&**value) };
            visit_objects(&value, 0, visit);
        }
    }

    /// Of the resource that MCP is asked to read, if every URI given has the same.
    pub(super) fn resource_category(&self) -> Option<Category> {
        let category = |uri: &str| Url::category(uri).filter(|_| uri.contains([':', '/']));
        let mut all = self.strings(&CATALOGUE.arguments.urls).map(category);
        let first = all.next()?;
        first.filter(|_| all.all(|other| other == first))
    }

    pub(super) fn has_file_url(&self) -> bool {
        let is_file =
            |url: &str| url.trim().get(..5).is_some_and(|it| it.eq_ignore_ascii_case("file:"));
        self.strings(&CATALOGUE.arguments.urls).any(is_file)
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

fn visit_objects(value: &Value, depth: usize, visit: &mut impl FnMut(&Arguments)) {
    match value {
        _ if depth == DEEPEST => {}
        Value::Array(items) => items.iter().for_each(|it| visit_objects(it, depth + 1, visit)),
        Value::Object(fields) => {
            visit(&Arguments::of(value));
            fields.values().for_each(|it| visit_objects(it, depth + 1, visit));
        }
        _ => {}
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(slice::from_ref(value), |all| all)
}

/// A string as it is, and any other value as JSON.
pub(crate) fn text(value: &Value) -> Cow<'_, str> {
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
