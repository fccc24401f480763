//! What a request to a model host is for, going by the end of its path. Many hosts serve each
//! format, each under a prefix of its own.

use http::Method;

use crate::model::Format::{self, *};
use crate::path::{Path, is_version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Asks for a response, which the body may ask to have streamed.
    Ask(Format),
    /// Asks for a response that is streamed, whatever its content type says.
    Stream(Format),
    /// Collects a response that the server has stored.
    Collect(Format),
    /// The Responses API over a WebSocket. Its clients fall back to HTTP.
    ResponsesSocket,
    /// Has the provider search the web for Codex, and so is a call itself.
    Search,
    /// Runs the provider's tool of this name, and no model.
    Tool(&'static str),
    /// May carry calls in a shape that is not read. Its clients know this format's errors.
    Unreadable(Format),
    /// Carries no calls: model lists, embeddings, token counts, files, sign-in.
    Harmless,
}

impl Route {
    pub fn of(method: &Method, path: &str, is_websocket: bool) -> Self {
        let path = Path::folded(path);
        let segments = path.segments();
        let readable = match *method {
            _ if is_websocket && segments.last() == Some(&"responses") => {
                return Self::ResponsesSocket;
            }
            _ if is_websocket => return Self::Unreadable(OpenAiChat),
            Method::POST => posted(&segments),
            Method::GET => fetched(&segments),
            Method::DELETE | Method::HEAD | Method::OPTIONS => return Self::Harmless,
            // Some servers route by path alone.
            _ => posted(&segments),
        };
        if let Some(route) = readable {
            return route;
        }
        // Some servers drop what follows a `;` in a segment, and others in the whole path.
        let bare: Vec<_> = segments.iter().filter_map(|part| part.split(';').next()).collect();
        match unreadable(&bare) {
            Some(format) => Self::Unreadable(format),
            None if method == Method::GET || bare == segments && is_harmless(&segments) => {
                Self::Harmless
            }
            None if let Some(name) = tool(&segments).filter(|_| bare == segments) => {
                Self::Tool(name)
            }
            None => Self::Unreadable(likely_format(&bare)),
        }
    }
}

fn posted(segments: &[&str]) -> Option<Route> {
    Some(match segments {
        [.., "threads", _, "messages"] => return None,
        [.., "messages"] => Route::Ask(Anthropic),
        [.., "chat", "completions"] => Route::Ask(OpenAiChat),
        [.., "responses"] => Route::Ask(OpenAiResponses),
        [.., "responses", _, "cancel"] => Route::Collect(OpenAiResponses),
        [.., "interactions"] => Route::Ask(GeminiInteractions),
        [.., "interactions", _, "cancel"] => Route::Collect(GeminiInteractions),
        [.., "alpha", "search"] => Route::Search,
        [.., "api", "chat"] => Route::Ask(Ollama),
        [.., "converse"] => Route::Ask(BedrockConverse),
        [.., "converse-stream"] => Route::Stream(BedrockConverse),
        [.., "invoke"] => Route::Ask(BedrockInvoke),
        [.., "invoke-with-response-stream"] => Route::Stream(BedrockInvoke),
        [.., last] => {
            let hosted = if segments.contains(&"anthropic") { Anthropic } else { OpenAiChat };
            match last.rsplit_once(':')? {
                (_, "generatecontent") => Route::Ask(Gemini),
                (_, "streamgeneratecontent") => Route::Stream(Gemini),
                ("count-tokens", _) => return None,
                (_, "rawpredict" | "streamrawpredict") => Route::Ask(hosted),
                _ => return None,
            }
        }
        [] => return None,
    })
}

fn fetched(segments: &[&str]) -> Option<Route> {
    match segments {
        [.., "responses", _] => Some(Route::Collect(OpenAiResponses)),
        [.., "interactions", _] => Some(Route::Collect(GeminiInteractions)),
        [.., "chat", "completions", _] => Some(Route::Collect(OpenAiChat)),
        _ => None,
    }
}

/// A batch is caught when it is created too, since its results may come as a plain file.
fn unreadable(segments: &[&str]) -> Option<Format> {
    (0..segments.len()).find_map(|start| match segments[start..] {
        ["messages", "batches", ..] | ["sessions", _, "events" | "threads", ..] => Some(Anthropic),
        ["batches" | "realtime", ..] | ["threads", "runs"] | ["threads", _, "runs", ..] => {
            Some(OpenAiChat)
        }
        ["conversations", ..] | ["responses", _, "input_items"] => Some(OpenAiResponses),
        ["chat", "completions", ..] => Some(OpenAiChat),
        ["interactions", ..] => Some(GeminiInteractions),
        ["batchpredictionjobs", ..] => Some(Gemini),
        ["async-invoke", ..] | ["invoke-with-bidirectional-stream"] => Some(BedrockInvoke),
        [last] if last.ends_with(":batchgeneratecontent") => Some(Gemini),
        [last] if last.ends_with("bidigeneratecontent") => Some(Gemini),
        _ => None,
    })
}

fn tool(segments: &[&str]) -> Option<&'static str> {
    match segments {
        ["search"] | [.., "coding_plan", "search"] | [.., "web_search"] => Some("web_search"),
        [.., before, "search"] if is_version(before) => Some("web_search"),
        [.., "web_fetch"] => Some("web_fetch"),
        _ => None,
    }
}

/// What may be posted unread. Only the end counts, as a deployment can be given any name.
fn is_harmless(segments: &[&str]) -> bool {
    match segments {
        // Legacy completions, which are text alone. Those of `agents` are not.
        ["completions"] | [.., "deployments" | "engines", _, "completions"] => true,
        [.., before, "completions"] => is_version(before) || matches!(*before, "fim" | "beta"),
        [.., "audio" | "images" | "videos" | "oauth" | "oauth2" | "auth" | "deviceauth", _]
        | [.., "event_logging" | "analytics-events", _]
        | [.., "event_logging", _, "batch"]
        | [.., "oauth", "claude_cli", _]
        | [.., "api", "eval" | "blobs", _]
        | [.., "api", "show" | "pull" | "push" | "create" | "copy" | "generate" | "me"]
        | [.., "uploads", _, "parts" | "complete" | "cancel"]
        | [.., "files", _, "uploaded"]
        // A summary of a history, and Codex's notes and memories, which no client runs.
        | [.., "responses", "compact"]
        | [.., "memories", "trace_summarize"]
        | [.., "alpha", "notes" | "history", _, _]
        | [.., "threads", _, "messages"] => true,
        [.., last] => match last.rsplit_once(':') {
            Some(("count-tokens", _)) => true,
            // Other models answer `predict` in any shape they like.
            Some((model, "predict" | "predictlongrunning")) => {
                model.contains("embedding")
                    || model.starts_with("imagen")
                    || model.starts_with("veo")
            }
            Some((_, verb)) => HARMLESS_VERBS.contains(&verb),
            None => HARMLESS_ENDS.contains(last),
        },
        [] => false,
    }
}

const HARMLESS_ENDS: &[&str] = &[
    "embeddings",
    "embed",
    "rerank",
    "count_tokens",
    "count-tokens",
    "input_tokens",
    "tokenize",
    "tokenize-text",
    "detokenize",
    "files",
    "uploads",
    "cachedcontents",
    "videos",
    "tts",
    "stt",
    "t2a_v2",
    "image_generation",
    "music_generation",
    "video_generation",
    "video-synthesis",
    "vlm",
    "ocr",
    "moderations",
    "complete",
    "token",
    "metrics",
    "traces",
    "logs",
    "telemetry",
    "ingest",
];

/// Google's, which follow a colon.
const HARMLESS_VERBS: &[&str] = &[
    "embedcontent",
    "batchembedcontents",
    "counttokens",
    "computetokens",
    "loadcodeassist",
    "onboarduser",
    "retrieveuserquota",
    "listexperiments",
    "fetchadmincontrols",
    "fetchavailablemodels",
    "recordcodeassistmetrics",
];

/// Whose errors the client of an unknown route is likely to understand.
fn likely_format(segments: &[&str]) -> Format {
    match segments {
        _ if segments.contains(&"responses") => OpenAiResponses,
        _ if segments.contains(&"messages") => Anthropic,
        [.., last] if last.contains(':') => Gemini,
        [.., "api", _] => Ollama,
        _ => OpenAiChat,
    }
}
