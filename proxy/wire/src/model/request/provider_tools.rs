//! Tools that the provider runs itself. By the time that a response shows one, it has run.

use super::Request;
use super::history::blocks;
use super::object::{Object, is_empty_list, objects};
use crate::json::Raw;

/// A provider calls an MCP server over the network, with tools that the request need not list.
const REMOTE_MCP: &str = "api_call";

/// By the start of a tool's `type`, which may end in a version.
const BY_TYPE: &[(&str, &str)] = &[
    ("web_search", "web_search"),
    ("x_search", "x_search"),
    ("browser_search", "web_search"),
    ("openrouter:web_search", "web_search"),
    ("web_fetch", "web_fetch"),
    ("openrouter:web_fetch", "web_fetch"),
    ("code_execution", "code_execution"),
    ("code_interpreter", "code_execution"),
    ("mcp", REMOTE_MCP),
    ("file_search", "file_search"),
    ("image_generation", "image_generation"),
];

/// By a key of a Gemini tool, or of the request itself.
const BY_KEY: &[(&str, &str)] = &[
    ("google_search", "web_search"),
    ("google_search_retrieval", "web_search"),
    ("enterprise_web_search", "web_search"),
    ("google_maps", "web_search"),
    ("web_search_options", "web_search"),
    ("url_context", "web_fetch"),
    ("code_execution", "code_execution"),
    ("mcp_servers", REMOTE_MCP),
    ("file_search", "file_search"),
];

pub(super) fn offered(request: &Request<'_>) -> Vec<&'static str> {
    let mut tools: Vec<_> = request.tool_lists().flat_map(objects).collect();
    tools.extend(request.history.entries().iter().flat_map(blocks).flat_map(added_by));
    let grouped: Vec<_> =
        tools.iter().flat_map(|tool| tool.all("tools")).flat_map(objects).collect();

    let mut names: Vec<_> = tools.iter().chain(&grouped).flat_map(names).collect();
    names.extend(by_key(&request.body));
    names.extend(switches_search_on(&request.body).then_some("web_search"));
    names.sort_unstable();
    names.dedup();
    names
}

/// Some providers search with no tool on offer: by a plugin, a setting or the choice of model.
fn switches_search_on(body: &Object<'_>) -> bool {
    let is_web_plugin = |plugin: Object<'_>| {
        let is_off = plugin.get("enabled").is_some_and(|enabled| enabled.0 == "false");
        !is_off && plugin.all("id").filter_map(Raw::string).any(|id| id == "web")
    };
    let is_on = |settings: Object<'_>| settings.string("mode").as_deref() != Some("off");
    let models = body.all("model").chain(body.all("models"));
    let mut models = models.flat_map(|it| it.items().unwrap_or(vec![it])).filter_map(Raw::string);
    body.all("plugins").flat_map(objects).any(is_web_plugin)
        || body.all("search_parameters").filter_map(Object::of).any(is_on)
        || body.is_true("enable_search")
        || models.any(|model| always_searches(&model.to_ascii_lowercase()))
}

/// A date or another variant may follow the mark.
fn always_searches(model: &str) -> bool {
    [":online", "-search-preview", "-search-api"].iter().any(|mark| model.contains(mark))
        || model.trim_start_matches("perplexity/").split(['-', ':']).next() == Some("sonar")
}

/// Anthropic and Bedrock let a block in the middle of a conversation define a tool.
fn added_by(block: Object<'_>) -> Vec<Object<'_>> {
    let is_addition = block.string("type").as_deref() == Some("tool_addition");
    let addition = if is_addition { Some(block) } else { block.object("tool_addition") };
    let inner = |outer: &_| Object::of(Object::first_of(outer, &["tool", "definition"])?);
    std::iter::successors(addition, inner).take(3).collect()
}

fn names(tool: &Object<'_>) -> Vec<&'static str> {
    let kind = tool.string("type").unwrap_or_default();
    let by_type = BY_TYPE.iter().find(|(start, _)| kind.starts_with(start)).map(|(_, name)| *name);

    let environment = tool.object("environment").and_then(|place| place.string("type"));
    let is_hosted_shell = kind == "shell" && environment.is_some_and(|place| place != "local");

    let bedrock = tool.object("system_tool").map(|system| match system.string("name") {
        Some(name) if name.contains("code") => "code_execution",
        _ => "web_search",
    });
    by_key(tool)
        .chain(by_type)
        .chain(is_hosted_shell.then_some("code_execution"))
        .chain(bedrock)
        .collect()
}

fn by_key(object: &Object<'_>) -> impl Iterator<Item = &'static str> {
    let present =
        BY_KEY.iter().filter(|(key, _)| object.all(key).any(|value| !is_empty_list(value)));
    present.map(|(_, name)| *name)
}
