//! One entry of `tools.allow`, `tools.deny` or `tools.ask`.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::command::CommandPattern;
use super::patterns::{HostPattern, PathPattern};
use crate::tool::catalogue::{Category, Pattern};
use crate::tool::{Access, Tool};

/// An empty field sets no condition.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
pub(crate) struct Entry {
    #[serde(deserialize_with = "one_or_more")]
    tool: Vec<Pattern>,
    #[serde(deserialize_with = "one_or_more")]
    category: Vec<Category>,
    #[serde(deserialize_with = "one_or_more")]
    pub(super) command: Vec<CommandPattern>,
    #[serde(deserialize_with = "one_or_more")]
    pub(super) path: Vec<PathPattern>,
    #[serde(deserialize_with = "one_or_more")]
    pub(super) host: Vec<HostPattern>,
    /// The category that a bare name such as `"network"` stands for, besides a tool of that name.
    #[serde(skip)]
    same_named_category: Option<Category>,
}

impl Entry {
    pub(super) fn surely_names(&self, tool: &Tool) -> bool {
        let category = tool.category.filter(|_| tool.is_category_sure);
        self.names(category, |pattern| pattern.surely_names(&tool.names))
    }

    /// Whether it may mean this tool, and any path, host or command of the call.
    pub(super) fn may_match(&self, tool: &Tool) -> bool {
        let Access { paths, hosts, script, .. } = &tool.access;
        self.names(tool.category, |pattern| pattern.may_name(&tool.names))
            && (!self.has_arguments()
                || self.path.iter().any(|own| paths.iter().any(|path| own.may_match(path)))
                || self.host.iter().any(|own| hosts.iter().any(|host| own.matches(host)))
                || self
                    .command
                    .iter()
                    .any(|own| script.commands.iter().any(|it| own.may_match(it))))
    }

    fn names(&self, category: Option<Category>, is_name: impl Fn(&Pattern) -> bool) -> bool {
        let by_name = self.tool.is_empty() || self.tool.iter().any(is_name);
        let by_category =
            self.category.is_empty() || category.is_some_and(|it| self.category.contains(&it));
        by_name && by_category || category.is_some() && category == self.same_named_category
    }

    pub(super) fn has_arguments(&self) -> bool {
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
