//! A Telegram send as several messages.

use http::request::Parts;
use outwarden_rules::{Limit, Role, Text, Unit};

use super::rewrite::{BUSINESS, path_to, thread_key};
use super::{entities, shapes};
use crate::chat::{Amendment, Envelope, Part};
use crate::params::{Patch, Rewritten};

/// Marks the text that may go on in further messages.
pub(super) fn allow(sent: &mut Envelope, method: &str) {
    // A suggested post is one offer, at one price.
    if sent.param("suggested_post_parameters").is_some() {
        return;
    }
    let text = match method {
        "sendmessage" => sent.only(|text| text.role == Role::Body),
        "sendphoto" | "sendlivephoto" | "sendvideo" | "sendanimation" | "sendaudio"
        | "senddocument" | "sendvoice" | "sendpaidmedia" | "sendmediagroup" | "copymessage" => {
            let is_caption = |text: &Text| text.role == Role::Caption;
            sent.only(is_caption).or_else(|| sent.only(|text| is_caption(text) && overflows(text)))
        }
        _ => None,
    };
    if let Some(text) = text {
        let limit = Limit { max: shapes::MAX_TEXT_CHARS, unit: Unit::ShownChars };
        sent.message.texts[text].continues = Some(limit);
    }
}

/// Takes out of the original request what belongs to another part.
pub(super) fn trim(patch: &mut Patch<'_>, sent: &Envelope, part: Part<'_>) {
    let root = sent.params.root();
    if !part.is_first() {
        patch.remove(root, "message_effect_id");
    }
    if !part.is_last() {
        patch.remove(root, KEYBOARD);
        if sent.param("link_preview_options.url").is_some() {
            patch.remove(root, "link_preview_options");
        }
    }
}

/// A later part of a caption, as a text message. `patch` holds its text and its entities.
pub(super) fn rest_of_caption(
    patch: &Patch<'_>,
    sent: &Envelope,
    head: &Parts,
    to: &Amendment<'_>,
    part: Part<'_>,
) -> Option<Rewritten> {
    let caption = sent.node(part.text)?;
    let entities = entities::list_for(part.content, caption).map(|list| patch.text(list));
    let keyboard = sent.params.root().get(KEYBOARD).ok()?.filter(|_| part.is_last());
    let keyboard = keyboard.map(|keyboard| patch.text(keyboard));

    let mut fields = Vec::from(ON_EVERY_PART.map(|key| (key, sent.param(key))));
    fields.extend([
        (thread_key(sent), to.thread),
        ("text", Some(part.content.raw())),
        ("parse_mode", caption.parent().text_at("parse_mode").ok()?),
        ("entities", entities.as_deref()),
        (KEYBOARD, keyboard.as_deref()),
    ]);
    Rewritten::form(head, &path_to(head, "sendMessage")?, &fields)
}

fn overflows(text: &Text) -> bool {
    text.limit.is_some_and(|limit| text.measure(limit.unit) > limit.max)
}

/// Who sends, who sees it, and how it arrives.
const ON_EVERY_PART: [&str; 8] = [
    "chat_id",
    BUSINESS,
    "ephemeral_message_parameters",
    "receiver_user_id",
    "callback_query_id",
    "disable_notification",
    "protect_content",
    "allow_paid_broadcast",
];
const KEYBOARD: &str = "reply_markup";
