//! The files and hosts that a script's own words name.

use std::collections::BTreeSet;
use std::mem;

use super::{Access, Change, MOST_PATHS, patched};
use crate::tool::host::Url;
use crate::tool::opacity::TOO_MUCH;
use crate::tool::path::{self, Path, Reach};
use crate::tool::shell::{
    Command, Expansion, LONGEST_FOLDER, Named, Script, Word, starting_points,
};

impl Access {
    pub(super) fn read_script(&mut self) {
        let script = mem::take(&mut self.script);
        let feeds_text = script.runs("xargs");
        for (at, command) in script.commands.iter().enumerate() {
            for program in command.layers().filter_map(<[_]>::first) {
                if program.text.contains('/') {
                    self.mention_word(&program.text, false, &command.folder);
                }
            }
            // A wrapper's own words end where the next program starts.
            for (layer, &start) in command.programs.iter().enumerate() {
                let end = command.programs.get(layer + 1).copied().unwrap_or(command.words.len());
                let named = Named::by(&command.words[start..end], feeds_text);
                self.read_named(&named, at, &script);
            }
            self.read_patch(command, at);
        }
        self.read_redirects(&script);
        self.script = script;
    }

    fn read_named(&mut self, named: &Named, at: usize, script: &Script) {
        let command = &script.commands[at];
        let folder = &*command.folder;
        for word in &named.operands {
            let is_glob = word.expansion >= Expansion::Words;
            let reach = match named.reach {
                // In a script that is not plain, another command may open what this one lists.
                Reach::Names if script.opacity.0.is_some() => Reach::Content,
                Reach::Tree if named.written.last().is_some_and(|it| it.text == word.text) => {
                    Reach::Content
                }
                reach => reach,
            };
            self.mention_as(&word.text, is_glob && reach != Reach::Names, reach, folder);
            if named.takes_hosts {
                self.mention_host(&word.text);
            }
        }
        named.values.iter().for_each(|value| self.mention_word(value, false, folder));
        for file in named.outputs.iter().filter(|file| **file != "-") {
            self.mention_word(file, false, folder);
            self.add_change(&Word::literal(file), folder, Some(at));
        }
        named.globs.iter().for_each(|glob| self.mention_glob(glob, folder));

        let is_fed = command.layers().filter_map(<[_]>::first).any(|it| it.program() == "xargs");
        if !(is_fed && named.writes) {
            return named.written.iter().for_each(|word| self.add_change(word, folder, Some(at)));
        }
        let source = script.commands[..at].last().and_then(|before| before.words.split_first());
        match source.filter(|(program, _)| program.program() == "find") {
            Some((_, arguments)) => {
                for word in starting_points(arguments).iter().chain(&named.written) {
                    self.add_change(word, folder, Some(at));
                }
            }
            None => self.changes.push(Change { path: None, command: Some(at) }),
        }
    }

    /// Codex also takes a patch as a command.
    fn read_patch(&mut self, command: &Command, at: usize) {
        let Some((program, rest)) = command.words.split_first() else { return };
        if matches!(&*program.text, "apply_patch" | "applypatch") {
            let patches = rest.iter().map(|word| &word.text).chain(&command.input);
            for file in patches.flat_map(|patch| patched(patch)) {
                self.mention_word(file, false, &command.folder);
                self.add_change(&Word::literal(file), &command.folder, Some(at));
            }
        }
    }

    /// An allow-list must cover these files, from wherever the shell may be if a `cd` fails.
    fn read_redirects(&mut self, script: &Script) {
        let moves: Vec<_> = script.commands.iter().filter(|it| it.moves_to.is_some()).collect();
        self.opacity.note_if(script.redirects.len() > MOST_PATHS, TOO_MUCH);
        for redirect in script.redirects.iter().take(MOST_PATHS) {
            let Word { text, expansion, .. } = &redirect.file;
            self.mention_word(text, *expansion >= Expansion::Words, &redirect.folder);
            if redirect.writes {
                self.add_change(&redirect.file, &redirect.folder, None);
            }
            let is_relative = !text.starts_with('/') && *expansion != Expansion::Home;
            self.opacity
                .note_if(is_relative && moves.len() > 1, "a redirection among several `cd`");
            let around = moves.first().map(|it| [Some(&it.folder), it.moves_to.as_ref()]);
            let folders: BTreeSet<_> =
                around.into_iter().flatten().flatten().chain([&redirect.folder]).collect();
            let file = if is_relative { format!("./{text}") } else { text.clone() };
            let project = self.project.as_deref();
            self.redirected.extend(folders.iter().map(|it| Path::new(&file, Some(it), project)));
        }
    }

    fn add_change(&mut self, word: &Word, folder: &str, command: Option<usize>) {
        if self.changes.len() < MOST_PATHS && !path::is_stream(&word.text) {
            let resolved = path::resolve_word(&word.text, folder);
            let is_known = !resolved.contains(['$', '`']) && !word.hides_choices();
            let path = is_known.then(|| self.locate(&resolved));
            self.changes.push(Change { path, command });
        }
    }

    fn mention_word(&mut self, text: &str, is_glob: bool, folder: &str) {
        self.mention_as(text, is_glob, Reach::Content, folder);
    }

    /// A path may also follow a sign, as in `if=a`, `-F f=@a`, `HEAD:a` and `-v a:/a`.
    fn mention_as(&mut self, text: &str, is_glob: bool, reach: Reach, folder: &str) {
        let after_sign = text.split_once('=').map(|(_, value)| value);
        for text in [Some(text), after_sign].into_iter().flatten() {
            if text.len() > LONGEST_FOLDER || text.contains('\n') {
                continue;
            }
            if text.contains("://") || text.starts_with("file:") {
                self.mention_url(text, folder);
                continue;
            }
            if text.split_once('@').is_some_and(|(_, place)| place.contains(':')) {
                self.mention_host(text);
            }
            let parts = text.split(':').filter(|_| text.contains(':'));
            for part in parts.chain([text]).filter(|part| !part.is_empty()) {
                let path = self.locate(&path::resolve_word(part.trim_start_matches('@'), folder));
                self.mention_path(Path { is_glob, is_word: true, reach, ..path });
            }
        }
    }

    /// A glob that picks the files to search. One that starts with `!` leaves files out.
    pub(super) fn mention_glob(&mut self, glob: &str, folder: &str) {
        let choices = path::choices(glob).unwrap_or_else(|| vec![glob.to_owned()]);
        for glob in choices.iter().flat_map(|it| it.split(',')).filter(|it| !it.starts_with('!')) {
            let path = self.locate(&path::resolve(glob, Some(folder)));
            self.mention_path(Path { is_glob: true, is_word: true, ..path });
        }
    }

    /// A host with no scheme, as in `example.org/a` and `ann@example.org:a`.
    fn mention_host(&mut self, text: &str) {
        if !text.starts_with(['/', '~', '.', '@']) && !text.contains("://") {
            self.mention_url(&format!("https://{text}"), ".");
        }
    }

    pub(super) fn mention_url(&mut self, url: &str, folder: &str) {
        let hosts = match Url::parse(url) {
            Url::File(file) => {
                return self.mention_path(Path::new(&file, Some(folder), self.project.as_deref()));
            }
            Url::Plain(host) => vec![host],
            Url::Doubtful(hosts) => hosts,
        };
        if self.mentioned_hosts.len() < MOST_PATHS {
            self.mentioned_hosts.extend(hosts.into_iter().filter(|host| !host.is_empty()));
        }
    }

    pub(super) fn mention_path(&mut self, path: Path) {
        let has_room = self.mentioned_paths.len() < MOST_PATHS;
        self.opacity.note_if(!has_room, TOO_MUCH);
        self.mentioned_paths.extend(has_room.then_some(path));
    }
}
