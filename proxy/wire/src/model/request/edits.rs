//! Changes to a request's body. Every value that they do not reach keeps its bytes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

use super::object::is_same_key;
use crate::json::Raw;

/// An object that loses one of these is of no use, and providers refuse it.
const ESSENTIAL: [&str; 6] =
    ["tools", "tool", "definition", "tool_addition", "tool_removal", "content"];

pub(super) struct Edits<'a> {
    body: Raw<'a>,
    /// By the address of a value's first byte: what takes its place, if anything does.
    changes: BTreeMap<usize, Option<String>>,
}

impl<'a> Edits<'a> {
    pub(super) fn of(body: Raw<'a>) -> Self {
        Self { body, changes: BTreeMap::new() }
    }

    /// A list or an object that this empties goes too.
    pub(super) fn remove(&mut self, value: Raw<'a>) {
        self.changes.insert(span(value).start, None);
    }

    pub(super) fn replace(&mut self, value: Raw<'a>, json: String) {
        self.changes.insert(span(value).start, Some(json));
    }

    /// None if nothing was changed.
    pub(super) fn apply(&self) -> Option<String> {
        let edited = || self.edited(self.body).map_or_else(|| "{}".into(), Cow::into_owned);
        (!self.changes.is_empty()).then(edited)
    }

    /// What is left of a value. It recurses only as far as the changes lie deep.
    pub(super) fn edited(&self, json: Raw<'a>) -> Option<Cow<'a, str>> {
        match self.changes.range(span(json)).next() {
            None => return Some(json.0.into()),
            Some((&at, change)) if at == span(json).start => return change.clone().map(Cow::Owned),
            Some(_) => {}
        }
        if let Some(items) = json.items() {
            let kept: Vec<_> = items.into_iter().filter_map(|item| self.edited(item)).collect();
            return (!kept.is_empty()).then(|| format!("[{}]", kept.join(",")).into());
        }
        let members = json.members()?;
        let has = |wanted| members.iter().any(|(key, _)| is_same_key(key, wanted));
        let is_request = span(json) == span(self.body) || has("contents");
        let mut kept = Vec::new();
        for (key, value) in &members {
            let is_essential = !is_request && ESSENTIAL.iter().any(|it| is_same_key(key, it));
            let value = match self.edited(*value) {
                Some(value) => value,
                // The result of a call must stay.
                None if is_essential && has("call_id") => "[]".into(),
                None if is_essential => return None,
                None => continue,
            };
            kept.push(format!("{}:{value}", Value::from(&**key)));
        }
        (!kept.is_empty()).then(|| format!("{{{}}}", kept.join(",")).into())
    }
}

fn span(json: Raw<'_>) -> Range<usize> {
    let start = json.0.as_ptr().addr();
    start..start + json.0.len()
}
