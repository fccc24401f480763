//! Changes to a request's parameters and uploads.

mod encode;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Kind, Node, Params, Repeats};

pub(crate) struct Patch<'a> {
    params: &'a Params,
    replaced: BTreeMap<usize, Value>,
    /// Entries that take on the content of another.
    copies: BTreeMap<usize, usize>,
    removed: BTreeSet<usize>,
    /// New members, under the index of their object.
    added: BTreeMap<usize, Vec<Member>>,
    added_to_query: Vec<Member>,
    /// Every entry that is replaced or added to, and all that hold a changed one.
    touched: BTreeSet<usize>,
    /// New names and contents, under the index of their upload.
    file_names: BTreeMap<usize, String>,
    files: BTreeMap<usize, String>,
    keeps_uploads: bool,
    headers: Vec<(&'static str, String)>,
}

type Member = (&'static str, Value);

impl<'a> Patch<'a> {
    pub(crate) fn new(params: &'a Params) -> Self {
        Self {
            params,
            replaced: BTreeMap::new(),
            copies: BTreeMap::new(),
            removed: BTreeSet::new(),
            added: BTreeMap::new(),
            added_to_query: Vec::new(),
            touched: BTreeSet::new(),
            file_names: BTreeMap::new(),
            files: BTreeMap::new(),
            keeps_uploads: true,
            headers: Vec::new(),
        }
    }

    /// Gives `node` a new value. A string stays a string, and a number a number if it can.
    pub(crate) fn replace(&mut self, node: Node<'_>, value: Value) {
        self.replaced.insert(node.id().0, value);
        self.touch(node.id().0);
    }

    /// Replaces every value under `key`. Returns whether there was one.
    pub(crate) fn update(&mut self, object: Node<'_>, key: &str, value: impl Into<Value>) -> bool {
        let (value, mut written) = (value.into(), BTreeSet::new());
        for member in object.repeats(key) {
            if written.insert(self.slot(member)) {
                self.replace(member, value.clone());
            } else {
                self.discard(member);
            }
        }
        !written.is_empty()
    }

    /// Updates `key`, or adds it.
    pub(crate) fn set(&mut self, object: Node<'_>, key: &'static str, value: impl Into<Value>) {
        let value = value.into();
        if !self.update(object, key, value.clone()) {
            self.added.entry(object.id().0).or_default().push((key, value));
            self.touch(object.id().0);
        }
    }

    /// Sets `member` in the object under `key`. Where there is no such object, `fresh` becomes it.
    pub(crate) fn set_within(
        &mut self,
        outer: Node<'_>,
        key: &'static str,
        member: Member,
        fresh: Value,
    ) {
        let objects = outer.repeats(key).map(Node::object);
        match objects.collect::<Option<Vec<_>>>().filter(|objects| !objects.is_empty()) {
            Some(objects) => {
                objects.into_iter().for_each(|object| self.set(object, member.0, member.1.clone()));
            }
            None => self.set(outer, key, fresh),
        }
    }

    /// Sets a top-level parameter that the channel looks for in the query alone.
    pub(crate) fn set_in_query(&mut self, key: &'static str, value: impl Into<Value>) {
        let (root, value) = (self.params.root(), value.into());
        self.update(root, key, value.clone());
        if root.repeats(key).all(|member| member.id().0 >= self.params.first_of_body) {
            self.added_to_query.push((key, value));
        }
    }

    pub(crate) fn remove(&mut self, object: Node<'_>, key: &str) {
        object.repeats(key).for_each(|member| self.discard(member));
    }

    /// Sets `key` where there is a value, and removes it where there is none.
    pub(crate) fn assign(
        &mut self,
        object: Node<'_>,
        key: &'static str,
        value: Option<impl Into<Value>>,
    ) {
        match value {
            Some(value) => self.set(object, key, value),
            None => self.remove(object, key),
        }
    }

    /// Removes one member or item.
    pub(crate) fn discard(&mut self, node: Node<'_>) {
        self.removed.insert(node.id().0);
        self.touch(node.parent().id().0);
    }

    /// Overwrites or drops every repeat of a changed member, so that no old value survives.
    pub(crate) fn overwrite_repeats(&mut self) {
        let params = self.params;
        let is_object = |index: &usize| params.entries[*index].kind == Kind::Object;
        if params.repeats != Repeats::AllCount {
            for object in Vec::from_iter(self.touched.iter().copied().filter(is_object)) {
                self.mirror(Node::new(params, object), Node::new(params, object));
            }
        }
    }

    /// Copies the changed members of `object` over the unchanged ones of the same key in `shadow`.
    pub(crate) fn mirror(&mut self, object: Node<'_>, shadow: Node<'_>) {
        let mut changed = BTreeMap::new();
        for member in object.all_children().filter(|member| self.touched.contains(&member.id().0)) {
            changed.entry(member.key()).or_insert(member);
        }
        let must_agree = self.params.repeats == Repeats::MustAgree;
        let stays = |member: Node<'_>, original: Node<'_>| match object.id() == shadow.id() {
            // Repeats that must agree and do not are a list, such as Twilio's `MediaUrl`.
            true if must_agree => member.text() != original.text(),
            // The first counts, so a change to a later one must not reach it.
            true => member.id().0 < original.id().0,
            false => matches!(member.text(), Ok("" | "null")),
        };
        let (done, stale): (Vec<_>, Vec<_>) = shadow
            .all_children()
            .filter(|member| !self.removed.contains(&member.id().0))
            .partition(|member| self.touched.contains(&member.id().0));
        let mut written: BTreeSet<_> = done.into_iter().map(|member| self.slot(member)).collect();
        for member in stale {
            match changed.get(member.key()) {
                None => {}
                Some(&original) if stays(member, original) => {}
                Some(original) if written.insert(self.slot(member)) => {
                    self.copies.insert(member.id().0, original.id().0);
                    self.touch(member.id().0);
                }
                Some(_) => self.discard(member),
            }
        }
    }

    pub(crate) fn rename_uploads(&mut self, old: &str, new: &str) {
        let uploads = self.params.uploads.iter().enumerate();
        let named = uploads.filter(|(_, upload)| upload.file_name == old);
        self.file_names.extend(named.map(|(index, _)| (index, new.to_owned())));
    }

    pub(crate) fn refill_upload(&mut self, index: usize, content: &str) {
        self.files.insert(index, content.to_owned());
    }

    pub(crate) fn set_header(&mut self, name: &'static str, value: String) {
        self.headers.push((name, value));
    }

    pub(crate) fn remove_uploads(&mut self) {
        self.keeps_uploads = false;
    }

    /// A new value is written once to the query and once to the body. A copy for each repeat would
    /// multiply a request's size by their number, at every level of nesting.
    fn slot<'n>(&self, member: Node<'n>) -> (&'n str, bool) {
        (member.key(), member.id().0 < self.params.first_of_body)
    }

    fn touch(&mut self, mut index: usize) {
        while self.touched.insert(index) {
            index = self.params.entries[index].parent;
        }
    }
}
