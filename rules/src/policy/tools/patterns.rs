//! The `path` and `host` of a list's entry.

use std::net::Ipv6Addr;

use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::tool::host;
use crate::tool::path::{self, Path};

/// A glob in which `*` stays within one folder, and `**` does not.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct PathPattern {
    /// It starts from the agent's own folder.
    is_relative: bool,
    exact: GlobSet,
    /// For denying. It ignores case, matches a home folder as `~`, and if relative, at any depth.
    loose: GlobSet,
    /// Its parts that have no wildcard, which a glob in a call may expand to.
    names: Vec<String>,
    /// It names one place, so that even a bare `*` there reaches it.
    is_rooted: bool,
    /// It is `./**` or the like, which at any depth would be every path.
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
            return path.within_project.as_ref().is_some_and(|it| self.loose.is_match(it));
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
        readings.iter().any(|reading| {
            self.loose.is_match(reading)
                || path::from_home(reading).is_some_and(|reading| self.loose.is_match(reading))
        })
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
        let is_whole_project = pattern.starts_with("./") && glob.starts_with('*');
        let is_relative = is_whole_project || !is_rooted && !glob.starts_with("**");
        let is_name = |part: &&str| !part.is_empty() && !part.contains(['*', '?', '[', '{', '~']);
        let names = glob.split('/').filter(is_name).map(str::to_owned).collect();
        let other = if is_relative && !is_whole_project {
            Some(format!("**/{glob}"))
        } else {
            path::from_home(&glob)
        };
        let loose = [Some(&glob), other.as_ref()].into_iter().flatten();
        let built = glob_set([&glob], false).and_then(|exact| Ok((exact, glob_set(loose, true)?)));
        let (exact, loose) = built.map_err(|error| format!("this is no glob: {}", error.kind()))?;
        Ok(Self { is_relative, exact, loose, names, is_rooted, is_whole_project })
    }
}

fn glob_set<'a>(
    globs: impl IntoIterator<Item = &'a String>,
    any_case: bool,
) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSet::builder();
    for glob in globs {
        // `notes/**` also matches `notes` itself, so that the folder can be listed.
        for glob in [Some(&**glob), glob.strip_suffix("/**")].into_iter().flatten() {
            let mut glob = GlobBuilder::new(glob);
            set.add(glob.literal_separator(true).case_insensitive(any_case).build()?);
        }
    }
    set.build()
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
