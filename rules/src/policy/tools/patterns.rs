//! The `path` and `host` of a list's entry.

use std::net::Ipv6Addr;

use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::tool::host;
use crate::tool::path::{self, Path, Reach};

/// A glob in which `*` stays within one folder, and `**` does not.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct PathPattern {
    /// It starts from the agent's own folder.
    is_relative: bool,
    exact: GlobSet,
    /// For denying. It ignores case, matches a home folder as `~`, and if relative, at any depth.
    loose: GlobSet,
    /// The folders that it names on the way: `~` and `~/.aws`, for `~/.aws/credentials`.
    parents: GlobSet,
    /// Its parts that have no wildcard, which a glob in a call may expand to.
    names: Vec<String>,
    /// It names one place, so that even a bare `*` there reaches it.
    is_rooted: bool,
    /// It ends in `**`, so that even a list of names shows what it holds.
    is_folder: bool,
    /// It is `./**`, which at any depth would be every path.
    is_whole_project: bool,
}

impl PathPattern {
    /// For allowing: the path surely lies here.
    pub(super) fn covers(&self, path: &Path) -> bool {
        let known =
            if self.is_relative { path.within_project.as_ref() } else { Some(&path.resolved) };
        known.is_some_and(|known| !path::climbs(known) && self.exact.is_match(known))
    }

    /// The same, where a path in any home folder is taken to be in `~`.
    pub(super) fn holds(&self, path: &Path) -> bool {
        let in_home = || path::from_home(&path.resolved).filter(|_| self.is_rooted);
        self.covers(path)
            || in_home().is_some_and(|it| !path::climbs(&it) && self.exact.is_match(it))
    }

    /// For denying: the path may lie here.
    pub(super) fn may_match(&self, path: &Path) -> bool {
        if self.is_whole_project {
            return path.within_project.is_some();
        }
        if path.reach == Reach::Names && !self.is_folder {
            return false;
        }
        let written = &*path.resolved;
        let mut readings = vec![written.to_owned()];
        if path::climbs(written) || !path::is_rooted(written) && !path.is_word {
            // Where it starts is unknown, so try the two places that `..` tends to lead to.
            let rest = written.rsplit_once("../").map_or(written, |(_, rest)| rest);
            readings.extend(["/", "~"].map(|start| path::resolve(rest, Some(start))));
        }
        if path.is_glob {
            readings.extend([written.replace('*', ""), self.expanded(written)]);
        }
        // Within the project, one denied file would otherwise stop every search.
        let takes_tree = path.reach == Reach::Tree && path.within_project.is_none();
        let is_match =
            |it: &str| self.loose.is_match(it) || takes_tree && self.parents.is_match(it);
        readings
            .iter()
            .any(|it| is_match(it) || path::from_home(it).is_some_and(|it| is_match(&it)))
    }

    /// `glob`, as if it expanded to this pattern's names. `src/*` could reach any name at all, so
    /// it counts only against a pattern for that very folder.
    fn expanded<'a>(&'a self, glob: &'a str) -> String {
        let mut from = 0;
        let expand = |part: &'a str| {
            let counts = part != "**" && (self.is_rooted || from > 0 || !part.starts_with('*'));
            let fits = |name: &String| counts && path::may_expand_to(part, name);
            let Some(at) = self.names[from..].iter().position(fits) else { return part };
            from += at + 1;
            &self.names[from - 1]
        };
        glob.split('/').map(expand).collect::<Vec<_>>().join("/")
    }
}

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        if pattern.is_empty() || path::climbs(&pattern) || pattern.contains("://") {
            return Err(r#"expected a file's path with no `..`, such as "/srv/notes/**""#.into());
        }
        let glob = path::resolve(&pattern, None);
        if glob.starts_with('$') || glob.contains("${") {
            return Err(r#"a path takes no variable: write "~/a", or "./a" in the project"#.into());
        }
        let is_rooted = path::is_rooted(&glob);
        let is_whole_project = pattern.starts_with("./") && glob == "**";
        let is_relative = pattern.starts_with("./") || !is_rooted && !glob.starts_with("**");
        let is_name = |part: &&str| !part.is_empty() && !part.contains(['*', '?', '[', '{', '~']);
        let names = glob.split('/').filter(is_name).map(str::to_owned).collect();
        let other = if is_relative { Some(format!("**/{glob}")) } else { path::from_home(&glob) };
        let loose = || [Some(&*glob), other.as_deref()].into_iter().flatten();
        Ok(Self {
            is_relative,
            exact: glob_set([&*glob], false)?,
            loose: glob_set(loose(), true)?,
            parents: glob_set(loose().flat_map(parents), true)?,
            names,
            is_rooted,
            is_folder: glob.ends_with("**"),
            is_whole_project,
        })
    }
}

fn parents(glob: &str) -> impl Iterator<Item = &str> {
    let starts = glob.match_indices('/').map(|(at, _)| &glob[..at]);
    let is_named = |start: &&str| {
        !(start.is_empty() || start.ends_with('*') || start.contains(['[', '{', '\\']))
    };
    starts.filter(is_named).chain(path::is_rooted(glob).then_some("/"))
}

fn glob_set<'a>(
    globs: impl IntoIterator<Item = &'a str>,
    any_case: bool,
) -> Result<GlobSet, String> {
    let explain = |error: globset::Error| format!("this is no glob: {}", error.kind());
    let mut set = GlobSet::builder();
    for glob in globs {
        // `notes/**` also matches `notes` itself, so that the folder can be listed.
        for glob in [Some(glob), glob.strip_suffix("/**")].into_iter().flatten() {
            let mut glob = GlobBuilder::new(glob);
            set.add(
                glob.literal_separator(true).case_insensitive(any_case).build().map_err(explain)?,
            );
        }
    }
    set.build().map_err(explain)
}

/// A host's name or address, where `*` stands for any run of characters.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct HostPattern(WildMatch);

impl HostPattern {
    pub(super) fn matches(&self, host: &str) -> bool {
        self.0.matches(host)
    }
}

impl TryFrom<String> for HostPattern {
    type Error = &'static str;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        let host = host::canonical(&pattern);
        let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._*".contains(c));
        if is_name && !host.is_empty() || host.parse::<Ipv6Addr>().is_ok() {
            Ok(Self(WildMatch::new(&host)))
        } else {
            Err(r#"expected a host in ASCII with no scheme, port or path, such as "*.example.org""#)
        }
    }
}
