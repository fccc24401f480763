//! The commands that a piece of shell would run, as far as its text tells.

mod parser;
mod syntax;
mod wipe;
mod word;
mod wrapper;

pub(crate) use self::word::Word;

/// The most bytes of one script that are parsed. Later commands are not seen.
const LONGEST_TEXT: usize = 64 << 10;
/// The budget for one call, in bytes read or kept. The parser's steps are charged in bytes too.
const MOST_WORK: usize = 2 << 20;
/// The deepest nesting of shells that is followed.
const DEEPEST: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Script {
    /// Every simple command that can be seen, in the order of the text.
    pub(crate) commands: Vec<Command>,
    /// It may do more than `commands` say.
    pub(crate) is_opaque: bool,
    /// The files that output is redirected to.
    outputs: Vec<Word>,
    /// The shell that each subshell was started from.
    parents: Vec<Shell>,
    /// Where the commands that are being added run.
    shell: Shell,
    work: usize,
    depth: usize,
}

/// An index into `Script::parents`, or `None` for the outermost shell.
type Shell = Option<usize>;

#[derive(Clone, Debug)]
pub(crate) struct Command {
    pub(crate) words: Vec<Word>,
    /// Where each program stands in `words`: `sudo -n nice ls` has three.
    pub(crate) programs: Vec<usize>,
    shell: Shell,
}

impl Command {
    /// The command itself, and then what each wrapper in it runs.
    pub(crate) fn layers(&self) -> impl Iterator<Item = &[Word]> {
        self.programs.iter().map(|&at| &self.words[at..])
    }

    /// Its words, past the wrappers that leave a builtin in the same shell.
    fn as_builtin(&self) -> &[Word] {
        let is_wrapper = |word: &Word| matches!(&*word.text, "builtin" | "command" | "time");
        self.layers().find(|words| !words.first().is_some_and(is_wrapper)).unwrap_or_default()
    }
}

impl Script {
    /// Adds the commands in a text for a shell.
    pub(crate) fn add_text(&mut self, text: &str) {
        let outer = self.shell;
        self.shell = self.start_subshell(outer);
        self.evaluate(text);
        self.shell = outer;
    }

    fn start_subshell(&mut self, parent: Shell) -> Shell {
        self.parents.push(parent);
        Some(self.parents.len() - 1)
    }

    fn parent_of(&self, shell: Shell) -> Shell {
        self.parents[shell?]
    }

    /// Adds the commands in a text for the current shell.
    fn evaluate(&mut self, text: &str) {
        let start = &text[..text.floor_char_boundary(LONGEST_TEXT)];
        let is_whole = start.len() == text.len();
        self.is_opaque |= !is_whole;
        // Cut between words, or else `/tmp` could become `/`.
        let text =
            if is_whole { text } else { start.trim_end_matches(|c: char| !c.is_whitespace()) };
        self.nested(|script| syntax::read(text, script));
    }

    /// Adds a command that is run with no shell. `None` is a word that is no string.
    pub(super) fn add_argv<'a>(&mut self, words: impl Iterator<Item = Option<&'a str>>) {
        let word = |text: Option<&str>| Word {
            text: text.unwrap_or_default().to_owned(),
            is_literal: text.is_some(),
        };
        self.add_command(words.map(word).collect(), None);
    }

    pub(super) fn runs_relative_program(&self) -> bool {
        self.programs().any(|program| program.text.contains('/') && !program.text.starts_with('/'))
    }

    fn programs(&self) -> impl Iterator<Item = &Word> {
        self.commands.iter().flat_map(Command::layers).filter_map(<[_]>::first)
    }

    pub(super) fn sleeps(&self) -> bool {
        self.programs().any(|program| matches!(&*program.program(), "sleep" | "start-sleep"))
    }

    /// `stdin` is the text of its here-document, if it has one.
    fn add_command(&mut self, words: Vec<Word>, stdin: Option<&str>) {
        if words.is_empty() || !self.spend(words.iter().map(|word| word.text.len() + 1).sum()) {
            return;
        }
        self.is_opaque |= !words.iter().all(|word| word.is_literal);
        if let Some(text) = wrapper::plain_shell_text(&words) {
            return self.add_text(text);
        }
        let inside = wrapper::look_inside(&words, stdin);
        self.is_opaque |= inside.is_opaque;
        let command = Command { words, programs: inside.programs, shell: self.shell };
        let is_eval = command.as_builtin().first().is_some_and(|program| program.text == "eval");
        self.commands.push(command);
        for text in inside.texts {
            if is_eval { self.evaluate(&text) } else { self.add_text(&text) }
        }
        for words in inside.commands {
            self.nested(|script| script.add_command(words, None));
        }
    }

    fn nested(&mut self, add: impl FnOnce(&mut Self)) {
        if self.depth == DEEPEST {
            self.is_opaque = true;
            return;
        }
        self.depth += 1;
        add(self);
        self.depth -= 1;
    }

    /// Counts `work`, and tells whether it is within the limit.
    fn spend(&mut self, work: usize) -> bool {
        self.work = self.work.saturating_add(work);
        self.is_opaque |= self.work > MOST_WORK;
        self.work <= MOST_WORK
    }
}
