//! Turns edits of the shown text into edits of the raw string.

use std::ops::Range;

use super::Markup;
use super::draft::Draft;
use super::rendered::{Piece, Rendered};
use crate::markup::text::Splice;

impl Rendered {
    /// Splices of `raw`, in order and not overlapping, that make the shown text read as edited.
    ///
    /// `edits` are in bytes of [`text`](Self::text), in order, and bring in nothing that is special
    /// to the markup. New text goes where its range starts. Marks that lose only part of their
    /// content stay paired, and pairs that are left empty go away.
    pub fn splices(&self, raw: &str, edits: &[Splice]) -> Vec<Splice> {
        if self.markup == Markup::Plain || edits.is_empty() {
            return edits.to_vec();
        }
        let mut editor = Editor { draft: Draft::new(self, raw), edits, cut: 0..0 };
        self.pieces.iter().for_each(|piece| editor.visit(piece));
        let Editor { mut draft, edits: at_end, .. } = editor;
        at_end.iter().for_each(|edit| draft.insert(&edit.with));
        draft.repair();
        let repaired = differences(raw, &draft);

        // The breaks between HTML's blocks are not text, so an edit may leave more or fewer.
        let wanted = Splice::apply(&self.text, edits);
        let reads_well = |draft: &Draft| match self.markup.read(&draft.write()).text {
            shown if self.markup.is_rich() => {
                shown.split_whitespace().eq(wanted.split_whitespace())
            }
            shown => shown == wanted,
        };
        if self.markup == Markup::Html || reads_well(&draft) {
            return repaired;
        }
        draft.flatten();
        if reads_well(&draft) { differences(raw, &draft) } else { repaired }
    }
}

/// Copies pieces into a draft, making the edits on the way.
struct Editor<'a> {
    draft: Draft<'a>,
    /// The edits that have not started yet.
    edits: &'a [Splice],
    /// The range of the edit that started last.
    cut: Range<usize>,
}

impl Editor<'_> {
    fn visit(&mut self, piece: &Piece) {
        if piece.shown.is_empty() {
            let is_cut = self.cut.start < piece.shown.start && piece.shown.end < self.cut.end;
            return if is_cut { self.draft.skip(piece) } else { self.draft.copy(piece) };
        }
        while let [edit, later @ ..] = self.edits
            && edit.range.start < piece.shown.end
        {
            self.draft.copy_shown(piece, self.cut.end..edit.range.start);
            self.draft.insert(&edit.with);
            (self.edits, self.cut) = (later, edit.range.clone());
        }
        self.draft.copy_shown(piece, self.cut.end..piece.shown.end);
    }
}

/// The splices that turn `raw` into the draft.
fn differences(raw: &str, draft: &Draft) -> Vec<Splice> {
    let (mut splices, mut kept_until, mut with) = (Vec::new(), 0, String::new());
    let tokens = draft.tokens.iter().map(|token| (token.origin, &*token.text));
    for (origin, text) in tokens.chain([(Some(raw.len()), "")]) {
        let Some(origin) = origin.filter(|&origin| origin >= kept_until) else {
            with.push_str(text);
            continue;
        };
        if origin > kept_until || !with.is_empty() {
            splices.push(Splice::new(kept_until..origin, std::mem::take(&mut with)));
        }
        kept_until = origin + text.len();
    }
    splices
}
