//! Arguments that Vertex streams as values at JSON paths.

use serde_json::{Value, json};

use super::{Key, member};
use crate::json::Json;

const MAX_DEPTH: usize = 64;

const PATH: Key = ["jsonPath", "json_path"];
const VALUES: [Key; 3] =
    [["stringValue", "string_value"], ["numberValue", "number_value"], ["boolValue", "bool_value"]];

/// Puts one partial argument in its place. Strings at the same path are joined.
pub(super) fn apply(input: &mut Value, partial: &Json) -> Option<()> {
    let place = locate(input, member(partial, PATH).text())?;
    let value = VALUES.iter().map(|&key| member(partial, key)).find(|value| !value.is_null());
    match (place, value) {
        (Value::String(text), Some(Json::String(more))) => text.push_str(more),
        (place @ Value::Null, Some(value)) => *place = value.to_value(),
        (_, None) => {}
        // Clients would differ on which of two values stands.
        (_, Some(_)) => return None,
    }
    Some(())
}

/// Follows a path such as `$.files[0]['full name']`, making what is missing on the way.
fn locate<'a>(mut place: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    let mut path = path.strip_prefix('$')?;
    for _ in 0..MAX_DEPTH {
        if path.is_empty() {
            return Some(place);
        }
        (place, path) = if let Some(rest) = path.strip_prefix('.') {
            let (key, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            (field(place, key)?, rest)
        } else if let Some(rest) = path.strip_prefix("['") {
            let (key, rest) = rest.split_once("']")?;
            (field(place, key)?, rest)
        } else if let Some(rest) = path.strip_prefix("[\"") {
            let (key, rest) = rest.split_once("\"]")?;
            (field(place, key)?, rest)
        } else {
            let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
            (element(place, index.parse().ok()?)?, rest)
        };
    }
    None
}

fn field<'a>(object: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    if object.is_null() {
        *object = json!({});
    }
    let is_plain = !key.contains('\\');
    Some(object.as_object_mut().filter(|_| is_plain)?.entry(key).or_insert(Value::Null))
}

/// An array grows by one element at a time, so that an index cannot ask for memory.
fn element(array: &mut Value, index: usize) -> Option<&mut Value> {
    if array.is_null() {
        *array = json!([]);
    }
    let items = array.as_array_mut()?;
    if index == items.len() {
        items.push(Value::Null);
    }
    items.get_mut(index)
}
