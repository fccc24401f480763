//! One entry of `tools.allow`, `tools.deny` or `tools.ask`.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::command::CommandPattern;
use super::patterns::{HostPattern, PathPattern};
use crate::tool::catalogue::{CATALOGUE, Category, Pattern};
use crate::tool::{Access, Change, Tool};

/// An empty field sets no condition.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
pub(crate) struct Entry {
    #[serde(deserialize_with = "one_or_more")]
    pub(super) tool: Vec<Name>,
    #[serde(deserialize_with = "one_or_more")]
    pub(super) category: Vec<Kind>,
    #[serde(deserialize_with = "one_or_more")]
    pub(super) command: Vec<CommandPattern>,
    #[serde(deserialize_with = "one_or_more")]
    pub(super) path: Vec<PathPattern>,
    #[serde(deserialize_with = "one_or_more")]
    pub(super) host: Vec<HostPattern>,
    /// The call changes a file that none of these holds. With `command`, that command does.
    #[serde(deserialize_with = "one_or_more")]
    pub(super) writes_outside: Vec<PathPattern>,
}

/// One item of `tool`. A bare name such as `"network"` stands for a tool and for a category.
#[derive(Clone, Debug)]
pub(super) struct Name {
    pub(super) pattern: Option<Pattern>,
    pub(super) category: Option<Category>,
    /// It is a category's name, and no known tool's.
    pub(super) is_like_category: bool,
}

/// One item of `category`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kind(pub(super) Category);

impl Entry {
    /// Whether it surely means this tool, as one of `category`.
    pub(super) fn surely_names(&self, tool: &Tool, category: Option<Category>) -> bool {
        let category = category.filter(|_| tool.is_category_sure);
        self.names(category.as_slice(), |pattern| pattern.surely_names(&tool.names))
    }

    /// Whether it may mean this tool, and any path, host or command of the call.
    pub(super) fn may_match(&self, tool: &Tool) -> bool {
        let is_named = self.names(&tool.categories, |pattern| pattern.may_name(&tool.names));
        let patterns = || self.tool.iter().filter_map(|name| name.pattern.as_ref());
        // Each runtime has several shells, and a ban on one would only send the agent to the next.
        let is_for_one_server = !self.tool.is_empty()
            && patterns().filter(|it| it.names_server).count() == self.tool.len();
        let for_any_shell = tool.is_shell()
            && (!self.command.is_empty() && !is_for_one_server
                || patterns().flat_map(|it| CATALOGUE.listing(it)).any(|traits| traits.shell));
        match self.has_arguments() {
            true => (is_named || for_any_shell) && self.may_match_arguments(&tool.access),
            false => is_named,
        }
    }

    fn may_match_arguments(&self, access: &Access) -> bool {
        let paths = || access.paths.iter().chain(&access.mentioned_paths);
        let hosts = || access.hosts.iter().chain(&access.mentioned_hosts);
        let commands = &access.script.commands;
        let is_listed = |command| self.command.iter().any(|own| own.may_match(command));
        let is_outside = |Change { path, command }: &Change| {
            let lies_outside = |path| !self.writes_outside.iter().any(|own| own.holds(path));
            match self.command.is_empty() {
                true => path.as_ref().is_some_and(lies_outside),
                // Only here does a computed path count, or any loop over files would match.
                false => {
                    command.is_some_and(|at| is_listed(&commands[at]))
                        && path.as_ref().is_none_or(lies_outside)
                }
            }
        };
        self.path.iter().any(|own| paths().any(|path| own.may_match(path)))
            || self.host.iter().any(|own| hosts().any(|host| own.matches(host)))
            || match self.writes_outside.is_empty() {
                true => commands.iter().any(is_listed),
                false => access.changes.iter().any(is_outside),
            }
    }

    fn names(&self, categories: &[Category], is_name: impl Fn(&Pattern) -> bool) -> bool {
        let is_meant = |name: &Name| {
            name.pattern.as_ref().is_some_and(&is_name)
                || name.category.is_some_and(|it| categories.contains(&it))
        };
        (self.tool.is_empty() || self.tool.iter().any(is_meant))
            && (self.category.is_empty()
                || self.category.iter().any(|it| categories.contains(&it.0)))
    }

    pub(super) fn has_arguments(&self) -> bool {
        !(self.command.is_empty()
            && self.path.is_empty()
            && self.host.is_empty()
            && self.writes_outside.is_empty())
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        let category = from_str::<Kind, D::Error>(&name).map(|kind| kind.0);
        if name.starts_with(CATEGORY) {
            return Ok(Self { pattern: None, category: Some(category?), is_like_category: false });
        }
        let pattern = from_str(&name)?;
        let is_like_category = category.is_ok() && CATALOGUE.listing(&pattern).next().is_none();
        Ok(Self { pattern: Some(pattern), category: None, is_like_category })
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        from_str(name.trim_start_matches(CATEGORY).trim()).map(Self)
    }
}

const CATEGORY: &str = "category:";

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(NameOrTable)
    }
}

struct NameOrTable;

impl<'de> Visitor<'de> for NameOrTable {
    type Value = Entry;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"a string, or a table such as { tool = "exec", command = "uptime" }"#)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Entry, E> {
        let mut tool: Name = from_str(name)?;
        tool.category = tool.category.or_else(|| from_str::<_, E>(name).ok());
        Ok(Entry { tool: vec![tool], ..Entry::default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Entry, A::Error> {
        let entry = Entry::deserialize(MapAccessDeserializer::new(table))?;
        entry.fault().map_or(Ok(entry), |fault| Err(de::Error::custom(fault)))
    }
}

fn one_or_more<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    struct OneOrMore<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMore<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string or a list of strings")
        }

        fn visit_str<E: de::Error>(self, one: &str) -> Result<Vec<T>, E> {
            Ok(vec![from_str(one)?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
            let all = Vec::deserialize(SeqAccessDeserializer::new(list))?;
            if all.is_empty() {
                return Err(de::Error::custom(
                    "this list is empty, so fill it or remove the entry",
                ));
            }
            Ok(all)
        }
    }

    input.deserialize_any(OneOrMore(PhantomData))
}

fn from_str<'de, T: Deserialize<'de>, E: de::Error>(text: &str) -> Result<T, E> {
    T::deserialize(StrDeserializer::new(text))
}
