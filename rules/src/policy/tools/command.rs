//! The `command` of a list's entry.

use serde::Deserialize;

use crate::tool::Construct;
use crate::tool::shell::{Command, Script, Word};

/// The words of one command, and perhaps a last `*` for any further words.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct CommandPattern {
    words: Vec<Word>,
    takes_more: bool,
    /// As it was written, without the `*`.
    text: String,
}

/// Whether `patterns` allow a command. If a pattern leaves a wrapped program to its `*`, as `sudo
/// *` does, that program must be allowed too.
pub(super) fn is_covered(command: &Command, patterns: &[&CommandPattern]) -> bool {
    let mut matched_to = 0;
    command.programs.iter().all(|&at| {
        if at >= matched_to {
            let matching = patterns.iter().filter(|pattern| {
                pattern.matches_words(&command.words[at..])
                    && (pattern.takes_more || command.input.is_none())
            });
            let Some(longest) = matching.map(|pattern| pattern.words.len()).max() else {
                return false;
            };
            matched_to = at + longest;
        }
        true
    })
}

impl CommandPattern {
    /// A loose match, for denying: the program by its base name, the pattern's options in any
    /// position, and its operands before any others.
    pub(super) fn may_match(&self, command: &Command) -> bool {
        let Some((program, wanted)) = self.words.split_first() else { return true };
        command.layers().filter_map(<[_]>::split_first).any(|(first, given)| {
            let mut options = wanted.iter().filter(|word| word.is_option());
            let name = program.program();
            first.program() == name
                && options.all(|option| has_option(&name, given, option))
                && leads_with(given, wanted.iter().filter(|word| !word.is_option()))
        })
    }

    /// It names a file by a relative path, such as `./check.sh`, which elsewhere is another file.
    pub(super) fn depends_on_folder(&self) -> bool {
        let is_relative = |word: &Word| {
            let is_file =
                word.text.contains('/') || SCRIPTS.iter().any(|it| word.text.ends_with(it));
            is_file && !word.text.starts_with(['/', '~', '-']) && !word.text.contains("://")
        };
        self.words.iter().any(is_relative)
    }

    /// Why every command that it matches is beyond analysis, if that is so.
    pub(super) fn construct(&self) -> Option<Construct> {
        let mut script = Script::default();
        script.add_text(&format!("{} {}", self.text, if self.takes_more { "more" } else { "" }));
        script.opacity.0
    }

    fn matches_words(&self, words: &[Word]) -> bool {
        words.split_at_checked(self.words.len()).is_some_and(|(start, more)| {
            let is_same = |(word, wanted): (&Word, &Word)| {
                word.text == wanted.text && word.expansion == wanted.expansion
            };
            start.iter().zip(&self.words).all(is_same) && (more.is_empty() || self.takes_more)
        })
    }
}

const SCRIPTS: &[&str] = &[".sh", ".py", ".js", ".mjs", ".ts", ".rb", ".pl", ".php", ".jar"];

/// These programs' long options have one dash, so `-delete` is not six short options.
const NEVER_BUNDLE: &[&str] =
    &["find", "java", "go", "gcc", "clang", "ffmpeg", "openssl", "terraform", "powershell", "pwsh"];

/// Short options count in any order, whether they are bundled or apart.
fn has_option(program: &str, given: &[Word], option: &Word) -> bool {
    let wanted = short_options(option);
    let is_bundle =
        !wanted.is_empty() && wanted == &option.text[1..] && !NEVER_BUNDLE.contains(&program);
    let bundles = || given.iter().take_while(|word| word.text != "--").map(short_options);
    given.iter().any(|word| word.may_be(&option.text))
        || is_bundle && wanted.chars().all(|letter| bundles().any(|bundle| bundle.contains(letter)))
}

/// The letters of `-rf`, up to what can only be a value.
fn short_options(word: &Word) -> &str {
    let letters = word.text.strip_prefix('-').unwrap_or_default();
    letters.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default()
}

/// Whether `operands` come first in `words`, but for options and what may be their values.
fn leads_with<'a>(words: &[Word], operands: impl Iterator<Item = &'a Word>) -> bool {
    let mut operands = operands.peekable();
    let mut follows_option = false;
    for word in words {
        let is_wanted = operands.next_if(|operand| word.may_be(&operand.text)).is_some();
        if !(is_wanted || word.is_option() || follows_option) {
            break;
        }
        follows_option = word.is_option();
    }
    operands.peek().is_none()
}

impl TryFrom<String> for CommandPattern {
    type Error = &'static str;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        let (text, takes_more) = match pattern.trim() {
            "*" => return Ok(Self { words: Vec::new(), takes_more: true, text: String::new() }),
            text => text.strip_suffix(" *").map_or((text, false), |start| (start, true)),
        };
        let words = Word::split(text);
        if words.is_empty() {
            Err(r#"expected a command, such as "git status" or "git log *""#)
        } else if words.iter().any(|word| !word.is_fixed() && word.text.contains('*')) {
            Err("a `*` in a command stands alone at the end, for any further words")
        } else if words.iter().any(|word| !word.is_fixed()) || words[0].text.contains('=') {
            Err("give one command in plain words, with no pipe, list, redirection or variable")
        } else {
            Ok(Self { words, takes_more, text: text.to_owned() })
        }
    }
}
