//! MCP: the calls in a JSON-RPC body, and the answers that refuse them.
//!
//! A call is a `tools/call` or a `resources/read`. [`Tracker`] pairs calls with their results.

mod definitions;
pub mod oauth;
mod strict;
mod tracker;

use bytes::Bytes;
use http::{Response, StatusCode};
use outwarden_rules::ToolCall;
use serde_json::{Value, json};

pub use self::definitions::Definitions;
use self::strict::Members;
pub use self::tracker::Tracker;
use crate::json::{Grammar, Raw, without_bom};
use crate::response;
use crate::unreadable::{Result, Unreadable};

/// As many messages as the official servers take.
const LARGEST_BATCH: usize = 100;
/// Also the name of the tool that it is judged as.
const READ: &str = "resources/read";

/// Finds the tool calls in a single message or a batch. `Ok(None)` means that there are none.
pub fn decode(body: &[u8]) -> Result<Option<Calls>> {
    let body = without_bom(body).trim_ascii();
    if body.is_empty() {
        return Ok(None);
    }
    let body = Raw::parse(body, Grammar::Standard)?;
    let batch = body.items();
    let mut found = Calls { calls: Vec::new(), requests: Vec::new(), is_batch: batch.is_some() };
    for message in batch.unwrap_or(vec![body]) {
        found.add(message)?;
    }
    Ok((!found.calls.is_empty()).then_some(found))
}

/// Whether a body only keeps a session going, or asks what its server offers, and so runs nothing.
pub fn runs_nothing(body: &[u8]) -> bool {
    let is_inert = |message| {
        let method = Members::of(message).ok()?.get("method").ok()??.string()?;
        Some(
            matches!(
                method.rsplit_once('/').unwrap_or(("", &method)),
                ("", "initialize" | "ping")
                    | ("server", "discover")
                    | ("tools" | "prompts" | "resources" | "resources/templates" | "tasks", "list")
                    | ("resources", "subscribe" | "unsubscribe")
                    | ("subscriptions", "listen")
                    | ("tasks", "get" | "result" | "cancel")
                    | ("logging", "setLevel")
            ) || method.starts_with("notifications/"),
        )
    };
    Raw::parse(without_bom(body).trim_ascii(), Grammar::Standard).is_ok_and(|body| {
        body.items().unwrap_or(vec![body]).into_iter().all(|it| is_inert(it) == Some(true))
    })
}

/// The request that a `notifications/cancelled` message takes back.
pub fn cancelled(message: &[u8]) -> Option<RequestId> {
    let message = Members::parse(message).ok()?;
    let method = message.get("method").ok()??.string()?;
    let params = message.get("params").ok()?.filter(|_| method == "notifications/cancelled")?;
    Some(RequestId::of(Members::of(params).ok()?.get("requestId").ok()??))
}

/// Refuses a body that cannot be read, by its id if that much can, so that its client stops waiting.
pub fn rejection(body: &[u8], sentence: &str) -> Response<Bytes> {
    let id = Members::parse(body).and_then(|message| message.get("id"));
    let id = id.ok().flatten().map_or("null", |id| id.0);
    let error = json!({"code": INVALID_REQUEST, "message": sentence});
    response::json(StatusCode::BAD_REQUEST, response(id, "error", &error))
}

/// A JSON-RPC error, for a failure of the proxy's own.
pub fn error(status: StatusCode, sentence: &str) -> Response<Bytes> {
    let code = if status.is_server_error() { INTERNAL_ERROR } else { INVALID_REQUEST };
    response::json(status, response("null", "error", &json!({"code": code, "message": sentence})))
}

/// The tool calls of one body, and what it takes to answer that body.
#[derive(Clone, Debug)]
pub struct Calls {
    calls: Vec<Call>,
    requests: Vec<Request>,
    is_batch: bool,
}

impl Calls {
    /// Every call, also those without an id, which some servers run all the same.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// Refuses the whole body. `reasons` has one entry for each call, `Some` if it is blocked.
    ///
    /// A tool's call gets a failed result, which clients show to the model, and not an error, which
    /// they need not. A read has no such result.
    pub fn refusal(&self, reasons: &[Option<String>]) -> Response<Bytes> {
        let answer = |Request { id, call }: &Request| {
            let reason = call.and_then(|index| reasons.get(index)?.as_deref()).unwrap_or(NOT_RUN);
            if call.is_none_or(|index| self.calls[index].is_read) {
                return response(id, "error", &json!({"code": REFUSED, "message": reason}));
            }
            let content = json!([{"type": "text", "text": reason}]);
            let result = json!({"resultType": "complete", "isError": true, "content": content});
            response(id, "result", &result)
        };
        let answers = self.requests.iter().map(answer).collect::<Vec<_>>().join(",");
        if answers.is_empty() {
            return response::empty(StatusCode::ACCEPTED);
        }
        response::json(StatusCode::OK, if self.is_batch { format!("[{answers}]") } else { answers })
    }

    fn add(&mut self, message: Raw<'_>) -> Result<()> {
        let message = Members::of(message)?;
        let (method, params, id) =
            (message.get("method")?, message.get("params")?, message.get("id")?);
        let Some(method) = method else { return Ok(()) };

        let mut call = None;
        if let Some(method @ ("tools/call" | READ)) = method.string().as_deref() {
            if self.calls.len() == LARGEST_BATCH {
                return Err(Unreadable::Oversize);
            }
            call = Some(self.calls.len());
            let params = params.ok_or(Unreadable::NamelessTool)?;
            self.calls.push(Call::of(method == READ, params, id)?);
        }
        self.requests.extend(id.map(|id| Request { id: id.0.to_owned(), call }));
        Ok(())
    }
}

/// One `tools/call` or `resources/read` request.
#[derive(Clone, Debug)]
pub struct Call {
    pub request: Option<RequestId>,
    /// It has no id until a [`Tracker`] gives it one.
    pub tool: ToolCall,
    /// Whether it says that it brings the input which an earlier try was asked for.
    continues: bool,
    is_read: bool,
}

impl Call {
    fn of(is_read: bool, params: Raw<'_>, id: Option<Raw<'_>>) -> Result<Self> {
        let params = Members::of(params)?;
        let text = |key| params.get(key)?.and_then(Raw::string).ok_or(Unreadable::NamelessTool);
        let tool = match is_read {
            true => ToolCall::new(READ, json!({"uri": text("uri")?})),
            false => ToolCall::new(text("name")?, strict::arguments(params.get("arguments")?)?),
        };
        Ok(Self {
            request: id.map(RequestId::of),
            tool: ToolCall { is_mcp: true, ..tool },
            is_read,
            continues: params.get("inputResponses")?.or(params.get("requestState")?).is_some(),
        })
    }
}

/// A JSON-RPC id in a fixed size, the same however a server spells it in its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestId(blake3::Hash);

impl RequestId {
    fn of(id: Raw<'_>) -> Self {
        Self::of_value(&serde_json::from_str(id.0).unwrap_or_default())
    }

    fn of_value(id: &Value) -> Self {
        Self(blake3::hash(id.to_string().as_bytes()))
    }
}

/// A message that expects an answer.
#[derive(Clone, Debug)]
struct Request {
    /// As JSON, exactly as it was written.
    id: String,
    /// Its index among the calls, if it is one.
    call: Option<usize>,
}

/// What a server has sent, as a message or a batch.
fn messages(json: &[u8]) -> Vec<Value> {
    match serde_json::from_slice(json) {
        Ok(Value::Array(batch)) => batch,
        message => message.into_iter().collect(),
    }
}

/// Splices `id` in as written, since parsing it would round a large number.
fn response(id: &str, outcome: &str, value: &Value) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"{outcome}":{value}}}"#)
}

const NOT_RUN: &str =
    "This request was not run because its batch holds a blocked tool call. Send it on its own.";
const INVALID_REQUEST: i32 = -32_600;
const INTERNAL_ERROR: i32 = -32_603;
/// Outside the range that JSON-RPC reserves.
const REFUSED: i32 = 1;
