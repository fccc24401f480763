//! What a request tells of the calls that its answer may hold.

use std::collections::HashMap;
use std::sync::Arc;

use memchr::memmem;
use outwarden_rules::file::Runtime;
use outwarden_rules::{ToolCall, ToolDefinition};

use super::folders::Folders;
use super::object::{Object, listed};
use super::{MAX_NESTING, Request};
use crate::json::{Json, Raw};

#[derive(Default)]
pub struct CallContext {
    /// Tools and lists of them, as they came. They are parsed only if the answer has a call.
    tools: Vec<Box<str>>,
    folders: Folders,
    is_codex: bool,
}

impl CallContext {
    pub(super) fn of(request: &Request<'_>, runtime: Option<Runtime>) -> Self {
        let mut tools: Vec<_> = request.tool_lists().collect();
        if memmem::find(request.text.0.as_bytes(), b"tool_definition").is_some() {
            tools.extend(request.tool_changes("tool_addition"));
        }
        Self {
            tools: tools.into_iter().map(|tools| tools.0.into()).collect(),
            folders: Folders::of(request, runtime),
            is_codex: runtime == Some(Runtime::Codex),
        }
    }

    /// The memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        self.tools.iter().map(|tools| tools.len()).sum()
    }

    /// Gives each call its folders, and the definition under which its tool was offered.
    pub fn complete(&self, calls: &mut [ToolCall]) {
        let mut schemas = HashMap::new();
        if !calls.is_empty() {
            self.tools.iter().for_each(|tools| index(Raw(tools), "", 0, &mut schemas));
        }
        let mut parsed = HashMap::new();
        for call in calls {
            // Runtimes forgive another case, and a prefix such as `functions.`.
            let name = call.name.trim();
            let bare = name.rsplit(['.', '/']).next().unwrap_or(name);
            let spellings = [name.to_owned(), name.to_lowercase(), bare.to_lowercase()];
            let schema = spellings.iter().find_map(|name| schemas.get_key_value(name));
            call.definition = schema.and_then(|(name, schema)| {
                parsed.entry(name).or_insert_with(|| definition(*schema)).clone()
            });
            // Its namespaces only group its own tools, which its hook names without them.
            let grouped = name.rsplit_once('.').filter(|_| !name.starts_with("mcp__"));
            if let Some((namespace, own)) = grouped.filter(|_| self.is_codex) {
                (call.namespace, call.name) = (Some(namespace.to_owned()), own.to_owned());
            }
            (call.cwd, call.project) = (self.folders.cwd.clone(), self.folders.project.clone());
        }
    }
}

fn index<'a>(tools: Raw<'a>, prefix: &str, depth: usize, schemas: &mut HashMap<String, Raw<'a>>) {
    for tool in listed(tools).into_iter().filter_map(Object::of).filter(|_| depth < MAX_NESTING) {
        let name = tool.string("name").unwrap_or_default();
        if let Some(group) = tool.get("tools") {
            let prefix = match name.starts_with("mcp__") {
                true => format!("{}__", name.trim_end_matches('_')),
                false => format!("{name}."),
            };
            index(group, &prefix, depth + 1, schemas);
        } else if let Some(inner) =
            tool.first_of(&["function", "tool_spec", "function_declarations"])
        {
            index(inner, prefix, depth + 1, schemas);
        } else if let Some(schema) =
            tool.first_of(&["input_schema", "parameters", "parameters_json_schema"])
        {
            let full = format!("{prefix}{name}");
            for loose in [full.to_lowercase(), name.to_lowercase()] {
                schemas.entry(loose).or_insert(schema);
            }
            schemas.insert(full, schema);
        }
    }
}

fn definition(schema: Raw<'_>) -> Option<Arc<ToolDefinition>> {
    let schema = Json::parse_with_repeats(schema.0)?;
    // Bedrock wraps it.
    let schema = if schema["json"].is_null() { &schema } else { &schema["json"] };
    Some(Arc::new(ToolDefinition { schema: schema.to_value(), ..ToolDefinition::default() }))
}
