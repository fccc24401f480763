//! What a tool's name, schema and annotations say of how to read its arguments.

use std::sync::LazyLock;

use regex::Regex;

use super::Arguments;
use super::catalogue::{CATALOGUE, Category, Effect, Key, ToolName, Traits};
use super::definition::Described;
use super::path;
use crate::ToolDefinition;

pub(super) struct Shape<'a> {
    pub(super) traits: &'static Traits,
    /// The catalogue gives it no sure category, so its arguments may place it in any.
    pub(super) is_open: bool,
    /// It is one of a runtime's own harmless tools, whose nested arguments are only data.
    pub(super) is_trusted: bool,
    /// The operator says that it runs code.
    is_declared: bool,
    pub(super) described: Described,
    name: &'a ToolName,
    definition: Option<&'a ToolDefinition>,
}

impl<'a> Shape<'a> {
    pub(super) fn new(
        name: &'a ToolName,
        (traits, is_sure): (&'static Traits, bool),
        definition: Option<&'a ToolDefinition>,
        declared: Option<Category>,
    ) -> Self {
        let mut shape = Self {
            traits,
            is_open: traits.category.is_none() || !is_sure,
            is_trusted: traits.harmless && is_sure && name.is_native(traits),
            is_declared: declared == Some(Category::CodeExecution),
            described: Described::default(),
            name,
            definition,
        };
        if let Some(definition) = definition.filter(|_| shape.is_open && !shape.only_quotes()) {
            shape.described =
                definition.described(shape.runs(), shape.is_trusted || traits.resource);
        }
        shape
    }

    /// The categories that a call is in besides any that its name gives, the strongest first.
    pub(super) fn categories(
        &self,
        signs: impl Fn(Category) -> bool,
        has_file_url: bool,
    ) -> Vec<Category> {
        use Category::*;
        let applies = |category: &Category| match (self.traits.category, category) {
            (_, Network) if self.hints("openWorldHint") => true,
            _ if self.is_answer() => *category == CodeExecution && signs(CodeExecution),
            _ if self.is_open => signs(*category) || self.described.categories.contains(category),
            (Some(FileSystem | Network), CodeExecution) => signs(CodeExecution),
            (Some(Network), FileSystem) => has_file_url,
            _ => false,
        };
        [CodeExecution, Database, Network, FileSystem].into_iter().filter(applies).collect()
    }

    /// Whether the catalogue's word that it is harmless holds for this tool.
    pub(super) fn may_be_harmless(&self, arguments: &Arguments) -> bool {
        let takes_nothing = self.definition.is_some_and(|it| it.properties().next().is_none())
            && arguments.keys().next().is_none();
        let common = &CATALOGUE.arguments;
        let has_more =
            arguments.values(&common.code).chain(arguments.values(&common.urls)).count() > 0;
        !self.hints("destructiveHint")
            && (!has_more || self.is_answer())
            && (self.traits.harmless && (self.is_trusted || !self.traits.native)
                || self.traits.hands_off && takes_nothing && self.name.is_native(self.traits))
    }

    /// What the names and values of some arguments point to, but for commands, paths and URLs.
    pub(super) fn signs_in(&self, arguments: &Arguments) -> Vec<Category> {
        if self.only_quotes() || self.is_answer() {
            return Vec::new();
        }
        let common = &CATALOGUE.arguments;
        let has = |keys| arguments.values(keys).next().is_some();
        let is_program = |text: &str| PROGRAM.is_match(text) && !SQL.is_match(text);
        let is_interpreter = self.says(&CATALOGUE.words.interpreter);
        let is_code = has(&common.code) && (self.runs() || is_interpreter || has(&common.language))
            || arguments.strings(&common.code).any(is_program)
            || is_interpreter
                && arguments.strings(&common.input).chain(arguments.free_text).any(is_program);
        let mut queries =
            arguments.strings(&common.input).chain(arguments.strings(&common.command));
        let is_sql = has(&common.sql) || !self.is_trusted && queries.any(|text| SQL.is_match(text));
        let signs = [(is_code, Category::CodeExecution), (is_sql, Category::Database)];
        signs.into_iter().filter_map(|(is_met, category)| is_met.then_some(category)).collect()
    }

    /// Visits the objects inside the arguments that may hold more than data.
    pub(super) fn nested(&self, arguments: &Arguments, visit: &mut impl FnMut(&Arguments)) {
        let runs = matches!(self.traits.category, Some(Category::System | Category::CodeExecution));
        let is_all = runs || self.is_open && !self.is_trusted;
        arguments.nested(|key| is_all || self.traits.within.contains(key), visit);
    }

    pub(super) fn may_run_commands(&self) -> bool {
        let is_database = self.traits.category == Some(Category::Database) && !self.is_open;
        self.traits.patches.is_empty() && !self.traits.verbs && !is_database && !self.only_quotes()
    }

    /// Whether a `command` is for a shell, and not one of the tool's own verbs, such as `pause`.
    pub(super) fn is_shell_text(&self, key: &Key, text: &str) -> bool {
        let is_choice = || self.definition.is_some_and(|it| it.is_choice(key, text));
        let is_verb = text.trim().chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
            && !CATALOGUE.words.programs.iter().any(|program| program == text.trim());
        let is_said = self.runs() || self.described.commands.contains(key);
        self.traits.shell || !SQL.is_match(text) && !is_choice() && (is_said || !is_verb)
    }

    /// The arguments, such as `script`, that hold shell text in this call.
    pub(super) fn script_keys(&self, arguments: &Arguments) -> &'static [Key] {
        let (common, words) = (&CATALOGUE.arguments, &CATALOGUE.words);
        let is_shell = |text: &str| words.shell.iter().any(|it| it.eq_ignore_ascii_case(text));
        match arguments.strings(&common.language).next() {
            Some(language) if is_shell(language) && self.runs() => &common.code,
            None if self.says(&words.shell) => &common.code,
            None if self.runs() && !self.says(&words.interpreter) => &common.script,
            _ => &[],
        }
    }

    /// The arguments that are typed into a running program.
    pub(super) fn typed_keys(&self) -> &'static [Key] {
        let words = &CATALOGUE.words;
        let types = self.is_open && (self.says(&words.shell) || self.says(&words.typing));
        match self.traits.shell || types {
            true if self.traits.typed.is_empty() => &CATALOGUE.arguments.typed,
            _ => &self.traits.typed,
        }
    }

    pub(super) fn takes_shell_text(&self) -> bool {
        let is_said = self.runs() && !self.says(&CATALOGUE.words.interpreter);
        !self.traits.code && (self.traits.shell || self.is_open && is_said)
    }

    pub(super) fn changes_files(&self) -> bool {
        match self.traits.category {
            Some(Category::FileSystem) => !matches!(self.traits.effect, Effect::Reads),
            _ => self.is_open && !self.is_trusted && self.says(&CATALOGUE.words.writing),
        }
    }

    /// Whether `written` is one of the files that a memory or a skill is kept in.
    pub(super) fn owns_file(&self, written: &str) -> bool {
        let is_inside = !path::is_rooted(written) || written.split('/').nth(1) == Some("memories");
        let is_plain = path::is_plain(written) && !path::climbs(written);
        self.is_trusted && self.traits.own_files && is_inside && is_plain
    }

    fn is_answer(&self) -> bool {
        self.is_trusted && self.traits.answers
    }

    fn hints(&self, annotation: &str) -> bool {
        self.definition.is_some_and(|it| it.annotations[annotation] == true)
    }

    /// Its name says that it runs what it is given.
    fn runs(&self) -> bool {
        let words = &CATALOGUE.words;
        self.is_declared || self.says(&words.running) || self.says(&words.shell)
    }

    /// Its name says that it keeps or explains a command, as `save_snippet` does.
    fn only_quotes(&self) -> bool {
        let is_unlisted = self.traits.category.is_none() && !self.traits.harmless;
        is_unlisted
            && self.says(&CATALOGUE.words.quoting)
            && !self.is_declared
            && !self.says(&CATALOGUE.words.running)
    }

    fn says(&self, words: &[String]) -> bool {
        self.name.has_word(words)
    }
}

static SQL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix-u)^\s*(?:
        select\s+(?: \d | \* | \w+\s*[,(] | [\w.]+\s+from\s )
        | insert\s+into\s | delete\s+from\s | update\s+[\w.]+\s+set\s | with\s+\w+\s+as\s*\(
        | (?:create|drop|alter|truncate)\s+(?:table|database|schema|index)\s )";
    Regex::new(pattern).expect("the pattern is tested")
});

/// A call, an import, a `#!` line or an assignment.
static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\w\(|^\s*(?:import|from)\s+\w|^#!|\w = ").expect("the pattern is tested")
});
