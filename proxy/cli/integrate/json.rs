//! Edits a JSON settings file, keeping the order of its keys.

use serde_json::{Map, Value, json};

use super::EditError;

/// Returns `text` itself if `change` changes nothing, and an empty text if no settings are left.
pub(super) fn edit(
    text: &str,
    change: impl FnOnce(&mut Value) -> Result<(), EditError>,
) -> Result<String, EditError> {
    let before: Map<String, Value> = match text.trim() {
        "" => Map::new(),
        _ => serde_json::from_str(text).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            EditError::Unsafe(format!("it is not plain JSON (line {line}, column {column})"))
        })?,
    };
    let before = Value::Object(before);
    let mut after = before.clone();
    change(&mut after)?;
    Ok(match after {
        after if after == before => text.to_owned(),
        after if after == json!({}) => String::new(),
        after => format!("{after:#}\n"),
    })
}

/// The value at `path`, made as `missing` if it is not there.
pub(super) fn entry<'a>(
    root: &'a mut Value,
    path: &[&str],
    missing: Value,
) -> Result<&'a mut Value, EditError> {
    let mut value = root;
    for (depth, key) in path.iter().enumerate() {
        let map = value.as_object_mut().ok_or_else(|| is_not(&path[..depth], "an object"))?;
        let is_last = depth + 1 == path.len();
        value = map.entry(*key).or_insert(if is_last { missing.clone() } else { json!({}) });
    }
    Ok(value)
}

pub(super) fn list<'a>(
    root: &'a mut Value,
    path: &[&str],
) -> Result<&'a mut Vec<Value>, EditError> {
    entry(root, path, json!([]))?.as_array_mut().ok_or_else(|| is_not(path, "a list"))
}

/// Calls `take` on the value at `path`. If it removed something, parents that are now empty are
/// removed too.
pub(super) fn take_from(
    value: &mut Value,
    path: &[&str],
    take: impl FnOnce(&mut Value) -> bool,
) -> bool {
    let Some((key, rest)) = path.split_first() else { return take(value) };
    let Some(map) = value.as_object_mut() else { return false };
    let took = map.get_mut(*key).is_some_and(|inner| take_from(inner, rest, take));
    if took && [json!({}), json!([])].contains(&map[*key]) {
        map.shift_remove(*key);
    }
    took
}

/// Whether `value` is a list that had any such items.
pub(super) fn drop_items(value: &mut Value, unwanted: impl Fn(&Value) -> bool) -> bool {
    value.as_array_mut().is_some_and(|list| list.extract_if(.., |item| unwanted(item)).count() > 0)
}

fn is_not(path: &[&str], kind: &str) -> EditError {
    EditError::Unsafe(format!("`{}` is not {kind}", path.join(".")))
}
