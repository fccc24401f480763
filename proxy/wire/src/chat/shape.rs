//! The tables in which a channel says how each parameter shows in the chat.
//!
//! They decide what is compared, measured and repaired. A string is scanned whatever they say,
//! unless they call it [`data`].

use outwarden_rules::{Limit, Markup, Role, SpanKind, Text, Unit};

use super::Reader;
use crate::params::Node;
use crate::unreadable::Result;

/// The members of an object.
pub(crate) struct Shape {
    /// In reading order.
    pub(crate) fields: &'static [(&'static str, Field)],
    /// What any other member is. It is never [`Field::Hidden`], so that messages that differ
    /// only in a new field are not taken for copies.
    pub(crate) rest: Field,
}

/// How one value shows in the chat.
pub(crate) enum Field {
    /// Makes no difference to what the chat shows: a nonce, a silent flag.
    Hidden,
    /// A string to read.
    Text(TextField),
    /// A text if it is a string and the shape if it is an object, or an array of either.
    TextOr(TextField, &'static Shape),
    /// Runs of text that are read as one.
    Rich(&'static RichText),
    /// An object or an array of objects, perhaps as JSON in a string. Anything else is unreadable.
    Nested(&'static Shape),
    /// Visible but not prose, so it is part of the message's media. Objects within it have the shape.
    Shown(&'static Shape),
    /// Compared when looking for copies, unless its key is one of these.
    ComparedExcept(&'static [&'static str]),
    /// Shown if true. SDKs differ in whether they spell out `false`.
    Flag,
    /// Read by a function, since its meaning depends on other values.
    Custom(fn(&mut Reader<'_>, Node<'_>) -> Result<()>),
}

/// A string, an array of rich text, or an object with rich text under `text`.
pub(crate) struct RichText {
    pub(crate) text: TextField,
    /// What the run with this string is.
    pub(crate) kind: fn(Node<'_>) -> Result<SpanKind>,
    /// An object that wraps text, such as a link. It must hide `text`, which is read already.
    pub(crate) wrapper: &'static Shape,
    /// An object with no text, such as a mention. It ends the run before it.
    pub(crate) element: &'static Shape,
}

/// All of a [`Text`] but the string.
#[derive(Clone, Copy)]
pub(crate) struct TextField {
    name: &'static str,
    role: Role,
    markup: Marking,
    limit: Option<Limit>,
    pool: Option<(&'static str, Limit)>,
}

impl TextField {
    const fn new(name: &'static str, role: Role) -> Self {
        Self { name, role, markup: Marking::Fixed(Markup::Plain), limit: None, pool: None }
    }

    pub(crate) const fn marked(self, markup: Markup) -> Self {
        Self { markup: Marking::Fixed(markup), ..self }
    }

    /// For a text whose markup a neighbouring field declares. `choose` gets the text's own node.
    pub(crate) const fn marked_by(self, choose: fn(Node<'_>) -> Result<Markup>) -> Self {
        Self { markup: Marking::Declared(choose), ..self }
    }

    pub(crate) const fn limited(self, max: usize, unit: Unit) -> Self {
        Self { limit: Some(Limit { max, unit }), ..self }
    }

    pub(crate) const fn pooled(self, pool: &'static str, max: usize, unit: Unit) -> Self {
        Self { pool: Some((pool, Limit { max, unit })), ..self }
    }

    /// The text that `raw`, found at `node`, makes.
    pub(crate) fn fill(&self, raw: String, node: Node<'_>) -> Result<Text> {
        let markup = match self.markup {
            Marking::Fixed(markup) => markup,
            Marking::Declared(choose) => choose(node)?,
        };
        let mut text = Text::new(self.name, self.role, raw, markup);
        (text.limit, text.pool) = (self.limit, self.pool);
        Ok(text)
    }
}

#[derive(Clone, Copy)]
enum Marking {
    Fixed(Markup),
    Declared(fn(Node<'_>) -> Result<Markup>),
}

pub(crate) const fn body(name: &'static str) -> TextField {
    TextField::new(name, Role::Body)
}

pub(crate) const fn caption(name: &'static str) -> TextField {
    TextField::new(name, Role::Caption)
}

pub(crate) const fn detail(name: &'static str) -> TextField {
    TextField::new(name, Role::Detail)
}

pub(crate) const fn target(name: &'static str) -> TextField {
    TextField::new(name, Role::Target)
}

pub(crate) const fn data(name: &'static str) -> TextField {
    TextField::new(name, Role::Data)
}

pub(crate) const COMPARED: Field = Field::ComparedExcept(&[]);
pub(crate) const LINK: Field = Field::Text(target("link"));
pub(crate) const FILE_NAME: TextField = target("file name");

/// Visible, with no prose at any depth.
pub(crate) const MEDIA: Field = Field::Shown(&OPAQUE);
static OPAQUE: Shape = Shape { fields: &[], rest: Field::Shown(&OPAQUE) };
