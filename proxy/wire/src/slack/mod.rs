//! Slack: the Web API and the hook URLs, which carry the same messages.

mod hooks;
mod shapes;
mod web_api;

use http::StatusCode;
use outwarden_rules::Time;

pub(crate) use self::hooks::Hooks;
pub(crate) use self::shapes::MESSAGE;
pub(crate) use self::web_api::WebApi;
use crate::params::{Node, Patch};
use crate::{Amendment, Envelope, answer};

/// An error code with the sentence in it, since the Node SDK puts nothing else in its exception.
fn error_code(status: Option<StatusCode>, rule: &str, sentence: &str) -> String {
    let rule = rule.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("proxy_{}_{rule}: {sentence}", answer::verb(status))
}

/// A `ts` of this moment.
fn stand_in_id(now: Time, random: u64) -> String {
    format!("{}.{:03}{:03}", now.0 / 1000, now.0 % 1000, random % 1000)
}

/// Whether more messages could carry on the text. Beside blocks it is only the notification.
fn can_split(message: Node<'_>) -> bool {
    let blocks = message.get("blocks").ok().flatten().and_then(Node::structure);
    blocks.is_none_or(|blocks| blocks.children().next().is_none())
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
