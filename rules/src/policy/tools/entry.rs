//! One entry of `tools.allow`, `tools.deny` or `tools.ask`, and what a list of them matches.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::command::{self, CommandPattern};
use super::patterns::{HostPattern, PathPattern};
use crate::tool::Tool;
use crate::tool::catalogue::{Category, Pattern};

#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct List(Vec<Entry>);

impl List {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For allowing: the tool is listed outright, or the entries cover all that it reaches.
    pub(crate) fn covers(&self, tool: &Tool) -> bool {
        let entries: Vec<_> = self.0.iter().filter(|entry| entry.surely_names(tool)).collect();
        if entries.iter().any(|entry| !entry.has_arguments()) {
            return true;
        }
        let paths = || entries.iter().flat_map(|entry| &entry.path);
        let hosts = || entries.iter().flat_map(|entry| &entry.host);
        let commands: Vec<_> = entries.iter().flat_map(|entry| &entry.command).collect();

        let access = &tool.access;
        !access.is_opaque
            && access.paths.len() + access.hosts.len() + access.script.commands.len() > 0
            && access.paths.iter().all(|path| paths().any(|pattern| pattern.covers(path)))
            && access.hosts.iter().all(|host| hosts().any(|pattern| pattern.matches(host)))
            && access.script.commands.iter().all(|one| command::is_covered(one, &commands))
    }

    /// For denying and asking: an entry may mean the tool, or anything that it reaches.
    pub(crate) fn may_match(&self, tool: &Tool) -> bool {
        let access = &tool.access;
        self.0.iter().filter(|entry| entry.may_name(tool)).any(|entry| {
            !entry.has_arguments()
                || any_pair(&entry.path, &access.paths, PathPattern::may_match)
                || any_pair(&entry.host, &access.hosts, |pattern, host| pattern.matches(host))
                || any_pair(&entry.command, &access.script.commands, CommandPattern::may_match)
        })
    }
}

fn any_pair<P, I: IntoIterator<Item: Copy>>(
    patterns: &[P],
    items: I,
    matches: impl Fn(&P, I::Item) -> bool,
) -> bool {
    items.into_iter().any(|item| patterns.iter().any(|pattern| matches(pattern, item)))
}

/// An empty field sets no condition.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
struct Entry {
    #[serde(deserialize_with = "one_or_more")]
    tool: Vec<Pattern>,
    #[serde(deserialize_with = "one_or_more")]
    category: Vec<Category>,
    #[serde(deserialize_with = "one_or_more")]
    command: Vec<CommandPattern>,
    #[serde(deserialize_with = "one_or_more")]
    path: Vec<PathPattern>,
    #[serde(deserialize_with = "one_or_more")]
    host: Vec<HostPattern>,
    /// The category that a bare name such as `"network"` stands for, besides a tool of that name.
    #[serde(skip)]
    same_named_category: Option<Category>,
}

impl Entry {
    fn surely_names(&self, tool: &Tool) -> bool {
        let category = tool.category.filter(|_| tool.is_category_sure);
        self.names(category, |pattern| pattern.surely_names(&tool.names))
    }

    fn may_name(&self, tool: &Tool) -> bool {
        self.names(tool.category, |pattern| pattern.may_name(&tool.names))
    }

    fn names(&self, category: Option<Category>, is_name: impl Fn(&Pattern) -> bool) -> bool {
        let by_name = self.tool.is_empty() || self.tool.iter().any(is_name);
        let by_category =
            self.category.is_empty() || category.is_some_and(|it| self.category.contains(&it));
        by_name && by_category || category.is_some() && category == self.same_named_category
    }

    fn has_arguments(&self) -> bool {
        !(self.command.is_empty() && self.path.is_empty() && self.host.is_empty())
    }
}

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
        Ok(match name.strip_prefix("category:") {
            Some(category) => {
                Entry { category: vec![from_str(category.trim())?], ..Entry::default() }
            }
            None => {
                let same_named_category = from_str::<_, E>(name).ok();
                Entry { tool: vec![from_str(name)?], same_named_category, ..Entry::default() }
            }
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Entry, A::Error> {
        let entry = Entry::deserialize(MapAccessDeserializer::new(table))?;
        if entry.tool.is_empty() && entry.category.is_empty() && !entry.has_arguments() {
            return Err(de::Error::custom(
                "an entry needs a tool, category, command, path or host",
            ));
        }
        Ok(entry)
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
