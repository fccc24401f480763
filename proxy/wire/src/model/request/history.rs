//! The conversation in a request: who said what, and what the tools returned.

use outwarden_rules::ToolResult;

use super::object::{Object, is_empty_list, objects};
use crate::json::Raw;

/// Prefixes of text that a runtime, and not a person, writes in the user's role.
const SYNTHETIC: &[&str] = &[
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>",
    "Attached image(s) from tool result",
    "<system-reminder>",
    "<environment_context>",
    "<environment_details>",
    "<subagent_notification>",
];

#[derive(Default)]
pub(super) struct History<'a> {
    /// Messages, Gemini's contents or the Responses API's items.
    entries: Vec<Object<'a>>,
    /// The Responses API also takes one string in place of a list.
    prompt: Option<String>,
}

impl<'a> History<'a> {
    pub(super) const KEYS: &'static [&'static str] = &["messages", "contents", "input"];

    /// `entries` are the objects of `list`, which is the history unless the body is unusual.
    pub(super) fn of(body: &Object<'a>, list: Raw<'a>, entries: Vec<Object<'a>>) -> Self {
        match body.first_of(Self::KEYS) {
            Some(given) if std::ptr::eq(given.0, list.0) => Self { entries, prompt: None },
            Some(given) => Self { entries: objects(given), prompt: given.string() },
            None => Self::default(),
        }
    }

    pub(super) fn entries(&self) -> &[Object<'a>] {
        &self.entries
    }

    pub(super) fn new_results(&self) -> Vec<ToolResult> {
        let since = self.entries.iter().rposition(is_from_model).map_or(0, |last| last + 1);
        let mut all = Vec::new();
        for entry in &self.entries[since..] {
            all.extend(results(entry));
            // Where a result cannot hold an image, runtimes send that after it in the user's name.
            if let Some(last) = all.last_mut().filter(|_| role(entry).as_deref() == Some("user")) {
                add_media(&mut last.content, &blocks(entry));
            }
        }
        all
    }

    /// What people said, each with its place in the history.
    pub(super) fn user_messages(&self) -> impl DoubleEndedIterator<Item = (usize, String)> {
        let listed = self.entries.iter().enumerate();
        let spoken = listed.filter_map(|(place, entry)| Some((place, user_message(entry)?)));
        self.prompt.iter().map(|prompt| (0, prompt.clone())).chain(spoken)
    }

    /// The text of the system messages that come before everything else.
    pub(super) fn preamble(&self) -> impl Iterator<Item = String> {
        let messages = self.entries.iter().filter(|entry| !entry.has("tools"));
        messages
            .take_while(|entry| matches!(role(entry).as_deref(), Some("system" | "developer")))
            .filter_map(|entry| entry.get("content").map(text))
    }
}

/// The text of a string or of a list of blocks. Images and the like are left out.
pub(super) fn text(content: Raw<'_>) -> String {
    content.string().unwrap_or_else(|| {
        let of_block = |block: &Object<'_>| {
            block.string("text").or_else(|| Some(block.get("json")?.0.to_owned()))
        };
        objects(content).iter().filter_map(of_block).collect::<Vec<_>>().join("\n")
    })
}

/// The text of a result, and a mark for each block that is not text.
fn result_content(content: Raw<'_>) -> String {
    let mut all = text(content);
    add_media(&mut all, &objects(content));
    all
}

fn add_media(content: &mut String, blocks: &[Object<'_>]) {
    let is_media =
        |block: &&Object<'_>| !(block.has("text") || block.has("json") || is_result(block));
    for block in blocks.iter().filter(is_media) {
        // A runtime moves its cache marker from block to block.
        add_mark(content, block.values_except(&["cache_control", "cache_point", "id"]));
    }
}

fn add_mark<'a>(content: &mut String, data: impl Iterator<Item = Raw<'a>>) {
    let mut hasher = blake3::Hasher::new();
    data.for_each(|value| _ = hasher.update(value.0.as_bytes()));
    if hasher.count() > 0 {
        // Hex that stood alone would be taken for an id, and ignored when results are compared.
        *content += &format!("\n[media_{}]", &hasher.finalize().to_hex()[..16]);
    }
}

pub(super) fn blocks<'a>(entry: &Object<'a>) -> Vec<Object<'a>> {
    entry.first_of(&["content", "parts"]).map(objects).unwrap_or_default()
}

fn role(entry: &Object<'_>) -> Option<String> {
    // Gemini lets the user's role go unsaid.
    let is_users = || {
        entry.has("parts") || matches!(entry.string("type").as_deref(), Some("user_input" | "text"))
    };
    entry.string("role").or_else(|| is_users().then(|| "user".to_owned()))
}

fn is_from_model(entry: &Object<'_>) -> bool {
    matches!(role(entry).as_deref(), Some("assistant" | "model"))
        || entry.string("type").is_some_and(|kind| {
            kind.ends_with("_call") || matches!(&*kind, "reasoning" | "thought" | "model_output")
        })
}

fn user_message(entry: &Object<'_>) -> Option<String> {
    if role(entry)? != "user" {
        return None;
    }
    let is_spoken = |text: &str| !SYNTHETIC.iter().any(|mark| text.trim_start().starts_with(mark));
    if let Some(text) = entry.first_of(&["content", "text"]).and_then(Raw::string) {
        return is_spoken(&text).then_some(text);
    }
    let blocks = blocks(entry);
    let mut texts: Vec<_> = blocks.iter().filter_map(|block| block.string("text")).collect();
    let is_media_alone = texts.is_empty() && !blocks.is_empty() && !blocks.iter().any(is_result);
    texts.retain(|text| is_spoken(text) && !text.is_empty());
    (is_media_alone || !texts.is_empty()).then(|| texts.join("\n"))
}

fn is_result(block: &Object<'_>) -> bool {
    ["tool_use_id", "tool_result", "function_response"].iter().any(|key| block.has(key))
}

fn results(entry: &Object<'_>) -> Vec<ToolResult> {
    if matches!(role(entry).as_deref(), Some("tool" | "function")) {
        vec![chat_result(entry)]
    } else if entry.string("type").is_some_and(|kind| kind.ends_with("_call_output")) {
        vec![responses_result(entry)]
    } else if entry.string("type").as_deref() == Some("function_result") {
        vec![interactions_result(entry)]
    } else {
        blocks(entry).iter().filter_map(block_result).collect()
    }
}

/// Neither Chat Completions nor Ollama flags a failure.
fn chat_result(message: &Object<'_>) -> ToolResult {
    let mut content = message.get("content").map(result_content).unwrap_or_default();
    add_mark(&mut content, message.all("images").filter(|images| !is_empty_list(*images)));
    ToolResult {
        id: message.string("tool_call_id"),
        name: message.first_of(&["tool_name", "name"]).and_then(Raw::string),
        failed: false,
        content,
    }
}

fn responses_result(item: &Object<'_>) -> ToolResult {
    let output = item.get("output");
    let parts = output.map(objects).unwrap_or_default();
    let mut outcomes = parts.iter().filter_map(|part| part.object("outcome")).peekable();
    let is_shell = outcomes.peek().is_some();
    let command_failed =
        outcomes.any(|outcome| outcome.get("exit_code").is_none_or(|code| code.0 != "0"));
    let content =
        output.map(|output| if is_shell { output.0.into() } else { result_content(output) });
    ToolResult {
        id: item.first_of(&["call_id", "id"]).and_then(Raw::string),
        name: None,
        failed: command_failed || item.string("status").as_deref() == Some("failed"),
        content: content.unwrap_or_default(),
    }
}

fn interactions_result(step: &Object<'_>) -> ToolResult {
    let content = step.get("result").map(|result| match result.0.starts_with('{') {
        true => result.0.to_owned(),
        false => result_content(result),
    });
    ToolResult {
        id: step.string("call_id"),
        name: step.string("name"),
        failed: step.is_true("is_error"),
        content: content.unwrap_or_default(),
    }
}

fn block_result(block: &Object<'_>) -> Option<ToolResult> {
    if let Some(gemini) = block.object("function_response") {
        let response = gemini.get("response");
        let mut content = response.map(|response| response.0.to_owned()).unwrap_or_default();
        add_media(&mut content, &blocks(&gemini));
        return Some(ToolResult {
            id: gemini.string("id"),
            name: gemini.string("name"),
            failed: response.and_then(Object::of).is_some_and(|fields| fields.has("error")),
            content,
        });
    }
    // Bedrock wraps what Anthropic puts in the block itself.
    let wrapped = block.object("tool_result");
    let result = wrapped.as_ref().unwrap_or(block);
    let (id, status) = (result.string("tool_use_id")?, result.string("status"));
    // A running call will get a final result later, and only one counts.
    (status.as_deref() != Some("running")).then(|| ToolResult {
        id: Some(id),
        name: None,
        failed: result.is_true("is_error") || matches!(status.as_deref(), Some("failed" | "error")),
        content: result.get("content").map(result_content).unwrap_or_default(),
    })
}
