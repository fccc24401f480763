//! Chat Completions for a client that, given no call, runs the first JSON object in the text.

use outwarden_rules::ToolCall;
use serde_json::json;

use super::Chat;
use super::assemble::Field;
use crate::json::{Json, MAX_DEPTH, Nesting};
use crate::model::answer::dialect::edit::{STUB_NAME, reason, stub_input};
use crate::model::answer::dialect::{Dialect, Sink, Summary, arguments};
use crate::model::answer::framing::Event;
use crate::model::answer::held::Held;
use crate::model::answer::{CallAction, Client, GateError, Result};
use crate::unreadable::Unreadable;

pub(crate) struct ChatAndText;

impl Dialect for ChatAndText {
    fn summarize(&self, event: &Event) -> Result<Summary> {
        let mut summary = Chat.summarize(event)?;
        if text(&event.json).contains('{') {
            summary.calling.push(0);
        }
        // Without any call, the client would turn to the text.
        Ok(Summary { needs_every_call: true, ..summary })
    }

    fn calls(&self, held: &Held) -> Result<Vec<ToolCall>> {
        let calls = Chat.calls(held)?;
        if !calls.is_empty() {
            return Ok(calls);
        }
        let pieces = held.events().map(|event| Ok(text(&event?.json)));
        let text = pieces.collect::<Result<String>>()?;
        let Some(object) = first_object(&text) else { return Ok(Vec::new()) };
        let call = match Json::parse_to_depth(object, MAX_DEPTH) {
            Ok(call) => call,
            // The client may yet read these.
            Err(Unreadable::Conflict | Unreadable::TooDeep) => return Err(GateError::Unreadable),
            Err(_) => return Ok(Vec::new()),
        };
        let name = call["name"].nonempty_text();
        Ok(name
            .map(|name| ToolCall::new(name, arguments(&call["arguments"])))
            .into_iter()
            .collect())
    }

    /// The text stays, and a stub beside it is what the client runs.
    fn rewrite(&self, held: &Held, actions: &[CallAction], write: Sink<'_>) -> Result<()> {
        if !Chat.calls(held)?.is_empty() {
            return Chat.rewrite(held, actions, write);
        }
        let mut why = actions.iter().find_map(reason);
        for event in held.events() {
            let mut event = event?;
            if let Some(choice) = event.json.list_mut(&["choices"]).and_then(|all| all.first_mut())
                && let Some(why) = why.take()
            {
                let function = json!({"name": STUB_NAME, "arguments": stub_input(why).to_string()});
                let stub =
                    json!({"index": 0, "id": "call_0", "type": "function", "function": function});
                for field in Field::BOTH {
                    if let Some(message) = choice.at_mut(&[field.key()]) {
                        message.set("tool_calls", json!([stub]));
                    }
                }
            }
            write(event);
        }
        Ok(())
    }

    fn keep_alive(&self, first: &Event, client: Client, response_id: &str) -> Option<Event> {
        Chat.keep_alive(first, client, response_id)
    }

    fn move_opening(&self, first: &mut Json, keep_alive: &mut Json) -> bool {
        Chat.move_opening(first, keep_alive)
    }
}

fn text(event: &Json) -> String {
    let choice = event["choices"].items().first().unwrap_or(&Json::Null);
    Field::BOTH.map(|field| choice[field.key()]["content"].text()).concat()
}

fn first_object(text: &str) -> Option<&str> {
    let (text, mut nesting) = (&text[text.find('{')?..], Nesting::default());
    let end = text.bytes().position(|byte| {
        nesting.advance(byte);
        nesting.depth == 0
    })?;
    text.get(..=end)
}
