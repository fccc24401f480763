//! Which session a request belongs to: as its runtime marks it, else by how it begins.

use http::HeaderMap;
use outwarden_rules::SessionInfo;
use outwarden_rules::file::Runtime;
use serde_json::Value;

use super::Request;

/// A longer marker is cut, since the detectors keep it.
const MARKER_CHARS: usize = 256;

pub(super) fn identify(request: &Request<'_>, headers: &HeaderMap) -> SessionInfo {
    claude_code(request, headers).or_else(|| codex(headers)).unwrap_or_else(|| {
        let prefix = Prefix::of(request, headers);
        openclaw(request, headers, &prefix).unwrap_or_else(|| unmarked(request, &prefix))
    })
}

/// A hash of the last user message and its position, so the same words said again are a new turn.
pub(super) fn turn(request: &Request<'_>) -> Option<u64> {
    let (place, words) = request.history.user_messages().next_back()?;
    Some(digest(&[&request.predecessor().unwrap_or_default(), &place.to_string(), &words]))
}

fn claude_code(request: &Request<'_>, headers: &HeaderMap) -> Option<SessionInfo> {
    let in_metadata = || {
        let user = request.body.object("metadata")?.string("user_id")?;
        marker(serde_json::from_str::<Value>(&user).ok()?["session_id"].as_str()?)
    };
    let session = header(headers, "x-claude-code-session-id").or_else(in_metadata)?;
    Some(match header(headers, "x-claude-code-agent-id") {
        Some(agent) => session_of(format!("{session}/{agent}"), Some(session)),
        None => session_of(session, None),
    })
}

fn codex(headers: &HeaderMap) -> Option<SessionInfo> {
    let session = header(headers, "session-id").or_else(|| header(headers, "session_id"));
    let id = header(headers, "thread-id").or_else(|| session.clone())?;
    let parent = header(headers, "x-codex-parent-thread-id").or(session);
    let parent = parent.filter(|parent| *parent != id);
    Some(session_of(id, parent))
}

fn openclaw(
    request: &Request<'_>,
    headers: &HeaderMap,
    prefix: &Prefix<'_>,
) -> Option<SessionInfo> {
    let is_runtimes = |line: &&str| line.starts_with("Runtime: ") && line.contains(" agent=");
    let line = prefix.openclaws_lines().find(is_runtimes);
    let field = |name| marker(line?.split('|').find_map(|field| field.trim().strip_prefix(name))?);
    let in_metadata = || marker(&request.body.object("metadata")?.string("openclaw_session_id")?);
    // The header comes first because it stays when the server holds the history, and the line goes.
    let id = header(headers, "x-openclaw-session-id")
        .or_else(in_metadata)
        .or_else(|| field("session="))
        .or_else(|| field("sessionId="))?;

    let parent = prefix.system.lines().find_map(|line| {
        marker(line.split_once("Requester session:")?.1.trim().trim_end_matches('.'))
    });
    // Only a sub-agent's first words are the runtime's.
    let depth = prefix
        .first_words
        .split_once("[Subagent Context]")
        .filter(|_| parent.is_some() || id.contains(":subagent:"))
        .and_then(|(_, context)| context.split_once("(depth ")?.1.split_once('/')?.0.parse().ok());
    Some(SessionInfo { depth, channel: field("channel="), ..session_of(id, parent) })
}

fn unmarked(request: &Request<'_>, prefix: &Prefix<'_>) -> SessionInfo {
    let id = match request.conversation() {
        Some(id) => marker(&id),
        // The beginning is on the server.
        None if request.predecessor().is_some() || prefix.first_words.is_empty() => None,
        None => Some(format!("{:016x}", digest(&[prefix.system, &prefix.first_words]))),
    };
    let hermes_source = prefix.system.lines().find_map(|line| {
        marker(&line.strip_prefix("**Source:**")?.split_whitespace().next()?.to_lowercase())
    });
    let channel = hermes_source.filter(|_| prefix.runtime == Some(Runtime::Hermes));
    SessionInfo { channel, ..session_of(id.unwrap_or_default(), None) }
}

/// The part of a conversation that every later request repeats.
struct Prefix<'a> {
    system: &'a str,
    first_words: String,
    runtime: Option<Runtime>,
}

impl<'a> Prefix<'a> {
    fn of(request: &'a Request<'_>, headers: &HeaderMap) -> Self {
        Self {
            runtime: request.runtime(headers),
            first_words: request
                .history
                .user_messages()
                .next()
                .map(|(_, words)| words)
                .unwrap_or_default(),
            system: request.system_prompt(),
        }
    }

    /// Its own lines first: it writes the system text, and appends to a person's. In another
    /// runtime's request, any such line is a user's or a tool's.
    fn openclaws_lines(&self) -> impl Iterator<Item = &str> {
        let lines = self.system.lines().rev().chain(self.first_words.lines().rev());
        lines.take_while(|_| self.runtime == Some(Runtime::OpenClaw))
    }
}

fn session_of(id: String, parent: Option<String>) -> SessionInfo {
    SessionInfo { id, parent, ..SessionInfo::default() }
}

fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    marker(headers.get(name)?.to_str().ok()?)
}

fn marker(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.chars().take(MARKER_CHARS).collect())
}

fn digest(parts: &[&str]) -> u64 {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&part.len().to_le_bytes()).update(part.as_bytes());
    }
    let mut bytes = [0; 8];
    hasher.finalize_xof().fill(&mut bytes);
    u64::from_le_bytes(bytes)
}
