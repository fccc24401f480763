//! Takes provider-run tools out of a request, with all that would be refused without them.
//!
//! The same request always gets the same edit, which prompt caches and signatures rely on.

use std::collections::HashSet;

use super::Request;
use super::edits::Edits;
use super::known::{KNOWN, unversioned};
use super::object::{Object, is_empty_list, listed};
use super::provider_tools::offered;
use crate::json::Raw;

/// What providers refuse in a request that has no tools.
const ONLY_WITH_TOOLS: [&str; 4] =
    ["tool_choice", "tool_config", "parallel_tool_calls", "max_tool_calls"];

pub(super) fn without(request: &Request<'_>, names: &[String]) -> Option<String> {
    let mut edits = Edits::of(request.text);
    let mut gone = Gone { names: names.iter().map(String::as_str).collect(), ..Gone::default() };
    for offer in offered(request).into_iter().filter(|offer| gone.names.contains(&*offer.name)) {
        let place = offer.place?;
        edits.remove(place);
        let tool = Object::of(place).unwrap_or_default();
        gone.called.extend(tool.string("name").or_else(|| tool.string("type")));
    }

    let body = &request.body;
    let configs = ["generation_config", "tool_config"].into_iter().flat_map(|key| body.all(key));
    let configs: Vec<_> = configs.filter_map(Object::of).collect();
    let choices = || configs.iter().chain([body]).flat_map(|it| it.all("tool_choice"));
    let mut lists = request.tool_lists().filter(|list| !is_empty_list(*list)).peekable();
    let mut references: Vec<_> =
        if lists.peek().is_some() && lists.all(|list| edits.edited(list).is_none()) {
            choices().chain(ONLY_WITH_TOOLS.into_iter().flat_map(|key| body.all(key))).collect()
        } else {
            choices().flat_map(chosen).filter(|choice| gone.is_named_by(*choice)).collect()
        };

    let included = body.all("include").flat_map(listed);
    references.extend(included.filter(|item| {
        item.string().is_some_and(|it| it.split_once("_call").is_some_and(|it| gone.has(it.0)))
    }));
    let removals = request.tool_changes("tool_removal");
    let changes = request.tool_changes("tool_addition").into_iter().chain(removals);
    references.extend(changes.filter(|tool| gone.is_named_by(*tool)));
    if gone.names.contains("code_execution") {
        let tools = request.tools().into_iter().filter_map(Object::of);
        let callers = tools.filter_map(|tool| tool.get("allowed_callers")).flat_map(listed);
        references.extend(callers.filter(|caller| caller.0 != r#""direct""#));
        references.extend(body.all("container"));
    }
    references.into_iter().for_each(|reference| edits.remove(reference));
    edits.apply()
}

#[derive(Default)]
struct Gone<'a> {
    /// What the tools count as.
    names: HashSet<&'a str>,
    /// What the request calls them.
    called: HashSet<String>,
}

impl Gone<'_> {
    fn has(&self, kind: &str) -> bool {
        !KNOWN.is_not_hosted(kind)
            && self.names.contains(KNOWN.tool(kind).unwrap_or(unversioned(kind)))
    }

    fn is_named_by(&self, reference: Raw<'_>) -> bool {
        let Some(tool) = Object::of(reference) else {
            return reference.string().is_some_and(|kind| self.has(&kind));
        };
        let is_kind = |kind: String| self.has(&kind) || self.called.contains(&kind);
        tool.string("type").is_some_and(is_kind)
            || tool.string("name").is_some_and(|name| self.called.contains(&name))
    }
}

/// The tools that a `tool_choice` names.
fn chosen(choice: Raw<'_>) -> Vec<Raw<'_>> {
    let outer = Object::of(choice).unwrap_or_default();
    let inner = outer.object("allowed_tools").unwrap_or(outer);
    inner.first_of(&["tools", "tool"]).map_or_else(|| vec![choice], listed)
}
