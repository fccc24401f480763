//! Tells whether a call at a later door is one that was seen before, since runtimes respell a call
//! on its way to their hooks.

use std::collections::HashSet;

use serde_json::Value;

use super::digest::Digest;
use crate::tool::catalogue::{Category, letters};
use crate::tool::{Tool, path};
use crate::{Message, ToolCall};

/// All the ways to write one call, and the calls inside it, as digests.
pub struct Likeness {
    pub(super) id: Option<Digest>,
    /// What an earlier door must have seen, in one of these forms.
    pub(super) forms: Vec<Form>,
    /// For the call and for each that it holds, the forms that a later door may see.
    pub(super) runs: Vec<Vec<Form>>,
}

#[derive(Clone)]
pub(super) struct Form {
    /// The tool, and its arguments but for `settings`.
    core: Digest,
    /// Arguments that are numbers or `false`. A runtime fills in those of its own tools.
    settings: Vec<Digest>,
    /// Where it runs, if that is known.
    folder: Option<Digest>,
    /// The command itself names the folder.
    needs_folder: bool,
}

impl Likeness {
    pub fn of(call: &ToolCall, tool: &Tool<'_>) -> Self {
        let cwd = call.cwd.as_deref();
        let mut forms = Spelling::of(tool, cwd).forms(tool.names.qualified());
        let is_bare = tool.input.as_object().is_some_and(|fields| fields.len() == 1);
        if is_bare && matches!(tool.names.qualified(), "bash" | "applypatch") {
            forms.extend(Spelling::of(tool, cwd).bare_form());
        }
        // A string that a script may hand to a tool was shown to the operator too, and runs once.
        let mut known: HashSet<_> = tool.inner.iter().map(gist).collect();
        let guesses = tool.guesses.iter().filter(|guess| known.insert(gist(guess)));
        let tools = [tool].into_iter().chain(tool.inner.iter().chain(guesses).take(MOST_INNER));
        let runs = tools.map(|tool| Spelling::of(tool, cwd).later_forms()).collect();
        Self { id: Digest::of_id(call.id.as_deref()), forms, runs }
    }

    /// A message on its way to a channel, which a tool may have sent.
    pub fn of_message(message: &Message) -> Self {
        let text = message.texts.first().map_or("", |text| text.raw());
        let chats = [&message.chat.label, &message.chat.id];
        Self { id: None, forms: chats.map(|chat| Form::sent(chat, text)).into(), runs: Vec::new() }
    }
}

/// The same for a call in a script and for that call at a hook. Enough to count it once.
pub(super) fn gist(tool: &Tool<'_>) -> Digest {
    bare(tool).unwrap_or_else(|| Digest::of_call(&tool.name, &tool.input))
}

/// Codex gives its hook a command or a patch alone, whichever tool and settings carried it.
fn bare(tool: &Tool<'_>) -> Option<Digest> {
    let is_own = letters(&tool.name) == tool.names.qualified() && tool.inner.is_empty();
    if is_own && tool.name == "apply_patch" {
        let field = || tool.input.as_object().filter(|it| it.len() == 1)?.values().next();
        return Some(Digest::of(["patch", field().unwrap_or(&tool.input).as_str()?]));
    }
    let is_shell = is_own && tool.category == Some(Category::CodeExecution);
    match &is_shell.then(|| tool.summary())?.commands[..] {
        [command] => Some(shell(command)),
        _ => None,
    }
}

fn shell(command: &str) -> Digest {
    Digest::of(["shell", command])
}

impl Form {
    fn new(core: Digest, folder: Option<&str>) -> Self {
        let folder = folder.map(|folder| Digest::of([folder]));
        Self { core, settings: Vec::new(), folder, needs_folder: false }
    }

    fn sent(chat: &str, text: &str) -> Self {
        Self::new(Digest::of(["message", &chat.to_lowercase(), text.trim()]), None)
    }

    /// Whether `later` does no more than this, and nothing else.
    pub(super) fn covers(&self, later: &Self, has_same_id: bool) -> bool {
        let is_same_place = match (self.folder, later.folder) {
            (Some(own), Some(other)) => own == other,
            _ => has_same_id || !self.needs_folder,
        };
        self.core == later.core
            && is_same_place
            && self.settings.iter().all(|setting| later.settings.contains(setting))
            && (has_same_id || self.settings.len() == later.settings.len())
    }
}

struct Spelling<'a> {
    tool: &'a Tool<'a>,
    input: Value,
    folder: Option<String>,
}

impl<'a> Spelling<'a> {
    fn of(tool: &'a Tool<'a>, cwd: Option<&str>) -> Self {
        let workdir = tool.input.get("workdir").and_then(Value::as_str);
        let folder =
            workdir.map(|it| path::resolve(it, cwd)).or(cwd.map(|it| path::resolve(it, None)));
        let folder = folder.filter(|folder| path::is_rooted(folder));
        Self { tool, input: tool.input.clone().into_owned(), folder }
    }

    fn later_forms(self) -> Vec<Form> {
        // An MCP server knows its tool without the server's name.
        let names = [self.tool.names.qualified().to_owned(), letters(&self.tool.name)];
        let mut forms: Vec<_> = names.iter().flat_map(|name| self.forms(name)).collect();
        forms.extend(self.bare_form());
        forms.extend(self.tool.sends.as_ref().map(|it| Form::sent(&it.target, &it.text)));
        let is_shell = bare(self.tool).is_some();
        if let Some(rest) = self.without_cd() {
            let command = rest.input["command"].as_str().filter(|_| is_shell);
            let bare = command.map(|it| Form::new(shell(it), rest.folder.as_deref()));
            let moved = rest.forms(&names[0]).into_iter().chain(bare);
            forms.extend(moved.map(|form| Form { needs_folder: true, ..form }));
        }
        forms
    }

    fn bare_form(&self) -> Option<Form> {
        Some(Form::new(bare(self.tool)?, self.folder.as_deref()))
    }

    /// Claude Code drops `cd DIR &&` where it is in that folder already.
    fn without_cd(mut self) -> Option<Self> {
        let command = self.input.get("command")?.as_str()?;
        let (folder, rest) = command.trim_start().strip_prefix("cd ")?.split_once("&&")?;
        let folder = folder.trim().trim_matches(['"', '\'']);
        self.folder = Some(path::resolve(folder, self.folder.as_deref()));
        self.input["command"] = rest.trim_start().into();
        Some(self)
    }

    /// With its paths made absolute, and made relative.
    fn forms(&self, name: &str) -> Vec<Form> {
        let folder = self.folder.as_deref();
        let form = |is_relative: bool| {
            let (mut input, mut settings) = (self.input.clone(), Vec::new());
            let is_known = self.tool.is_category_sure || self.tool.is_harmless;
            let is_file = self.tool.category == Some(Category::FileSystem);
            if let Value::Object(fields) = &mut input {
                fields.retain(|key, value| {
                    let has_room = is_known && settings.len() < MOST_SETTINGS;
                    let is_setting = has_room && (value.is_number() || *value == false);
                    settings.extend(is_setting.then(|| Digest::of_call(key, value)));
                    if let (true, Value::String(text)) = (is_file, &mut *value) {
                        *text = file_argument(key, text, folder, is_relative);
                    }
                    !is_setting && !value.is_null()
                });
            }
            Form { settings, ..Form::new(Digest::of_call(name, &input), folder) }
        };
        [false, true].map(form).into()
    }
}

/// Claude Code makes a path absolute, and trims the lines that it writes.
fn file_argument(key: &str, text: &str, folder: Option<&str>, is_relative: bool) -> String {
    if !key.ends_with("path") {
        return text.split('\n').map(str::trim_end).collect::<Vec<_>>().join("\n");
    }
    let whole = path::resolve(text, folder);
    let inside = folder.filter(|_| is_relative).and_then(|it| whole.strip_prefix(it));
    inside.and_then(|rest| rest.strip_prefix('/')).unwrap_or(&whole).to_owned()
}

/// Any further call in a script is asked about again.
pub(super) const MOST_INNER: usize = 32;
const MOST_SETTINGS: usize = 16;
