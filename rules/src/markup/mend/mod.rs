//! Rewrites a text whose markup Telegram would refuse. It keeps its parse mode, so that nothing
//! else in the request has to change.

mod html;
mod markdown;
mod writer;

use super::{Markup, Splice, Text};

impl Text {
    /// The same words in markup that Telegram takes, formatted as they were meant to be.
    pub(crate) fn mended(&self) -> Self {
        let (raw, markup) = (self.raw(), self.markup());
        let mended = self.rewritten(match markup {
            Markup::TelegramHtml => html::mend(raw),
            _ => markdown::mend(raw, markup),
        });
        // Telegram refuses an empty text too.
        let is_sound = markup.accepts(mended.raw()) && !mended.rendered().text().trim().is_empty();
        if is_sound { mended } else { self.rewritten(markup.write_text(raw)) }
    }

    /// The same words with no formatting, and each link's target after its label if there is room.
    /// `None` if the text is plain already, or is not in one of Telegram's parse modes.
    pub fn plain(&self) -> Option<Self> {
        let (markup, rendered) = (self.markup(), self.rendered());
        if !markup.is_telegram() {
            return None;
        }
        let links = rendered.links().iter();
        let hidden = links.filter(|link| rendered.text()[link.label.clone()] != link.target);
        let mut targets = Vec::from_iter(hidden.map(|link| {
            Splice::new(link.label.end..link.label.end, format!(" ({})", link.target))
        }));
        targets.sort_by_key(|target| target.range.start);

        let written = |shown: &str| self.rewritten(markup.write_text(shown));
        let mut plain = written(&Splice::apply(rendered.text(), &targets));
        if self.limit.is_some_and(|limit| !plain.fits(limit)) {
            plain = written(rendered.text());
        }
        (plain.raw() != self.raw()).then_some(plain)
    }

    fn rewritten(&self, raw: String) -> Self {
        let mut text = self.clone();
        text.edit(&[Splice::new(0..self.raw().len(), raw)]);
        text
    }
}
