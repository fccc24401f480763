//! What a request to a model API tells: its route, its session and how the last calls went.
//!
//! A stateless client sends its whole history every time, so a body is read in place and only the
//! parts that are new get copied.

mod history;
mod object;
mod provider_tools;
mod route;
mod runtime;
mod session;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;

use http::HeaderMap;
use outwarden_rules::file::Runtime;
use outwarden_rules::{SessionInfo, ToolResult};

use self::history::{History, text};
use self::object::{Object, is_empty_list};
pub use self::route::Route;
use crate::json::Raw;

/// The body of a request, in any of the formats. Their keys do not clash, so one reader serves.
#[derive(Default)]
pub struct Request<'a> {
    body: Object<'a>,
    history: History<'a>,
    /// Both the session and the runtime are read from it, and it can be long.
    system_prompt: OnceCell<String>,
}

impl<'a> Request<'a> {
    /// Gives nothing unless `body` is a JSON object, or is empty.
    pub fn parse(body: &'a [u8]) -> Option<Self> {
        if body.is_empty() {
            return Some(Self::default());
        }
        let (mut body, list, entries) =
            object::with_list(str::from_utf8(body).ok()?, History::KEYS)?;
        // Gemini's Code Assist endpoint wraps the usual body.
        if !body.has("contents")
            && let Some(inner) = body.object("request").filter(|inner| inner.has("contents"))
        {
            body.extend(inner);
        }
        Some(Self { history: History::of(&body, list, entries), body, ..Self::default() })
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

    /// The tools that the provider would run itself, each by a name that gives its category in
    /// the catalogue.
    pub fn provider_tools(&self) -> Vec<&'static str> {
        provider_tools::offered(self)
    }

    /// Whether the server remembers each call, and so will expect a result for it.
    pub fn is_history_held(&self) -> bool {
        self.predecessor().is_some()
            || self.body.has("conversation")
            || self.body.has("thread")
            || self.body.is_true("background")
    }

    pub fn asks_for_stream(&self) -> bool {
        self.body.is_true("stream")
    }

    /// Runtimes also ask for titles and recaps, which quote the history but offer no tools.
    fn is_agent_step(&self) -> bool {
        // These two name a stored set of tools.
        let may_offer_unseen = self.body.has("cached_content") || self.body.has("prompt");
        self.tool_lists().any(|list| !is_empty_list(list))
            || may_offer_unseen
            || self.is_history_held()
    }

    fn system_prompt(&self) -> &str {
        self.system_prompt.get_or_init(|| {
            let gemini = || self.body.object("system_instruction")?.get("parts");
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

    /// The id of the response that this request carries on from, in place of a history.
    fn predecessor(&self) -> Option<String> {
        let in_thread = || self.body.object("thread")?.string("previous_message_id");
        self.body.string("previous_response_id").or_else(in_thread)
    }
}
