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
}

impl PathPattern {
    /// For allowing: the path surely lies here.
    pub(super) fn covers(&self, path: &Path) -> bool {
        let known = if self.is_relative { path.within_cwd.as_ref() } else { Some(&path.resolved) };
        known.is_some_and(|known| !path::climbs(known) && self.exact.is_match(known))
    }

    /// For denying: the path may lie here.
    pub(super) fn may_match(&self, path: &Path) -> bool {
        let path = &*path.resolved;
        let mut readings = vec![path.to_owned()];
        if !path::is_rooted(path) || path::climbs(path) {
            // Where it starts is unknown, so try the two places that `..` tends to lead to.
            let rest = path.rsplit_once("../").map_or(path, |(_, rest)| rest);
            readings.extend(["/", "~"].map(|start| path::resolve(rest, Some(start))));
        }
        readings.iter().any(|reading| {
            self.loose.is_match(reading)
                || path::from_home(reading).is_some_and(|reading| self.loose.is_match(reading))
        })
    }
}

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        if pattern.is_empty() || path::climbs(&pattern) || pattern.contains("://") {
            return Err(r#"expected a file's path with no `..`, such as "/srv/notes/**""#.into());
        }
        let glob = path::resolve(&pattern, None);
        let is_relative = !path::is_rooted(&glob) && !glob.starts_with("**");
        let other = if is_relative { Some(format!("**/{glob}")) } else { path::from_home(&glob) };
        let loose = [Some(&glob), other.as_ref()].into_iter().flatten();
        let built = glob_set([&glob], false).and_then(|exact| Ok((exact, glob_set(loose, true)?)));
        let (exact, loose) = built.map_err(|error| format!("this is no glob: {}", error.kind()))?;
        Ok(Self { is_relative, exact, loose })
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
