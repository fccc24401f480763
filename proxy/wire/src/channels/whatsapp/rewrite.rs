//! WhatsApp requests, amended or sent as several messages.

use http::request::Parts;
use outwarden_rules::{Limit, Role, Unit};
use serde_json::{Map, json};

use super::shapes::MAX_TEXT_CHARS;
use crate::chat::{Amendment, Conversion, Envelope, Part, Source, texts};
use crate::params::{Node, Patch, Rewritten};

/// Marks the text that may go on in further messages.
pub(super) fn allow_parts(sent: &mut Envelope) {
    let main = |path: &&str| Some(sent.params.root().at(path).ok()??.id());
    let [main] = MAIN_TEXTS.iter().filter_map(main).collect::<Vec<_>>()[..] else { return };
    let is_main = |source: &Source| matches!(source, Source::Value(node) if *node == main);
    if let Some(index) = sent.sources.iter().position(is_main) {
        let text = &mut sent.message.texts[index];
        // An interactive message ends its split, so no part may outgrow its body.
        text.continues = match text.role {
            Role::Caption => Some(Limit { max: MAX_TEXT_CHARS, unit: Unit::Chars }),
            _ => text.limit,
        };
    }
}

pub(super) fn rewrite(sent: &Envelope, head: &Parts, to: &Amendment<'_>) -> Option<Rewritten> {
    let (root, mut patch) = (sent.params.root(), texts::patch(sent, to)?);
    match to.conversion(&sent.message).filter(|_| to.thread.is_none())? {
        Conversion::Keep => {}
        Conversion::Retarget(target) => {
            let gestures = root.repeats("reaction").chain(root.repeats("pin"));
            for gesture in gestures.filter_map(Node::object) {
                patch.update(gesture, "message_id", target);
            }
        }
        Conversion::Repost | Conversion::Overwrite(_) | Conversion::Delete => return None,
    }
    if let Some(part) = to.part.filter(|&part| is_text_alone(sent, part)) {
        return text_message(sent, head, part.content.raw(), to.reply());
    }
    remove_emptied_captions(&mut patch, sent, to);
    match to.reply() {
        same if same == sent.message.reply_to.as_deref() => {}
        Some(id) => {
            patch.set_within(root, "context", ("message_id", id.into()), json!({"message_id": id}));
        }
        None => patch.remove(root, "context"),
    }
    patch.apply(head, head.uri.path())
}

/// Media goes with the first part, and buttons with the last.
fn is_text_alone(sent: &Envelope, part: Part<'_>) -> bool {
    match sent.message.texts[part.text].role {
        Role::Caption => !part.is_first(),
        _ => sent.param("interactive").is_some() && !part.is_last(),
    }
}

fn text_message(
    sent: &Envelope,
    head: &Parts,
    text: &str,
    reply_to: Option<&str>,
) -> Option<Rewritten> {
    let kept = |&key: &&str| Some((key.to_owned(), sent.param(key)?.into()));
    let mut message: Map<_, _> = ON_EVERY_PART.iter().filter_map(kept).collect();
    message.insert("type".to_owned(), "text".into());
    message.insert("text".to_owned(), json!({"body": text}));
    message.extend(reply_to.map(|id| ("context".to_owned(), json!({"message_id": id}))));
    Rewritten::json(head, head.uri.path(), &message.into())
}

fn remove_emptied_captions(patch: &mut Patch<'_>, sent: &Envelope, to: &Amendment<'_>) {
    for (source, old, new) in texts::changes(sent, to) {
        if let (Source::Value(node), Role::Caption, "") = (source, old.role, new.raw()) {
            patch.remove(sent.params.node(*node).parent(), "caption");
        }
    }
}

const MAIN_TEXTS: [&str; 5] =
    ["text.body", "image.caption", "video.caption", "document.caption", "interactive.body.text"];

/// Who sends, to whom, and under which category.
const ON_EVERY_PART: [&str; 10] = [
    "category",
    "messaging_product",
    "recipient_type",
    "to",
    "recipient",
    "recipient_identity_key_hash",
    "biz_opaque_callback_data",
    "access_token",
    "appsecret_proof",
    "appsecret_time",
];
