//! `tools.allow`, which admits only a call that is understood in full.

use super::Tools;
use super::command::{self, CommandPattern};
use super::entry::Entry;
use crate::tool::shell::Command;
use crate::tool::{Access, Construct, Tool};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Allowance {
    Allowed,
    Unlisted,
    /// An entry with arguments names the tool, but the call has something that it cannot judge.
    Beyond(Construct),
}

pub(crate) struct Useless {
    pub(crate) index: usize,
    /// No other part of the entry allows anything.
    pub(crate) is_whole: bool,
    pub(crate) why: String,
    pub(crate) help: &'static str,
}

impl Tools {
    /// Whether `allow` lists the tool outright, or covers every path, host and command of the call.
    /// A program needs no entry if it does nothing but its calls, which are each judged.
    pub(crate) fn allowance(&self, tool: &Tool) -> Allowance {
        if let Some(opacity) = tool.program {
            return match opacity.0 {
                Some(construct) if self.limits_commands() => Allowance::Beyond(construct),
                Some(_) if !self.lists_outright(tool) => Allowance::Unlisted,
                _ => Allowance::Allowed,
            };
        }
        if self.lists_outright(tool) {
            return Allowance::Allowed;
        }
        let is_meant =
            |entry: &&Entry| entry.has_arguments() && entry.surely_names(tool, tool.category);
        let entries: Vec<_> = self.allow.iter().filter(is_meant).collect();
        let (access, commands) =
            (&tool.access, entries.iter().flat_map(|it| &it.command).collect::<Vec<_>>());
        let has_no_chance = entries.is_empty() || commands.is_empty() && tool.is_shell();
        match access.opacity.0 {
            Some(_) if has_no_chance => Allowance::Unlisted,
            Some(construct) => Allowance::Beyond(construct),
            // Whoever may start a command may wait for it.
            None if tool.only_polls && tool.is_shell() && !commands.is_empty() => {
                Allowance::Allowed
            }
            None => Cover { entries, commands, access }.allowance(),
        }
    }

    /// Whether allowing a program outright allows this call inside it. `exec` is a shell's name too.
    pub(crate) fn excuses(&self, program: &Tool, call: &Tool) -> bool {
        call.is_shell() && self.lists_outright(program) && !self.limits_commands()
    }

    /// The entries that can allow nothing, or that have a command which cannot.
    pub(crate) fn useless_allows(&self) -> impl Iterator<Item = Useless> {
        self.allow.iter().enumerate().filter_map(|(index, entry)| {
            if !entry.writes_outside.is_empty() {
                let why = "`writes_outside` can only forbid".to_owned();
                let help = "move it to `deny` or `ask`, or allow a `path`";
                return Some(Useless { index, is_whole: true, why, help });
            }
            let constructs: Vec<_> =
                entry.command.iter().filter_map(CommandPattern::construct).collect();
            Some(Useless {
                index,
                is_whole: constructs.len()
                    == entry.command.len() + entry.path.len() + entry.host.len(),
                why: format!("no entry can allow a command with {}", constructs.first()?),
                help: "remove that command, or put it in a script and allow the script",
            })
        })
    }

    fn lists_outright(&self, tool: &Tool) -> bool {
        let is_listed = |category| {
            self.allow.iter().any(|it| !it.has_arguments() && it.surely_names(tool, category))
        };
        is_listed(None)
            || tool.is_category_sure && tool.categories.iter().all(|it| is_listed(Some(*it)))
    }

    fn limits_commands(&self) -> bool {
        self.allow.iter().any(|entry| !entry.command.is_empty())
    }
}

/// The entries that name a tool, against what one call of it accesses.
struct Cover<'a> {
    entries: Vec<&'a Entry>,
    commands: Vec<&'a CommandPattern>,
    access: &'a Access,
}

impl Cover<'_> {
    fn allowance(&self) -> Allowance {
        let Access { paths, hosts, script, redirected, .. } = self.access;
        let is_host =
            |host: &String| self.entries.iter().flat_map(|it| &it.host).any(|it| it.matches(host));
        let is_path = |path| self.entries.iter().flat_map(|it| &it.path).any(|it| it.covers(path));
        let is_covered = |one: &Command, patterns: &[&CommandPattern]| {
            command::is_covered(one, patterns)
                || !self.commands.is_empty()
                    && (self.stays_in_project(one) || one.is_filter() && one.input.is_none())
        };
        let does_something = paths.len() + hosts.len() > 0
            || script
                .commands
                .iter()
                .any(|it| !it.is_filter() || command::is_covered(it, &self.commands));
        let is_listed = does_something
            && paths.iter().all(is_path)
            && hosts.iter().all(is_host)
            && script.commands.iter().all(|one| is_covered(one, &self.commands));
        if !is_listed {
            return Allowance::Unlisted;
        }
        if !redirected.iter().all(is_path) {
            return Allowance::Beyond("a redirection to or from a file that is not allowed");
        }
        let anywhere: Vec<_> =
            self.commands.iter().copied().filter(|it| !it.depends_on_folder()).collect();
        // A `cd` may fail or be skipped, so every folder on the way counts.
        let mut has_moved = false;
        for one in &script.commands {
            has_moved |= !self.access.is_project(&one.folder);
            if has_moved && !is_covered(one, &anywhere) {
                return Allowance::Beyond("a relative name that means another file in its folder");
            }
            has_moved |= one.moves_to.as_ref().is_some_and(|it| !self.access.is_project(it));
        }
        Allowance::Allowed
    }

    /// A plain `cd` to a folder of the project, or to one that a `path` covers.
    fn stays_in_project(&self, command: &Command) -> bool {
        let ([cd, target], Some(folder)) = (&command.words[..], &command.moves_to) else {
            return false;
        };
        let folder = self.access.locate(folder);
        let is_listed = || self.entries.iter().flat_map(|it| &it.path).any(|it| it.covers(&folder));
        cd.text == "cd"
            && target.is_fixed()
            && !folder.resolved.contains('$')
            && (folder.within_project.is_some() || is_listed())
    }
}
