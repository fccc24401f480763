//! Tool calls and their results, whichever protocol carried them.

use std::sync::Arc;

use serde_json::Value;

/// A request to run a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolCall {
    /// The tool's name, as the caller wrote it.
    pub name: String,
    /// An object, as a rule. Free text, or arguments that are not valid JSON, are a string.
    pub input: Value,
    /// What its result will name it by.
    pub id: Option<String>,
    /// What relative paths start from, where the runtime says.
    pub cwd: Option<String>,
    /// What the rules' relative paths start from, since `cwd` moves with each `cd`.
    pub project: Option<String>,
    /// It is on its way to an MCP server, so it is none of the runtime's own tools.
    pub is_mcp: bool,
    /// The tool that `name` is an action of, in Anthropic's toolsets.
    pub toolset: Option<String>,
    /// The group that the runtime has put this tool of its own in. An entry may name it with that.
    pub namespace: Option<String>,
    /// How the tool was offered, where that was seen.
    pub definition: Option<Arc<ToolDefinition>>,
}

impl ToolCall {
    pub fn new(name: impl Into<String>, input: Value) -> Self {
        Self { name: name.into(), input, ..Self::default() }
    }
}

/// What a request or an MCP server says of a tool. It may only ever tighten a verdict.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolDefinition {
    /// The JSON Schema of its arguments.
    pub schema: Value,
    /// MCP's `annotations`, such as `destructiveHint`.
    pub annotations: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolResult {
    /// The call's id. Where there is none, results are matched by name and order.
    pub id: Option<String>,
    pub name: Option<String>,
    /// As the protocol flags it. Many have no flag, so the content may say so too.
    pub failed: bool,
    pub content: String,
}

/// What a request reveals of its session. Some of it comes from prompts, which an agent can forge,
/// so it may only ever tighten the rules.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SessionInfo {
    /// Empty where nothing tells one session of an agent from another.
    pub id: String,
    pub parent: Option<String>,
    /// How many spawns down it is, where the runtime says.
    pub depth: Option<u32>,
    /// The channel that it was started from.
    pub channel: Option<String>,
    /// Changes each time that a person speaks.
    pub turn: Option<u64>,
}

/// Where a tool call was seen: in a model's answer, over MCP, or by a hook. It may pass several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    Model,
    Mcp,
    /// The agent API, which hooks call.
    Check,
}
