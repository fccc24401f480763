//! Slack: the Web API and the hook URLs, which carry the same messages.

mod hooks;
mod shapes;
mod web_api;

use http::StatusCode;
use outwarden_rules::{Act, Message, Time};

pub(crate) use self::hooks::Hooks;
pub(crate) use self::shapes::MESSAGE;
pub(crate) use self::web_api::WebApi;
use crate::params::{Node, Params, Patch};
use crate::reader::Reader;
use crate::{Amendment, Envelope, answer};

/// An error code with the sentence in it, since the Node SDK puts nothing else in its exception.
fn error_code(status: Option<StatusCode>, rule: &str, sentence: &str) -> String {
    let rule = rule.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("proxy_{}_{rule}: {sentence}", answer::verb(status))
}

fn declines(body: &[u8]) -> bool {
    // Slack may have posted the message before it ran into one of these.
    let faults = ["internal_error", "fatal_error", "service_unavailable"];
    let answer = Params::of_answer(body);
    let error = answer.as_ref().and_then(|answer| answer.root().text_at("error").ok()?);
    answer::is_error(body) && !error.is_some_and(|error| faults.contains(&error))
}

/// Notes what an edit replaces, and what one would keep. Blocks take the place of the text, which
/// then only notifies.
fn note_replaced(reader: &mut Reader<'_>, edit: Node<'_>) {
    reader.replaces(edit, &["text", "markdown_text"], &["blocks", "attachments", "file_ids"]);
    let Message { act, replaces, has_attachments, .. } = &mut reader.message;
    *has_attachments = has_items(edit, "attachments");
    if *act == Act::Edit {
        replaces.text |= has_items(edit, "blocks");
        // A new text with no blocks takes the old ones away.
        replaces.details |= replaces.text;
    }
}

/// A `ts` of this moment.
fn stand_in_id(now: Time, random: u64) -> String {
    format!("{}.{:03}{:03}", now.0 / 1000, now.0 % 1000, random % 1000)
}

/// Whether more messages could carry on the text. Beside blocks it is only the notification.
fn can_split(message: Node<'_>) -> bool {
    !has_items(message, "blocks")
}

fn has_items(message: Node<'_>, key: &str) -> bool {
    let list = message.get(key).ok().flatten().and_then(Node::structure);
    list.is_some_and(|list| list.children().next().is_some())
}

/// Takes out of `message` what belongs to another part.
fn trim(patch: &mut Patch<'_>, message: Node<'_>, to: &Amendment<'_>) {
    if to.part.is_some_and(|part| !part.is_last()) {
        patch.remove(message, "attachments");
        patch.remove(message, "metadata");
    }
}

/// Moves `message` to the wanted thread. That is also how Slack replies, so every part goes there.
fn place(patch: &mut Patch<'_>, message: Node<'_>, sent: &Envelope, to: &Amendment<'_>) {
    let thread = to.thread.or(to.reply_to);
    if to.has_place() && thread != sent.message.thread.as_deref() {
        patch.assign(message, "thread_ts", thread);
    }
}
