//! The changes that a rule wants made to a request: its texts, its target or its act.

use outwarden_rules::{Act, Message, Text};

/// What a request should be instead. Every field is the wanted value, not a difference.
#[derive(Clone, Copy, Debug)]
pub struct Amendment<'a> {
    pub act: Act,
    pub target: Option<&'a str>,
    /// Like `thread`, ignored for an act on an existing message.
    pub reply_to: Option<&'a str>,
    pub thread: Option<&'a str>,
    /// In the same order as the texts that were sent. Those that differ are written.
    pub texts: &'a [Text],
    pub part: Option<Part<'a>>,
    /// Takes the place of the request's own, where its message `takes_key`.
    pub idempotency_key: Option<&'a str>,
}

/// One message of a split.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    /// The index of the text that is split, which must be one that `continues`.
    pub text: usize,
    /// This part's share of that text.
    pub content: &'a Text,
    /// Counts from 0.
    pub index: usize,
    pub count: usize,
}

impl Part<'_> {
    pub(crate) fn is_first(self) -> bool {
        self.index == 0
    }

    pub(crate) fn is_last(self) -> bool {
        self.index + 1 >= self.count
    }
}

impl<'a> Amendment<'a> {
    /// How the act of `sent` becomes the wanted one. None if no channel can do that.
    pub(crate) fn conversion(&self, sent: &Message) -> Option<Conversion<'a>> {
        match (sent.act, self.act) {
            (Act::Edit, Act::Send) => Some(Conversion::Repost),
            (Act::Edit, Act::Delete) => Some(Conversion::Delete),
            (Act::Send, Act::Edit) => self.target.map(Conversion::Overwrite),
            (from, to) if from != to => None,
            _ if sent.targets.iter().map(String::as_str).eq(self.target) => Some(Conversion::Keep),
            _ if sent.targets.is_empty() => None,
            _ => self.target.map(Conversion::Retarget),
        }
    }

    /// The message that this request replies to. In a split, only the first part is a reply.
    pub(crate) fn reply(&self) -> Option<&'a str> {
        self.reply_to.filter(|_| self.part.is_none_or(Part::is_first))
    }

    /// Whether a request with this act can say which thread it is in, and what it answers.
    pub(crate) fn takes_thread_and_reply(&self) -> bool {
        matches!(self.act, Act::Send | Act::Open | Act::Draft | Act::Gesture)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Conversion<'a> {
    /// The act and its target stay.
    Keep,
    /// The same act, on this message alone.
    Retarget(&'a str),
    /// An edit, sent as a new message.
    Repost,
    /// A send, made into an edit of this message.
    Overwrite(&'a str),
    /// A delete in place of an edit.
    Delete,
}
