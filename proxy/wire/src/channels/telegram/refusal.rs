//! Why Telegram did not take a message.

use http::StatusCode;

use crate::chat::Envelope;
use crate::params::Params;

/// Whether it is the formatting. Telegram has many wordings for that, and calls it entities in all
/// but one. A rich message is all formatting, and has no plain form.
pub(super) fn is_of_markup(sent: &Envelope, status: StatusCode, body: &[u8]) -> bool {
    let description = || {
        let answer = Params::of_answer(body)?;
        Some(answer.root().text_at("description").ok()??.to_ascii_lowercase())
    };
    let is_entity = |word: &str| matches!(word, "entity" | "entities" | "messageentity");
    status == StatusCode::BAD_REQUEST
        && sent.param("rich_message").is_none()
        && description().is_some_and(|why| {
            why.split(|c: char| !c.is_ascii_alphabetic()).any(is_entity)
                || why.contains("custom_emoji_invalid")
        })
}
