//! A text as it is searched: what the reader sees, less stray escapes and a preview's cursor.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use crate::checks::code::quoted_in;
use crate::markup::Ranges;
use crate::{Splice, Text};

pub(super) struct Shown<'a> {
    pub(super) text: Cow<'a, str>,
    /// Whether more of the text is still to come.
    pub(super) is_preview: bool,
    source: &'a Text,
    /// For each escape, where it ends in `text` and in the rendered text.
    escapes: Vec<(usize, usize)>,
    quotations: OnceCell<Ranges>,
}

impl<'a> Shown<'a> {
    pub(super) fn new(source: &'a Text, is_draft: bool) -> Self {
        let rendered = source.rendered().text();
        let typed = rendered.trim_end().strip_suffix(CURSORS).map(str::trim_end);
        let (text, escapes) = unescaped(typed.unwrap_or(rendered));
        let is_preview = is_draft || typed.is_some();
        Self { text, is_preview, source, escapes, quotations: OnceCell::new() }
    }

    pub(super) fn is_quoted(&self, at: usize) -> bool {
        self.quotations.get_or_init(|| quoted_in(self.source)).covers(self.rendered_offset(at))
    }

    /// The source without `cuts`, which are in order. `None` if there are none.
    pub(super) fn without(&self, cuts: &[Range<usize>]) -> Option<Text> {
        let raw = self.source.raw();
        let splices = match cuts {
            [] => return None,
            [all] if all.len() == self.text.len() => vec![Splice::new(0..raw.len(), "")],
            cuts => {
                let edits: Vec<_> = cuts.iter().map(|cut| self.edit(cut)).collect();
                self.source.rendered().splices(raw, &edits)
            }
        };
        let mut text = self.source.clone();
        text.edit(&splices);
        Some(text)
    }

    /// Two sentences that a cut would join stay apart.
    fn edit(&self, cut: &Range<usize>) -> Splice {
        let joins = self.text[..cut.start].ends_with(['.', '!', '?'])
            && self.text[cut.end..].starts_with(char::is_alphanumeric);
        let range = self.rendered_offset(cut.start)..self.rendered_offset(cut.end);
        Splice::new(range, if joins { " " } else { "" })
    }

    fn rendered_offset(&self, at: usize) -> usize {
        let passed = &self.escapes[..self.escapes.partition_point(|(end, _)| *end <= at)];
        passed.last().map_or(at, |(end, rendered)| rendered + (at - end))
    }
}

/// A runtime that escapes twice, or falls back to plain text, leaves its escapes on show.
fn unescaped(rendered: &str) -> (Cow<'_, str>, Vec<(usize, usize)>) {
    let (mut text, mut escapes, mut copied) = (String::new(), Vec::new(), 0);
    for at in memchr::memchr2_iter(b'&', b'\\', rendered.as_bytes()) {
        let rest = &rendered[at..];
        let entity = ENTITIES.iter().find(|(entity, _)| rest.starts_with(entity));
        let escaped = || rest.strip_prefix('\\')?.get(..1).filter(|sign| ESCAPED.contains(sign));
        let found = entity.map(|(entity, sign)| (entity.len(), *sign));
        let Some((len, sign)) = found.or_else(|| Some((2, escaped()?))) else { continue };
        text.extend([&rendered[copied..at], sign]);
        copied = at + len;
        escapes.push((text.len(), copied));
    }
    let text =
        if escapes.is_empty() { rendered.into() } else { (text + &rendered[copied..]).into() };
    (text, escapes)
}

const CURSORS: [char; 2] = ['▌', '▉'];
const ENTITIES: [(&str, &str); 3] = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\"")];
/// Not the quotation mark, whose escape belongs to JSON.
const ESCAPED: &str = "<>[](){}|_-=.!";
