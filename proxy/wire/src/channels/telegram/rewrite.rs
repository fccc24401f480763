//! Telegram requests, amended.

use http::request::Parts;
use outwarden_rules::Role;
use serde_json::{Value, json};

use super::{Endpoint, entities, id_value, method_of, parts};
use crate::chat::{Amendment, Conversion, Envelope, ids, texts};
use crate::params::{Node, Patch, Rewritten};
use crate::path::{self, Path};

pub(super) fn rewrite(sent: &Envelope, head: &Parts, to: &Amendment<'_>) -> Option<Rewritten> {
    let (root, method) = (sent.params.root(), method_of(sent, head)?);
    let mut patch = texts::patch(sent, to)?;
    entities::write(&mut patch, sent, to)?;
    let renamed = match to.conversion(&sent.message)? {
        Conversion::Keep => None,
        Conversion::Retarget(target) => retarget(&mut patch, root, &method, target),
        Conversion::Repost => Some(repost(&mut patch, sent, &method, to.target)?),
        Conversion::Overwrite(target) => Some(overwrite(&mut patch, sent, &method, target)?),
        Conversion::Delete => return delete(sent, head, to.target?),
    };
    if let Some(part) = to.part {
        if sent.message.texts[part.text].role == Role::Caption && !part.is_first() {
            return parts::rest_of_caption(&patch, sent, head, to, part);
        }
        parts::trim(&mut patch, sent, part);
    }
    if to.takes_thread_and_reply() && to.reply() != sent.message.reply_to.as_deref() {
        reply(&mut patch, root, to.reply());
    }
    if to.takes_thread_and_reply() && to.thread != sent.message.thread.as_deref() {
        let key = thread_key(sent);
        patch.assign(root, key, to.thread.map(id_value));
        patch.remove(root, if key == THREAD { DIRECT_TOPIC } else { THREAD });
    }
    let Some(renamed) = renamed else { return patch.apply(head, head.uri.path()) };
    patch.update(root, "method", renamed);
    patch.apply(head, &path_to(head, renamed)?)
}

/// Gives the method's new name, if it needs one.
fn retarget(
    patch: &mut Patch<'_>,
    root: Node<'_>,
    method: &str,
    target: &str,
) -> Option<&'static str> {
    if method == "deletemessages" {
        patch.remove(root, "message_ids");
        patch.set(root, "message_id", id_value(target));
        return Some("deleteMessage");
    }
    patch.update(root, "message_ids", [id_value(target)]);
    for key in ["message_id", EPHEMERAL, "story_id"] {
        patch.update(root, key, id_value(target));
    }
    patch.update(root, "inline_message_id", target);
    None
}

/// Gives the method that posts what the edit says.
fn repost(
    patch: &mut Patch<'_>,
    sent: &Envelope,
    method: &str,
    existing: Option<&str>,
) -> Option<&'static str> {
    let (root, chat) = (sent.params.root(), sent.param("chat_id")?);
    // A caption needs its media, and only a copy brings that along. A business account cannot copy.
    if method == "editmessagecaption" && sent.param(BUSINESS).is_none() {
        patch.set(root, "from_chat_id", id_value(chat));
        patch.set(root, "message_id", id_value(existing?));
        if sent.param("caption").is_none() {
            patch.set(root, "caption", "");
        }
        return Some("copyMessage");
    }
    patch.remove(root, "message_id");
    match method {
        "editmessagetext" if sent.param("rich_message").is_some() => Some("sendRichMessage"),
        "editmessagetext" => Some("sendMessage"),
        "editmessagechecklist" => Some("sendChecklist"),
        _ => None,
    }
}

/// Gives the method that writes what the send says over `target`.
fn overwrite(
    patch: &mut Patch<'_>,
    sent: &Envelope,
    method: &str,
    target: &str,
) -> Option<&'static str> {
    let is_plain = matches!(method, "sendmessage" | "sendrichmessage");
    (is_plain && ids::receiver_of(&sent.message.chat).is_none()).then_some(())?;
    let root = sent.params.root();
    [REPLY, OLDER_REPLY, THREAD, DIRECT_TOPIC].iter().for_each(|key| patch.remove(root, key));
    patch.set(root, "message_id", id_value(target));
    Some("editMessageText")
}

fn delete(sent: &Envelope, head: &Parts, target: &str) -> Option<Rewritten> {
    if sent.param(EPHEMERAL).is_some() {
        let [chat, receiver] = ["chat_id", "receiver_user_id"].map(|key| (key, sent.param(key)));
        let path = path_to(head, "deleteEphemeralMessage")?;
        return Rewritten::form(head, &path, &[chat, receiver, (EPHEMERAL, Some(target))]);
    }
    // Inline messages and stories have ids of other kinds.
    sent.param("message_id")?;
    let list = Value::from([id_value(target)]).to_string();
    let (method, fields) = match sent.param(BUSINESS) {
        Some(connection) => {
            ("deleteBusinessMessages", [(BUSINESS, connection), ("message_ids", &list)])
        }
        None => ("deleteMessage", [("chat_id", sent.param("chat_id")?), ("message_id", target)]),
    };
    Rewritten::form(head, &path_to(head, method)?, &fields.map(|(key, value)| (key, Some(value))))
}

fn reply(patch: &mut Patch<'_>, root: Node<'_>, to: Option<&str>) {
    let Some(id) = to.map(id_value) else {
        patch.remove(root, REPLY);
        return patch.remove(root, OLDER_REPLY);
    };
    let is_older = patch.update(root, OLDER_REPLY, id.clone());
    // The message matters more than what it answers, which may be gone by now.
    let fresh = json!({"message_id": id, "allow_sending_without_reply": true});
    if is_older && root.repeats(REPLY).next().is_none() {
        return;
    }
    patch.set_within(root, REPLY, ("message_id", id), fresh);
}

pub(super) fn thread_key(sent: &Envelope) -> &'static str {
    if sent.param(DIRECT_TOPIC).is_some() { DIRECT_TOPIC } else { THREAD }
}

pub(super) fn path_to(head: &Parts, method: &str) -> Option<String> {
    let names_method = Endpoint::of(&Path::folded(head.uri.path()))?.method.is_some();
    Some(path::with_tail(head.uri.path(), names_method.into(), &[method]))
}

pub(super) const BUSINESS: &str = "business_connection_id";
const EPHEMERAL: &str = "ephemeral_message_id";
const THREAD: &str = "message_thread_id";
const DIRECT_TOPIC: &str = "direct_messages_topic_id";
const REPLY: &str = "reply_parameters";
const OLDER_REPLY: &str = "reply_to_message_id";
