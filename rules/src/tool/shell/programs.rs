//! What a program does with its arguments. The facts are in `data/programs.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::{Command, Word};
use crate::tool::path::Reach;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Programs {
    harmless_assignments: Vec<String>,
    programs: Vec<Program>,
    #[serde(skip)]
    unknown: Program,
}

/// The data file explains each key.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Program {
    names: Vec<String>,
    operands: Operands,
    pattern_options: Vec<String>,
    text_options: Vec<String>,
    glob_options: Vec<String>,
    output_options: Vec<String>,
    before_verb: Vec<String>,
    recurses: bool,
    recurses_with: Vec<String>,
    writes: Option<Written>,
    writes_with: Vec<String>,
    filter: Option<Filter>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operands {
    #[default]
    Paths,
    Text,
    Names,
    Hosts,
    PatternFirst,
    VerbFirst,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Written {
    All,
    Last,
    Leading,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Filter {
    flags: String,
    counts: String,
}

/// What one program's arguments may name.
#[derive(Default)]
pub(in crate::tool) struct Named<'a> {
    pub(in crate::tool) operands: Vec<&'a Word>,
    /// Of the operands that it does not write.
    pub(in crate::tool) reach: Reach,
    /// Of options, as in `--config=a` and `-fa`.
    pub(in crate::tool) values: Vec<&'a str>,
    pub(in crate::tool) globs: Vec<&'a str>,
    pub(in crate::tool) written: Vec<&'a Word>,
    /// What it is told to write by an option, as in `-o a`.
    pub(in crate::tool) outputs: Vec<&'a str>,
    /// It changes files, though its words may not say which.
    pub(in crate::tool) writes: bool,
    /// Its operands may be hosts with no scheme.
    pub(in crate::tool) takes_hosts: bool,
}

impl<'a> Named<'a> {
    /// With `reads_text`, what is only printed counts too, since another command may open it.
    pub(in crate::tool) fn by(words: &'a [Word], reads_text: bool) -> Self {
        let (program, arguments) = Program::running(words);
        let mut named =
            Self { takes_hosts: program.operands == Operands::Hosts, ..Self::default() };
        if program.operands == Operands::Text && !reads_text {
            return named;
        }
        named.read(program, arguments);
        if let [_program, options @ .., _verb] = &words[..words.len() - arguments.len()] {
            named.values.extend(options.iter().filter(|it| !it.is_option()).map(|it| &*it.text));
        }

        let has = |options| arguments.iter().any(|word| sets_any(word, options));
        let skips_first = named.operands.first().is_some_and(|first| match program.operands {
            Operands::PatternFirst => !has(&program.pattern_options),
            Operands::VerbFirst => first.text.bytes().all(|byte| byte.is_ascii_lowercase()),
            _ => false,
        });
        named.operands.drain(..usize::from(skips_first));
        named.operands.retain(|word| !word.text.is_empty());

        let writes = program.writes_with.is_empty() || has(&program.writes_with);
        let written = program.writes.filter(|_| writes && named.outputs.is_empty());
        if program.recurses || has(&program.recurses_with) {
            named.reach = Reach::Tree;
            let searches_here =
                named.operands.is_empty() && program.operands == Operands::PatternFirst;
            named.operands.extend(searches_here.then_some(&*HERE));
        } else if program.operands == Operands::Names && written.is_none() {
            named.reach = Reach::Names;
        }
        let Some(written) = written else { return named };
        named.writes = true;
        named.written = match written {
            Written::All => named.operands.clone(),
            Written::Last => named.operands.last().copied().into_iter().collect(),
            Written::Leading => starting_points(arguments),
        };
        named
    }

    fn read(&mut self, program: &Program, arguments: &'a [Word]) {
        let mut words = arguments.iter().peekable();
        while let Some(word) = words.next() {
            if word.text == "--" {
                self.operands.extend(words.by_ref());
            } else if !word.is_option() {
                self.operands.push(word);
            } else if program.writes_with.contains(&word.text) {
                // As in BSD's `sed -i ''`.
                words.next_if(|suffix| suffix.text.is_empty());
            } else if let Some(joined) = value_in(word, &program.output_options) {
                self.outputs.extend(joined.or_else(|| Some(&words.next()?.text)));
            } else if let Some(joined) = value_in(word, &program.glob_options) {
                self.globs.extend(joined.or_else(|| Some(&words.next()?.text)));
            } else if let Some(joined) = value_in(word, &program.text_options) {
                joined.or_else(|| Some(&words.next()?.text));
            } else if word.text.starts_with("--") {
                self.values.extend(word.text.split_once('=').map(|(_, value)| value));
            } else {
                self.values.extend(word.text.get(2..).filter(|rest| rest.contains(['.', '/'])));
            }
        }
    }
}

impl Command {
    /// It only trims or counts what is piped to it, as `head -5` does, and opens no file.
    pub(crate) fn is_filter(&self) -> bool {
        let (program, arguments) = Program::running(&self.words);
        let Some(Filter { flags, counts }) = &program.filter else { return false };
        let is_count = |text: &str| text.trim_start_matches(['+', '-']).parse::<u32>().is_ok();
        let mut patterns = usize::from(program.operands == Operands::PatternFirst);
        let mut words = arguments.iter().map(|word| &*word.text);
        while let Some(word) = words.next() {
            let options = word.strip_prefix('-').filter(|options| !options.is_empty());
            let is_plain = match options.map(|it| it.trim_start_matches(|c| flags.contains(c))) {
                None => patterns.checked_sub(1).map(|left| patterns = left).is_some(),
                Some("") => true,
                Some(rest) => match rest.strip_prefix(|c| counts.contains(c)) {
                    Some("") => words.next().is_some_and(is_count),
                    Some(joined) => is_count(joined),
                    None => !counts.is_empty() && is_count(rest),
                },
            };
            if !is_plain {
                return false;
            }
        }
        self.words.iter().all(Word::is_literal) && program.names.contains(&self.words[0].text)
    }
}

impl Program {
    /// The program that `words` start with, and its arguments.
    fn running(words: &[Word]) -> (&'static Self, &[Word]) {
        let Some((first, arguments)) = words.split_first() else { return (&PROGRAMS.unknown, &[]) };
        let named = |name: String| PROGRAMS.programs.iter().find(|it| it.names.contains(&name));
        let program = named(first.program()).unwrap_or(&PROGRAMS.unknown);
        let mut rest = arguments;
        while let [option, more @ ..] = rest
            && option.is_option()
        {
            let takes_value = program.before_verb.contains(&option.text);
            rest = more.get(usize::from(takes_value)..).unwrap_or_default();
        }
        let with_verb = rest.split_first().and_then(|(verb, rest)| {
            Some((named(format!("{} {}", first.program(), verb.text))?, rest))
        });
        with_verb.unwrap_or((program, arguments))
    }
}

/// Whether it is one such as `CI=1`, which cannot change what program runs.
pub(super) fn is_harmless_assignment(text: &str) -> bool {
    let Some((name, value)) = text.split_once('=') else { return false };
    value.chars().all(|c| c.is_ascii_alphanumeric() || "_-.,=".contains(c))
        && PROGRAMS.harmless_assignments.iter().any(|listed| listed == name || listed == text)
}

/// The folders that `find` searches.
pub(in crate::tool) fn starting_points(arguments: &[Word]) -> Vec<&Word> {
    let rest = arguments.iter().skip_while(|word| matches!(&*word.text, "-H" | "-L" | "-P"));
    let points: Vec<_> = rest.take_while(|word| !word.text.starts_with(['-', '(', '!'])).collect();
    if points.is_empty() { vec![&HERE] } else { points }
}

fn sets_any(word: &Word, options: &[String]) -> bool {
    value_in(word, options).is_some()
}

/// `Some` if the word sets one of these options, with the value that is joined on to it, if any.
fn value_in<'a>(word: &'a Word, options: &[String]) -> Option<Option<&'a str>> {
    let (name, value) = word.text.split_once('=').unzip();
    if options.iter().any(|option| option == name.unwrap_or(&word.text)) {
        return Some(value);
    }
    let bundle = word.text.strip_prefix('-')?;
    let letters = bundle.bytes().take_while(u8::is_ascii_alphabetic);
    let mut listed = letters.map(|it| options.iter().any(|option| option.as_bytes() == [b'-', it]));
    let at = listed.position(|is_listed| is_listed)?;
    Some(Some(&bundle[at + 1..]).filter(|joined| !joined.is_empty()))
}

static HERE: LazyLock<Word> = LazyLock::new(|| Word::literal("."));

static PROGRAMS: LazyLock<Programs> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../data/programs.toml")).expect("the file is tested")
});
