//! Recognises the calls whose arguments leave the machine, though they are no message.

use std::net::IpAddr;

use super::Tool;
use super::catalogue::{CATALOGUE, Category};
use super::host::Url;
use super::sending::only_reads;
use super::shell::{Named, Word};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Request {
    /// A network tool, or one that publishes something such as an issue.
    Tool,
    /// A command that runs a network client, such as `curl`.
    Command,
    /// Nothing is known of the tool, so it may make one.
    Possible,
}

impl Tool<'_> {
    pub(crate) fn request(&self) -> Option<Request> {
        let (words, name) = (&CATALOGUE.words, &self.names);
        let is_unknown = self.categories.is_empty() && !self.is_harmless && self.spawns.is_none();
        let publishes = name.has_word(&words.posting)
            && name.has_word(&words.publications)
            && !self.is_category_sure
            && !only_reads(name);
        if publishes || self.categories.contains(&Category::Network) {
            return Some(Request::Tool);
        }
        let command = self.clients().next().map(|_| Request::Command);
        command.or(is_unknown.then_some(Request::Possible))
    }

    /// Whether it has addresses, and all are on this machine.
    pub(crate) fn stays_local(&self) -> bool {
        let is_url = |word: &&Word| {
            word.text.contains("://") || LOCAL.iter().any(|it| word.text.starts_with(it))
        };
        let in_commands = self.clients().flatten().filter(is_url).map(|it| Url::parse(&it.text));
        let in_commands = in_commands.map(|url| matches!(url, Url::Plain(host) if is_local(&host)));
        let mut all = self.access.hosts.iter().map(|it| is_local(it)).chain(in_commands).peekable();
        all.peek().is_some() && all.all(|is_local| is_local)
    }

    /// The words of each network client that it runs.
    fn clients(&self) -> impl Iterator<Item = &[Word]> {
        let programs = self.access.script.commands.iter().flat_map(|command| command.layers());
        programs.filter(|words| Named::by(words, false).takes_hosts)
    }
}

fn is_local(host: &str) -> bool {
    host == "localhost"
        || host.ends_with(".localhost")
        || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback() || it.is_unspecified())
}

/// How a local address with no scheme starts.
const LOCAL: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
