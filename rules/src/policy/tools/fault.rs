//! Entries that can match nothing, which would leave the operator trusting a rule that never applies.

use super::entry::{Entry, Name};
use crate::tool::catalogue::{Address, CATALOGUE, Category, Traits};

const NO_COMMAND: &str =
    r#"no tool here takes a command: name a shell, such as "Bash", or use `path` or `host`"#;
const NO_PATH: &str = "no tool here takes a path: name one that does, or leave the path out";
const NO_HOST: &str =
    r#"no tool here takes a URL: name one that does, such as "web_fetch", or leave `host` out"#;
const NO_OVERLAP: &str =
    "no tool here is in that category: keep `tool` or `category`, or make two entries";

impl Entry {
    /// The cause and its remedy.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let (has_tools, categories): (_, Vec<_>) =
            (!self.tool.is_empty(), self.category.iter().map(|it| it.0).collect());
        if !has_tools && categories.is_empty() && !self.has_arguments() {
            return Some("an entry needs a tool, category, command, path or host");
        }
        if self.has_arguments() && self.tool.iter().any(|name| name.is_like_category) {
            return Some(r#"`tool` here names a category: write it as "category:NAME""#);
        }
        if has_tools
            && !categories.is_empty()
            && !self.tool.iter().any(|it| it.may_be_in(&categories))
        {
            return Some(NO_OVERLAP);
        }
        let is_taken = |address| {
            (!has_tools || self.tool.iter().any(|name| name.takes(address)))
                && (categories.is_empty() || categories.iter().any(|it| it.takes(address)))
        };
        let asked = [
            (self.command.len(), Address::Command, NO_COMMAND),
            (self.path.len() + self.writes_outside.len(), Address::Path, NO_PATH),
            (self.host.len(), Address::Host, NO_HOST),
        ];
        let mut asked = asked.into_iter().filter(|(count, ..)| *count > 0);
        let can_match = asked.clone().any(|(_, address, _)| is_taken(address));
        asked.next().filter(|_| !can_match).map(|(.., fault)| fault)
    }
}

/// A tool that the catalogue does not list may be and take anything.
impl Name {
    fn may_be_in(&self, categories: &[Category]) -> bool {
        let known = self.listing().map(|traits| traits.category).chain(self.category.map(Some));
        known.map(|it| it.is_none_or(|it| categories.contains(&it))).max().unwrap_or(true)
    }

    fn takes(&self, address: Address) -> bool {
        let known = self.listing().map(|traits| traits.takes(address));
        known.chain(self.category.map(|it| it.takes(address))).max().unwrap_or(true)
    }

    fn listing(&self) -> impl Iterator<Item = &Traits> {
        self.pattern.iter().flat_map(|pattern| CATALOGUE.listing(pattern))
    }
}
