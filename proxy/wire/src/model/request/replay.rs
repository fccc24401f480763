//! Mends the history that follows a rewritten answer, where the provider would refuse it.

use memchr::memmem;

use super::Request;
use super::edits::Edits;
use super::history::History;
use super::object::{Object, listed};
use crate::json::Raw;
use crate::model::{Format, INVENTED};

/// Puts `owed` before the request's own entries, in place of any results for the same calls.
pub(super) fn with_results(
    request: &Request<'_>,
    format: Format,
    owed: &[String],
) -> Option<String> {
    let call_id = |entry: Raw<'_>| Object::of(entry)?.string("call_id");
    let ids: Vec<_> = owed.iter().filter_map(|result| call_id(Raw(result))).collect();
    let Some(given) = request.body.first_of(History::KEYS) else {
        let rest = request.text.0.strip_prefix('{')?.trim_start();
        let comma = if rest == "}" { "" } else { "," };
        return Some(format!(r#"{{"input":[{}]{comma}{rest}"#, owed.join(",")));
    };
    let entries = listed(given).into_iter();
    let own = entries.filter(|entry| call_id(*entry).is_none_or(|id| !ids.contains(&id)));
    let all: Vec<_> = owed.iter().cloned().chain(own.map(|it| as_entry(it, format))).collect();
    let mut edits = Edits::of(request.text);
    edits.replace(given, format!("[{}]", all.join(",")));
    edits.apply()
}

/// A request may give a bare string, or for Gemini bare content, which a list of steps may not hold.
fn as_entry(given: Raw<'_>, format: Format) -> String {
    let is_text = given.0.starts_with('"');
    let is_content = || {
        let kind = Object::of(given).and_then(|entry| entry.string("type")).unwrap_or_default();
        ["text", "image", "audio", "video", "document"].contains(&&*kind)
    };
    let json = given.0;
    match format {
        Format::GeminiInteractions if is_text => {
            format!(r#"{{"type":"user_input","content":[{{"type":"text","text":{json}}}]}}"#)
        }
        Format::GeminiInteractions if is_content() => {
            format!(r#"{{"type":"user_input","content":[{json}]}}"#)
        }
        _ if is_text => format!(r#"{{"role":"user","content":{json}}}"#),
        _ => json.to_owned(),
    }
}

pub(super) fn has_invented_items(request: &Request<'_>) -> bool {
    memmem::find(request.text.0.as_bytes(), INVENTED.as_bytes()).is_some()
        && request.history.entries().iter().any(is_invented)
}

/// OpenAI looks an item up by its id, and wants reasoning beside the item that it led to. So from
/// an item of ours to the end of its turn, reasoning goes and the other items lose their ids.
pub(super) fn unlinked(request: &Request<'_>) -> Option<String> {
    let places = request.body.get("input")?.items()?;
    let mut edits = Edits::of(request.text);
    let (mut reasoning, mut is_rewritten) = (Vec::new(), false);
    for (place, item) in places.into_iter().filter_map(|it| Some((it, Object::of(it)?))) {
        let (kind, id) = (item.string("type").unwrap_or_default(), item.string("id"));
        let is_reference = kind == "item_reference";
        if kind == "reasoning" || (is_reference && id.is_some_and(|id| id.starts_with("rs_"))) {
            // Other servers give it as text, and want that back.
            let is_text = item.get("content").is_some_and(|parts| !listed(parts).is_empty());
            reasoning.extend((!is_text).then_some(place));
        } else {
            let is_models = item.string("role").is_none_or(|role| role == "assistant")
                && !matches!(&*kind, "function_call_output" | "custom_tool_call_output");
            is_rewritten = is_invented(&item) || (is_rewritten && is_models);
            if !is_rewritten {
                reasoning.clear();
            } else if is_reference && is_invented(&item) {
                edits.remove(place);
            } else if item.has("role") || (item.has("call_id") && kind.ends_with("_call")) {
                item.all("id").for_each(|id| edits.remove(id));
            }
        }
        if is_rewritten {
            reasoning.drain(..).for_each(|place| edits.remove(place));
        }
    }
    edits.apply()
}

fn is_invented(item: &Object<'_>) -> bool {
    item.get("id").is_some_and(|id| id.0.contains(INVENTED))
}
