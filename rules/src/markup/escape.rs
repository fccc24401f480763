//! Writes text so that no language takes it for markup.

use super::Markup;

impl Markup {
    /// A link's target, escaped to stand at [`Link::raw_target`](super::Link::raw_target).
    /// What the language cannot escape there is percent-encoded.
    pub fn write_target(self, target: &str) -> String {
        replace(target, |c| match (self, c) {
            // These hold in an attribute and in a Markdown link alike.
            (Self::RichMarkdown, '(' | ')')
            | (
                Self::TelegramHtml | Self::Html | Self::RichMarkdown,
                '"' | '\'' | ' ' | '\t' | '\n',
            ) => Some(format!("&#{};", u32::from(c))),
            (
                Self::TelegramHtml | Self::Html | Self::RichMarkdown | Self::Slack,
                '&' | '<' | '>',
            ) => named(c),
            (Self::TelegramMarkdownV2, ')' | '\\') => Some(format!("\\{c}")),
            (Self::Markdown, '&') => named(c),
            (Self::Markdown, '(' | ')' | '<' | '>') => Some(format!("&#{};", u32::from(c))),
            (Self::TelegramMarkdown, ')')
            | (Self::Discord, '(' | ')' | '<' | '>')
            | (Self::Slack, '|')
            | (Self::Markdown | Self::Discord | Self::Slack, ' ' | '\t'..='\r') => {
                Some(format!("%{:02X}", u32::from(c)))
            }
            _ => None,
        })
    }

    /// Whether it has marks, but no way to show their signs as text.
    pub(super) fn lacks_escapes(self) -> bool {
        matches!(self, Self::Slack | Self::WhatsApp)
    }

    /// `text`, escaped to stand outside code, as far as the language has escapes.
    pub(crate) fn write_text(self, text: &str) -> String {
        let signs = match self {
            Self::TelegramHtml | Self::Html | Self::Slack => return replace(text, named),
            Self::TelegramMarkdownV2 => r"\_*[]()~`>#+-=|{}.!",
            Self::TelegramMarkdown => "_*`[",
            Self::Markdown => r"\_*[]~`<>#&",
            Self::RichMarkdown => r"\_*[]~`<>#&|=",
            Self::Discord => r"\_*[]~`<>#|",
            Self::Plain | Self::WhatsApp => "",
        };
        replace(text, |c| signs.contains(c).then(|| format!("\\{c}")))
    }
}

fn replace(text: &str, escape: impl Fn(char) -> Option<String>) -> String {
    let mut written = String::with_capacity(text.len());
    for c in text.chars() {
        match escape(c) {
            Some(escaped) => written.push_str(&escaped),
            None => written.push(c),
        }
    }
    written
}

fn named(c: char) -> Option<String> {
    match c {
        '&' => Some("&amp;".into()),
        '<' => Some("&lt;".into()),
        '>' => Some("&gt;".into()),
        _ => None,
    }
}
