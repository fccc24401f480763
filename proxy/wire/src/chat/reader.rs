//! Turns parameters into a message's texts and media, as a channel's tables describe them.

use http::request::Parts;
use outwarden_rules::{Act, Markup, Message, Replaces, Role, Span, Text};

use super::shape::{Field, RichText, Shape, TextField};
use super::sweep::Sweep;
use super::{Envelope, Source, credentials, unlisted};
use crate::limits::MAX_CREDENTIALS;
use crate::params::{Node, NodeId, Params, Upload};
use crate::unreadable::{Result, Unreadable};

/// Completes `message` with what `read` finds in `params`, its uploads, and every other string.
pub(crate) fn envelope(
    head: &Parts,
    mut params: Params,
    mut message: Message,
    read: impl FnOnce(&mut Reader<'_>, Node<'_>) -> Result<()>,
) -> Result<Envelope> {
    message.credentials.extend(credentials::of(head, params.root()));
    if message.credentials.len() > MAX_CREDENTIALS {
        return Err(Unreadable::Oversize);
    }
    let mut reader = Reader::new(message, params.uploads());
    // By default an edit replaces the text only if it has one. A channel may override that.
    reader.message.replaces.text = !matches!(reader.message.act, Act::Edit | Act::Append);
    read(&mut reader, params.root())?;
    reader.uploads();

    let Reader { mut message, mut sources, mut unlisted, skipped, has_parameters, .. } = reader;
    let read = sources.iter().flat_map(Source::nodes).chain(&skipped);
    read.for_each(|&node| params.mark_read(node));
    let mut sweep = Sweep { message: &mut message, sources: &mut sources };
    sweep.members(params.root(), "", has_parameters);

    let is_main = |text: &Text| matches!(text.role, Role::Body | Role::Caption);
    message.replaces.text |= message.texts.iter().any(is_main);
    message.has_attachments |= !params.uploads().is_empty();
    unlisted.sort_unstable();
    message.unlisted = (!unlisted.is_empty()).then(|| blake3::hash(unlisted.as_flattened()).into());
    Ok(Envelope {
        message,
        params,
        sources,
        id_pointer: None,
        is_first_answer: false,
        is_upload: false,
    })
}

pub(crate) struct Reader<'a> {
    pub(crate) message: Message,
    pub(crate) file_names: FileNames,
    /// False where the caller names the top-level fields, so that none is a credential.
    pub(crate) has_parameters: bool,
    sources: Vec<Source>,
    uploads: &'a [Upload],
    /// The uploads that parameters have referred to, in that order.
    attached: Vec<usize>,
    unlisted: Vec<[u8; 32]>,
    skipped: Vec<NodeId>,
}

impl<'a> Reader<'a> {
    fn new(message: Message, uploads: &'a [Upload]) -> Self {
        let (sources, attached, unlisted, skipped) = Default::default();
        let (file_names, has_parameters) = (FileNames::Shown, true);
        Self { message, file_names, has_parameters, sources, uploads, attached, unlisted, skipped }
    }

    pub(crate) fn object(&mut self, object: Node<'_>, shape: &Shape) -> Result<()> {
        for (key, field) in shape.fields {
            if !matches!(field, Field::Hidden)
                && let Some(member) = object.get(key)?
            {
                self.field(member, field)?;
            }
        }
        let is_unlisted = |key: &str| shape.fields.iter().all(|(listed, _)| *listed != key);
        if matches!(shape.rest, Field::ComparedExcept(_)) {
            // These are only compared, so repeated keys that disagree need not refuse the request.
            let mut rest =
                object.children().filter(|it| is_unlisted(it.key()) && !it.is_json_read_as_form());
            return rest.try_for_each(|member| self.field(member, &shape.rest));
        }
        object.members(is_unlisted)?.into_iter().try_for_each(|it| self.field(it, &shape.rest))
    }

    pub(crate) fn field(&mut self, node: Node<'_>, field: &Field) -> Result<()> {
        match field {
            Field::Text(text) => self.text(node, text),
            Field::TextOr(text, _) if node.is_scalar() => self.text(node, text),
            Field::TextOr(_, shape) => self.within(node, field, shape),
            Field::Rich(rich) => self.rich_text(node, rich),
            Field::Nested(shape) => match node.required_structure()? {
                Some(structure) => self.within(structure, field, shape),
                None => Ok(()),
            },
            Field::Shown(shape) => match node.structure() {
                Some(structure) => {
                    if !node.key().is_empty() && structure.children().next().is_some() {
                        self.message.media.push(node.key().to_owned());
                    }
                    self.within(structure, field, shape)
                }
                None => self.scalar(node),
            },
            Field::Flag if node.is_true() => {
                self.message.media.push(node.key().to_owned());
                Ok(())
            }
            Field::ComparedExcept(known) if !known.contains(&node.key()) => {
                self.compare(node);
                Ok(())
            }
            Field::ComparedExcept(_) | Field::Flag | Field::Hidden => Ok(()),
            Field::Custom(read) => read(self, node),
        }
    }

    /// Records something that the message shows besides text.
    pub(crate) fn show(&mut self, name: &str, value: &str) {
        self.message.media.push(format!("{name}={value}"));
    }

    /// Keeps a value from being scanned.
    pub(crate) fn skip(&mut self, node: Node<'_>) {
        self.skipped.push(node.id());
    }

    /// Adds a value and its position to what is compared when looking for copies.
    pub(crate) fn compare(&mut self, node: Node<'_>) {
        if let Some(value) = unlisted::hash(node) {
            let place = self.message.texts.len().to_le_bytes();
            self.unlisted.push(blake3::keyed_hash(value.as_bytes(), &place).into());
        }
    }

    /// Notes what an edit of `object` replaces, for a channel that leaves alone what is not named.
    /// A key names its part of the message even if it is null or empty.
    pub(crate) fn replaces(&mut self, object: Node<'_>, text: &[&str], details: &[&str]) {
        let names = |keys: &[&str]| keys.iter().any(|key| object.repeats(key).next().is_some());
        if matches!(self.message.act, Act::Edit | Act::Append) {
            let details = names(details);
            self.message.replaces = Replaces { text: names(text), details, media: details };
        }
    }

    /// Reads a text that also counts as media, such as a quote.
    pub(crate) fn shown_text(&mut self, node: Node<'_>, field: &TextField) -> Result<()> {
        let value = node.text()?;
        if !value.is_empty() {
            self.show(node.key(), value);
        }
        self.text(node, field)
    }

    /// Records each uploaded file by its content, since the parts' names are often random.
    fn uploads(&mut self) {
        let attached = std::mem::take(&mut self.attached);
        let others = (0..self.uploads.len()).filter(|index| !attached.contains(index));
        for index in attached.iter().copied().chain(others) {
            let Upload { file_name, hash, text, .. } = &self.uploads[index];
            self.show("upload", &hash.to_hex());
            // Some SDKs repeat the name in a parameter, and some do not.
            let is_repeat = |text: &Text| text.role == Role::Target && text.raw() == file_name;
            let is_shown = self.file_names == FileNames::Shown && !file_name.is_empty();
            if is_shown && !self.message.texts.iter().any(is_repeat) {
                let name = Text::new("file name", Role::Target, file_name, Markup::Plain);
                self.push(name, Source::FileName);
            }
            match text {
                Ok(text) if text.is_empty() => {}
                Ok(text) => {
                    let file = Text::new("attachment", Role::Attachment, text, Markup::Plain);
                    self.push(file, Source::File(index));
                }
                Err(why) => self.message.unscanned.push(*why),
            }
        }
    }

    /// Reads an array's items as `field`, or an object as `shape`.
    fn within(&mut self, structure: Node<'_>, field: &Field, shape: &Shape) -> Result<()> {
        if structure.is_array() {
            structure.children().try_for_each(|item| self.field(item, field))
        } else {
            self.object(structure, shape)
        }
    }

    fn scalar(&mut self, node: Node<'_>) -> Result<()> {
        let value = node.text()?;
        let upload = value
            .strip_prefix("attach://")
            .and_then(|field| self.uploads.iter().position(|upload| upload.field == field));
        match upload {
            Some(index) if self.attached.contains(&index) => {
                self.show("upload", &self.uploads[index].hash.to_hex());
            }
            Some(index) => self.attached.push(index),
            None if value.is_empty() => {}
            None => self.show(node.key(), value),
        }
        Ok(())
    }

    fn text(&mut self, node: Node<'_>, field: &TextField) -> Result<()> {
        let raw = node.text()?;
        if !raw.is_empty() {
            self.push(field.fill(raw.to_owned(), node)?, Source::Value(node.id()));
        }
        Ok(())
    }

    /// Joins adjacent runs into one text, with a span for each.
    fn runs(&mut self, runs: &[Node<'_>], rich: &RichText) -> Result<()> {
        let (mut raw, mut spans) = (String::new(), Vec::with_capacity(runs.len()));
        for (index, &run) in runs.iter().enumerate() {
            let start = raw.len();
            raw.push_str(run.text()?);
            spans.push(Span { index, range: start..raw.len(), kind: (rich.kind)(run)? });
        }
        if !raw.is_empty() {
            let mut text = rich.text.fill(raw, runs[0])?;
            text.spans = spans;
            self.push(text, Source::Runs(runs.iter().map(|run| run.id()).collect()));
        }
        Ok(())
    }

    pub(crate) fn push(&mut self, text: Text, source: Source) {
        self.message.texts.push(text);
        self.sources.push(source);
    }

    fn rich_text(&mut self, node: Node<'_>, rich: &RichText) -> Result<()> {
        let (mut leaves, mut wrappers) = (Vec::new(), Vec::new());
        flatten(node, &mut leaves, &mut wrappers)?;
        for runs in leaves.chunk_by(|a, b| a.is_scalar() && b.is_scalar()) {
            if runs[0].is_scalar() {
                self.runs(runs, rich)?;
            } else {
                // "@ann, thanks" and "thanks, @ann" differ only in where the mention stands.
                self.show("after", &self.message.texts.len().to_string());
                self.object(runs[0], rich.element)?;
            }
        }
        wrappers.into_iter().try_for_each(|wrapper| self.object(wrapper, rich.wrapper))
    }
}

/// Whether the chat shows what its uploads are called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileNames {
    Shown,
    Hidden,
}

/// Lists rich text's strings and textless elements in order, and apart from them what wraps them.
fn flatten<'a>(
    node: Node<'a>,
    leaves: &mut Vec<Node<'a>>,
    wrappers: &mut Vec<Node<'a>>,
) -> Result<()> {
    if node.is_array() {
        return node.children().try_for_each(|item| flatten(item, leaves, wrappers));
    }
    let Some(text) = node.get("text")? else {
        leaves.push(node);
        return Ok(());
    };
    wrappers.push(node);
    flatten(text, leaves, wrappers)
}
