//! Programs that run other programs.

use super::{Word, starting_points};
use crate::tool::opacity::{Construct, Opacity, TOO_MUCH};

pub(super) const COMPUTED: Construct = "a glob where a program or its options stand";
/// Stands for what `find` finds below a folder, at some depth.
const FOUND: &str = "{}/{}";
const MOST_STARTING_POINTS: usize = 16;

const SHELLS: [&str; 8] = ["sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "fish"];
const MOST_WRAPPERS: usize = 16;

/// Each with its short and long options that take a value, and how many operands precede the program.
const WRAPPERS: [(&str, &str, &[&str], usize); 22] = [
    ("sudo", "aCcDghpRrTtUu", SUDO_OPTIONS, 0),
    ("doas", "aCu", &[], 0),
    ("pkexec", "u", &["user"], 0),
    ("env", "aCPSu", &["argv0", "chdir", "split-string", "unset"], 0),
    ("xargs", "adEIJLnPRSs", XARGS_OPTIONS, 0),
    ("timeout", "ks", &["kill-after", "signal"], 1),
    ("time", "fo", &["format", "output"], 0),
    ("nice", "n", &["adjustment"], 0),
    ("ionice", "cn", &["class", "classdata"], 0),
    ("chrt", "DPT", &["sched-deadline", "sched-period", "sched-runtime"], 1),
    ("taskset", "", &[], 1),
    ("stdbuf", "eio", &["error", "input", "output"], 0),
    ("flock", "Ew", &["conflict-exit-code", "timeout", "wait"], 1),
    ("chroot", "", &["groups", "userspec"], 1),
    ("watch", "nq", &["interval", "equexit"], 0),
    ("exec", "a", &[], 0),
    ("command", "", &[], 0),
    ("builtin", "", &[], 0),
    ("coproc", "", &[], 0),
    ("nohup", "", &[], 0),
    ("setsid", "", &[], 0),
    ("busybox", "", &[], 0),
];
const SUDO_OPTIONS: &[&str] = &[
    "chdir",
    "chroot",
    "close-from",
    "command-timeout",
    "group",
    "host",
    "other-user",
    "prompt",
    "role",
    "type",
    "user",
];
const XARGS_OPTIONS: &[&str] = &["arg-file", "delimiter", "max-args", "max-chars", "max-procs"];

/// What a command runs besides its first word.
#[derive(Default)]
pub(super) struct Inside {
    /// Where the first word stands, and each program behind a wrapper.
    pub(super) programs: Vec<usize>,
    /// What it hands to a shell.
    pub(super) texts: Vec<String>,
    /// What `find` runs.
    pub(super) commands: Vec<Vec<Word>>,
    pub(super) opacity: Opacity,
    /// What the command before it prints, which may be piped to it.
    printed: Option<String>,
}

/// The text of `sh -c TEXT`, where that does nothing but run the text.
pub(super) fn plain_shell_text(words: &[Word]) -> Option<&str> {
    let [shell, option, text] = words else { return None };
    let in_system_folder =
        ["/bin/", "/usr/bin/"].iter().find_map(|bin| shell.text.strip_prefix(bin));
    let is_plain =
        matches!(in_system_folder.unwrap_or(&shell.text), "sh" | "bash" | "zsh" | "dash")
            && matches!(&*option.text, "-c" | "-lc");
    is_plain.then_some(&text.text)
}

pub(super) fn printed(words: &[Word]) -> Option<String> {
    let (program, arguments) = words.split_first()?;
    let texts = arguments.iter().skip_while(|word| word.is_option()).map(|word| &*word.text);
    matches!(&*program.text, "echo" | "printf")
        .then(|| texts.collect::<Vec<_>>().join(" ").replace("\\n", "\n"))
}

pub(super) fn look_inside(words: &[Word], stdin: Option<&str>, printed: Option<String>) -> Inside {
    let mut inside = Inside { printed, ..Inside::default() };
    let mut at = 0;
    while let Some([program, arguments @ ..]) = words.get(at..) {
        if inside.programs.len() > MOST_WRAPPERS {
            inside.opacity.note(TOO_MUCH);
            break;
        }
        inside.programs.push(at);
        inside.opacity.note_if(!words[..=at].iter().all(Word::is_fixed), COMPUTED);
        let program = program.program();
        let wrapped = wrapped_program(&program, arguments);
        let own = wrapped.and_then(|start| arguments.get(..start)).unwrap_or(arguments);
        inside.note(&program, own, &arguments[own.len()..], stdin);
        let Some(start) = wrapped else { break };
        at += 1 + start;
    }
    inside
}

impl Inside {
    /// Notes what `program` does with its `own` arguments, and with the command that it wraps.
    fn note(&mut self, program: &str, own: &[Word], wrapped: &[Word], stdin: Option<&str>) {
        let texts = |words: &[Word]| words.iter().map(|word| word.text.clone()).collect::<Vec<_>>();
        let mut construct = "a command that another program builds and runs";
        match program {
            _ if SHELLS.contains(&program) => {
                let option = own.iter().position(|word| word.sets(&['c'], "command"));
                // `-o pipefail` can stand before the text, so any operand may be it.
                let operands = option.iter().flat_map(|&at| &own[at..]).filter(|w| !w.is_option());
                self.texts.extend(operands.map(|word| word.text.clone()));
                self.texts.extend(stdin.map(str::to_owned));
                self.opacity.note_if(own.iter().any(may_be_option), COMPUTED);
                if !own.iter().all(Word::is_option) {
                    return;
                }
                self.texts.extend(self.printed.take());
                construct = "a shell that reads its commands from its input";
            }
            "su" | "runuser" | "script" => self.texts.extend(value_of(own, 'c', "command")),
            "flock" if wrapped.first().is_some_and(Word::is_option) => {
                self.texts.extend(value_of(wrapped, 'c', "command"));
            }
            "env" if let Some(text) = value_of(own, 'S', "split-string") => {
                self.texts.push(format!("{text} {}", texts(wrapped).join(" ")));
            }
            _ if !wrapped.is_empty() && own.iter().any(is_assignment) => {
                construct = "a variable assignment";
            }
            "eval" => {
                self.texts.push(texts(own).join(" "));
                construct = "`eval`";
            }
            "watch" => self.texts.push(texts(wrapped).join(" ")),
            "trap" => self.texts.extend(texts(own)),
            "tmux" if own.iter().any(|word| word.text.starts_with("send")) => {
                self.texts.extend(texts(own));
            }
            "find" if own.iter().any(starts_find_command) => {
                self.note_find_commands(own);
                construct = "`find -exec`";
            }
            "find" if own.iter().any(may_be_option) => construct = COMPUTED,
            "xargs" => construct = "`xargs`",
            "alias" | "coproc" | "chroot" => {}
            _ => return,
        }
        // Each of these runs something that its words do not spell out.
        self.opacity.note(construct);
    }

    fn note_find_commands(&mut self, arguments: &[Word]) {
        let mut points = starting_points(arguments);
        points.truncate(MOST_STARTING_POINTS);
        let below = |point: &&Word| {
            let mut found = Word::clone(point);
            found.text = format!("{}/{FOUND}", point.text);
            found
        };
        for action in arguments.split(starts_find_command).skip(1).take(MOST_WRAPPERS) {
            let mut words: Vec<_> =
                action.iter().take_while(|it| !matches!(&*it.text, ";" | "+")).cloned().collect();
            if let Some(at) = words.iter().position(|word| word.text == "{}") {
                words.splice(at..=at, points.iter().map(below));
            }
            self.commands.push(words);
        }
    }
}

/// A glob can match a file that is named like an option.
fn may_be_option(word: &Word) -> bool {
    !word.is_fixed() && word.text.starts_with(['*', '?', '[', '-'])
}

/// Where the program that a wrapper runs stands among its arguments.
fn wrapped_program(wrapper: &str, arguments: &[Word]) -> Option<usize> {
    let &(_, short, long, operands) = WRAPPERS.iter().find(|(name, ..)| *name == wrapper)?;
    let mut at = 0;
    while let Some(word) = arguments.get(at).filter(|word| word.is_option() || is_assignment(word))
    {
        if wrapper == "command" && word.sets(&['v', 'V'], "") {
            return None;
        }
        let takes_next = match word.text.strip_prefix("--") {
            Some("") => return Some(at + 1 + operands),
            Some(name) => long.iter().any(|option| option.starts_with(name)),
            // A value may also be joined on, as in `-uroot`.
            None => {
                word.is_option()
                    && word.text.find(|c| short.contains(c)) == Some(word.text.len() - 1)
            }
        };
        at += 1 + usize::from(takes_next);
    }
    Some(at + operands)
}

/// The value of an option, whether it is joined on or follows.
fn value_of(words: &[Word], short: char, long: &str) -> Option<String> {
    words.iter().enumerate().find_map(|(at, word)| {
        let joined = match word.text.strip_prefix("--") {
            Some(option) => {
                let (name, value) = option.split_once('=').unwrap_or((option, ""));
                (!name.is_empty() && long.starts_with(name)).then_some(value)?
            }
            None => word.text.strip_prefix('-')?.split_once(short)?.1,
        };
        Some(if joined.is_empty() { &words.get(at + 1)?.text } else { joined }.to_owned())
    })
}

fn is_assignment(word: &Word) -> bool {
    !word.is_option() && word.text.contains('=')
}

fn starts_find_command(word: &Word) -> bool {
    matches!(&*word.text, "-exec" | "-execdir" | "-ok" | "-okdir")
}
