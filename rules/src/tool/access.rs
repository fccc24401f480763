//! The files, hosts and commands that a call's arguments name.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Arguments;
use super::host::Url;
use super::path::{self, Path};
use super::shell::Script;
use crate::tool::catalogue::{CATALOGUE, Category, Key, Traits};

/// No system takes a longer path. Each relative path repeats its folder, so this bounds the work.
const LONGEST_FOLDER: usize = 4096;
const MOST_PATHS: usize = 4096;

#[derive(Clone, Debug, Default)]
pub(crate) struct Access {
    pub(crate) paths: BTreeSet<Path>,
    pub(crate) hosts: Vec<String>,
    pub(crate) script: Script,
    /// The call may access more than is listed here, so no list of paths or hosts can allow it.
    pub(crate) is_opaque: bool,
    pub(super) leaves_sandbox: bool,
    /// Where the call runs, which is `cwd` unless it asks for another folder.
    pub(super) workdir: Option<String>,
    cwd: Option<String>,
}

impl Access {
    pub(super) fn of(
        arguments: &Arguments,
        traits: &Traits,
        category: Option<Category>,
        cwd: Option<&str>,
    ) -> Self {
        let cwd = cwd.filter(|cwd| !cwd.is_empty()).map(|cwd| path::resolve(cwd, None));
        let mut access = Self { workdir: cwd.clone(), cwd, ..Self::default() };
        access.read_workdir(arguments);
        access.read_paths(arguments, traits);
        access.read_patches(arguments, traits);
        access.read_urls(arguments, traits);
        // A tool with no category in the catalogue may be the operator's own shell.
        if traits.shell || traits.category.is_none() {
            access.read_commands(arguments, traits);
        }
        let is_code =
            category == Some(Category::CodeExecution) && access.script.commands.is_empty();
        access.is_opaque |= is_code || arguments.free_text.is_some() && traits.patches.is_empty();
        access
    }

    fn read_workdir(&mut self, arguments: &Arguments) {
        let folders = self.strings(arguments, &CATALOGUE.arguments.workdir);
        if let Some(folder) = folders.first() {
            self.is_opaque |=
                !path::is_plain(folder) || folders.iter().any(|other| other != folder);
            self.workdir = Some(path::resolve(folder, self.cwd.as_deref()));
        }
        self.is_opaque |= self.workdir.take_if(|folder| folder.len() > LONGEST_FOLDER).is_some();
    }

    fn read_paths(&mut self, arguments: &Arguments, traits: &Traits) {
        let mut paths = self.strings(arguments, &CATALOGUE.arguments.paths);
        paths.extend(self.strings(arguments, &traits.paths));
        for path in &paths {
            self.add_path(path);
        }
        let folder = paths.first().copied().filter(|folder| folder.len() <= LONGEST_FOLDER);
        for glob in self.strings(arguments, &traits.globs) {
            // `{/etc,notes}/*` and `**/..` lead out of the folder that is searched.
            let choices = glob.split_once('{').map_or("", |(_, choices)| choices);
            self.is_opaque |= glob.contains("..") || choices.contains(['/', '~']);
            self.add_path(&path::resolve(glob, folder));
        }
    }

    fn read_patches(&mut self, arguments: &Arguments, traits: &Traits) {
        static HEADER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?imR)^\s*\*\*\*\s*(?:(?:add|update|delete|move)\s+file|move\s+to):(.*)")
                .expect("the pattern is tested")
        });
        if traits.patches.is_empty() {
            return;
        }
        let mut patches = self.strings(arguments, &traits.patches);
        patches.extend(arguments.free_text);
        for patch in patches {
            self.is_opaque |= !HEADER.is_match(patch);
            for header in HEADER.captures_iter(patch) {
                // Hermes moves a file with `a -> b`. To others that is one name.
                self.is_opaque |= header[1].contains("->");
                header[1].split("->").for_each(|path| self.add_path(path.trim()));
            }
        }
    }

    fn read_urls(&mut self, arguments: &Arguments, traits: &Traits) {
        let mut urls = self.strings(arguments, &CATALOGUE.arguments.urls);
        urls.extend(self.strings(arguments, &traits.urls));
        for url in urls {
            match Url::parse(url) {
                Url::File(path) => self.add_path(&path),
                Url::Plain(host) => self.hosts.push(host),
                Url::Doubtful(hosts) => {
                    self.hosts.extend(hosts);
                    self.is_opaque = true;
                }
            }
        }
    }

    fn read_commands(&mut self, arguments: &Arguments, traits: &Traits) {
        let common = &CATALOGUE.arguments;
        let mut spellings: Vec<_> =
            arguments.values(&common.command).chain(arguments.values(&traits.scripts)).collect();
        spellings.dedup();
        for command in arguments.values(&common.command) {
            match command {
                Value::Array(words) => self.script.add_argv(words.iter().map(Value::as_str)),
                Value::String(text) => self.script.add_text(text),
                _ => self.is_opaque = true,
            }
        }
        let free_text = arguments.free_text.filter(|_| traits.shell && !traits.code);
        for text in self.strings(arguments, &traits.scripts).into_iter().chain(free_text) {
            self.script.add_text(text);
        }

        let is_understood = |key: &Key| {
            let known = [&common.command, &common.workdir, &common.beside_command, &traits.scripts];
            known.iter().any(|keys| keys.contains(key)) || common.escalation.contains_key(key)
        };
        let asks_to_leave = common.escalation.iter().any(|(key, staying)| {
            arguments.keys().any(|given| given == key) && !arguments.is_any_of(key, staying)
        });
        self.leaves_sandbox = asks_to_leave && (traits.shell || !spellings.is_empty());
        self.is_opaque |= self.leaves_sandbox || self.script.is_opaque || spellings.len() > 1;
        self.is_opaque |= !spellings.is_empty() && !arguments.keys().all(is_understood);
        // If the caller chooses the folder, `./restart` could be any program.
        self.is_opaque |= self.workdir != self.cwd && self.script.runs_relative_program();
    }

    fn add_path(&mut self, written: &str) {
        let has_room = self.paths.len() < MOST_PATHS;
        self.is_opaque |= !has_room || !path::is_plain(written);
        // A tool that takes no `workdir` ignores it, so the path may start from either folder.
        for folder in [&self.workdir, &self.cwd].into_iter().filter(|_| has_room) {
            self.paths.insert(Path::new(written, folder.as_deref(), self.cwd.as_deref()));
        }
    }

    /// The strings in these arguments. What a runtime makes of any other value is unknown.
    fn strings<'a>(&mut self, arguments: &'a Arguments, keys: &'a [Key]) -> Vec<&'a str> {
        self.is_opaque |= !arguments.items(keys).all(Value::is_string);
        arguments.items(keys).filter_map(Value::as_str).collect()
    }
}
