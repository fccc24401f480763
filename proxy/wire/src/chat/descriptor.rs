//! All that the proxy knows of a channel's protocols.

use bytes::Bytes;
use http::request::Builder;
use outwarden_rules::file::Dialect;
use outwarden_rules::{Channel, Chat, Inbound, Markup, Message};
use serde_json::Value;

use super::{ChatApi, Link};
use crate::compression::Undecodable;
use crate::json::Raw;
use crate::path::Path;
use crate::unreadable::Result;

/// One chat service. Start from [`Self::new`], and fill in what it has.
pub struct Descriptor {
    pub channel: Channel,
    pub upstreams: &'static [BuiltIn],
    /// Its APIs for sending, by their `dialect` in the rule file. Sockets go with the first.
    pub apis: &'static [(Dialect, &'static dyn ChatApi)],
    /// What a plain send to a chat decodes to, given the chat, the text and a parse mode.
    pub(crate) example: fn(&str, &str, Option<&str>) -> Option<Message>,
    /// The markup of the texts that it hands to agents.
    pub(crate) markup: Markup,
    /// Reads the chat and the account in a reported message as a send would spell them.
    pub address: Option<fn(&str, &str) -> Address>,
    /// If this path, in lower case, is a long poll: a reader of updates, and an answer with none.
    pub(crate) poll: Option<fn(&Path) -> OpenedPoll>,
    /// Starts to follow a WebSocket, unless the query of its URL asks for an unknown encoding.
    pub(crate) socket: Option<fn(&str) -> OpenedSocket>,
    /// The URLs that its answers hand out.
    pub links: &'static [&'static Link],
    pub(crate) notifier: Option<Notifier>,
}

type Address = (Chat, String);
type OpenedPoll = Option<(Box<UpdateReader>, &'static str)>;
type OpenedSocket = Option<Box<dyn SocketProtocol>>;
pub(crate) type UpdateReader = dyn Fn(&Value) -> Option<Inbound> + Send + Sync;

impl Descriptor {
    pub(crate) const fn new(channel: Channel) -> Self {
        Self {
            channel,
            upstreams: &[],
            apis: &[],
            example: |_, _, _| None,
            markup: Markup::Plain,
            address: None,
            poll: None,
            socket: None,
            links: &[],
            notifier: None,
        }
    }

    /// Whether a WebSocket to an upstream with this dialect carries the channel's messages.
    pub fn has_socket_on(&self, dialect: Dialect) -> bool {
        self.socket.is_some() && self.apis.first().is_some_and(|(own, _)| *own == dialect)
    }

    /// Whether its inbound messages can pass through the proxy, which webhooks do not.
    pub fn is_observable(&self) -> bool {
        self.poll.is_some() || self.socket.is_some()
    }
}

/// An upstream that needs no line in the rule file.
pub struct BuiltIn {
    pub name: &'static str,
    pub dialect: Dialect,
    pub url: &'static str,
    pub hosts: &'static [&'static str],
    /// The upstream whose `url` and `ca_file` it takes, unless it has a table of its own. It has
    /// that one's dialect, since it may then be sent to a server that takes messages too.
    pub follows: Option<&'static str>,
}

impl BuiltIn {
    pub const fn new(
        name: &'static str,
        dialect: Dialect,
        url: &'static str,
        hosts: &'static [&'static str],
    ) -> Self {
        Self { name, dialect, url, hosts, follows: None }
    }

    pub(crate) const fn following(self, parent: &'static str) -> Self {
        Self { follows: Some(parent), ..self }
    }
}

/// What the messages on one WebSocket mean.
pub(crate) trait SocketProtocol: Send {
    /// The inbound message in one payload from the channel, if it holds any.
    fn read(&mut self, json: &[u8]) -> Result<Option<Inbound>>;

    /// The link that a later payload may hold, for as long as one can be replaced.
    fn awaited_link(&self) -> Option<&'static Link>;

    /// Looks at a message from the client, and tells whether later ones matter too.
    fn client_sent(&mut self, _message: &[u8]) -> bool {
        false
    }

    /// The payload that a binary message completes, if any.
    fn inflate(&mut self, message: Bytes) -> Result<Option<Bytes>, Undecodable> {
        Ok(Some(message))
    }

    /// Undoes [`Self::inflate`], for a client that gets every binary message from here.
    fn deflate(&mut self, payload: Vec<u8>) -> Vec<u8> {
        payload
    }

    /// The JSON of the token, if the client signs in with this message.
    fn token_in<'a>(&self, _message: &'a [u8]) -> Option<Raw<'a>> {
        None
    }
}

/// How Outwarden posts a message of its own.
pub(crate) struct Notifier {
    /// Given the chat, the token and a text, which must show as it is and within the limit.
    pub(crate) request: fn(&str, &str, &str) -> (Builder, Value),
    pub(crate) is_chat: fn(&str) -> bool,
    pub(crate) was_taken: fn(&Value) -> bool,
}

/// `text`, cut to fit `units` of UTF-16. That count is never less than what a channel counts.
pub(crate) fn shortened(text: &str, units: usize) -> String {
    let mut used = 0;
    let past = text.char_indices().find(|(_, c)| {
        used += c.len_utf16();
        used >= units
    });
    past.map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
