//! Tells model and MCP requests from any other, whatever host they are for.
//!
//! A path alone is not enough, since many an API has `/messages`, `/responses` or `/invoke`. The
//! body must agree with it.

mod outline;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use http::request::Parts;
use http::{Method, header};

use self::outline::Outline;
use crate::compression::{Coding, Decompressor};
use crate::model::Format;
use crate::model::request::Route;
use crate::path::{Path, is_version};

/// What a compressed body may expand to. The rest of it goes unread.
const EXPANDED_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Model,
    Mcp,
    /// One server would take it for a call of a tool, and another for a question to a model.
    Both,
}

/// What a host is known for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    /// All is for a model here but pure JSON-RPC, so that no extra key takes a request past the
    /// model's checks.
    Model,
    Other,
}

impl Shape {
    /// Of a WebSocket, by its handshake.
    pub fn of_socket(head: &Parts) -> Option<Self> {
        let protocols = head.headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).into_iter();
        let protocols: Vec<_> =
            protocols.flat_map(|list| list.to_str().unwrap_or_default().split(',')).collect();
        let speaks = |name: &str| protocols.iter().any(|it| it.trim().eq_ignore_ascii_case(name));
        let mut query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let names_model = head.headers.contains_key("openai-beta")
            || query.any(|(key, _)| matches!(&*key, "model" | "deployment" | "call_id"));
        let is_model = match Path::folded(head.uri.path()).segments()[..] {
            _ if speaks("mcp") => return Some(Self::Mcp),
            [.., "mcp"] | [.., "mcp", "ws"] => return Some(Self::Mcp),
            [.., before, "responses"] if is_version(before) || before == "codex" => true,
            [.., "responses" | "realtime"] => names_model || speaks("realtime"),
            [.., last] => last.contains("bidigeneratecontent"),
            [] => false,
        };
        is_model.then_some(Self::Model)
    }
}

/// Reads a request as its body comes.
pub struct Recogniser {
    host: Host,
    /// What the path would be on a model's host.
    route: Route,
    /// Whether the head alone shows that a model is asked.
    is_for_model: bool,
    /// Whether a model API has such a path.
    has_model_path: bool,
    has_mcp_header: bool,
    /// Whether it opens a stream of an MCP server, which several providers run on their host.
    opens_mcp_stream: bool,
    /// Whether it is JSON in a coding that is not read.
    is_hidden_json: bool,
    /// `None` once the body cannot be decoded.
    decoder: Option<Decompressor>,
    expansion: usize,
    outline: Outline,
}

impl Recogniser {
    pub fn new(head: &Parts, host: Host) -> Self {
        let (path, headers) = (Path::folded(head.uri.path()), &head.headers);
        let segments = path.segments();
        let route = Route::of(&head.method, head.uri.path(), false);
        let is_stored = match segments[..] {
            [.., "responses", id] | [.., "responses", id, _] => id.starts_with("resp_"),
            [.., "interactions", _] => headers.contains_key("x-goog-api-key"),
            [.., "chat", "completions", _] => true,
            [.., last] => last.ends_with(":batchgeneratecontent"),
            [] => false,
        };
        let is_read =
            format_of(route).is_some() || matches!(route, Route::Collect(_) | Route::Search);
        // MCP's legacy transport posts to `/messages` too, with no version or with its session.
        let may_be_legacy = match segments[..] {
            [.., before, "messages"] if is_version(before) => {
                head.uri.query().is_some_and(|query| query.contains("session"))
            }
            _ => segments.last() == Some(&"messages"),
        };
        let is_own_route = host == Host::Model && is_read && !may_be_legacy;
        let content_type = headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        // A brotli stream chooses its own window, which may take a gigabyte.
        let coding = Coding::of(headers).filter(|coding| *coding != Coding::Brotli);
        let has_mcp_header = MCP_HEADERS.iter().any(|name| headers.contains_key(*name));
        Self {
            host,
            route,
            is_for_model: is_stored || is_own_route || headers.contains_key("anthropic-version"),
            has_model_path: is_read
                || matches!(segments[..], [.., "interactions" | "batches" | "runs"]),
            has_mcp_header,
            opens_mcp_stream: head.method == Method::GET
                && route == Route::Harmless
                && (has_mcp_header || segments.contains(&"mcp")),
            is_hidden_json: coding.is_none() && content_type.is_some_and(|it| it.contains("json")),
            decoder: coding
                .and_then(|coding| Decompressor::new(coding, Vec::new(), EXPANDED_BYTES)),
            expansion: 0,
            outline: Outline::default(),
        }
    }

    pub fn read(&mut self, piece: &Bytes) {
        if self.is_settled() {
            return;
        }
        match self.decoder.as_mut().and_then(|decoder| decoder.decode(piece).ok()) {
            Some(plain) => {
                self.outline.read(&plain);
                self.expansion += plain.len().saturating_sub(piece.len());
                self.decoder.take_if(|_| self.expansion > EXPANDED_BYTES);
            }
            None => self.decoder = None,
        }
    }

    /// Whether the head alone leaves it open that a model is asked.
    pub fn may_ask_a_model(&self) -> bool {
        self.has_model_path || self.is_for_model
    }

    /// Whether the rest of the body can change nothing.
    pub fn is_settled(&self) -> bool {
        self.decoder.is_none()
            || self.outline.has_ended()
            || self.host == Host::Model && (self.is_for_model || self.outline.has_foreign_key())
    }

    /// Whether what has come so far is a reason to wait for the rest.
    pub fn is_promising(&self) -> bool {
        let is_rpc = ["jsonrpc", "method", "params"].iter().any(|key| self.outline.has(key));
        self.has_model_path && !self.outline.is_batch()
            || self.shape().is_some()
            || is_rpc && !self.outline.has_foreign_key()
    }

    /// Going by what has come so far.
    pub fn shape(&self) -> Option<Shape> {
        let body = &self.outline;
        if self.host == Host::Model {
            let is_rpc = body.has_mcp_method() || body.has("jsonrpc") || self.opens_mcp_stream;
            let is_mcp = is_rpc && !body.has_foreign_key() && !self.is_for_model;
            return Some(if is_mcp { Shape::Mcp } else { Shape::Model });
        }
        // Either door refuses what it cannot decode.
        let is_hidden = self.decoder.is_none();
        let is_model = self.is_for_model || self.asks_a_model() || is_hidden && self.has_model_path;
        match (is_model, body.has_mcp_method()) {
            (true, true) if body.has_foreign_key() => Some(Shape::Both),
            (_, true) => Some(Shape::Mcp),
            (true, false) => Some(Shape::Model),
            _ => (self.has_mcp_header || self.is_hidden_json).then_some(Shape::Mcp),
        }
    }

    fn asks_a_model(&self) -> bool {
        let body = &self.outline;
        let any = |keys: &[&str]| keys.iter().any(|key| body.has(key));
        let fits_its_path = match format_of(self.route) {
            Some(Format::Anthropic | Format::Ollama) => {
                body.has("messages") && any(&["model", "max_tokens", "anthropic_version"])
            }
            Some(Format::OpenAiResponses) => {
                body.has("previous_response_id")
                    || body.has("input") && any(&["model", "instructions", "prompt", "tools"])
                    || body.has("model") && any(&["instructions", "prompt", "tools"])
            }
            // No other kind of API has these paths.
            Some(Format::OpenAiChat | Format::Gemini) => true,
            Some(Format::BedrockConverse | Format::BedrockInvoke) => body.has_list("messages"),
            _ if self.route == Route::Search => body.has("model"),
            _ if self.has_model_path => {
                any(&["assistant_id", "input_file_id"])
                    || body.has("input") && any(&["model", "agent"])
                    || body.has_list("requests")
                        && self.route == Route::Unreadable(Format::Anthropic)
            }
            _ => false,
        };
        // On any path, a conversation that offers tools can be answered with a call.
        let has_conversation = body.has_list("messages")
            || body.has_list("contents")
            || body.has("input") && body.has("model");
        let offers_tools = body.has_list("tools") || body.has_list("functions");
        !body.is_batch() && (fits_its_path || has_conversation && offers_tools)
    }
}

const MCP_HEADERS: [&str; 3] = ["mcp-session-id", "mcp-protocol-version", "mcp-method"];

fn format_of(route: Route) -> Option<Format> {
    match route {
        Route::Ask(format) | Route::Stream(format) => Some(format),
        _ => None,
    }
}
