//! Gives each call an id of its own, and finds its result among a server's messages.

use std::collections::VecDeque;

use outwarden_rules::{ToolCall, ToolResult};
use serde_json::Value;

use super::{Call, Definitions, RequestId};

/// Past this many unfinished calls, the oldest is forgotten.
const OPEN_CALLS: usize = 256;

/// The unfinished calls of one session.
///
/// JSON-RPC ids cannot name calls, since every client counts from the same start. They are unique
/// only within a `scope`, which tells apart the clients that share a session or have none.
pub struct Tracker {
    seed: u64,
    issued: u64,
    open: VecDeque<Open>,
    /// `None` where they outlive the session, and so are kept elsewhere.
    definitions: Option<Definitions>,
}

struct Open {
    number: u64,
    /// A hash of the name and the arguments.
    fingerprint: blake3::Hash,
    awaits: Awaits,
}

#[derive(PartialEq)]
enum Awaits {
    Answer {
        scope: u64,
        request: RequestId,
    },
    /// The server asked for input, which the client gives by repeating the call.
    Input,
}

impl Tracker {
    /// `seed` keeps its ids apart from those of other trackers.
    pub fn new(seed: u64) -> Self {
        Self { definitions: Some(Definitions::default()), ..Self::without_definitions(seed) }
    }

    pub fn without_definitions(seed: u64) -> Self {
        Self { seed, issued: 0, open: VecDeque::new(), definitions: None }
    }

    /// The call with its id, which is that of its first try if the server asked for this one.
    pub fn open(&mut self, scope: u64, call: &Call) -> ToolCall {
        let said = format!("{:?}{}", call.tool.name, call.tool.input);
        let fingerprint = blake3::hash(said.as_bytes());
        let first_try = self.take(|open| {
            call.continues && open.awaits == Awaits::Input && open.fingerprint == fingerprint
        });
        self.issued += 1;
        let number = first_try.map_or(self.issued, |open| open.number);

        if let Some(request) = call.request {
            // A refused call is never answered, and its client may use the id again.
            let awaits = Awaits::Answer { scope, request };
            self.take(|open| open.awaits == awaits);
            if self.open.len() == OPEN_CALLS {
                self.open.pop_front();
            }
            self.open.push_back(Open { number, fingerprint, awaits });
        }
        let definition = self.definitions.as_ref().and_then(|known| known.of(&call.tool.name));
        ToolCall { id: Some(self.id(number)), definition, ..call.tool.clone() }
    }

    /// The results in a message or a batch from the server. The tools that it lists are noted.
    pub fn results(&mut self, scope: u64, json: &[u8]) -> Vec<ToolResult> {
        self.definitions.iter_mut().for_each(|known| known.learn(json));
        if self.open.is_empty() {
            return Vec::new();
        }
        super::messages(json).iter().filter_map(|message| self.result(scope, message)).collect()
    }

    fn result(&mut self, scope: u64, message: &Value) -> Option<ToolResult> {
        // A server's own requests have ids too, and neither of these.
        let outcome = message.get("result").or(message.get("error"))?;
        let awaits = Awaits::Answer { scope, request: RequestId::of_value(message.get("id")?) };
        let open = self.take(|open| open.awaits == awaits)?;
        if outcome["resultType"] == "input_required" {
            self.open.push_back(Open { awaits: Awaits::Input, ..open });
            return None;
        }
        let failed = message.get("result").is_none() || outcome["isError"] == true;
        let id = Some(self.id(open.number));
        Some(ToolResult { id, name: None, failed, content: content(outcome) })
    }

    fn take(&mut self, wanted: impl Fn(&Open) -> bool) -> Option<Open> {
        self.open.remove(self.open.iter().position(wanted)?)
    }

    fn id(&self, number: u64) -> String {
        format!("mcp-{:016x}-{number}", self.seed)
    }
}

/// What the model will read, without the metadata that may differ between equal results.
fn content(outcome: &Value) -> String {
    let text =
        |value: &Value, key| value[key].as_str().map_or_else(|| value.to_string(), Into::into);
    let parts = outcome["content"].as_array().or(outcome["contents"].as_array());
    match (parts, outcome.get("structuredContent")) {
        (Some(parts), structured) if !parts.is_empty() || structured.is_none() => {
            parts.iter().map(|part| text(part, "text")).collect::<Vec<_>>().join("\n")
        }
        (_, Some(structured)) => structured.to_string(),
        (_, None) => text(outcome, "message"),
    }
}
