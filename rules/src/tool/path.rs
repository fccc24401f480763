//! Paths, resolved by their text alone. Links are not seen, and `~` stays `~`.

use percent_encoding::percent_decode_str;
use wildmatch::WildMatch;

const MOST_CHOICES: usize = 64;
const LONGEST_GLOB: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Path {
    /// It starts with `/` or `~`, unless it is relative and nothing says to what.
    pub(crate) resolved: String,
    /// The path relative to the agent's project, if it is inside that.
    pub(crate) within_project: Option<String>,
    pub(crate) is_glob: bool,
    /// It is a word of a command, and perhaps no path at all.
    pub(crate) is_word: bool,
    pub(crate) reach: Reach,
}

/// How much of a path a call gets at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    /// Whether it exists, and the names in it, as with `ls`.
    Names,
    #[default]
    Content,
    /// Every file below it too, as with `grep -r`.
    Tree,
}

impl Path {
    pub(super) fn new(written: &str, folder: Option<&str>, project: Option<&str>) -> Self {
        // Runtimes trim a path, and OpenClaw drops the `@` of a mention.
        let written = written.trim().trim_start_matches('@');
        let resolved = match file_url(written) {
            Some(path) => {
                resolve(&format!("/{}", percent_decode_str(path).decode_utf8_lossy()), None)
            }
            None => resolve(written, folder),
        };
        let within = match project {
            Some(project) => below(&resolved, project),
            None => Some(&*resolved).filter(|path| !is_rooted(path)),
        };
        let within_project = within.filter(|path| !climbs(path)).map(str::to_owned);
        Self { within_project, resolved, is_glob: false, is_word: false, reach: Reach::Content }
    }

    /// The same path, where `~` is taken for the home folder that the project lies in.
    pub(super) fn near(self, project: Option<&str>) -> Self {
        let within = || Some(below(&self.resolved, &from_home(project?)?)?.to_owned());
        let within_project = self.within_project.clone().or_else(within);
        Self { within_project: within_project.filter(|path| !climbs(path)), ..self }
    }
}

/// A word of a command, where `$PWD` is its folder. If it rests on another variable, it keeps a `$`.
pub(super) fn resolve_word(word: &str, folder: &str) -> String {
    let here = ["$PWD", "${PWD}", "$(pwd)"].iter().find_map(|here| word.strip_prefix(here));
    let here = here.filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let known = here.map(|rest| format!(".{rest}"));
    let word = known
        .or_else(|| Some(format!("~{}", after_home_variable(word)?)))
        .unwrap_or(word.to_owned());
    let resolved = resolve(&word, Some(folder));
    // `$X/..` is not the folder itself.
    let has_variable = word.contains('$') || !is_rooted(&word) && folder.contains('$');
    if has_variable && !resolved.contains('$') { format!("$OLDPWD/{resolved}") } else { resolved }
}

/// What `a.{js,ts}` stands for. `None` if it has too many choices, a range, or nested braces.
pub(super) fn choices(text: &str) -> Option<Vec<String>> {
    if !text.contains('{') || !(text.contains(',') || text.contains("..")) {
        return Some(vec![text.to_owned()]);
    }
    let mut parts = text.split('{');
    let mut all = vec![parts.next()?.to_owned()];
    for part in parts {
        let (group, rest) = part.split_once('}').filter(|(_, rest)| !rest.contains('}'))?;
        let endings: Vec<_> = match group.contains(',') {
            true => group.split(',').collect(),
            false if group.contains("..") => return None,
            false => {
                all.iter_mut().for_each(|start| start.extend(["{", part]));
                continue;
            }
        };
        if all.len() * endings.len() > MOST_CHOICES || text.len() > LONGEST_GLOB {
            return None;
        }
        let ended = |start| endings.iter().map(move |ending| format!("{start}{ending}{rest}"));
        all = all.iter().flat_map(ended).collect();
    }
    Some(all)
}

/// Whether a glob for one name matches `name`, in any case. As in a shell, `*` skips hidden files.
pub(crate) fn may_expand_to(glob: &str, name: &str) -> bool {
    if name.starts_with('.') && glob.starts_with(['*', '?']) || glob.len() > LONGEST_GLOB {
        return false;
    }
    // A class such as `[a-z]` is taken for any one character.
    let mut parts = glob.split('[');
    let start = parts.next().unwrap_or_default().to_owned();
    let glob =
        parts.fold(start, |start, part| start + "?" + part.split_once(']').map_or(part, |it| it.1));
    WildMatch::new_case_insensitive(&glob).matches(name)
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

/// Writing to one of these changes no file.
pub(super) fn is_stream(path: &str) -> bool {
    matches!(path, "/dev/null" | "/dev/stdout" | "/dev/stderr" | "/dev/tty")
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
