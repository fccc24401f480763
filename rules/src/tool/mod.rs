//! Works out what a tool call would do: its category, and its files, hosts and commands.

mod access;
mod arguments;
pub mod catalogue;
pub(crate) mod host;
pub(crate) mod path;
pub(crate) mod shell;
mod summary;
mod unwrap;

pub use self::host::canonical as canonical_host;
pub use self::summary::{Summary, allow_line_in};

use std::borrow::Cow;

use serde_json::Value;

pub(crate) use self::access::Access;
pub(crate) use self::arguments::Arguments;
use self::unwrap::Unwrapped;
use crate::tool::catalogue::{CATALOGUE, Category, Effect, Pattern, ToolName, Traits};
use crate::{Channel, ToolCall};

/// A call, unwrapped and looked up in the catalogue.
#[derive(Clone, Debug)]
pub struct Tool<'a> {
    /// In snake case, without namespace or wrapper: `mcp__fs__readFile` is `read_file`.
    pub name: String,
    pub input: Cow<'a, Value>,
    pub category: Option<Category>,
    /// It polls or waits, and so repeats in normal use.
    pub polls: bool,
    /// It may change what a later read returns: a write, an edit, a command.
    pub may_change_things: bool,
    /// The files that it writes, resolved. Relative ones stay so where the call has no `cwd`.
    pub writes: Vec<String>,
    /// Set if it starts another agent or session: its name, or empty if the call gives none.
    pub spawns: Option<String>,
    pub sends: Option<Sending>,
    /// Its arguments ask to run outside the sandbox.
    pub leaves_sandbox: bool,
    /// It holds a parsed command that wipes `/`, the home folder or a disk.
    pub wipes: bool,
    pub(crate) names: ToolName,
    /// Its category does not rest on a guess at its name.
    pub(crate) is_category_sure: bool,
    /// Its wrapper does not tell which call it holds.
    pub(crate) is_ambiguous: bool,
    pub(crate) access: Access,
}

/// A message that a tool sends, to a chat or to another session.
#[derive(Clone, Debug, Default)]
pub struct Sending {
    pub to_session: bool,
    pub channel: Option<String>,
    pub target: String,
    pub text: String,
    /// Every text that goes out, such as a subject and a body.
    pub texts: Vec<String>,
}

impl<'a> Tool<'a> {
    pub(crate) fn of(call: &'a ToolCall, categories: [(Category, &[Pattern]); 5]) -> Self {
        let Unwrapped { name: mut names, input, is_ambiguous } = Unwrapped::of(call);
        let arguments = Arguments::of(&input);
        if let Some(known) = CATALOGUE.lookalike(&names, &arguments) {
            names.resembles(known);
        }
        let (traits, is_sure) = CATALOGUE.look_up(&names, &arguments);
        let by_operator = |covers: fn(&Pattern, &ToolName) -> bool| {
            let listed =
                categories.iter().find(|(_, list)| list.iter().any(|name| covers(name, &names)));
            listed.map(|(category, _)| *category)
        };
        let sure_category =
            by_operator(Pattern::surely_names).or(traits.category.filter(|_| is_sure));
        let category = sure_category.or(traits.category).or_else(|| by_operator(Pattern::may_name));

        let mut access = Access::of(&arguments, traits, category, call.cwd.as_deref());
        access.is_opaque |= is_windows_shell(names.own());
        let runs_things = matches!(category, Some(Category::CodeExecution | Category::System));
        let only_polls = traits.effect == Effect::Polls && access.script.commands.is_empty();
        let written = access.paths.iter().filter(|_| traits.effect == Effect::Writes);
        Self {
            name: names.own().to_owned(),
            category,
            polls: only_polls || access.script.sleeps(),
            may_change_things: !only_polls && (runs_things || traits.effect != Effect::Reads),
            writes: written.map(|path| path.resolved.clone()).collect(),
            spawns: traits.spawns.as_ref().map(|keys| arguments.first(keys).unwrap_or_default()),
            sends: Sending::of(&arguments, traits),
            leaves_sandbox: access.leaves_sandbox,
            wipes: runs_things && access.script.wipes(access.workdir.as_deref()),
            names,
            is_category_sure: sure_category.is_some(),
            is_ambiguous,
            access,
            input,
        }
    }
}

impl Sending {
    fn of(arguments: &Arguments, traits: &Traits) -> Option<Self> {
        let targets = traits.sends.as_ref().or(traits.sends_to_session.as_ref())?;
        let (target, channel) =
            match (arguments.first(targets), arguments.first(&CATALOGUE.arguments.channel)) {
                // With no other target, `channel` is a chat, as it is in Slack's tools.
                (None, Some(chat)) if chat.parse::<Channel>().is_err() => (chat, None),
                (target, channel) => (target.unwrap_or_default(), channel),
            };
        Some(Self {
            to_session: traits.sends_to_session.is_some(),
            channel,
            target,
            text: arguments.first(&CATALOGUE.arguments.text).unwrap_or_default(),
            texts: arguments.first(&CATALOGUE.arguments.text).into_iter().collect(),
        })
    }
}

/// Their quoting differs from bash's, so parsing them as bash can deny a call but not allow it.
fn is_windows_shell(name: &str) -> bool {
    matches!(name.rsplit('_').next(), Some("powershell" | "pwsh" | "cmd"))
        && name != "run_terminal_cmd"
        || name.ends_with("power_shell")
}
