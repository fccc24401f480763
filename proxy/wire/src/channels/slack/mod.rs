//! Slack: the Web API and the hook URLs, which carry the same messages.

mod hooks;
mod inbound;
mod methods;
mod rate_limit;
mod shapes;
mod stream;
mod web_api;

use http::header::AUTHORIZATION;
use http::request::Builder;
use http::{Request, StatusCode};
use outwarden_rules::file::Dialect::{Slack, SlackHooks};
use outwarden_rules::{Act, Channel, Markup, Message, Time};
use serde_json::{Value, json};

pub(crate) use self::shapes::MESSAGE;
use crate::chat::{
    Amendment, BuiltIn, ChatApi, Descriptor, Envelope, Link, Notifier, Reader, decode_json,
    shortened,
};
use crate::params::{Node, Params, Patch};
use crate::response;
use crate::unreadable::Result;

pub(super) static DESCRIPTOR: Descriptor = Descriptor {
    upstreams: UPSTREAMS,
    apis: &[(Slack, SLACK), (SlackHooks, SLACK_HOOKS)],
    example: |chat, text, _| {
        decode_json(SLACK, "/chat.postMessage", &json!({"channel": chat, "text": text}))
    },
    markup: Markup::Slack,
    address: Some(|label, account| (web_api::chat(label), account.to_owned())),
    socket: Some(|_| Some(Box::new(inbound::SocketMode))),
    links: &[&SOCKET_URL, &UPLOAD_URL, &RESPONSE_URL],
    notifier: Some(Notifier {
        request: notice,
        is_chat: |_| true,
        was_taken: |answer| answer["ok"] == true,
    }),
    ..Descriptor::new(Channel::Slack)
};

pub static SLACK: &dyn ChatApi = &web_api::WebApi;
pub static SLACK_HOOKS: &dyn ChatApi = &hooks::Hooks;

#[rustfmt::skip]
const UPSTREAMS: &[BuiltIn] = &[
    BuiltIn::new("slack", Slack, "https://slack.com",
        &["slack.com", "*.slack.com", "slack-gov.com", "*.slack-gov.com"]),
    BuiltIn::new("slack-hooks", SlackHooks, "https://hooks.slack.com",
        &["hooks.slack.com", "hooks.slack-gov.com"]),
    BuiltIn::new("slack-files", Slack, "https://files.slack.com", &["files.slack.com"])
        .following("slack"),
    BuiltIn::new("slack-socket", Slack, "wss://wss-primary.slack.com",
        &["wss*.slack.com", "wss*.slack-gov.com"])
        .following("slack"),
];

static SOCKET_URL: Link = Link {
    upstream: "slack-socket",
    scheme: "ws",
    changes_api: false,
    answers: &[&["apps.connections.open"]],
    places: &[&["url"]],
};

static UPLOAD_URL: Link = Link {
    upstream: "slack-files",
    scheme: "http",
    changes_api: false,
    answers: &[&["files.getuploadurlexternal"]],
    places: &[&["upload_url"]],
};

static RESPONSE_URL: Link = Link {
    upstream: "slack-hooks",
    scheme: "http",
    changes_api: true,
    answers: &[],
    places: &[&["payload", "response_url"], &["payload", "response_urls", "*", "response_url"]],
};

fn notice(chat: &str, token: &str, text: &str) -> (Builder, Value) {
    let text = shortened(text, 4000).replace('&', "&amp;").replace('<', "&lt;");
    let send = json!({
        "channel": chat,
        "text": text.replace('>', "&gt;"),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
    });
    (Request::post("/api/chat.postMessage").header(AUTHORIZATION, format!("Bearer {token}")), send)
}

/// An error code with the sentence in it, since the Node SDK puts nothing else in its exception.
fn error_code(status: Option<StatusCode>, rule: &str, sentence: &str) -> String {
    let rule = rule.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("proxy_{}_{rule}: {sentence}", response::verb(status))
}

fn declines(body: &[u8]) -> bool {
    // Slack may have posted the message before it ran into one of these.
    let faults = ["internal_error", "fatal_error", "service_unavailable"];
    let answer = Params::of_answer(body);
    let error = answer.as_ref().and_then(|answer| answer.root().text_at("error").ok()?);
    response::is_error(body) && !error.is_some_and(|error| faults.contains(&error))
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

/// Whether Slack is asked to find the mentions in a plain text.
fn links_names(message: Node<'_>) -> Result<bool> {
    Ok(message.is_true_at("link_names")? || message.text_at("parse")? == Some("full"))
}

/// A `ts` of this moment.
fn synthetic_id(now: Time, random: u64) -> String {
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
    if to.takes_thread_and_reply() && thread != sent.message.thread.as_deref() {
        patch.assign(message, "thread_ts", thread);
    }
}
