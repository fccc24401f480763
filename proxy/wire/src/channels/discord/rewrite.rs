//! Discord requests, amended or sent as several messages.

use http::Method;
use http::request::Parts;
use outwarden_rules::Act;
use serde_json::json;

use super::{Address, CALLBACK_SEND, ENFORCE, Endpoint, NONCE, number_at, payload};
use crate::chat::{Amendment, Conversion, Envelope, Part, ids, texts};
use crate::params::{Node, Patch, Rewritten};
use crate::path::{self, Path};

pub(super) fn rewrite(sent: &Envelope, head: &Parts, to: &Amendment<'_>) -> Option<Rewritten> {
    let (written, folded) = (head.uri.path(), Path::folded(head.uri.path()));
    let Some(endpoint) = Endpoint::of(head, &folded) else {
        let patch = texts::patch(sent, to).filter(|_| to.act == Act::Gesture);
        return patch?.apply(head, written);
    };
    let (root, payload) = (sent.params.root(), payload(sent)?);
    let is_webhook = matches!(endpoint.address, Address::Webhook { .. });
    let is_callback = endpoint.is_callback();
    // Anywhere else, a thread is a channel of its own.
    let thread = to.thread.filter(|_| is_webhook);
    let delete = |id| {
        let path = path::with_tail(written, 1, &[id]);
        Rewritten::delete(head, &path, &[(THREAD, thread.or(sent.param(THREAD)))])
    };

    let mut patch = texts::patch(sent, to)?;
    patch.mirror(payload, root);
    let (method, path) = match to.conversion(&sent.message)? {
        Conversion::Keep => (head.method.clone(), written.to_owned()),
        Conversion::Retarget(id) if to.act == Act::Delete => return delete(id),
        Conversion::Retarget(id) => {
            (head.method.clone(), retargeted(written, endpoint.target?, id)?)
        }
        Conversion::Overwrite(_) if !endpoint.posts_message() => return None,
        Conversion::Overwrite(id) => {
            [REFERENCE, NONCE, ENFORCE].iter().for_each(|key| patch.remove(payload, key));
            let tail: &[&str] = if is_webhook { &["messages", id] } else { &[id] };
            (Method::PATCH, path::with_tail(written, 0, tail))
        }
        Conversion::Delete if is_callback => return None,
        Conversion::Delete => return delete(to.target?),
        Conversion::Repost if is_callback => {
            is_whole(sent, payload.get("data").ok()??).then_some(())?;
            patch.set(payload, "type", CALLBACK_SEND);
            (Method::POST, written.to_owned())
        }
        Conversion::Repost if !is_whole(sent, payload) => return None,
        Conversion::Repost if is_webhook => {
            // Without this the answer has no id.
            patch.set_in_query("wait", true);
            (Method::POST, path::with_tail(written, 2, &[]))
        }
        Conversion::Repost => (Method::POST, path::with_tail(written, 1, &[])),
    };
    if to.act == Act::Send && to.reply() != sent.message.reply_to.as_deref() {
        reply(&mut patch, payload, to.reply());
    }
    let key = to.idempotency_key.filter(|_| sent.message.takes_key && to.act == Act::Send);
    if key.is_some() {
        patch.set(payload, ENFORCE, true);
    }
    // Under one nonce, Discord would answer every part with the first.
    let nonce = match to.part.filter(|part| !part.is_first()) {
        Some(part) => {
            let whole = key.or(payload.text_at(NONCE).ok()?);
            whole.map(|whole| format!("{}-{}", ids::digest(whole), part.index))
        }
        None => key.map(str::to_owned),
    };
    if let Some(nonce) = nonce {
        patch.set(payload, NONCE, nonce.as_str());
        patch.update(root, NONCE, nonce);
    }
    if let Some(part) = to.part {
        trim(&mut patch, root, payload, part);
    }
    if to.takes_thread_and_reply() && to.thread != sent.message.thread.as_deref() {
        match to.thread {
            Some(_) => patch.set_in_query(THREAD, thread?),
            None => patch.remove(root, THREAD),
        }
    }
    Some(patch.apply(head, &path)?.with_method(method))
}

/// Takes out of the request what belongs to another part.
fn trim(patch: &mut Patch<'_>, root: Node<'_>, payload: Node<'_>, part: Part<'_>) {
    for message in [root, payload] {
        if !part.is_last() {
            ON_LAST_PART.iter().for_each(|key| patch.remove(message, key));
            patch.remove_uploads();
        }
        if !part.is_first() {
            patch.remove(message, REFERENCE);
        }
    }
}

/// Whether an edit could stand as a message. One that only sets flags or buttons cannot.
fn is_whole(sent: &Envelope, message: Node<'_>) -> bool {
    let has = |key| matches!(message.text_at(key), Ok(Some(text)) if text != "[]");
    let flags = number_at(message, "flags").ok().flatten().unwrap_or_default();
    ["content", "embeds", "embed"].into_iter().any(has)
        || (flags & COMPONENTS_V2 != 0 && has("components"))
        || !sent.params.uploads().is_empty()
}

fn reply(patch: &mut Patch<'_>, payload: Node<'_>, to: Option<&str>) {
    let Some(id) = to else { return patch.remove(payload, REFERENCE) };
    // The message matters more than what it answers, which may be gone by now.
    let fresh = json!({"message_id": id, "fail_if_not_exists": false});
    patch.set_within(payload, REFERENCE, ("message_id", id.into()), fresh);
}

fn retargeted(path: &str, old: &str, new: &str) -> Option<String> {
    let path = Path::new(path);
    let mut segments = path.segments();
    // A thread's first message has the thread's own id, so the last match is the message.
    *segments.iter_mut().rfind(|segment| segment.eq_ignore_ascii_case(old))? = new;
    Some(path::join(&segments))
}

const ON_LAST_PART: [&str; 7] =
    ["embeds", "embed", "poll", "components", "attachments", "sticker_ids", "shared_client_theme"];
const THREAD: &str = "thread_id";
const REFERENCE: &str = "message_reference";
/// The flag of a message that is made of components alone.
const COMPONENTS_V2: u64 = 1 << 15;
