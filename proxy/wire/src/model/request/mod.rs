//! What a request to a model API tells: its route, its session and how the last calls went.
//!
//! A stateless client sends its whole history every time, so a body is read in place and only the
//! parts that are new get copied.

mod context;
mod edits;
mod folders;
mod history;
mod known;
mod object;
mod provider_tools;
mod replay;
mod route;
mod runtime;
mod session;
#[cfg(test)]
mod tests;
mod withdraw;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::iter::successors;
use std::mem;

use http::HeaderMap;
use outwarden_rules::file::Runtime;
use outwarden_rules::{SessionInfo, ToolCall, ToolResult};
use serde_json::json;

pub use self::context::CallContext;
use self::history::{History, text};
use self::known::KNOWN;
use self::object::{Object, is_empty_list, listed};
pub use self::route::Route;
use super::Format;
use crate::json::{Json, Raw};

/// How deep namespaces of tools, and the wrappers of an added tool, are followed.
const MAX_NESTING: usize = 4;

/// The body of a request, in any of the formats. Their keys do not clash, so one reader serves.
pub struct Request<'a> {
    text: Raw<'a>,
    body: Object<'a>,
    history: History<'a>,
    /// Both the session and the runtime are read from it, and it can be long.
    system_prompt: OnceCell<String>,
}

impl Default for Request<'_> {
    fn default() -> Self {
        let (body, history, system_prompt) = Default::default();
        Self { text: Raw("{}"), body, history, system_prompt }
    }
}

impl<'a> Request<'a> {
    /// Gives nothing unless `body` is a JSON object, or is empty.
    pub fn parse(body: &'a [u8]) -> Option<Self> {
        if body.is_empty() {
            return Some(Self::default());
        }
        let text = Raw(str::from_utf8(body).ok()?.trim_ascii());
        let (mut body, list, entries) = object::with_list(text.0, History::KEYS)?;
        // Gemini's Code Assist endpoint wraps the usual body.
        if !body.has("contents")
            && let Some(inner) = body.object("request").filter(|inner| inner.has("contents"))
        {
            body.extend(inner);
        }
        Some(Self { text, history: History::of(&body, list, entries), body, ..Self::default() })
    }

    pub fn session(&self, headers: &HeaderMap) -> SessionInfo {
        let turn = if self.is_agent_step() { session::turn(self) } else { None };
        SessionInfo { turn, ..session::identify(self, headers) }
    }

    pub fn runtime(&self, headers: &HeaderMap) -> Option<Runtime> {
        runtime::recognise(self, headers)
    }

    /// The results that came since the model last spoke, oldest first.
    pub fn new_results(&self) -> Vec<ToolResult> {
        if self.is_agent_step() { self.history.new_results() } else { Vec::new() }
    }

    pub fn call_context(&self, runtime: Option<Runtime>) -> CallContext {
        CallContext::of(self, runtime)
    }

    /// The tools that run before any call could be judged, each by its name in the catalogue if it
    /// has one, and with whether it can be taken out of the request.
    pub fn provider_tools(&self) -> BTreeMap<String, bool> {
        let mut tools = BTreeMap::new();
        for offer in provider_tools::offered(self) {
            *tools.entry(offer.name).or_insert(true) &= offer.place.is_some();
        }
        tools
    }

    /// The body without these of its [provider-run tools](Self::provider_tools), if they all go.
    pub fn without_tools(&self, names: &[String]) -> Option<String> {
        let edited = withdraw::without(self, names)?;
        let left = Request::parse(edited.as_bytes())?.provider_tools();
        names.iter().all(|name| !left.contains_key(name)).then_some(edited)
    }

    /// The body with the results that the provider is [owed](super::answer::Gate::owed).
    pub fn with_results(&self, format: Format, owed: &[String]) -> Option<String> {
        replay::with_results(self, format, owed)
    }

    /// Whether it replays an answer of the Responses API into which we wrote an item.
    pub fn replays_rewrite(&self) -> bool {
        replay::has_invented_items(self)
    }

    /// The body with [such answers](Self::replays_rewrite) in a form that the provider accepts.
    pub fn with_rewrites_unlinked(&self) -> Option<String> {
        replay::unlinked(self)
    }

    /// What a request on [`Route::Search`] asks for, as calls.
    pub fn searches(&self) -> Vec<ToolCall> {
        let commands = self.body.all("commands").filter_map(|it| Json::parse_with_repeats(it.0));
        let mut calls = Vec::new();
        for commands in commands.map(|it| it.to_value()) {
            let pages = commands.as_object().into_iter().flat_map(|all| all.values());
            let pages = pages.filter_map(|steps| steps.as_array()).flatten();
            let urls =
                pages.filter_map(|step| step["ref_id"].as_str()).filter(|it| it.contains('.'));
            calls.extend(urls.map(|url| ToolCall::new("web_fetch", json!({"url": url}))));
            calls.insert(0, ToolCall::new("web_search", commands));
        }
        if calls.is_empty() { vec![ToolCall::new("web_search", json!({}))] } else { calls }
    }

    /// Whether its client runs what the text of the answer says.
    pub fn acts_on_text(&self) -> bool {
        let signs = &KNOWN.acts_on_text;
        let stops = self.body.first_of(&["stop", "stop_sequences"]).map(listed).unwrap_or_default();
        let has_stop = |sign: &String| stops.iter().any(|it| it.string().as_ref() == Some(sign));
        let first_line = self.system_prompt().lines().next().unwrap_or_default();
        signs.stops.iter().all(has_stop) || signs.prompts.iter().any(|it| first_line.contains(it))
    }

    /// Whether it gives only what is new, since the server has the rest.
    pub fn is_history_held(&self) -> bool {
        self.predecessor().is_some()
            || self.body.has("conversation")
            || self.body.has("thread")
            || self.body.is_true("background")
    }

    /// Whether the server keeps the answer as it gave it, so that a later request can go on from it.
    pub fn is_answer_stored(&self, format: Format) -> bool {
        let stores_unasked = matches!(format, Format::OpenAiResponses | Format::GeminiInteractions);
        self.is_history_held()
            || (stores_unasked && self.body.get("store").is_none_or(|store| store.0 != "false"))
    }

    /// The id of the response that this request carries on from, in place of a history.
    pub fn predecessor(&self) -> Option<String> {
        let in_thread = || self.body.object("thread")?.get("previous_message_id");
        let id = self.body.first_of(&["previous_response_id", "previous_interaction_id"]);
        id.or_else(in_thread)?.string()
    }

    /// The id of the stored conversation that it adds to.
    pub fn conversation(&self) -> Option<String> {
        let given = self.body.get("conversation")?;
        given.string().or_else(|| Object::of(given)?.string("id"))
    }

    pub fn asks_for_stream(&self) -> bool {
        self.body.is_true("stream")
    }

    /// Runtimes also ask for titles and recaps, which quote the history but offer no tools.
    fn is_agent_step(&self) -> bool {
        // These two name a stored set of tools.
        let may_offer_unseen = self.body.has("cached_content") || self.body.has("prompt");
        self.offers_tools() || may_offer_unseen || self.is_history_held()
    }

    fn offers_tools(&self) -> bool {
        self.tool_lists().any(|list| !is_empty_list(list))
    }

    fn system_prompt(&self) -> &str {
        self.system_prompt.get_or_init(|| {
            let gemini = || {
                let given = self.body.get("system_instruction")?;
                Object::of(given).map_or(Some(given), |content| content.get("parts"))
            };
            let apart = self.body.first_of(&["system", "instructions"]).or_else(gemini).map(text);
            apart.into_iter().chain(self.history.preamble()).collect::<Vec<_>>().join("\n")
        })
    }

    fn tool_lists(&self) -> impl Iterator<Item = Raw<'a>> {
        let bedrock =
            self.body.all("tool_config").filter_map(|config| Object::of(config)?.get("tools"));
        let added = self.history.entries().iter().flat_map(|entry| entry.all("tools"));
        self.body.all("tools").chain(self.body.all("functions")).chain(bedrock).chain(added)
    }

    /// Every entry of those lists and of the namespaces in them, and every tool that is added later.
    fn tools(&self) -> Vec<Raw<'a>> {
        let mut level: Vec<_> = self.tool_lists().flat_map(listed).collect();
        level.extend(self.tool_changes("tool_addition"));
        let mut all = Vec::new();
        for _ in 0..MAX_NESTING {
            let groups = level.iter().filter_map(|tool| Object::of(*tool));
            let inner = groups.flat_map(|it| it.all("tools").flat_map(listed).collect::<Vec<_>>());
            let inner = inner.collect();
            all.extend(mem::replace(&mut level, inner));
        }
        all
    }

    /// Anthropic and Bedrock let a block in the middle of a conversation add or remove a tool.
    fn tool_changes(&self, kind: &'static str) -> Vec<Raw<'a>> {
        let blocks = self.history.entries().iter().flat_map(history::blocks);
        let changes =
            blocks.filter_map(|block| match block.string("type").as_deref() == Some(kind) {
                true => block.get("tool"),
                false => block.object(kind)?.get("tool"),
            });
        let inner = |outer: &Raw<'a>| Object::of(*outer)?.first_of(&["definition", "tool"]);
        changes.filter_map(|tool| successors(Some(tool), inner).take(MAX_NESTING).last()).collect()
    }
}
