//! Which runtime made a request.
//!
//! That chooses rules, so it goes only by what no user or tool can write: a header, the first line
//! of the system prompt, and the tools on offer. The rest of a system prompt quotes memory files,
//! skills and chat titles.

use http::HeaderMap;
use outwarden_rules::file::Runtime;

use super::Request;
use super::object::{Object, objects};

pub(super) fn recognise(request: &Request<'_>, headers: &HeaderMap) -> Option<Runtime> {
    let system = request.system_prompt();
    let by_header = HEADERS.iter().find(|(name, _)| headers.contains_key(*name));
    let by_first_line = || {
        let is_own =
            |line: &&str| !line.is_empty() && !PREFIXES.iter().any(|it| line.starts_with(it));
        let first = system.lines().map(str::trim).find(is_own)?;
        FIRST_WORDS.iter().find(|(words, _)| first.starts_with(words))
    };
    let named = by_header.or_else(by_first_line).map(|(_, runtime)| *runtime);
    named.or_else(|| is_hermes_with_a_persona(request, system).then_some(Runtime::Hermes))
}

/// Hermes puts the operator's `SOUL.md` first. Its own words could then be a quote, but not its tools.
fn is_hermes_with_a_persona(request: &Request<'_>, system: &str) -> bool {
    system.contains("\nYou run on Hermes Agent")
        && tool_names(request).any(|name| HERMES_TOOLS.contains(&&*name))
}

fn tool_names(request: &Request<'_>) -> impl Iterator<Item = String> {
    let unwrapped = |tool: Object<'_>| {
        let inner = tool.first_of(&["function", "tool_spec", "function_declarations"]);
        let tools = inner.map_or_else(|| vec![tool], objects);
        tools.iter().filter_map(|tool| tool.string("name")).collect::<Vec<_>>()
    };
    request.tool_lists().flat_map(objects).flat_map(unwrapped)
}

const HEADERS: [(&str, Runtime); 3] = [
    ("x-claude-code-session-id", Runtime::ClaudeCode),
    ("x-codex-turn-metadata", Runtime::Codex),
    ("x-openclaw-session-id", Runtime::OpenClaw),
];
/// Lines that a runtime puts before its prompt when it signs in with a Claude subscription.
pub(super) const PREFIXES: [&str; 2] =
    ["x-anthropic-billing-header:", "You are Claude Code, Anthropic's"];
const FIRST_WORDS: [(&str, Runtime); 4] = [
    ("<!-- openclaw:", Runtime::OpenClaw),
    ("You are a personal assistant running inside OpenClaw", Runtime::OpenClaw),
    ("You are Hermes", Runtime::Hermes),
    ("You are ZeroClaw", Runtime::ZeroClaw),
];
const HERMES_TOOLS: [&str; 3] = ["skill_view", "delegate_task", "session_search"];
