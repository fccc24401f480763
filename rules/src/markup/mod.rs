//! Parses the channels' markup into the text that people see, and edits and splits it.
//!
//! Each language has a parser that finds the marks (`*`, `<b>`) in the raw string. All feed one
//! builder, which pairs the marks and makes a [`Rendered`]. No parser fails, since an unpaired mark
//! stays literal, and all take linear time.
//!
//! Editing and splitting go the other way: they copy some of the rendered pieces into a draft, and
//! repair the markup where pieces that were apart now meet.
//!
//! Markup that a channel would refuse, or show as signs, is rewritten from the formatting that its
//! writer meant.

mod builder;
mod convert;
mod dialect;
mod draft;
mod edit;
mod entity;
mod escape;
mod formatting;
mod html;
mod lenient;
mod marks;
mod mend;
mod ranges;
mod rendered;
mod repair;
mod special;
mod split;
mod strict;
mod tag;
mod telegram;
mod text;

use builder::Builder;
pub use marks::{Mark, MarkKind};
pub(crate) use ranges::Ranges;
pub use rendered::{Link, Rendered};
pub use split::Unsplittable;
pub use text::{Limit, Role, Span, SpanKind, Splice, Text, Unit};

/// How a channel interprets a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Markup {
    /// Shown as it is.
    Plain,
    TelegramHtml,
    TelegramMarkdownV2,
    /// Telegram's legacy `Markdown` mode.
    TelegramMarkdown,
    /// HTML with block elements, as in Telegram's rich messages.
    Html,
    /// Ordinary Markdown: Slack's `markdown_text`.
    Markdown,
    /// The Markdown of Telegram's rich messages, which also has HTML, `||` and `==`.
    RichMarkdown,
    Discord,
    /// Slack's `mrkdwn`.
    Slack,
    WhatsApp,
}

impl Markup {
    pub fn read(self, raw: &str) -> Rendered {
        let mut out = Builder::new(raw, self.is_telegram());
        match self {
            Self::TelegramHtml => html::read(raw, html::Flavor::Telegram, &mut out),
            Self::TelegramMarkdownV2 => telegram::read_v2(raw, &mut out),
            Self::TelegramMarkdown => telegram::read_legacy(raw, &mut out),
            Self::Html => html::read(raw, html::Flavor::Web, &mut out),
            _ => self.dialect().into_iter().for_each(|it| lenient::read(raw, it, &mut out)),
        }
        out.finish(self)
    }

    /// Which of the Markdown family this is, if any.
    fn dialect(self) -> Option<&'static dialect::Dialect> {
        match self {
            Self::Markdown => Some(&dialect::MARKDOWN),
            Self::RichMarkdown => Some(&dialect::RICH_MARKDOWN),
            Self::Discord => Some(&dialect::DISCORD),
            Self::Slack => Some(&dialect::SLACK),
            Self::WhatsApp => Some(&dialect::WHATSAPP),
            _ => None,
        }
    }

    fn has_fence_language(self) -> bool {
        matches!(self, Self::TelegramMarkdownV2 | Self::TelegramMarkdown)
            || self.dialect().is_some_and(|dialect| dialect.fence_language)
    }

    fn is_rich(self) -> bool {
        matches!(self, Self::Html | Self::RichMarkdown)
    }

    fn is_telegram(self) -> bool {
        matches!(self, Self::TelegramHtml | Self::TelegramMarkdownV2 | Self::TelegramMarkdown)
    }
}

/// `text` without its paired Markdown marks, whatever the channel makes of them. `None` if it has none.
pub(crate) fn without_marks(text: &str) -> Option<Rendered> {
    dialect::PAIRED_MARKS.special.find(text, 0)?;
    let mut out = Builder::new(text, false);
    lenient::read(text, &dialect::PAIRED_MARKS, &mut out);
    Some(out.finish(Markup::Markdown)).filter(|rendered| rendered.text() != text)
}

#[cfg(test)]
mod tests;
