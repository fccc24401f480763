//! Paths, resolved by their text alone. Links are not seen, and `~` stays `~`.

use percent_encoding::percent_decode_str;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Path {
    /// It starts with `/` or `~`, unless it is relative and nothing says to what.
    pub(crate) resolved: String,
    /// The path relative to the agent's own folder, if it is inside that.
    pub(crate) within_cwd: Option<String>,
}

impl Path {
    pub(super) fn new(written: &str, folder: Option<&str>, cwd: Option<&str>) -> Self {
        // Runtimes trim a path, and OpenClaw drops the `@` of a mention.
        let written = written.trim().trim_start_matches('@');
        let resolved = match file_url(written) {
            Some(path) => {
                resolve(&format!("/{}", percent_decode_str(path).decode_utf8_lossy()), None)
            }
            None => resolve(written, folder),
        };
        let within_cwd = match cwd {
            Some(cwd) => below(&resolved, cwd),
            None => Some(&*resolved).filter(|path| !is_rooted(path)),
        };
        Self { within_cwd: within_cwd.filter(|path| !climbs(path)).map(str::to_owned), resolved }
    }
}

/// `path` from `base`, without `.`, doubled slashes or any `..` that can be undone.
pub(crate) fn resolve(path: &str, base: Option<&str>) -> String {
    let joined = match (after_home_variable(path), base) {
        (Some(rest), _) => format!("~{rest}"),
        (None, Some(base)) if !is_rooted(path) => format!("{base}/{path}"),
        (None, _) => path.to_owned(),
    };
    let mut parts = joined.split('/');
    let root = is_rooted(&joined).then(|| parts.next()).flatten();
    let mut kept = Vec::new();
    for part in parts {
        match (part, kept.last()) {
            ("" | ".", _) => {}
            ("..", Some(&last)) if last != ".." => _ = kept.pop(),
            ("..", _) if root == Some("") => {}
            _ => kept.push(part),
        }
    }
    match (root, kept.join("/")) {
        (None, rest) if rest.is_empty() => ".".to_owned(),
        // Not the home folder, but one that is called `~`.
        (None, rest) if rest.starts_with('~') => format!("./{rest}"),
        (None, rest) => rest,
        (Some(home), rest) if !home.is_empty() && rest.is_empty() => home.to_owned(),
        (Some(root), rest) => format!("{root}/{rest}"),
    }
}

/// Whether every runtime would take `written` for the same file.
pub(super) fn is_plain(written: &str) -> bool {
    let has_scheme = written.split('/').next().is_some_and(|first| first.contains(':'));
    let is_plain_url = |path: &str| written.contains(":///") && !path.contains(['%', '?', '#']);
    written.trim() == written
        && !written.starts_with('@')
        && !written.contains(|c: char| c.is_control() || matches!(c, '$' | '\\'))
        && (!has_scheme || file_url(written).is_some_and(is_plain_url))
}

/// `path` from `~`, if it lies where systems keep home folders.
pub(crate) fn from_home(path: &str) -> Option<String> {
    let after_user = |rest: &str| rest.find('/').map_or("", |at| &rest[at..]).to_owned();
    let homes = ["/home/", "/Users/", "~"];
    let rest = match below(path, "/root") {
        Some(rest) => format!("/{rest}"),
        None => homes.iter().find_map(|homes| path.strip_prefix(homes)).map(after_user)?,
    };
    Some(resolve(&format!("~{rest}"), None))
}

pub(crate) fn is_rooted(path: &str) -> bool {
    path.starts_with(['/', '~'])
}

pub(crate) fn climbs(path: &str) -> bool {
    path.split('/').any(|part| part == "..")
}

fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    match path.strip_prefix(folder.trim_end_matches('/'))? {
        "" | "/" => Some("."),
        rest => rest.strip_prefix('/'),
    }
}

fn after_home_variable(path: &str) -> Option<&str> {
    let rest = ["$HOME", "${HOME}", "${HOME:?}"].iter().find_map(|home| path.strip_prefix(home))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

/// The path in a `file:` URL.
fn file_url(url: &str) -> Option<&str> {
    let (_, rest) =
        url.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("file"))?;
    Some(match rest.strip_prefix("//") {
        Some(host_and_path) => host_and_path.find('/').map_or("", |at| &host_and_path[at..]),
        None => rest,
    })
}
