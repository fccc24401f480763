//! The parts of a rewrite that every dialect has.

use std::collections::HashSet;
use std::mem;

use serde_json::{Value, json};

use crate::json::Json;
use crate::model::answer::CallAction;

/// Never derived from the call's own name, which a runtime's fuzzy matching could restore.
pub(super) const STUB_NAME: &str = "blocked_by_policy";

const MAX_REPEATED: usize = 512;

pub(super) fn stub_input(reason: &str) -> Value {
    json!({"reason": reason})
}

pub(super) fn is_removed(action: &CallAction) -> bool {
    matches!(action, CallAction::Remove(_))
}

/// Why a call was blocked, if it was.
pub(super) fn reason(action: &CallAction) -> Option<&str> {
    match action {
        CallAction::Allow => None,
        CallAction::Remove(why) | CallAction::Stub(why) => Some(why),
    }
}

/// A paragraph for each distinct notice among `actions`, if there are any.
pub(super) fn notice<'a>(actions: impl IntoIterator<Item = &'a CallAction>) -> Option<String> {
    let mut seen = HashSet::new();
    let mut text = None;
    for action in actions {
        if let CallAction::Remove(notice) = action
            && seen.insert(notice)
        {
            text.get_or_insert_with(String::new).extend(["\n\n", notice]);
        }
    }
    text
}

/// Edits a list in which calls stand whole among other items, and puts `notice` before the first.
///
/// `action_of` is asked about each item in turn, and has none for an item that is not a call.
pub(super) fn edit_list<'a>(
    list: &mut Vec<Json>,
    mut notice: Option<Json>,
    mut action_of: impl FnMut(&Json) -> Option<&'a CallAction>,
    stub: impl Fn(&mut Json, &str),
) {
    for mut item in mem::take(list) {
        if let Some(action) = action_of(&item) {
            list.extend(notice.take());
            match action {
                CallAction::Allow => {}
                CallAction::Remove(_) => continue,
                CallAction::Stub(reason) => stub(&mut item, reason),
            }
        }
        list.push(item);
    }
}

/// The members of an event with these keys, for an event of our own to repeat.
pub(super) fn excerpt(event: &Json, keys: &[&str]) -> Json {
    let members = event.members().iter().filter(|(key, value)| {
        keys.contains(&key.as_str()) && value.to_string().len() <= MAX_REPEATED
    });
    Json::Object(members.cloned().collect())
}

/// Adds a notice to the `content` of a chat message.
pub(super) fn append_content(message: &mut Json, notice: &str) {
    if let Some(parts) = message.list_mut(&["content"]) {
        parts.push(json!({"type": "text", "text": notice}).into());
    } else {
        message.set("content", Json::String([message["content"].text(), notice].concat()));
    }
}

/// Closes the gaps that removed calls leave in the indexes, since SDKs fail on them.
pub(super) struct Renumbering {
    /// The index of the first call, which the notice takes.
    first_call: u64,
    has_notice: bool,
    removed: Vec<u64>,
}

impl Renumbering {
    /// `others` are the indexes of what is dropped besides calls.
    pub(super) fn new<'a>(
        calls: impl IntoIterator<Item = (u64, &'a CallAction)>,
        others: impl IntoIterator<Item = u64>,
    ) -> Self {
        let (mut first_call, mut removed) = (u64::MAX, Vec::new());
        for (index, action) in calls {
            first_call = first_call.min(index);
            removed.extend(is_removed(action).then_some(index));
        }
        let has_notice = !removed.is_empty();
        removed.extend(others);
        removed.sort_unstable();
        removed.dedup();
        Self { first_call, has_notice, removed }
    }

    pub(super) fn apply(&self, event: &mut Json, key: &str) {
        let Some(index) = event[key].integer() else { return };
        if index >= self.first_call && !self.removed.is_empty() {
            let gone = self.removed.partition_point(|&removed| removed < index) as u64;
            event.set(key, (index - gone).saturating_add(self.has_notice.into()));
        }
    }
}
