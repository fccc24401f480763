//! Whether Telegram takes a text's markup, by the rules of TDLib, which parses it for the Bot API.
//!
//! The readers accept anything, so that any text can be scanned. These say no where Telegram does.

mod html;
mod markdown;

pub(super) use markdown::is_emoji_or_time;

use super::Markup;

impl Markup {
    /// Only Telegram's parse modes refuse anything.
    pub fn accepts(self, raw: &str) -> bool {
        match self {
            Self::TelegramHtml => html::check(raw).is_some(),
            Self::TelegramMarkdownV2 => markdown::check_v2(raw).is_some(),
            Self::TelegramMarkdown => markdown::check_legacy(raw).is_some(),
            _ => true,
        }
    }
}

fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

fn is_emoji_id(id: &str) -> bool {
    id.parse::<i64>().is_ok_and(|number| number != 0 && number.to_string() == id)
}

fn is_time_format(format: &str) -> bool {
    matches!(format, "r" | "R") || format.chars().all(|c| "tTdDwW".contains(c))
}
