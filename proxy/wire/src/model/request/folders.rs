//! Where a coding runtime says that it works.
//!
//! That decides what a relative path means, so only the runtime's own place for it counts. A project
//! file, a tool's result or a sub-agent's task can hold the same words, but not at that place.

use outwarden_rules::file::Runtime;

use super::Request;
use super::history::{blocks, text};
use super::object::{Object, listed};
use crate::json::Raw;

const MAX_PATH: usize = 4096;
const CLAUDES_LINE: &str = " - Primary working directory: ";
const CLAUDES_UPDATE: &str = "# Environment update\n";

#[derive(Default)]
pub(super) struct Folders {
    /// Where the session began.
    pub(super) project: Option<String>,
    /// None also where it may have moved, and nothing trustworthy says where to.
    pub(super) cwd: Option<String>,
}

impl Folders {
    pub(super) fn of(request: &Request<'_>, runtime: Option<Runtime>) -> Self {
        let begins = |words: &[&str]| {
            let first = request.system_prompt().trim_start();
            runtime.is_none() && words.iter().any(|words| first.starts_with(words))
        };
        if runtime == Some(Runtime::ClaudeCode) || begins(&super::runtime::PREFIXES) {
            Self::of_claude_code(request)
        } else if runtime == Some(Runtime::Codex) || begins(&["You are Codex"]) {
            Self::of_codex(request)
        } else {
            Self::default()
        }
    }

    fn at(folder: Option<String>) -> Self {
        Self { project: folder.clone(), cwd: folder }
    }

    fn of_claude_code(request: &Request<'_>) -> Self {
        let (mut folders, mut has_moved) = (Self::default(), false);
        for entry in request.history.entries() {
            let role = entry.string("role").unwrap_or_default();
            for text in (role != "assistant").then(|| texts(entry)).into_iter().flatten() {
                match claudes_statement(&text).filter(|_| role == "system") {
                    Some(folder) => {
                        folders.project.get_or_insert_with(|| folder.clone());
                        folders.cwd = Some(folder);
                        if text[1..].contains(CLAUDES_UPDATE) {
                            folders.cwd = None;
                        }
                    }
                    None if text.contains(CLAUDES_UPDATE) => {
                        (folders.cwd, has_moved) = (None, true)
                    }
                    None => {}
                }
            }
        }
        if folders.project.is_some() {
            return folders;
        }
        // For models that take no system messages, it opens the conversation. Older releases have
        // it in the system prompt, where it may follow a project's text.
        let first = request.history.entries().first().and_then(|it| texts(it).into_iter().next());
        let opening =
            first.and_then(|it| claudes_statement(it.strip_prefix("<system-reminder>\n")?));
        let in_prompt = request.system_prompt().lines().filter_map(|line| {
            let line = line.trim_start_matches([' ', '-']);
            path(
                line.strip_prefix("Primary working")
                    .or(line.strip_prefix("Working"))?
                    .strip_prefix(" directory: ")?,
            )
        });
        let project = agreed(opening.into_iter().chain(in_prompt));
        Self { cwd: project.clone().filter(|_| !has_moved), project }
    }

    fn of_codex(request: &Request<'_>) -> Self {
        let mut folders: Option<Self> = None;
        let is_users = |entry: &&Object<'_>| entry.string("role").as_deref() == Some("user");
        for entry in request.history.entries().iter().filter(is_users) {
            // With OpenAI's own hosts, it says who wrote each part.
            let metadata = entry.object("internal_chat_message_metadata_passthrough");
            let kinds = metadata.and_then(|it| it.get("content_item_kinds")).map(listed);
            for (position, text) in texts(entry).into_iter().enumerate() {
                if !text.starts_with("<environment_context>") || !text.contains("<cwd>") {
                    continue;
                }
                let kind = kinds.as_ref().map(|all| all.get(position).and_then(|it| it.string()));
                let stated = text.split("<cwd>").skip(1).filter_map(|it| it.split_once("</cwd>"));
                let folder = agreed(stated.filter_map(|(folder, _)| path(&unescaped(folder))));
                match (kind.map(Option::unwrap_or_default), &mut folders) {
                    (Some(kind), _) if !kind.ends_with(".environment_context") => {}
                    (Some(_), _) | (None, None) => folders = Some(Self::at(folder)),
                    (None, Some(first)) => {
                        drop(first.cwd.take_if(|cwd| Some(&*cwd) != folder.as_ref()))
                    }
                }
            }
        }
        folders.unwrap_or_default()
    }
}

/// The text of each block of a message. A tool's result has none.
fn texts(entry: &Object<'_>) -> Vec<String> {
    match entry.get("content").filter(|content: &Raw<'_>| content.0.starts_with('"')) {
        Some(content) => vec![text(content)],
        None => blocks(entry).iter().map(|it| it.string("text").unwrap_or_default()).collect(),
    }
}

fn claudes_statement(text: &str) -> Option<String> {
    if let Some(update) = text.strip_prefix(CLAUDES_UPDATE) {
        let line = update.lines().next()?.strip_prefix(CLAUDES_LINE)?;
        // A folder's own name could hold these words, and then the line has two readings.
        let parts: Vec<_> = line.split(" (was ").collect();
        return path(parts[0]).filter(|_| parts.len() <= 2);
    }
    let mut lines = text.strip_prefix("# Environment\n")?.lines().take(2);
    lines.find_map(|line| path(line.strip_prefix(CLAUDES_LINE)?))
}

fn path(text: &str) -> Option<String> {
    let is_absolute = text.starts_with('/') || text.get(1..3) == Some(":\\");
    (is_absolute && text.len() <= MAX_PATH).then(|| text.to_owned())
}

/// The folder that all of them name.
fn agreed(mut folders: impl Iterator<Item = String>) -> Option<String> {
    folders.next().filter(|first| folders.all(|other| other == *first))
}

fn unescaped(xml: &str) -> String {
    let entities =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    entities.iter().fold(xml.to_owned(), |text, (entity, plain)| text.replace(entity, plain))
}
