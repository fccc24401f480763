//! Finds the commands in a call's arguments.

use serde_json::Value;

use super::{Access, NO_STRING};
use crate::tool::Arguments;
use crate::tool::catalogue::{CATALOGUE, Category, Key};
use crate::tool::shape::Shape;

impl Access {
    pub(super) fn read_commands(&mut self, arguments: &Arguments, shape: &Shape) {
        if !shape.may_run_commands() {
            return;
        }
        let (common, traits) = (&CATALOGUE.arguments, shape.traits);
        let before = self.texts.len();
        let mut one = [&common.command[..], &shape.described.commands].concat();
        if arguments.values(&common.further_words).next().is_some() {
            one.extend_from_slice(&common.program);
        }
        let mut given: Vec<_> = arguments.named(&one).collect();
        given.dedup_by_key(|(_, value)| *value);
        for &(key, command) in &given {
            self.add_value(key, command, arguments, shape);
        }
        let several = [&common.commands[..], shape.script_keys(arguments)].concat();
        for (key, commands) in arguments.named(&several) {
            // LangChain's shell also takes a list as JSON in a string.
            let decoded = commands.as_str().and_then(|json| serde_json::from_str(json).ok());
            let list: Vec<Value> =
                decoded.or_else(|| commands.as_array().cloned()).unwrap_or_default();
            for command in Some(commands).filter(|_| list.is_empty()).into_iter().chain(&list) {
                self.add_value(key, command, arguments, shape);
            }
        }
        if let Some(text) = arguments.free_text.filter(|_| shape.takes_shell_text()) {
            self.add_text(text);
        }
        // Beside a command, `input` is only its data.
        let typed = if self.texts.len() > before { &traits.typed } else { shape.typed_keys() };
        for keys in arguments.strings(typed) {
            // Ctrl-C only stops what runs.
            if keys != "\u{3}" {
                self.signs.insert(Category::CodeExecution);
                self.texts.push(keys.to_owned());
                self.script.add_keys(keys);
            }
        }

        let has_commands = self.texts.len() > before;
        let is_set = |key: &Key, usual: &[String]| {
            arguments.keys().any(|given| given == key) && !arguments.is_any_of(key, usual)
        };
        let asks_to_leave = common.escalation.iter().any(|(key, staying)| is_set(key, staying));
        self.leaves_sandbox |= asks_to_leave && (traits.shell || has_commands && shape.is_open);
        let is_understood = |key: &Key| {
            let known =
                [&common.command, &common.commands, &common.workdir, &common.beside_command];
            known.iter().any(|keys| keys.contains(key))
                || traits.typed.contains(key)
                || common.escalation.contains_key(key)
                || common.usual.get(key).is_some_and(|usual| !is_set(key, usual))
        };
        let spellings = given.len() + arguments.named(&several).count();
        self.opacity.note_if(self.leaves_sandbox, "a request to leave the runtime's sandbox");
        self.opacity.note(self.script.opacity.0);
        self.opacity.note_if(spellings > 1, "two arguments that each give a command");
        let has_others = (has_commands || traits.shell) && !arguments.keys().all(is_understood);
        self.opacity.note_if(has_others, "an argument that may change what runs, such as `env`");
        let is_elsewhere = has_commands && !shape.is_open && !traits.shell;
        self.opacity.note_if(is_elsewhere, "a command for a tool that is no shell");
    }

    fn add_value(&mut self, key: &Key, command: &Value, arguments: &Arguments, shape: &Shape) {
        match command {
            Value::String(text) => self.add_command(key, text, arguments, shape),
            Value::Array(words) => self.add_argv(words, shape),
            _ => self.opacity.note(NO_STRING),
        }
    }

    /// A command's text, perhaps with its further words in another argument.
    fn add_command(&mut self, key: &Key, text: &str, arguments: &Arguments, shape: &Shape) {
        let is_shell = shape.is_shell_text(key, text);
        if is_shell {
            self.signs.insert(Category::CodeExecution);
        } else if !shape.is_open {
            return;
        }
        match arguments.values(&CATALOGUE.arguments.further_words).next() {
            Some(Value::Array(more)) if !text.contains(char::is_whitespace) => {
                self.add_argv(&[&[text.into()], &more[..]].concat(), shape);
            }
            Some(Value::String(more)) => self.add_unsigned(&format!("{text} {more}")),
            _ => self.add_unsigned(text),
        }
    }

    fn add_argv(&mut self, words: &[Value], shape: &Shape) {
        let texts: Vec<_> = words.iter().filter_map(Value::as_str).collect();
        if texts.is_empty() {
            return self.opacity.note(NO_STRING);
        }
        // An unknown tool may take a list of commands here.
        if shape.is_open
            && texts.iter().any(|text| text.contains(' '))
            && !texts.iter().any(is_option)
        {
            self.opacity.note("a list that may hold words or whole commands");
            texts.iter().for_each(|text| self.script.add_text(text));
        }
        self.signs.insert(Category::CodeExecution);
        self.texts.push(match texts[..] {
            [_shell, "-c" | "-lc", text] => text.to_owned(),
            _ => texts.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "),
        });
        self.script.add_argv(words.iter().map(Value::as_str));
    }

    fn add_text(&mut self, text: &str) {
        self.signs.insert(Category::CodeExecution);
        self.add_unsigned(text);
    }

    /// Adds a text that does not show by itself that the tool is a shell.
    fn add_unsigned(&mut self, text: &str) {
        self.texts.push(text.to_owned());
        self.script.add_text(text);
    }
}

fn is_option(text: &&str) -> bool {
    text.starts_with('-')
}

/// As a shell would need it, so that a record shows where each word ends.
fn quoted(word: &str) -> String {
    match word.contains(|c: char| c.is_whitespace() || "\"';&|".contains(c)) {
        true => format!("'{}'", word.replace('\'', r"'\''")),
        false => word.to_owned(),
    }
}
