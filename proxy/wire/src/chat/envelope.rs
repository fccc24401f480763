//! A decoded message, with where each of its texts stood in the request.

use outwarden_rules::{Message, Role, Text};

use crate::params::{Node, NodeId, Params};

/// A message and the request's parameters.
pub struct Envelope {
    pub message: Message,
    pub(crate) params: Params,
    /// In the same order as the message's texts.
    pub(crate) sources: Vec<Source>,
    /// Where the answer will have the message's id, if the rule file and not the dialect says so.
    pub(crate) id_pointer: Option<String>,
    /// Whether it gives an interaction's first answer, which has a fixed name besides its id.
    pub(crate) is_first_answer: bool,
    /// Whether it goes to a URL that was handed out for one file.
    pub(crate) is_upload: bool,
}

impl Envelope {
    /// About how many bytes it takes in memory, once its texts have been read and repaired.
    pub fn weight(&self) -> u64 {
        let text = |text: &Text| 2 * size_of::<Text>() + Text::MEMORY_PER_BYTE * text.raw().len();
        (self.params.weight() + self.message.texts.iter().map(text).sum::<usize>()) as u64
    }

    /// The parameter that holds `message.texts[text]`, if a single one does.
    pub(crate) fn node(&self, text: usize) -> Option<Node<'_>> {
        match self.sources.get(text)? {
            Source::Value(node) => Some(self.params.node(*node)),
            _ => None,
        }
    }

    /// The index of the text that is `wanted`, if there is exactly one.
    pub(crate) fn only(&self, wanted: impl Fn(&Text) -> bool) -> Option<usize> {
        let mut found = self.message.texts.iter().enumerate().filter(|(_, text)| wanted(text));
        found.next().filter(|_| found.next().is_none()).map(|(index, _)| index)
    }

    /// Marks the main text as one that may be split over several messages.
    pub(crate) fn splittable_if(mut self, can_split: bool) -> Self {
        if can_split && let Some(body) = self.only(|text| text.role == Role::Body) {
            let body = &mut self.message.texts[body];
            body.continues = body.limit;
        }
        self
    }

    /// The text of the parameter at a dotted path, if it is readable and not empty.
    pub(crate) fn param(&self, path: &str) -> Option<&str> {
        self.params.root().text_at(path).ok()?
    }

    /// The first text that has this role.
    pub(crate) fn text(&self, role: Role) -> Option<&Text> {
        self.message.texts.iter().find(|text| text.role == role)
    }

    pub(crate) fn target(&self) -> Option<&str> {
        self.message.targets.first().map(String::as_str)
    }
}

/// Leaves out the parameters, since they may hold a token.
impl std::fmt::Debug for Envelope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Envelope").field("message", &self.message).finish_non_exhaustive()
    }
}

/// Where a text stands in its request.
pub(crate) enum Source {
    Value(NodeId),
    /// A value that is read after its name, which takes up the first `label` bytes of the text.
    Labelled {
        node: NodeId,
        label: usize,
    },
    /// The key of a member, which cannot be changed.
    Key,
    /// A percent-encoded header.
    Header(&'static str),
    /// Slack's element for `@channel` and the like, which can only become plain text.
    Broadcast(NodeId),
    /// Rich text, which has a span for each of these strings.
    Runs(Vec<NodeId>),
    /// The headers of the uploads that have this name.
    FileName,
    /// The content of the upload at this index.
    File(usize),
}

impl Source {
    /// The parameters that the text was made of.
    pub(super) fn nodes(&self) -> &[NodeId] {
        match self {
            Self::Value(node) | Self::Labelled { node, .. } | Self::Broadcast(node) => {
                std::slice::from_ref(node)
            }
            Self::Runs(runs) => runs,
            Self::Key | Self::Header(_) | Self::FileName | Self::File(_) => &[],
        }
    }
}
