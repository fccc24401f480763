//! A chat message, whichever channel carries it. Checks see this and never a vendor's JSON.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use wildmatch::WildMatch;

use crate::{Channel, Role, Text};

/// One request that changes what a chat shows.
#[derive(Clone, Debug)]
pub struct Message {
    pub channel: Channel,
    pub act: Act,
    pub chat: Chat,
    /// The credential's owner: a bot id, a phone number id, or a hash of a token. Never a secret.
    pub account: String,
    pub thread: Option<String>,
    pub reply_to: Option<String>,
    /// The messages that this request edits, deletes or points at.
    pub targets: Vec<String>,
    /// Every string that is known to reach the reader, in reading order, and then all the others.
    pub texts: Vec<Text>,
    /// What the message shows besides text: file ids, hashes of uploads, a place, a template.
    pub media: Vec<String>,
    /// Whether it has uploads or Slack's attachments, which an edit keeps without repeating them.
    pub has_attachments: bool,
    /// Why each file that it carries was not read, for those that were not.
    pub unscanned: Vec<Unscanned>,
    /// A hash of the request's unknown fields. They make two messages different.
    pub unlisted: Option<[u8; 32]>,
    /// For an edit, the parts that it overwrites. The rest of its message stays as it is.
    pub replaces: Replaces,
    /// The request's key for the channel's own deduplication, such as Discord's nonce.
    pub idempotency_key: Option<String>,
    /// Whether the request could be given such a key, or another in place of its own.
    pub takes_key: bool,
    /// Whether a plain `@everyone` or `@here` in its text would notify the whole chat.
    pub pings_by_name: bool,
    /// Whether it is a write that runtimes make as they start, such as their list of commands.
    pub is_setup: bool,
    /// The secrets that authorise this very request, which its text must not repeat.
    pub credentials: Vec<Credential>,
}

impl Message {
    /// An empty message, for a decoder to fill.
    pub fn new(channel: Channel, act: Act, chat: Chat) -> Self {
        Self {
            channel,
            act,
            chat,
            account: String::new(),
            thread: None,
            reply_to: None,
            targets: Vec::new(),
            texts: Vec::new(),
            media: Vec::new(),
            has_attachments: false,
            unscanned: Vec::new(),
            unlisted: None,
            replaces: Replaces { text: true, details: true, media: false },
            idempotency_key: None,
            takes_key: false,
            pings_by_name: false,
            is_setup: false,
            credentials: Vec::new(),
        }
    }

    /// Whether it has words for anyone, as a status or a form has. A reaction or a pin has none, and
    /// what a runtime needs to start does not count.
    pub fn says_anything(&self) -> bool {
        let has_words = self.targets.is_empty() && !self.texts.is_empty();
        self.act.speaks() || self.act == Act::Gesture && has_words && !self.is_setup
    }

    /// Whether it puts words in a chat, be it as a message or as the chat's topic or status.
    pub fn writes_to_chat(&self) -> bool {
        self.act.speaks()
            || self.act == Act::Gesture && !self.chat.label.is_empty() && !self.texts.is_empty()
    }
}

/// Why a file was not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unscanned {
    Binary,
    TooLarge,
    NotUtf8,
}

/// The parts of a message that an edit overwrites or clears.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replaces {
    /// The body or the caption.
    pub text: bool,
    /// Buttons, embeds, blocks and attachments.
    pub details: bool,
    pub media: bool,
}

/// `texts`, without those that are listed only to be scanned, such as a quote that is in `media`.
pub(crate) fn apart_from_media<'a>(
    texts: &'a [Text],
    media: &'a [String],
) -> impl Iterator<Item = &'a Text> {
    let shown: BTreeSet<&str> =
        media.iter().filter_map(|item| Some(item.split_once('=')?.1)).collect();
    texts.iter().filter(move |text| match text.role {
        Role::Target => !shown.contains(text.raw()),
        role => role != Role::Other,
    })
}

/// A secret, which `Debug` does not show.
#[derive(Clone)]
pub struct Credential(pub String);

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credential(..)")
    }
}

/// What a request does to its chat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    /// Posts a new message.
    Send,
    /// Replaces what a message says.
    Edit,
    /// Shows a passing preview, whose text follows as a real send.
    Draft,
    /// Posts the first piece of a message that appends will complete.
    Open,
    /// Adds a piece to an opened message.
    Append,
    Delete,
    /// Any write that is no message: typing, a reaction, an upload, a topic, a form.
    Gesture,
}

impl Act {
    /// Whether it puts a message's words in the chat.
    pub fn speaks(self) -> bool {
        !matches!(self, Self::Delete | Self::Gesture)
    }
}

/// Where a message goes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chat {
    /// The recipient as the request wrote it, or empty where it names none. Never a secret.
    pub label: String,
    /// The normalised id: `+1 555…` equals `1555…`, and `@News` equals `@news`. It also separates
    /// chats with one label, such as two interactions of one application, or ephemeral messages to
    /// two members. Never a secret.
    pub id: String,
    /// Whether `id` means a different chat for each sending account, as a person's number does.
    pub private: bool,
    /// Whether `id` is only a name, such as `#general`, whose real id a receipt will reveal.
    pub alias: bool,
}

impl Chat {
    /// A chat that `id` names for every account.
    pub fn shared(id: impl Into<String>) -> Self {
        let id = id.into();
        Self { label: id.clone(), id, private: false, alias: false }
    }

    /// Whether an operator who writes `name` means this chat. A `*` is any run of characters.
    pub(crate) fn is_called(&self, name: &str) -> bool {
        fn bare(name: &str) -> impl DoubleEndedIterator<Item = char> {
            let name = name.strip_prefix("whatsapp:").unwrap_or(name);
            let is_kept = |c: &char| !name.starts_with('+') || c.is_ascii_digit() || *c == '*';
            name.chars().filter(is_kept).flat_map(char::to_lowercase)
        }
        // Each send is compared with every room, so a plain name must cost no allocation.
        let pattern =
            name.contains(['*', '?']).then(|| WildMatch::new(&String::from_iter(bare(name))));
        [&self.id, &self.label].iter().any(|own| match &pattern {
            Some(pattern) => pattern.matches(&String::from_iter(bare(own))),
            // Ids tend to begin alike.
            None => bare(own).rev().eq(bare(name).rev()),
        })
    }
}

/// How a forwarded message ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The channel gave its receipt.
    Delivered(Receipt),
    /// The channel said that it did not take it.
    Rejected,
    /// Nothing left this host.
    NotSent,
    /// It may well have arrived: there was no whole answer, or a gateway gave up waiting for one.
    Unknown,
    /// It may have arrived, though most such sends have not: the answer was a server error, or
    /// made no sense. It is on record as unknown, and its retry goes out.
    Inconclusive,
}

impl Outcome {
    /// Whether the channel may have acted on the request without saying so.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Self::Unknown | Self::Inconclusive)
    }
}

/// What a channel says of a message that it accepted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Receipt {
    /// Absent where the channel gives none, as Slack's webhooks do.
    pub message_id: Option<String>,
    /// A fixed name that later requests may call the message by, such as Discord's `@original`.
    pub message_name: Option<String>,
    /// The chat that the message was posted in, by its real id.
    pub chat: Option<Chat>,
    /// Another id that later requests may give for that chat.
    pub alias: Option<Box<Chat>>,
    /// The bot that the chat shows it as coming from.
    pub author: Option<User>,
}

impl Receipt {
    /// A receipt with only a message id.
    pub fn of(message_id: Option<String>) -> Self {
        Self { message_id, ..Self::default() }
    }
}

/// A member of a chat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub id: String,
    /// What a mention calls it, without the `@`.
    pub name: Option<String>,
    pub is_bot: bool,
}

impl User {
    pub fn bot(id: String, name: Option<String>) -> Self {
        Self { id, name, is_bot: true }
    }

    pub(crate) fn handles(&self) -> impl Iterator<Item = &str> {
        [self.id.as_str()].into_iter().chain(self.name.as_deref())
    }
}
