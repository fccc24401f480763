//! The commands that a piece of shell would run, as far as its text tells.

mod construct;
mod folder;
mod heredoc;
mod programs;
mod syntax;
mod wipe;
mod word;
mod wrapper;

use std::collections::HashMap;
use std::sync::Arc;

use self::folder::Folders;
pub(super) use self::folder::LONGEST_FOLDER;
pub(super) use self::programs::{Named, starting_points};
pub(crate) use self::word::{Expansion, Word};
use super::opacity::{Opacity, TOO_MUCH};

/// The most bytes of one script that are parsed. Later commands are not seen.
const LONGEST_TEXT: usize = 64 << 10;
/// The budget for one call, in bytes read or kept. The parser's steps are charged in bytes too.
pub(super) const MOST_WORK: usize = 2 << 20;
/// The deepest nesting of shells that is followed.
const DEEPEST: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Script {
    /// Every simple command that can be seen, in the order of the text.
    pub(crate) commands: Vec<Command>,
    /// Why it may do more than `commands` and `redirects` say.
    pub(crate) opacity: Opacity,
    pub(super) redirects: Vec<Redirect>,
    /// Of each shell that has moved.
    folders: HashMap<Shell, Folders>,
    /// The shell that each subshell was started from.
    parents: Vec<Shell>,
    /// Where the commands that are being added run.
    shell: Shell,
    pub(super) work: usize,
    depth: usize,
}

/// An index into `Script::parents`, or `None` for the outermost shell.
type Shell = Option<usize>;

#[derive(Clone, Debug)]
pub(crate) struct Command {
    pub(crate) words: Vec<Word>,
    /// Where each program stands in `words`: `sudo -n nice ls` has three.
    pub(crate) programs: Vec<usize>,
    /// The text of its here-document.
    pub(crate) input: Option<String>,
    pub(crate) folder: Arc<str>,
    /// Where it leads, if it is a `cd`.
    pub(crate) moves_to: Option<Arc<str>>,
}

/// A file that the shell opens, or that a loop goes over.
#[derive(Clone, Debug)]
pub(super) struct Redirect {
    pub(super) file: Word,
    pub(super) writes: bool,
    pub(super) folder: Arc<str>,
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
        self.opacity.note_if(!is_whole, TOO_MUCH);
        // Cut between words, or else `/tmp` could become `/`.
        let text =
            if is_whole { text } else { start.trim_end_matches(|c: char| !c.is_whitespace()) };
        self.nested(|script| syntax::read(text, script));
    }

    /// Adds a command that is run with no shell. `None` is a word that is no string.
    pub(super) fn add_argv<'a>(&mut self, words: impl Iterator<Item = Option<&'a str>>) {
        self.add_command(words.map(Word::of_argv).collect(), None);
    }

    /// Adds what is typed into a running program, which may be a shell.
    pub(super) fn add_keys(&mut self, keys: &str) {
        let lines = keys.replace(|c: char| c.is_control() && c != '\t', "\n");
        let has_odd_keys = keys.contains(|c: char| c.is_control() && !"\n\r".contains(c));
        // The next call could carry on with the same line.
        let is_finished = lines.ends_with('\n') && !lines.ends_with("\\\n");
        self.opacity.note_if(has_odd_keys || !is_finished, "typed keys that are no whole line");
        self.add_text(&lines);
    }

    pub(super) fn runs(&self, name: &str) -> bool {
        self.programs().any(|program| program.program() == name)
    }

    fn programs(&self) -> impl Iterator<Item = &Word> {
        self.commands.iter().flat_map(Command::layers).filter_map(<[_]>::first)
    }

    pub(super) fn sleeps(&self) -> bool {
        self.runs("sleep") || self.runs("start-sleep")
    }

    /// `stdin` is the text of its here-document, if it has one.
    fn add_command(&mut self, words: Vec<Word>, stdin: Option<&str>) {
        let size = |word: &Word| word.text.len() + 1;
        let words: Vec<_> = (words.into_iter().flat_map(Word::without_braces))
            .take_while(|word| self.spend(size(word)))
            .collect();
        if words.is_empty() || !self.spend(stdin.map_or(0, str::len)) {
            return;
        }
        self.opacity.note(words.iter().find_map(Word::unknown));
        if let Some(text) = wrapper::plain_shell_text(&words).filter(|_| stdin.is_none()) {
            self.opacity.note_if(!words[2].is_literal(), wrapper::COMPUTED);
            return self.add_text(text);
        }
        let printed = self.commands.last().and_then(|last| wrapper::printed(&last.words));
        let inside = wrapper::look_inside(&words, stdin, printed);
        self.opacity.note(inside.opacity.0);
        let (input, folder) = (stdin.map(str::to_owned), self.folder());
        let mut command =
            Command { words, programs: inside.programs, input, folder, moves_to: None };
        command.moves_to = self.follow(&command);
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
            return self.opacity.note(TOO_MUCH);
        }
        self.depth += 1;
        add(self);
        self.depth -= 1;
    }

    /// Counts `work`, and tells whether it is within the limit.
    fn spend(&mut self, work: usize) -> bool {
        self.work = self.work.saturating_add(work);
        self.opacity.note_if(self.work > MOST_WORK, TOO_MUCH);
        self.work <= MOST_WORK
    }
}
