//! Tools' names.
//!
//! A runtime can often resolve a name in several ways. Allowing a call needs a certain match, while
//! a possible one is enough to deny it.

use super::{CATALOGUE, Category, Traits};

/// Prefixes that say nothing of which tool is meant.
const NAMESPACES: [&str; 6] =
    ["functions.", "functions/", "function.", "tools.", "tools/", "openclaw:core:"];
const RESOURCE_READ: &str = "resources/read";
/// How many words from its end a tool's own name is looked for in `mcp_server_tool`.
const MOST_WORDS: usize = 6;

/// A tool's name, in each of the forms that a runtime might resolve it to.
#[derive(Clone, Debug)]
pub struct ToolName {
    /// With `_` for each sign that could mean something in a list or a terminal.
    entry: String,
    /// In snake case, with its server.
    full: String,
    /// In snake case, without its server.
    own: String,
    /// The [`letters`] of those two.
    pub(super) sure: [String; 2],
    pub(super) lookalike: Option<String>,
    guesses: Vec<String>,
    /// Other names that surely mean it, such as the one that its runtime's hook gives it.
    pub(super) aliases: Vec<String>,
    /// It belongs to an MCP server or a toolset, whatever it is called.
    pub(crate) is_servers: bool,
    pub(super) is_action: bool,
}

impl ToolName {
    pub fn new(written: &str) -> Self {
        let name = without_namespaces(written.trim());
        let name = match name.rsplit_once(':') {
            Some((name, counter)) if counter.bytes().all(|byte| byte.is_ascii_digit()) => name,
            _ => name,
        };
        let full = snake_case(name);
        let mut guesses = vec![letters(written), letters(without_id_parts(name))];

        let last = name.rsplit(['.', '/', ':']).next().unwrap_or(name);
        let own = match (last.rsplit_once("__"), without_prefix(last, "mcp_")) {
            _ if name == RESOURCE_READ => name,
            (Some((_server, tool)), _) => tool,
            (None, Some(joined)) => {
                // Nothing marks where the server's name ends, so it may be more than one word.
                for (at, _) in joined.rmatch_indices('_').take(MOST_WORDS) {
                    guesses.insert(0, letters(&joined[at..]));
                }
                joined.split_once('_').map_or(joined, |(_server, tool)| tool)
            }
            (None, None) => last,
        };
        let sure = [letters(name), letters(own)];
        let entry = name.replace(|c: char| !c.is_alphanumeric() && !"-.@/".contains(c), "_");
        Self {
            entry,
            full,
            own: snake_case(own),
            sure,
            lookalike: None,
            guesses,
            aliases: Vec::new(),
            is_servers: false,
            is_action: false,
        }
    }

    /// An action of a toolset: `click` in `browser` is both `browser_click` and `browser`.
    pub(crate) fn in_toolset(toolset: &str, action: &str) -> Self {
        let family = toolset.split("_toolset").next().unwrap_or(toolset);
        let mut name = Self::new(&snake_case(&format!("{family} {action}")));
        name.sure[1] = letters(family);
        name.guesses.insert(0, letters(action));
        Self { is_servers: true, is_action: true, ..name }
    }

    /// The name in a call's id, such as `functions.exec:0`, which stands in for an empty one.
    pub(crate) fn from_id(id: &str) -> Self {
        Self::new(without_id_parts(id.trim()))
    }

    /// In snake case, without namespace or server.
    pub fn own(&self) -> &str {
        &self.own
    }

    /// How a list would name this tool and no other server's.
    pub(crate) fn as_entry(&self) -> &str {
        &self.entry
    }

    /// Its letters, with those of its server.
    pub(crate) fn qualified(&self) -> &str {
        &self.sure[0]
    }

    /// Whether it is a runtime's own tool, which the catalogue lists by its whole name.
    pub(crate) fn is_native(&self, traits: &Traits) -> bool {
        !self.is_servers && traits.names.iter().any(|it| it.matcher.matches(self.qualified()))
    }

    /// Codex's `exec`, which takes a program as free text.
    pub(crate) fn is_program_runner(&self) -> bool {
        !self.is_servers && self.qualified() == "exec"
    }

    /// Their quoting differs from bash's, so parsing them as bash can deny a call but not allow it.
    pub(crate) fn is_windows_shell(&self) -> bool {
        matches!(self.own.rsplit('_').next(), Some("powershell" | "pwsh" | "cmd"))
            && self.own != "run_terminal_cmd"
            || self.own.ends_with("power_shell")
    }

    /// With those of its server.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        self.full.split('_')
    }

    pub(crate) fn has_word(&self, words: &[String]) -> bool {
        self.own.split('_').any(|own| words.iter().any(|word| word == own))
    }

    /// `resource` is the category of what it reads, if it reads an MCP resource.
    pub(crate) fn add_aliases(&mut self, traits: &Traits, resource: Option<Category>) {
        let readers = resource.and_then(|category| CATALOGUE.readers.get(&category));
        let own = Some(&traits.also).filter(|_| self.is_native(traits) || traits.resource);
        self.aliases.extend(own.into_iter().chain(readers).flatten().map(|it| letters(it)));
    }

    /// Notes that it is also `namespace.name`.
    pub(crate) fn put_in(&mut self, namespace: &str) {
        self.aliases.push(letters(namespace) + self.qualified());
    }

    /// Notes that a runtime may run `known` in its place.
    pub(crate) fn resembles(&mut self, known: &str) {
        self.lookalike = Some(letters(known)).filter(|known| !self.sure.contains(known));
    }

    /// Notes another name that the call goes by.
    pub(crate) fn may_be(&mut self, other: &str) {
        self.guesses.push(letters(other));
    }

    /// From 0 to 1, and never less than Python's `difflib` gives.
    pub(super) fn likeness(&self, known: &str) -> f64 {
        let name = self.full.trim_end_matches("_tool");
        2.0 * longest_common_subsequence(name, known) as f64 / (name.len() + known.len()) as f64
    }

    pub(super) fn sure_forms(&self) -> impl Iterator<Item = &str> {
        // If a runtime would run `terminal.ls` as `terminal`, it must not count as `ls`.
        let count = if self.lookalike.is_some() { 1 } else { 2 };
        self.sure.iter().take(count).map(String::as_str)
    }

    /// The likeliest first.
    pub(super) fn guesses(&self) -> impl Iterator<Item = &str> {
        self.lookalike.iter().chain(&self.guesses).map(String::as_str)
    }
}

/// Drops case and separators, so that `WebFetch`, `web_fetch` and `web-fetch` agree.
pub(crate) fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn snake_case(name: &str) -> String {
    let mut snake = String::with_capacity(name.len());
    let mut previous = '_';
    for c in name.chars() {
        let starts_word =
            !previous.is_alphanumeric() || previous.is_lowercase() && c.is_uppercase();
        if c.is_alphanumeric() {
            if starts_word && !snake.is_empty() {
                snake.push('_');
            }
            snake.extend(c.to_lowercase());
        }
        previous = c;
    }
    snake
}

pub(super) fn without_namespaces(mut name: &str) -> &str {
    while let Some(rest) = NAMESPACES.iter().find_map(|prefix| without_prefix(name, prefix)) {
        name = rest;
    }
    name
}

/// `exec`, from `functions.exec:0` or `functions_exec_0`.
fn without_id_parts(id: &str) -> &str {
    let name = without_prefix(id, "functions").unwrap_or(id);
    name.trim_matches(|c: char| !c.is_alphabetic())
}

fn without_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = name.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

fn longest_common_subsequence(a: &str, b: &str) -> usize {
    let mut row = vec![0; b.len() + 1];
    for x in a.bytes() {
        let mut diagonal = 0;
        for (at, y) in b.bytes().enumerate() {
            let longest = if x == y { diagonal + 1 } else { row[at].max(row[at + 1]) };
            diagonal = std::mem::replace(&mut row[at + 1], longest);
        }
    }
    row[b.len()]
}
