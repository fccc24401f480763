//! A patch, written back in whichever encoding held each value.
//!
//! Only what changes is encoded anew, along with any string that holds it as JSON.

use std::ops::Range;

use http::request::Parts;
use serde_json::{Number, Value};

use super::{Member, Patch};
use crate::params::{Kind, Layout, Node, Piece, ROOT, Rewritten, form};

/// A range of bytes, and its replacement.
type Splice = (Range<usize>, String);

impl<'a> Patch<'a> {
    /// The patched request, to `path`. None if its encoding cannot hold the changes.
    pub(crate) fn apply(mut self, head: &Parts, path: &str) -> Option<Rewritten> {
        let params = self.params;
        let (in_query, in_body): (Vec<_>, Vec<_>) =
            self.children(ROOT).partition(|&index| index < params.first_of_body);
        let added = self.added.remove(&ROOT).unwrap_or_default();

        let splices = match &params.layout {
            Layout::Empty => {
                self.added_to_query.extend(added);
                Vec::new()
            }
            Layout::File => {
                let whole = 0..params.body_length;
                Vec::from_iter(self.files.remove(&0).map(|file| (whole, file)))
            }
            Layout::Value if !added.is_empty() => return None,
            Layout::Value => self.list(Syntax::Json, &in_body, &[], 0),
            Layout::Form => self.list(Syntax::Form, &in_body, &added, 0),
            Layout::Json { first, inside } => {
                let (as_form, members) = in_body.split_at(in_body.partition_point(|i| i < first));
                // The same bytes cannot change to suit both readings.
                if as_form.iter().any(|i| self.touched.contains(i) || self.removed.contains(i)) {
                    return None;
                }
                self.list(Syntax::Json, members, &added, *inside)
            }
            Layout::Multipart { boundary, closing } => {
                self.parts(&in_body, &added, boundary, *closing)?
            }
        };
        let in_query = self.list(Syntax::Form, &in_query, &self.added_to_query, 0);
        let query = spliced(head.uri.query().unwrap_or_default(), 0, in_query);
        let mut request = Rewritten::new(head, path, &query, pieces(splices, params.body_length))?;
        for (name, value) in self.headers {
            request.head.headers.insert(name, value.parse().ok()?);
        }
        Some(request)
    }

    /// The patched text of `node`: a string's content, or any other value's JSON.
    pub(crate) fn text(&self, node: Node<'_>) -> String {
        self.content(node.id().0)
    }

    /// The patched value of `node`.
    pub(crate) fn value(&self, node: Node<'_>) -> Option<Value> {
        let (index, text) = (node.id().0, self.text(node));
        if self.is_quoted(index) { Some(text.into()) } else { serde_json::from_str(&text).ok() }
    }

    fn children(&self, index: usize) -> impl Iterator<Item = usize> + use<'a> {
        Node::new(self.params, index).all_children().map(|child| child.id().0)
    }

    /// The splices for members with separators between them. An empty list lies at `start`.
    fn list(
        &self,
        syntax: Syntax,
        members: &[usize],
        added: &[Member],
        start: usize,
    ) -> Vec<Splice> {
        let entries = &self.params.entries;
        let (mut splices, mut end, mut any_kept) = (Vec::new(), start, false);
        for (position, &index) in members.iter().enumerate() {
            let entry = &entries[index];
            if self.removed.contains(&index) {
                // A member takes the separator before it along, or else the one after it.
                let next = members.get(position + 1).map(|&next| entries[next].start);
                let gone = match any_kept {
                    true => end..entry.span.end,
                    false => entry.start..next.unwrap_or(entry.span.end),
                };
                splices.push((gone, String::new()));
            } else {
                any_kept = true;
                splices.extend(self.touched.contains(&index).then(|| self.splice(syntax, index)));
            }
            end = entry.span.end;
        }
        for (key, value) in added {
            let separator = if any_kept { syntax.separator() } else { "" };
            splices.push((end..end, format!("{separator}{}", syntax.member(key, value))));
            any_kept = true;
        }
        splices
    }

    fn parts(
        &self,
        members: &[usize],
        added: &[Member],
        boundary: &str,
        closing: usize,
    ) -> Option<Vec<Splice>> {
        let delimiter = format!("--{boundary}");
        let fitting = |content: String| {
            let ends_part = content.split('\n').any(|line| line.starts_with(&delimiter));
            (!ends_part).then_some(content)
        };
        let mut splices = Vec::new();
        for &index in members {
            let entry = &self.params.entries[index];
            if self.removed.contains(&index) {
                splices.push((entry.start..entry.span.end + "\r\n".len(), String::new()));
            } else if self.touched.contains(&index) {
                splices.push((entry.span.clone(), fitting(self.content(index))?));
            }
        }
        for (index, upload) in self.params.uploads.iter().enumerate() {
            if !self.keeps_uploads {
                splices.push((upload.start..upload.content.end + "\r\n".len(), String::new()));
                continue;
            }
            if let Some(name) = self.file_names.get(&index) {
                let head = upload.start + delimiter.len()..upload.content.start;
                splices.push((head, upload.head_naming(name)));
            }
            if let Some(file) = self.files.get(&index) {
                splices.push((upload.content.clone(), fitting(file.clone())?));
            }
        }
        splices.sort_by_key(|(range, _)| range.start);
        for (key, value) in added {
            let head = format!("{delimiter}\r\nContent-Disposition: form-data; name=\"{key}\"");
            splices
                .push((closing..closing, format!("{head}\r\n\r\n{}\r\n", fitting(bare(value))?)));
        }
        Some(splices)
    }

    fn splice(&self, syntax: Syntax, index: usize) -> Splice {
        let (entry, content) = (&self.params.entries[index], self.content(index));
        match syntax {
            Syntax::Json if self.is_quoted(index) => {
                (entry.span.clone(), Value::from(content).to_string())
            }
            Syntax::Json => (entry.span.clone(), content),
            // A key with no value may lack its `=` too.
            Syntax::Form if entry.span.is_empty() => {
                let key = Node::new(self.params, index).key();
                (entry.start..entry.span.end, syntax.member(key, &content.into()))
            }
            Syntax::Form => (entry.span.clone(), form::encode(&content)),
        }
    }

    /// Whether an entry is now a string, where JSON holds it.
    fn is_quoted(&self, index: usize) -> bool {
        let value = self.replaced.get(&index);
        match (self.params.entries[index].kind, value, self.copies.get(&index)) {
            (Kind::String, ..) => true,
            (Kind::Literal, Some(Value::String(text)), _) => text.parse::<Number>().is_err(),
            (_, None, Some(original)) => self.replaced.get(original).is_some_and(Value::is_string),
            _ => value.is_some_and(Value::is_string),
        }
    }

    fn content(&self, index: usize) -> String {
        if let Some(value) = self.replaced.get(&index) {
            return bare(value);
        }
        if let Some(&original) = self.copies.get(&index) {
            return self.content(original);
        }
        let entry = &self.params.entries[index];
        let text = &self.params.strings[entry.text.clone()];
        let children: Vec<_> = self.children(index).collect();
        let added = self.added.get(&index).map_or(&[][..], Vec::as_slice);
        // The JSON in a string has positions of its own.
        let origin = if entry.kind == Kind::String { 0 } else { entry.span.start };
        spliced(text, origin, self.list(Syntax::Json, &children, added, origin + "{".len()))
    }
}

#[derive(Clone, Copy)]
enum Syntax {
    Json,
    Form,
}

impl Syntax {
    fn separator(self) -> &'static str {
        match self {
            Self::Json => ",",
            Self::Form => "&",
        }
    }

    fn member(self, key: &str, value: &Value) -> String {
        match self {
            Self::Json => format!("{}:{value}", Value::from(key)),
            Self::Form => form::encode_form(&[(key, Some(&bare(value)))]),
        }
    }
}

/// A value as a form holds it: a string without quotes, and anything else as JSON.
fn bare(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// `text`, which starts at position `origin`, with `splices` made in order.
fn spliced(text: &str, origin: usize, splices: Vec<Splice>) -> String {
    let (mut result, mut at) = (String::with_capacity(text.len()), 0);
    for (range, new) in splices {
        result.extend([&text[at..range.start - origin], &new]);
        at = range.end - origin;
    }
    result + &text[at..]
}

/// The same for a body of `length` bytes, which is not at hand.
fn pieces(splices: Vec<Splice>, length: usize) -> Vec<Piece> {
    let (mut pieces, mut at) = (Vec::new(), 0);
    for (range, new) in splices.into_iter().chain([(length..length, String::new())]) {
        if at < range.start {
            pieces.push(Piece::Original(at as u64..range.start as u64));
        }
        if !new.is_empty() {
            pieces.push(Piece::New(new.into()));
        }
        at = range.end;
    }
    pieces
}
