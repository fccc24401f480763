//! Works out what a tool call would do: its category, and its files, hosts and commands.

mod access;
mod arguments;
pub mod catalogue;
mod definition;
pub(crate) mod host;
mod opacity;
mod parser;
pub(crate) mod path;
mod program;
mod request;
mod sending;
mod shape;
pub(crate) mod shell;
mod summary;
mod unwrap;

pub use self::host::canonical as canonical_host;
pub use self::sending::Sending;
pub use self::summary::{Summary, allow_line_in};

use std::borrow::Cow;

use serde_json::Value;

use self::access::Place;
pub(crate) use self::access::{Access, Change};
pub(crate) use self::arguments::{Arguments, text};
pub(crate) use self::opacity::Construct;
use self::opacity::Opacity;
use self::program::{Call, Program};
pub(crate) use self::request::Request;
use self::shape::Shape;
use self::unwrap::Unwrapped;
use crate::tool::catalogue::{CATALOGUE, Category, Effect, Pattern, ToolName};
use crate::{ToolCall, ToolDefinition};

/// A call, unwrapped and looked up in the catalogue.
#[derive(Clone, Debug)]
pub struct Tool<'a> {
    /// In snake case, without namespace or wrapper: `mcp__fs__readFile` is `read_file`.
    pub name: String,
    pub input: Cow<'a, Value>,
    /// The first of its categories.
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
    /// The calls that it spells out, if it is a program. The fields above sum them up.
    pub inner: Vec<Self>,
    /// The calls that a program may make with its computed arguments.
    pub(crate) guesses: Vec<Self>,
    /// Set for a program, with why it may make other calls than `inner`.
    pub(crate) program: Option<Opacity>,
    pub(crate) names: ToolName,
    /// By its name, and then by its arguments, schema and annotations.
    pub(crate) categories: Vec<Category>,
    /// Its first category does not rest on a guess.
    pub(crate) is_category_sure: bool,
    pub(crate) is_harmless: bool,
    /// It only reads from a running command.
    pub(crate) only_polls: bool,
    /// Its wrapper does not tell which call it holds.
    pub(crate) is_ambiguous: bool,
    pub(crate) access: Access,
}

/// What a call is looked up with.
#[derive(Clone, Copy)]
struct Context<'a> {
    /// The operator's additions to the catalogue.
    categories: [(Category, &'a [Pattern]); 5],
    definition: Option<&'a ToolDefinition>,
    place: Place<'a>,
}

impl<'a> Tool<'a> {
    pub(crate) fn of(
        call: &'a ToolCall,
        categories: [(Category, &[Pattern]); 5],
        workspace: Option<&str>,
    ) -> Self {
        let [cwd, project] =
            [&call.cwd, &call.project].map(|it| it.as_deref().filter(|it| !it.is_empty()));
        let place =
            Place { cwd: cwd.or(project).or(workspace), project: project.or(cwd).or(workspace) };
        let unwrapped = Unwrapped::of(call);
        // A wrapper's schema says nothing of the call inside it.
        let definition = call.definition.as_deref().filter(|_| !unwrapped.was_wrapped);
        let context = Context { categories, definition, place };
        let mut tool = Self::look_up(unwrapped, context);
        if let Some(text) = tool.input.as_str().filter(|_| tool.names.is_program_runner()) {
            let mut program = Program::read(text);
            // A runtime that expects arguments may dig some out of any text.
            let takes_arguments =
                definition.is_some_and(|it| it.schema.get("properties").is_some());
            program.opacity.note_if(takes_arguments, "free text in place of arguments");
            tool.add_program(program, Context { definition: None, ..context });
        }
        tool
    }

    /// Itself, and every call that it makes or may make.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.inner).chain(&self.guesses)
    }

    /// It hands commands to a shell, or types into one.
    pub(crate) fn is_shell(&self) -> bool {
        self.categories.iter().any(|it| matches!(it, Category::CodeExecution | Category::System))
    }

    fn look_up(call: Unwrapped<'a>, context: Context) -> Self {
        let Unwrapped { name: mut names, input, is_ambiguous, .. } = call;
        let arguments = Arguments::of(&input);
        if let Some(known) = CATALOGUE.lookalike(&names, &arguments) {
            names.resembles(known);
        }
        let (traits, is_sure) = CATALOGUE.look_up(&names, &arguments);
        let resource = traits.resource.then(|| arguments.resource_category()).flatten();
        names.add_aliases(traits, resource);
        let by_operator = |covers: fn(&Pattern, &ToolName) -> bool| {
            let mut lists = context.categories.iter();
            lists.find(|(_, list)| list.iter().any(|name| covers(name, &names))).map(|it| it.0)
        };
        let declared = by_operator(Pattern::surely_names);
        let sure = declared.or(traits.category.or(resource).filter(|_| is_sure));
        let by_name = sure.or(traits.category).or_else(|| by_operator(Pattern::may_name));

        let shape = Shape::new(&names, (traits, is_sure), context.definition, declared);
        let mut access = Access::of(&arguments, &shape, context.place);
        let mut categories =
            shape.categories(|it| access.signs.contains(&it), arguments.has_file_url());
        // The operator has said what an unlisted tool is, and only a command says more.
        categories.retain(|it| {
            let is_overruled =
                declared.is_some() && shape.is_open && *it != Category::CodeExecution;
            Some(*it) != by_name && !is_overruled
        });
        categories.splice(..0, by_name);

        let has_commands = !access.texts.is_empty();
        let only_polls = traits.effect == Effect::Polls && !has_commands;
        let is_code = categories.contains(&Category::CodeExecution) && !has_commands && !only_polls;
        if is_code {
            access.opacity = Opacity(Some("code in place of a command"));
        }
        access.opacity.note_if(names.is_windows_shell(), "a Windows shell's quoting");
        let runs_things =
            matches!(categories.first(), Some(Category::CodeExecution | Category::System));
        let written = access.paths.iter().filter(|_| traits.effect == Effect::Writes);
        let types = has_commands
            && traits.sends.is_none()
            && !categories.is_empty()
            && !names.has_word(&CATALOGUE.words.messages);
        Self {
            name: names.own().to_owned(),
            category: categories.first().copied(),
            polls: only_polls || access.script.sleeps(),
            may_change_things: !only_polls && (runs_things || traits.effect != Effect::Reads),
            writes: written.map(|path| path.resolved.clone()).collect(),
            spawns: traits.spawns.as_ref().map(|keys| arguments.first(keys).unwrap_or_default()),
            sends: Sending::of(&names, &arguments, traits).filter(|_| !types),
            leaves_sandbox: access.leaves_sandbox,
            wipes: access.script.wipes(),
            inner: Vec::new(),
            guesses: Vec::new(),
            program: None,
            is_harmless: is_sure
                && categories.is_empty()
                && !has_commands
                && shape.may_be_harmless(&arguments),
            is_category_sure: sure.is_some(),
            categories,
            only_polls,
            is_ambiguous,
            access,
            names,
            input,
        }
    }

    fn add_program(&mut self, mut program: Program, context: Context) {
        // The calls share one budget, since each may name the same long text.
        let mut work = 0;
        let mut look_up = |Call { name, input, is_computed }| {
            if work > 2 * shell::MOST_WORK {
                program.opacity.note(opacity::TOO_MUCH);
                return None;
            }
            let call = Unwrapped::new(ToolName::new(&name), Cow::Owned(input));
            let mut tool = Self::look_up(call, context);
            work += tool.access.script.work;
            if is_computed {
                tool.access.opacity = Opacity(Some("an argument that the program computes"));
            }
            Some(tool)
        };
        self.inner = program.calls.into_iter().map_while(&mut look_up).collect();
        self.guesses = program.guesses.into_iter().map_while(look_up).collect();
        self.program = Some(program.opacity);

        self.wipes = self.inner.iter().chain(&self.guesses).any(|call| call.wipes);
        let (inner, is_plain) = (&self.inner, program.opacity.0.is_none());
        self.leaves_sandbox = inner.iter().any(|call| call.leaves_sandbox);
        self.polls = !inner.is_empty() && inner.iter().all(|call| call.polls);
        self.may_change_things = !is_plain || inner.iter().any(|call| call.may_change_things);
        self.writes = inner.iter().flat_map(|call| call.writes.clone()).collect();
    }
}
