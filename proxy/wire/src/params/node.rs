//! Looking things up in the tree.

use std::iter;

use super::{Entry, Kind, Layout, NodeId, Params, Repeats};
use crate::unreadable::{Result, Unreadable};

/// One value of the tree.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    params: &'a Params,
    index: usize,
}

impl<'a> Node<'a> {
    pub(super) fn new(params: &'a Params, index: usize) -> Self {
        Self { params, index }
    }

    pub(crate) fn id(self) -> NodeId {
        NodeId(self.index)
    }

    pub(crate) fn key(self) -> &'a str {
        &self.params.strings[self.entry().key.clone()]
    }

    /// A string's content. Any other value reads as its JSON, so `1001` equals `"1001"`.
    pub(crate) fn text(self) -> Result<&'a str> {
        match self.entry().kind {
            Kind::NotUtf8 => Err(Unreadable::Encoding),
            _ => Ok(self.lossy_text()),
        }
    }

    /// The same, with U+FFFD for whatever is not UTF-8.
    pub(crate) fn lossy_text(self) -> &'a str {
        &self.params.strings[self.entry().text.clone()]
    }

    pub(crate) fn is_read(self) -> bool {
        self.entry().is_read
    }

    /// Whether this is `true`, in any of the ways that SDKs spell it.
    pub(crate) fn is_true(self) -> bool {
        let text = self.text().unwrap_or_default().trim();
        ["true", "1", "yes"].iter().any(|word| text.eq_ignore_ascii_case(word))
    }

    pub(crate) fn is_array(self) -> bool {
        self.entry().kind == Kind::Array
    }

    pub(crate) fn is_scalar(self) -> bool {
        !matches!(self.entry().kind, Kind::Array | Kind::Object)
    }

    pub(crate) fn parent(self) -> Self {
        Self { index: self.entry().parent, ..self }
    }

    /// The members or items, nulls and repeated keys included.
    pub(super) fn all_children(self) -> impl Iterator<Item = Self> {
        let within = move |index| (index < self.entry().end).then_some(Self { index, ..self });
        iter::successors(within(self.index + 1), move |child| within(child.entry().end))
    }

    /// Whether this is from the form reading of a JSON body that was labelled as a form.
    pub(crate) fn is_json_read_as_form(self) -> bool {
        let Layout::Json { first, .. } = self.params.layout else { return false };
        (self.params.first_of_body..first).contains(&self.index)
    }

    /// The members or items that are not null, repeated keys included.
    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        self.all_children().filter(|child| child.entry().kind != Kind::Null)
    }

    /// Every member called `key`, null or not.
    pub(crate) fn repeats(self, key: &str) -> impl Iterator<Item = Self> {
        self.all_children().filter(move |child| {
            let own = child.entry().key.clone();
            own.len() == key.len() && self.params.strings.as_bytes()[own] == *key.as_bytes()
        })
    }

    /// The member that the channel would take for `key`, unless it is null.
    pub(crate) fn get(self, key: &str) -> Result<Option<Self>> {
        self.choose(self.repeats(key))
    }

    /// What [`get`](Self::get) gives for each key that is `wanted`, in the order of the keys.
    pub(crate) fn members(self, wanted: impl Fn(&str) -> bool) -> Result<Vec<Self>> {
        let mut members: Vec<_> = self.all_children().filter(|child| wanted(child.key())).collect();
        members.sort_by_key(|member| member.key());
        let repeats = members.chunk_by(|a, b| a.key() == b.key());
        repeats.filter_map(|repeat| self.choose(repeat.iter().copied()).transpose()).collect()
    }

    /// Follows dotted keys, also into strings that hold JSON. An array stands for its first item.
    pub(crate) fn at(self, path: &str) -> Result<Option<Self>> {
        let is_object = self.entry().kind == Kind::Object;
        let Some(object) = (if is_object { Some(self) } else { self.items()?.next() }) else {
            return Ok(None);
        };
        match path.bytes().position(|byte| byte == b'.') {
            Some(dot) => object.get(&path[..dot])?.map_or(Ok(None), |it| it.at(&path[dot + 1..])),
            None => object.get(path),
        }
    }

    /// The text at `path`, unless it is empty.
    pub(crate) fn text_at(self, path: &str) -> Result<Option<&'a str>> {
        Ok(self.at(path)?.map(Self::text).transpose()?.filter(|text| !text.is_empty()))
    }

    /// The text at the first of `paths` that has any.
    pub(crate) fn first_text(self, paths: &[&str]) -> Result<Option<&'a str>> {
        paths.iter().find_map(|path| self.text_at(path).transpose()).transpose()
    }

    pub(crate) fn is_true_at(self, path: &str) -> Result<bool> {
        Ok(self.at(path)?.is_some_and(Self::is_true))
    }

    /// The array or object that this value is, or that it holds as JSON.
    pub(crate) fn structure(self) -> Option<Self> {
        if self.is_scalar() { self.all_children().next() } else { Some(self) }
    }

    /// The object that this value is, or that it holds as JSON.
    pub(crate) fn object(self) -> Option<Self> {
        self.structure().filter(|structure| !structure.is_array())
    }

    /// Like [`Self::structure`], but a scalar that is not blank is an error.
    pub(crate) fn required_structure(self) -> Result<Option<Self>> {
        let structure = self.structure();
        if structure.is_none() && !matches!(self.text()?.trim(), "" | "null") {
            return Err(Unreadable::Json);
        }
        Ok(structure)
    }

    /// The items of the required structure. An object is its own only item.
    pub(crate) fn items(self) -> Result<impl Iterator<Item = Self>> {
        let structure = self.required_structure()?;
        let array = structure.filter(|node| node.is_array());
        let object = structure.filter(|node| !node.is_array());
        Ok(array.into_iter().flat_map(Self::children).chain(object))
    }

    fn choose(self, mut repeats: impl Iterator<Item = Self>) -> Result<Option<Self>> {
        let Some(first) = repeats.next() else { return Ok(None) };
        let is_null = |node: Self| node.entry().kind == Kind::Null;
        let differs =
            |other: Self| other.text() != first.text() || is_null(other) != is_null(first);
        if self.params.repeats == Repeats::MustAgree && repeats.any(differs) {
            return Err(Unreadable::Conflict);
        }
        Ok((!is_null(first)).then_some(first))
    }

    fn entry(self) -> &'a Entry {
        &self.params.entries[self.index]
    }
}
